"""Every command, through the CLI and the API, as one dimension of a study grows tenfold."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from zipfile import ZipFile

from benchmarks.bench import Bench
from benchmarks.process import Timing
from benchmarks.study import KEY, Study
from benchmarks.tables import FAILED, Goal, print_table, seconds
from benchmarks.verbs import Step, steps, time_call
from benchmarks.workloads import Behaviour, Workload

USUAL = Workload("usual", 1_000, cells=2)
FEW = replace(USUAL, items=100)
EPISODES = Workload("episodes", 10, concurrency=4, cells=2)
FEWEST_ITEMS = 8  # freeze refuses a contrast over too few to reach alpha
LINEAR = 12  # tenfold, with a fifth for noise
SHORTEST_COMPARED = 0.02  # seconds; a ratio to less is noise


@dataclass
class Figures:
    workload: Workload
    cli: dict[str, Timing] = field(default_factory=dict)
    api: dict[str, float] = field(default_factory=dict)
    written: dict[str, int] = field(default_factory=dict)
    journal_bytes_per_trial: float = 0


class Sweep:
    def __init__(self, name: str, description: str, *sizes: Workload) -> None:
        """The last of `sizes` is ten times the one before it."""
        self.name, self.__doc__, self.sizes = name, description, sizes

    def __call__(self, bench: Bench) -> Iterator[Goal]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as api:
            warm_up = replace(self.sizes[0], name="warming up", items=FEWEST_ITEMS)
            self._through_api(bench, api, Figures(warm_up))
            sizes = [Figures(size.scaled(bench.options.scale, least=FEWEST_ITEMS)) for size in self.sizes]
            for figures in sizes:
                self._through_cli(bench, figures)
                self._through_api(bench, api, figures)
        self._print(sizes)
        *_, smaller, larger = sizes
        growth = {
            label: larger.api[label] / max(smaller.api[label], SHORTEST_COMPARED)
            for label in smaller.api.keys() & larger.api.keys()
        }
        written = {
            label: larger.written[label] / smaller.written[label]
            for label in smaller.written.keys() & larger.written.keys()
        }
        for what, ratios in (("time", growth), ("bytes written", written)):
            if ratios:
                worst = max(ratios, key=ratios.get)
                name = f"{self.name} × 10: steepest growth in {what} (`{worst}`)"
                yield Goal(name, ratios[worst], "at most", LINEAR, "{:.1f}×")

    def _through_cli(self, bench: Bench, figures: Figures) -> None:
        def perform(study: Study, step: Step) -> None:
            figures.cli[step.label] = study.run(step.verb, *step.command_line())
            if step.verb == "collect":
                figures.journal_bytes_per_trial = study.journal_bytes_per_trial
                figures.written[step.label] = round(study.journal_bytes_per_trial * study.workload.trials)
            elif step.verb == "export" and step.options["format"] != "parquet":
                figures.written[step.label] = _unpacked_bytes(study.folder / step.options["output"])

        self._walk(bench, figures.workload, "CLI", perform)

    def _through_api(self, bench: Bench, api: Executor, figures: Figures) -> None:
        def perform(study: Study, step: Step) -> None:
            if not step.flags:
                call = api.submit(time_call, step, study.folder, bench.environment | KEY)
                figures.api[step.label] = call.result()

        self._walk(bench, figures.workload, "API", perform)

    def _walk(
        self, bench: Bench, workload: Workload, way: str, perform: Callable[[Study, Step], None]
    ) -> None:
        where = f"{self.name}, {workload.name}, {way}"
        with bench.trying(where), bench.folder() as folder:
            study = Study(bench, workload, folder)
            for step in steps(study):
                with bench.trying(f"{where}: {step.label}", quietly=True):
                    perform(study, step)

    def _print(self, sizes: list[Figures]) -> None:
        def cell(figures: Figures, label: str) -> str:
            if label not in figures.cli:
                return FAILED
            api = f" / {seconds(figures.api[label])}" if label in figures.api else ""
            return f"{seconds(figures.cli[label].seconds)}{api}"

        rows = [["trials", *(f"{figures.workload.trials:,}" for figures in sizes), ""]]
        for label in dict.fromkeys(label for figures in sizes for label in figures.cli):
            peak = ", ".join(f"{size.cli[label].peak_megabytes:.0f}" for size in sizes if label in size.cli)
            rows.append([f"`{label}`", *(cell(figures, label) for figures in sizes), peak])
        rows.append(
            ["journal, bytes a trial", *(f"{size.journal_bytes_per_trial:,.0f}" for size in sizes), ""]
        )
        header = ["seconds, CLI / API", *(figures.workload.name for figures in sizes), "CLI's peak MB"]
        print_table(f"Every command: {self.__doc__}", header, rows)


def _unpacked_bytes(output: Path) -> int:
    """Short texts pack better than long ones, so packed sizes would show growth where there is none."""
    if output.is_file():
        return output.stat().st_size
    return sum(member.file_size for log in output.iterdir() for member in ZipFile(log).infolist())


_SWEEPS = [
    Sweep(
        "trials",
        "small, usual and ten times the usual size",
        replace(USUAL, name="small", items=10),
        replace(USUAL, name="usual"),
        replace(USUAL, name="tenfold", items=10_000),
    ),
    Sweep(
        "prompts",
        "long prompts, each item's its own",
        *(replace(USUAL, name=f"{size} KB", items=500, question_bytes=size * 1_000) for size in (10, 100)),
    ),
    Sweep(
        "shared",
        "a long system prompt that all trials share",
        *(replace(USUAL, name=f"{size} KB", items=500, system_bytes=size * 1_000) for size in (10, 100)),
    ),
    Sweep(
        "replies",
        "long replies",
        replace(FEW, name="100 KB", server=Behaviour(reply_bytes=100_000)),
        replace(FEW, name="1 MB", server=Behaviour(reply_bytes=1_000_000)),
    ),
    Sweep("cells", "many cells", *(replace(FEW, name=f"{cells} cells", cells=cells) for cells in (20, 200))),
    Sweep(
        "episodes",
        "long episodes, in real sandboxes",
        *(replace(EPISODES, name=f"{turns} turns", server=Behaviour(turns=turns)) for turns in (10, 100)),
    ),
    Sweep(
        "judges",
        "a judge of every trial",
        replace(USUAL, name="usual", judged=True),
        replace(USUAL, name="tenfold", items=10_000, judged=True),
    ),
]
SWEEPS = {sweep.name: sweep for sweep in _SWEEPS}
