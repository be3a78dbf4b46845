"""`collect`: starts or resumes a study, from its frozen bytes alone."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from runner import limits
from runner.api.background import run_in_background
from runner.api.status import Status, status_of
from runner.client.keys import Keys
from runner.collection.engine import Collection
from runner.collection.jobs import Options
from runner.collection.stop_rules import Ending
from runner.errors import InputError
from runner.journal.writer import Writer
from runner.money import to_nano
from runner.study.drift import check_draft_unchanged
from runner.study.lock import locked
from runner.study.study import Study
from runner.study.writing import begin_journal, writing
from runner.workspace import PathLike, Workspace

DEFAULT_CONCURRENCY = 32


@dataclass(frozen=True)
class Progress:
    """Money is in nano-dollars. `done` and `total` count this collection's work alone."""

    done: int
    total: int
    seconds: float
    in_flight: int
    outcomes: dict[str, int]
    billed: int
    held: int
    budget: int
    note: str


class Interrupted(KeyboardInterrupt):
    """Raised after Ctrl-C, once the journal is in order."""

    def __init__(self, status: Status) -> None:
        super().__init__()
        self.status = status


def collect(
    name: PathLike,
    *,
    workspace: PathLike = ".",
    concurrency: int = DEFAULT_CONCURRENCY,
    limit: int | None = None,
    pilot: bool = False,
    replicate: bool = False,
    ray: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    simulated: bool = False,
) -> Status:
    """A stop or a pause is no error: the status says which. `simulated` labels a journal that this begins."""
    if not 1 <= concurrency <= limits.CONCURRENCY:
        raise InputError(f"--concurrency must be between 1 and {limits.CONCURRENCY:,}.")
    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1.")
    paths, options = Workspace(workspace).study(name), Options(concurrency, limit, pilot, ray)
    keys = Keys(paths.workspace.root)
    with locked(paths):
        with Study.of(paths, ignore_journal=replicate) as study:
            if not replicate:
                study.check_journal()
            check_draft_unchanged(paths, study.latest)
            if study.journal and study.phase == "complete" and not study.state.collecting:
                with writing(study):
                    return status_of(study)
            _check_ready(study, keys, options)
            if study.journal:
                return _collect(study, keys, options, on_progress)
        begin_journal(paths, simulated=simulated)
        with Study.of(paths) as study:
            return _collect(study, keys, options, on_progress)


def _check_ready(study: Study, keys: Keys, options: Options) -> None:
    spec = study.latest.spec
    if options.pilot and not spec.schedule.pilot:
        raise InputError(f"'{study.name}' has no pilot. Set `schedule.pilot`, or use --limit.")
    if options.ray and not spec.episode:
        raise InputError(f"--ray places sandboxes, and '{study.name}' has no episodes.")
    for model in study.latest.speakers.values():
        keys.require(model.base_url)


def _collect(
    study: Study, keys: Keys, options: Options, on_progress: Callable[[Progress], None] | None
) -> Status:
    collection: Collection | None = None
    interrupted = False

    async def work(writer: Writer) -> Ending:
        nonlocal collection
        collection = Collection(study, writer, keys, options)
        return await collection.run()

    def interrupt() -> None:
        nonlocal interrupted
        interrupted = True
        if collection:
            collection.interrupt()

    state, began = study.state, time.monotonic()
    left = state.pending + state.unjudged
    chosen = state.closed.count(0, 0, study.latest.schedule.pilot_trials) if options.pilot else left
    total, budget = min(chosen, options.limit or chosen), to_nano(study.latest.spec.stop.budget_usd)

    def tick() -> None:
        if on_progress:
            ledger, done = state.ledger, left - state.pending - state.unjudged
            money = (ledger.billed, ledger.held, budget)
            seconds, note = time.monotonic() - began, collection.note if collection else ""
            on_progress(Progress(done, total, seconds, len(ledger.flying), state.outcomes(), *money, note))

    with writing(study) as writer:
        run_in_background(lambda: work(writer), on_interrupt=interrupt, on_tick=tick)
    if interrupted:
        raise Interrupted(status_of(study))
    tick()
    return status_of(study)
