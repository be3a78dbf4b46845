"""`rehearse`: the whole pipeline on a draft, against the simulator, stored apart."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from filelock import FileLock, Timeout

from runner.analysis.results import Report
from runner.api.collect import DEFAULT_CONCURRENCY, Progress, collect
from runner.api.freeze import check_draft, freeze
from runner.api.report import report
from runner.api.status import Status
from runner.client.keys import OPENROUTER_VARIABLE, Keys, key_variable
from runner.errors import InputError
from runner.presence import exists
from runner.protocol.manifest import Compiled
from runner.protocol.protocol import Protocol
from runner.protocol.registry import Registry
from runner.simulator import Faults, Respond, Simulator
from runner.simulator.model import SimulatedModel
from runner.simulator.stage import listings, set_stage
from runner.workspace import PathLike, StudyPaths, Workspace

MOST_TRIALS = 5_000
MOST_EPISODES = 50
# A hang or a 429 costs real time, so a long rehearsal gets no more of them than one of this many trials.
_TRIALS_AT_FULL_FAULT_RATE = 200


@dataclass(frozen=True)
class Rehearsal(Status):
    """The rehearsal's own status, and more."""

    workspace: str
    """Where it is kept, for `show`, `export` and `verify`."""
    findings: list[str]
    already_frozen: bool
    """Whether the real study is."""
    missing_keys: list[str]
    """Variables that a real run needs."""
    report: Report


def rehearse(
    name: PathLike,
    *,
    workspace: PathLike = ".",
    seed: int | None = None,
    limit: int | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    respond: Respond | None = None,
    faults: Faults | bool = True,
    on_progress: Callable[[Progress], None] | None = None,
) -> Rehearsal:
    """Needs no key, and leaves the real registry and journal alone.

    `seed` is by default the schedule's. `respond` replaces the simulated model, to plant an effect: it is
    given each request's JSON, whose `user` is the model's name in the draft, or `role:NAME`.
    """
    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1.")
    paths = Workspace(workspace).study(name)
    compiled = Compiled(paths)
    protocol = compiled.protocol()
    seed = protocol.spec.schedule.seed if seed is None else seed
    scheduled = len(protocol.schedule)
    trials = min(scheduled, limit or (MOST_EPISODES if protocol.spec.episode else MOST_TRIALS))
    injected = _usual_faults(trials) if faults is True else faults or None
    respond = respond or SimulatedModel(protocol, seed)

    server = Simulator(respond, injected, seed, endpoints=listings(protocol), keep_requests=False)
    with _alone(paths), server:
        stage = set_stage(compiled, server.base_url, hangs=bool(injected and injected.hang))
        try:
            frozen = freeze(paths.name, workspace=stage)
        except InputError:
            check_draft(compiled, protocol)  # so that the error gives the line of the draft, not of its copy
            raise
        status = collect(
            paths.name,
            workspace=stage,
            concurrency=concurrency,
            limit=trials if trials < scheduled else None,
            on_progress=on_progress,
            simulated=True,
        )
        return Rehearsal(
            **vars(status),
            workspace=paths.workspace.label(stage),
            findings=frozen.findings,
            already_frozen=exists(Registry(paths).manifest_path(1)),
            missing_keys=_missing_keys(paths, protocol),
            report=report(paths.name, workspace=stage),
        )


def _usual_faults(trials: int) -> Faults:
    slow = min(1, _TRIALS_AT_FULL_FAULT_RATE / trials)
    return Faults(
        rate_limited=0.04 * slow,
        hang=0.015 * slow,
        error_in_200=0.02 * slow,
        refusal=0.03,
        malformed=0.04,
        truncated=0.02,
    )


@contextmanager
def _alone(paths: StudyPaths) -> Iterator[None]:
    if not paths.name.strip("."):
        raise InputError(f"'{paths.name}' cannot name a folder. Rename the draft.")
    paths.rehearsal.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(f"{paths.rehearsal}.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"'{paths.name}' is being rehearsed already.") from None
    with held:
        yield


def _missing_keys(paths: StudyPaths, protocol: Protocol) -> list[str]:
    needed = any(key_variable(model.base_url) == OPENROUTER_VARIABLE for model in protocol.speakers.values())
    return [OPENROUTER_VARIABLE] if needed and OPENROUTER_VARIABLE not in Keys(paths.workspace.root) else []
