"""Finds the playthrough that an event belongs to, among the trials that a collection could take up."""

from collections.abc import Callable, Iterator
from functools import partial

from runner.audit.findings import Wrong
from runner.audit.past import Past
from runner.journal.events import Event
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial
from runner.study.records import TrialRecord, open_trials, records
from runner.study.replay import replay
from runner.study.study import task_of
from runner.trial.history import History
from runner.trial.playthrough import Playthrough
from runner.trial.roles import owed_roles

# Trials are admitted in order, and only so many can be waiting. This is far more.
_FURTHEST_AHEAD = 100_000

Placed = tuple[Playthrough, int | None]
"""With its position in the latest schedule."""
_Upcoming = Iterator[tuple[str, Callable[[], Placed]]]


class _Queue:
    def __init__(self, upcoming: _Upcoming) -> None:
        self._upcoming = upcoming
        self._passed: dict[str, Callable[[], Placed]] = {}

    def take(self, trial: str) -> Placed | None:
        if trial in self._passed:
            return self._passed.pop(trial)()
        for name, begin in self._upcoming:
            if name == trial:
                return begin()
            self._passed[name] = begin
            if len(self._passed) > _FURTHEST_AHEAD:
                break
        return None


class Plays:
    """Good for one collection. It holds only the trials that are open, so memory stays flat."""

    def __init__(self, study: Past) -> None:
        self._study = study
        self._begun: dict[str | None, Placed] = {}
        self._trials = _Queue(self._open_trials())
        self._judgings: _Queue | None = None

    def of(self, event: Event) -> Playthrough:
        """Call it before the event is applied to the state."""
        placed = self._begun.get(event.trial) or self._begun.setdefault(event.trial, self._begin(event))
        if event.protocol != placed[0].protocol.hash:
            raise Wrong(f"it names another protocol than version {placed[0].protocol.version}, its own.")
        return placed[0]

    def end(self, event: Event) -> Placed:
        self.of(event)
        return self._begun.pop(event.trial)

    def _begin(self, event: Event) -> Placed:
        trial = event.trial or ""
        if not self._post_hoc(event):
            if placed := self._trials.take(trial):
                return placed
            raise Wrong("its trial has its outcome already, is not on the schedule, or is far out of turn.")
        self._judgings = self._judgings or _Queue(self._owed(self._study.up_to(event.seq - 1)))
        if placed := self._judgings.take(trial):
            return placed
        raise Wrong("no amendment left a verdict owing on its trial.")

    def _post_hoc(self, event: Event) -> bool:
        if event.kind == "judged" or "step" in event.body:
            return not isinstance(event.body.get("step"), int)
        return bool(self._study.state.unjudged) and self._history(event.trial or "").post_hoc

    def _history(self, trial: str) -> History:
        return History(self._study.journal.at(self._study.state.open.get(trial, ())))

    def _open_trials(self) -> _Upcoming:
        for protocol, trial, position, history in open_trials(self._study):
            yield trial.id, partial(self._playing, protocol, trial, position, history)

    def _playing(self, protocol: Protocol, trial: Trial, position: int | None, history: History) -> Placed:
        if protocol.spec.episode and (protocol.hash, task_of(protocol, trial)) not in self._study.preflights:
            raise Wrong("the solvability of its task had not been settled.")
        return Playthrough(protocol, trial, self._study.solvability(protocol, trial), history), position

    def _owed(self, study: Past) -> _Upcoming:
        for record in records(study):
            cell = record.cell
            owed = owed_roles(record.protocol, study.latest, cell.condition, record.outcome, record.reason)
            if owed := [name for name in owed if name not in record.post_hoc_roles]:
                yield record.trial, partial(self._judging, record, owed)

    def _judging(self, record: TrialRecord, owed: list[str]) -> Placed:
        play = replay(self._study, record)
        play.judge_post_hoc(self._study.latest, owed, self._history(record.trial))
        return play, None
