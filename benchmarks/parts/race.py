"""`runner` beside its peers on the five workloads."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from benchmarks.bench import Bench
from benchmarks.peers import PEERS, BareClient
from benchmarks.process import Timing, typical
from benchmarks.study import Study
from benchmarks.tables import FAILED, Goal, print_table, seconds
from benchmarks.workloads import SINGLE, WORKLOADS, Workload

SPEED_UPS = {"single": 2, "burst": 4, "steady": 2, "large": 3}
PATIENCE_SECONDS = 10
COLLECT, FREEZE = "runner collect", "runner freeze"

Results = dict[str, Timing | None]  # None: it failed


def take_turns(bench: Bench, work: str, contestants: Mapping[str, Callable[[], Timing]]) -> Results:
    """Each contestant's median. They alternate, so that a machine's drift falls on all alike."""
    timings: dict[str, list[Timing]] = {name: [] for name in contestants}
    for _ in range(bench.options.runs):
        for name in list(timings):
            if bench.options.thorough or sum(run.seconds for run in timings[name]) < PATIENCE_SECONDS:
                earlier = timings.pop(name)
                with bench.trying(f"{work}: {name}"):
                    timings[name] = [*earlier, contestants[name]()]
    return {name: typical(timings[name]) if name in timings else None for name in contestants}


def race(bench: Bench) -> Iterator[Goal]:
    """`runner` beside its peers on the five workloads"""
    options = bench.options
    peers = [BareClient(), *(PEERS[name] for name in options.peers)]
    for peer in peers:
        with bench.trying(f"warming up: {peer.name}"):
            peer.run(bench, SINGLE)
    with bench.trying("warming up: runner"):
        _freeze_and_collect(bench, SINGLE, [])

    results: dict[str, Results] = defaultdict(dict)
    for name in options.workloads:
        workload = WORKLOADS[name].scaled(options.scale)
        freezes: list[Timing] = []
        contestants = {COLLECT: partial(_freeze_and_collect, bench, workload, freezes)}
        for peer in peers:
            if name in (peer.possible if options.thorough else peer.usual):
                contestants[peer.name] = partial(peer.run, bench, workload)
        timings = take_turns(bench, name, contestants)
        yield from _goals(workload, timings)
        results[name] = {FREEZE: typical(freezes) if freezes else None, **timings}

    figures: dict[str, Callable[[Timing], str]] = {
        "Whole process, seconds": lambda timing: seconds(timing.seconds),
        "Processor time, seconds": lambda timing: seconds(timing.cpu_seconds),
        "Peak memory, MB": lambda timing: f"{timing.peak_megabytes:.0f}",
    }
    header = ["", *(f"{name} ({WORKLOADS[name].scaled(options.scale).trials:,})" for name in results)]
    for title, figure in figures.items():
        rows = [
            [who, *(_cell(timings, who, figure) for timings in results.values())]
            for who in (COLLECT, FREEZE, *(peer.name for peer in peers))
        ]
        print_table(title, header, rows)


def _freeze_and_collect(bench: Bench, workload: Workload, freezes: list[Timing]) -> Timing:
    with bench.folder() as folder:
        study = Study(bench, workload, folder)
        freezes.append(study.run("freeze"))
        timing = study.collect()
        study.check_work()
        return timing


def _cell(timings: Results, who: str, figure: Callable[[Timing], str]) -> str:
    if who not in timings:
        return "not run"
    return figure(timing) if (timing := timings[who]) else FAILED


def _goals(workload: Workload, timings: Results) -> Iterator[Goal]:
    name, ours = workload.name, timings[COLLECT]
    if ours is None:
        return
    if name == "wide":
        share = workload.ideal_seconds / ours.seconds
        yield Goal("wide: share of the ideal rate", share, "at least", 0.9, "{:.1%}")
    peers = {who: timing for who, timing in timings.items() if who in PEERS and timing}
    if peers and name in SPEED_UPS:
        fastest = min(peers, key=lambda who: peers[who].seconds)
        ratio = peers[fastest].seconds / ours.seconds
        yield Goal(f"{name}: speed against {fastest}", ratio, "at least", SPEED_UPS[name], "{:.2f}×")
    if peers and name == "steady":
        leanest = min(peers, key=lambda who: peers[who].peak_megabytes)
        share = ours.peak_megabytes / peers[leanest].peak_megabytes
        yield Goal(f"steady: peak memory against {leanest}", share, "at most", 0.5, "{:.0%}")
