"""Runs one whole process and measures it from outside."""

import os
import pty
import signal
import subprocess
import termios
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import IO

STDOUT, STDERR = "stdout.log", "stderr.log"


class Failure(Exception):
    """A contestant broke or did other work than was asked, so it has no figure."""


@dataclass(frozen=True)
class Timing:
    started: float
    seconds: float
    cpu_seconds: float
    peak_megabytes: float  # resident, of the largest process in the tree


def typical(timings: Sequence[Timing]) -> Timing:
    return Timing(
        started=timings[0].started,
        seconds=median(timing.seconds for timing in timings),
        cpu_seconds=median(timing.cpu_seconds for timing in timings),
        peak_megabytes=median(timing.peak_megabytes for timing in timings),
    )


def measure(
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str],
    *,
    terminal: bool = False,
    kill_when: Callable[[], bool] | None = None,
) -> Timing:
    """Run `command` in `folder`, where its output is kept. With `terminal`, standard error is one."""
    with (
        (folder / STDOUT).open("wb") as stdout,
        (folder / STDERR).open("wb") as log,
        _terminal(log) if terminal else log as stderr,
    ):
        started = time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        try:
            if kill_when:
                _kill_when(process.pid, kill_when)
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:
            process.kill()
            process.wait()
            raise
        seconds = time.monotonic() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != (-signal.SIGKILL if kill_when else 0):
        shown = " ".join([Path(command[0]).name, *map(str, command[1:3])])
        raise Failure(f"`{shown}` ended with {process.returncode}:\n{_last_words(folder)}")
    return Timing(started, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1_024 / 1e6)


def _kill_when(pid: int, due: Callable[[], bool]) -> None:
    while not due():
        if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return
        time.sleep(0.02)
    os.kill(pid, signal.SIGKILL)


def _last_words(folder: Path) -> str:
    logs = ((folder / name).read_bytes()[-1_500:] for name in (STDOUT, STDERR))
    return b"\n".join(logs).decode(errors="replace").strip()


@contextmanager
def _terminal(log: IO[bytes]) -> Iterator[int]:
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (40, 120))

    def copy() -> None:
        with suppress(OSError):  # how Linux says that the other side has closed
            while drawn := os.read(screen, 65_536):
                log.write(drawn)

    reader = threading.Thread(target=copy)
    reader.start()
    try:
        yield device
    finally:
        os.close(device)
        reader.join()
        os.close(screen)
