"""Shares a long journal among processes.

They are plain subprocesses: `multiprocessing` would import the caller's script again, or fork its threads.
"""

import gc
import json
import os
import subprocess
import sys
from bisect import bisect_left
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path

from sqlalchemy import select

from runner.audit.findings import Finding
from runner.audit.stretch import first_wrong
from runner.journal.database import events
from runner.journal.reader import Journal

# Fewer than this are checked in the time that a process takes to start.
_EVENTS_PER_PROCESS = 20_000
_MOST_PROCESSES = 8


def first_wrong_event(journal: Journal, processes: int | None) -> Finding | None:
    stretches = _stretches(journal, processes)
    with ExitStack() as stack:
        workers = [_start(stack, journal, *stretch) for stretch in stretches[1:]]
        finding = first_wrong(journal, *stretches[0])
        # What follows a wrong event rests on it, so only the first finding means anything.
        for worker, stretch in zip(workers, stretches[1:], strict=True):
            if finding:
                break
            answer = worker.communicate()[0]
            if worker.returncode:
                finding = first_wrong(journal, *stretch)
            elif found := json.loads(answer):
                finding = Finding(*found)
    return finding


def _stretches(journal: Journal, processes: int | None) -> list[tuple[int, int]]:
    cores = os.process_cpu_count() or 1
    count = processes or min(cores, _MOST_PROCESSES, journal.seq // _EVENTS_PER_PROCESS)
    query = select(events.c.seq).where(events.c.kind == "checkpoint", events.c.seq < journal.seq)
    checkpoints = sorted(row.seq for row in journal.execute(query)) if count > 1 else []
    cuts = {0, journal.seq}
    for part in range(1, count if checkpoints else 0):
        even = journal.seq * part // count
        place = bisect_left(checkpoints, even)
        cuts.add(min(checkpoints[max(place - 1, 0) : place + 1], key=lambda seq: abs(seq - even)))
    return list(pairwise(sorted(cuts)))


def _start(stack: ExitStack, journal: Journal, after: int, end: int) -> subprocess.Popen[bytes]:
    # -P keeps the current folder, which may be a stranger's workspace, off the path.
    command = [sys.executable, "-P", "-m", __name__, str(journal.path), journal.label, str(after), str(end)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    worker = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    stack.enter_context(worker)
    stack.callback(worker.kill)
    return worker


if __name__ == "__main__":
    gc.set_threshold(100_000)  # as the command does: this makes many objects and little garbage
    _path, _label, _after, _end = sys.argv[1:]
    with closing(Journal(Path(_path), _label)) as _journal:
        json.dump(first_wrong(_journal, int(_after), int(_end)), sys.stdout)
