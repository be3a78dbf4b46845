"""`status`: where a study stands."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import overload

from sqlalchemy import func, select

from runner.errors import RunnerError, described
from runner.journal.database import events
from runner.journal.events import Event
from runner.money import to_nano, to_usd
from runner.presence import exists
from runner.protocol.registry import Registry
from runner.study.study import Study
from runner.workspace import PathLike, Workspace

_CUT_OFF = "The last collection was cut off before it could record why."


@dataclass(frozen=True)
class Version:
    version: int
    hash: str
    reason: str | None


@dataclass(frozen=True)
class PausedModel:
    speaker: str
    model: str
    base_url: str
    cause: str
    """`key`, `credit`, `quota`, `endpoint`, `rejected`, `rate_limited`, `unreachable` or `outage`."""


@dataclass(frozen=True)
class Status:
    name: str
    version: int
    hash: str
    head: str | None
    state: str
    """`frozen`, `running`, `paused`, `stopped` or `complete`."""
    stopped_by: str | None
    scheduled: int
    outcomes: dict[str, int]
    left: int
    """Trials that have no outcome yet."""
    unjudged: int
    """Verdicts that roles added by amendment still owe."""
    ended: str | None
    """The last collection: `complete`, `limit`, `pilot`, `stopped`, `paused`, `interrupted` or `fault`."""
    message: str | None
    pauses: list[PausedModel]
    settled_since: bool
    """Holds have been settled since the last collection, so the budget may go further than it did."""
    impossible_claims: int
    """Claims of success, and passes, on impossible items."""
    broken_tasks: dict[str, str]
    """By item, why its task is broken."""
    budget_usd: str
    billed_usd: str
    held_usd: str
    versions: list[Version]
    earlier_journals: int
    journal_missing: bool
    """If so, the counts and the spend are not known, and read as zero."""
    simulated: bool
    problems: list[str]


@dataclass(frozen=True)
class Overview:
    studies: list[Status]
    drafts: list[str]
    """Those that are not frozen yet."""
    problems: list[str]


@overload
def status(name: None = None, *, workspace: PathLike = ".") -> Overview: ...
@overload
def status(name: PathLike, *, workspace: PathLike = ".") -> Status: ...
def status(name: PathLike | None = None, *, workspace: PathLike = ".") -> Status | Overview:
    """One study, or with no name all of them. It works while a collection runs."""
    if name is not None:
        with Study.open(name, workspace) as study:
            return status_of(study)
    space, overview = Workspace(workspace), Overview([], [], [])
    for each in space.names():
        try:
            if exists(Registry(paths := space.study(each)).manifest_path(1)) or exists(paths.journal):
                overview.studies.append(status(each, workspace=workspace))
            else:
                overview.drafts.append(each)
        except RunnerError as error:
            overview.problems.append(f"{each}: {error}")
        except OSError as error:
            overview.problems.append(f"{each}: {described(error)}")
    return overview


def status_of(study: Study) -> Status:
    state, latest, phase = study.state, study.latest, study.phase
    ending = state.ending or {}
    return Status(
        name=study.name,
        version=latest.version,
        hash=latest.hash,
        head=study.journal.head if study.journal else None,
        state=phase,
        stopped_by=state.stopped_by,
        scheduled=state.scheduled,
        outcomes=state.outcomes(),
        left=state.pending,
        unjudged=state.unjudged,
        ended=ending.get("why"),
        message=ending.get("message") or (_CUT_OFF if state.collecting and phase == "paused" else None),
        pauses=_pauses(study) if ending.get("why") == "paused" else [],
        settled_since=any(_since_last_start(study, "settled")),
        impossible_claims=state.success_claims,
        broken_tasks=_broken_tasks(study),
        budget_usd=to_usd(to_nano(latest.spec.stop.budget_usd)),
        billed_usd=to_usd(state.ledger.billed),
        held_usd=to_usd(state.ledger.held),
        versions=[
            Version(each.version, each.hash, each.amendment["reason"] if each.amendment else None)
            for each in study.protocols
        ],
        earlier_journals=study.earlier_journals,
        journal_missing=study.journal_missing,
        simulated=study.simulated,
        problems=study.problems(),
    )


def _since_last_start(study: Study, kind: str) -> Iterator[Event]:
    if journal := study.journal:
        starts = select(func.max(events.c.seq)).where(events.c.kind == "started", events.c.seq <= journal.seq)
        yield from journal.where(events.c.kind == kind, events.c.seq > starts.scalar_subquery())


def _pauses(study: Study) -> list[PausedModel]:
    pauses = []
    for event in _since_last_start(study, "paused"):
        model = study.protocol(event.protocol).speakers[event.body["speaker"]]
        pauses.append(PausedModel(event.body["speaker"], model.model, model.base_url, event.body["cause"]))
    return pauses


def _broken_tasks(study: Study) -> dict[str, str]:
    checks = study.journal.of_kind("solvability") if study.journal and study.latest.spec.episode else ()
    latest = {event.body["task"]: event.body for event in checks}
    return {str(body["item"]): body["detail"] for body in latest.values() if body["solvability"] == "broken"}
