"""A million trials against a hundred thousand, with a crash and a pause near the end."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.bench import Bench
from benchmarks.process import Failure, Timing
from benchmarks.study import Study
from benchmarks.tables import Goal, print_table, seconds
from benchmarks.workloads import Workload

MILLION = Workload("million", 1_000_000)
CRASH_AT = 0.95
PAUSE_AFTER = 0.01


@dataclass(frozen=True)
class Figures:
    trials: int
    freeze: Timing
    microseconds_per_trial: float  # up to the crash
    peak_megabytes: float
    resume_after_crash: float
    resume_after_pause: float
    status_after_crash: Timing
    status_when_complete: Timing
    journal_bytes_per_trial: float

    def column(self) -> dict[str, str]:
        return {
            "`freeze`, seconds": seconds(self.freeze.seconds),
            "`freeze`, peak MB": f"{self.freeze.peak_megabytes:.0f}",
            "`collect`, µs a trial": f"{self.microseconds_per_trial:.0f}",
            "`collect`, peak MB": f"{self.peak_megabytes:.0f}",
            "first request after `kill -9`, seconds": seconds(self.resume_after_crash),
            "first request after a pause, seconds": seconds(self.resume_after_pause),
            "`status` after `kill -9`, seconds": seconds(self.status_after_crash.seconds),
            "`status` when complete, seconds": seconds(self.status_when_complete.seconds),
            "journal, bytes a trial": f"{self.journal_bytes_per_trial:,.0f}",
        }


def million(bench: Bench) -> Iterator[Goal]:
    """1,000,000 trials against 100,000, with resuming and `status`"""
    with bench.trying("million"):
        scale = bench.options.scale
        tenth, whole = (_measure(bench, MILLION.scaled(scale * share, least=1_000)) for share in (0.1, 1))
        rows = [[label, cell, whole.column()[label]] for label, cell in tenth.column().items()]
        print_table("A long study", ["trials", f"{tenth.trials:,}", f"{whole.trials:,}"], rows)
        name = f"{whole.trials:,} trials"
        growth = whole.microseconds_per_trial / tenth.microseconds_per_trial - 1
        resume = max(whole.resume_after_crash, whole.resume_after_pause)
        status = max(whole.status_after_crash.seconds, whole.status_when_complete.seconds)
        yield Goal(f"{name}: time a trial over that at {tenth.trials:,}", growth, "at most", 0.2, "{:+.1%}")
        yield Goal(f"{name}: peak memory", whole.peak_megabytes, "under", 300, "{:.0f} MB")
        yield Goal(f"{name}: a resume's first request", resume, "at most", 3, "{:.2f} s")
        yield Goal(f"{name}: `status`", status, "under", 1, "{:.2f} s")


def _measure(bench: Bench, workload: Workload) -> Figures:
    server, trials = bench.server, workload.trials
    with bench.folder() as folder:
        study = Study(bench, workload, folder)
        freeze = study.run("freeze")
        crashed = study.collect(kill_when=lambda: server.counts().served >= CRASH_AT * trials)
        before_crash = server.counts()
        status_after_crash = study.run("status")
        paused = study.collect("--limit", str(round(PAUSE_AFTER * trials)))
        before_pause = server.counts()
        finished = study.collect()
        rest = server.counts()
        outcomes = study.status()["outcomes"]
        bought_again = before_crash.served + before_pause.served + rest.served - trials
        if outcomes["passed"] + outcomes["failed"] != trials or bought_again < 0:
            raise Failure(f"{trials + bought_again:,} requests for {trials:,} trials ended as {outcomes}")
        if bought_again > 2 * workload.concurrency:  # in flight, or landed and not yet committed
            raise Failure(f"the crash cost {bought_again:,} replies")
        return Figures(
            trials=trials,
            freeze=freeze,
            microseconds_per_trial=crashed.seconds / before_crash.served * 1e6,
            peak_megabytes=max(run.peak_megabytes for run in (crashed, paused, finished)),
            resume_after_crash=before_pause.first_request - paused.started,
            resume_after_pause=rest.first_request - finished.started,
            status_after_crash=status_after_crash,
            status_when_complete=study.run("status"),
            journal_bytes_per_trial=study.journal_bytes_per_trial,
        )
