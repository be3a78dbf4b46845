"""The `steady` workload under harder conditions."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.bench import ROOT, Bench
from benchmarks.parts.race import take_turns
from benchmarks.process import STDERR, Failure, Timing
from benchmarks.server import Counts
from benchmarks.study import Study
from benchmarks.tables import FAILED, Goal, print_table, seconds
from benchmarks.workloads import STEADY, Workload

LIMIT = 200
LIMITED = replace(STEADY, items=6_000, server=replace(STEADY.server, limit=LIMIT))
HEAVY_TAILED = replace(STEADY, items=20_000, server=replace(STEADY.server, heavy_tail=True))
HIDE_CURSOR = b"\x1b[?25l"


def variants(bench: Bench) -> Iterator[Goal]:
    """`steady` with TLS, with 10 ms syncs, and with the live display"""
    workload = STEADY.scaled(bench.options.scale)
    conditions = {
        "plain": {},
        "TLS": {"tls": True},
        "10 ms syncs": {"slow": True},
        "live display": {"live": True},
    }
    contestants = {name: partial(_steady, bench, workload, **how) for name, how in conditions.items()}
    timings = take_turns(bench, "steady", contestants)
    rows = [
        [name, seconds(timing.seconds), seconds(timing.cpu_seconds)] if timing else [name, FAILED, ""]
        for name, timing in timings.items()
    ]
    print_table("Variants of steady", ["", "seconds", "processor seconds"], rows)
    plain = timings.pop("plain")
    for name, timing in timings.items():
        if plain and timing:
            extra = timing.seconds / plain.seconds - 1
            yield Goal(f"steady with {name}: time over plain", extra, "at most", 0.1, "{:+.1%}")


def limit(bench: Bench) -> Iterator[Goal]:
    """a server that allows 200 requests a second, and gives no hint of it but 429s"""
    workload = LIMITED.scaled(bench.options.scale)
    with bench.trying("limit"):
        timing, counts = _collect(bench, workload)  # fails if a trial is lost
        row = [f"{counts.served:,} of {workload.trials:,}", f"{counts.refused:,}", seconds(timing.seconds)]
        print_table(f"A limit of {LIMIT} requests a second", ["trials scored", "429s", "seconds"], [row])
        allowed = LIMIT * (
            timing.started + timing.seconds - counts.first_request + 1
        )  # the bucket starts full
        yield Goal("limit: share of it used", counts.served / allowed, "at least", 0.9, "{:.1%}")
        refused = counts.refused / (counts.served + counts.refused)
        yield Goal("limit: attempts refused", refused, "under", 0.05, "{:.1%}")


def tails(bench: Bench) -> Iterator[Goal]:
    """heavy-tailed delays, against a client that never leaves a slot empty"""
    workload = HEAVY_TAILED.scaled(bench.options.scale)
    with bench.trying("tails"):
        timing, _ = _collect(bench, workload)
        row = [f"{workload.trials:,}", seconds(timing.seconds), seconds(workload.ideal_seconds)]
        print_table("Heavy-tailed delays", ["trials", "seconds", "ideal"], [row])
        share = workload.ideal_seconds / timing.seconds
        yield Goal("tails: share of the ideal rate", share, "at least", 0.9, "{:.1%}")


def _collect(bench: Bench, workload: Workload) -> tuple[Timing, Counts]:
    with bench.folder() as folder:
        study = Study(bench, workload, folder)
        study.run("freeze")
        return study.collect(), study.check_work()


def _steady(
    bench: Bench, workload: Workload, *, tls: bool = False, slow: bool = False, live: bool = False
) -> Timing:
    with bench.folder() as folder:
        study = Study(bench, workload, folder, tls=tls)
        study.run("freeze")
        tally = folder / "syncs"
        if slow:
            tally.touch()
            study.environment = {"LD_PRELOAD": str(_build_slow_sync(folder)), "SYNC_TALLY": str(tally)}
        timing = study.collect(terminal=live)
        if slow and not tally.stat().st_size:
            raise Failure("no sync was slowed")
        if live and HIDE_CURSOR not in (folder / STDERR).read_bytes():
            raise Failure("no live display was drawn")
        study.check_work()
        return timing


def _build_slow_sync(folder: Path) -> Path:
    library = folder / "slow_sync.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, ROOT / "benchmarks/slow_sync.c"], check=True)
    return library
