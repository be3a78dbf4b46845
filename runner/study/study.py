"""A study opened for reading: its versions, its journal and where it stands."""

from functools import cached_property
from pathlib import Path
from typing import Self

from sqlalchemy import func, select

from runner.errors import InputError, IntegrityError, RunnerError
from runner.journal.archive import Places, archived
from runner.journal.database import events
from runner.journal.events import chain_hash
from runner.journal.reader import Journal
from runner.journal.state import State
from runner.presence import exists
from runner.protocol.protocol import Protocol
from runner.protocol.registry import Registry
from runner.protocol.schedule import Trial
from runner.trial.play import declared_solvability
from runner.workspace import JOURNAL_SUFFIX, PathLike, StudyPaths, Workspace


class Study:
    """`paths` is None for a journal that is read alone, and `journal` is None before the first collection."""

    def __init__(self, paths: StudyPaths | None, journal_path: Path | None, label: str) -> None:
        self.paths = paths
        # The registry is read first, as a writer brings it up to date last.
        self.registry = Registry(paths) if paths else None
        self._registered = self.registry.protocols() if self.registry else []
        self._entries = self.registry.journals() if self.registry else []
        if paths and not self._registered:
            raise _not_frozen(paths)
        try:
            self.journal = Journal(journal_path, label) if journal_path and exists(journal_path) else None
        except IntegrityError as error:
            raise IntegrityError(f"{error} {_way_out(paths.name)}" if paths else str(error)) from None
        self.places: Places = {}
        self.protocols = self._registered
        if self.journal:
            try:
                self.protocols, self.places = archived(self.journal)
            except BaseException:
                self.journal.close()
                raise
        self.latest = self.protocols[-1]
        self.name = paths.name if paths else self.latest.name
        self.by_hash: dict[str | None, Protocol] = {protocol.hash: protocol for protocol in self.protocols}

    @classmethod
    def open(cls, name: PathLike, workspace: PathLike = ".") -> Self:
        """`name` is a study's name, its draft's path or a journal's path."""
        space = Workspace(workspace)
        if Path(name).suffix == JOURNAL_SUFFIX:
            return cls(None, space.journal(name), str(name))
        return cls.of(space.study(name))

    @classmethod
    def of(cls, paths: StudyPaths, *, ignore_journal: bool = False) -> Self:
        return cls(paths, None if ignore_journal else paths.journal, paths.workspace.label(paths.journal))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.journal:
            self.journal.close()

    @cached_property
    def state(self) -> State:
        return self.journal.state() if self.journal else State(bytearray(len(self.latest.schedule)))

    @property
    def simulated(self) -> bool:
        return bool(self.journal and self.journal.simulated)

    @property
    def earlier_journals(self) -> int:
        """How many journals were begun for this study before this one."""
        return self.journal.earlier_journals if self.journal else max(len(self._entries) - 1, 0)

    @property
    def journal_missing(self) -> bool:
        """One was begun and is not here, as in a fresh clone. So the counts and the spend are unknown."""
        return self.journal is None and bool(self._entries)

    @property
    def phase(self) -> str:
        """`frozen`, `running`, `paused`, `stopped` or `complete`."""
        state = self.state
        if state.collecting and self.paths:
            from runner.study.lock import is_locked

            if is_locked(self.paths):
                return "running"
        if not state.pending and not state.unjudged:
            return "complete"
        return "stopped" if state.stopped_by else "paused" if state.collections else "frozen"

    def check_journal(self) -> None:
        """Refuses a journal that is missing, foreign, or short of the head that the registry recorded."""
        if not (self.paths and self.registry):
            return
        journal, entries = self.journal, self._entries
        label = self.paths.workspace.label(self.paths.journal)
        way_out = _way_out(self.name)
        if journal is None:
            if entries:
                raise InputError(f"{label} is missing, and the registry says that it was begun. {way_out}")
            return
        # A crash can fall between making a journal and registering it. Such a journal holds no data yet.
        if journal.earlier_journals != len(entries) or self.state.collections:
            if not entries or entries[-1]["id"] != journal.id:
                raise InputError(f"{label} is foreign: it is not the one that the registry names. {way_out}")
            seq = entries[-1]["seq"]
            if not 0 < seq <= journal.seq or journal.hash_at(seq) != entries[-1]["head"]:
                raise InputError(f"{label} is short of the head that the registry recorded. {way_out}")
        if not _checkpoint_is_intact(journal):
            raise IntegrityError(f"{label} has had its ledger or its counts edited. {way_out}")
        for index, protocol in enumerate(self._registered):
            if index >= len(self.protocols) or protocol.hash != self.protocols[index].hash:
                manifest = self.paths.workspace.label(self.registry.manifest_path(index + 1))
                raise IntegrityError(f"{manifest} is not the version that {label} holds. Restore it.")

    def record_head(self) -> None:
        assert self.journal and self.registry
        self.journal.refresh()
        self.registry.record_head(self.journal.id, self.journal.seq, self.journal.head)
        self._entries = self.registry.journals()

    def problems(self) -> list[str]:
        """What `check_journal` would refuse, for commands that only read."""
        try:
            self.check_journal()
        except RunnerError as error:
            return [str(error)]
        return []

    @cached_property
    def preflights(self) -> dict[tuple[str | None, str], str]:
        """By protocol and task, the solvability that reference runs settled."""
        checks = self.journal.of_kind("solvability") if self.journal else ()
        return {(event.protocol, event.body["task"]): event.body["solvability"] for event in checks}

    def solvability(self, protocol: Protocol, trial: Trial) -> str:
        declared = declared_solvability(protocol, trial)
        if not protocol.spec.episode:
            return declared
        return self.preflights.get((protocol.hash, task_of(protocol, trial)), declared)

    def protocol(self, protocol_hash: str | None) -> Protocol:
        if protocol_hash not in self.by_hash:
            raise IntegrityError(f"The journal names a protocol that it does not hold: {protocol_hash}.")
        return self.by_hash[protocol_hash]


def _checkpoint_is_intact(journal: Journal) -> bool:
    """A writer goes on from the last checkpoint, so an edit there would refill the budget."""
    last = select(func.max(events.c.seq)).where(events.c.kind == "checkpoint", events.c.seq <= journal.seq)
    return all(
        chain_hash(journal.hash_at(row.seq - 1) or "", row[:6], str(row.body).encode()) == row.hash
        for row in journal.rows(events.c.seq == last.scalar_subquery())
    )


def _not_frozen(paths: StudyPaths) -> InputError:
    if exists(paths.journal):
        first = paths.workspace.label(Registry(paths).manifest_path(1))
        return InputError(
            f"'{paths.name}' has a journal, but {first} is gone. Restore it from version control."
        )
    return InputError(f"'{paths.name}' is not frozen yet. Run: runner freeze {paths.name}")


def _way_out(name: str) -> str:
    return f"Restore it, or begin a new one openly: runner collect {name} --replicate"


def task_of(protocol: Protocol, trial: Trial) -> str:
    """Equal for trials that have the same task, which is preflighted once."""
    assert protocol.spec.episode is not None
    if "task_reads" not in protocol.derived:
        section = protocol.spec.episode.model_dump_json()
        protocol.derived["task_reads"] = ("vars" in section, "shuffle" in section)
    by_vars, by_repeat = protocol.derived["task_reads"]
    condition = trial.cell.id.partition("/")[2] if by_vars else ""
    return f"{trial.item.id if trial.item else ''}|{condition}|{trial.repeat if by_repeat else ''}"
