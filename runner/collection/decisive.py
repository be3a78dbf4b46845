"""The `stop.decisive` rule, as collection feeds it."""

from collections.abc import Iterator
from itertools import groupby

from runner.analysis.comparison import Comparison
from runner.analysis.lineage import Lineage
from runner.analysis.observations import Observation, Observer
from runner.analysis.stats.sequential import Wealth, threshold
from runner.protocol.protocol import Protocol
from runner.study.records import TrialRecord


class Decisive:
    """Takes finished trials in any order, and bets on whole units in schedule order only.

    Betting in order of arrival would favour whichever side's passes come back sooner.
    """

    def __init__(self, protocol: Protocol) -> None:
        analysis = protocol.spec.analysis
        self._schedule = protocol.schedule
        self._observer = Observer(Lineage([protocol]))
        self._comparison = Comparison(protocol, self._observer, protocol.spec.stop.decisive or "")
        self._threshold = threshold(analysis.alpha, len(analysis.contrasts))
        self._wealth = Wealth(self._comparison.contrast.side)
        self._early: dict[int, Observation] = {}
        self._unit: list[Observation] = []
        self._upcoming = self._units()
        self._awaited = next(self._upcoming, [])

    @property
    def e_value(self) -> float:
        return self._wealth.e_value

    @property
    def settled(self) -> bool:
        return self.e_value >= self._threshold

    def add(self, record: TrialRecord) -> None:
        position = record.position
        if (
            self.settled
            or position is None
            or position < self._schedule.pilot_trials
            or record.outcome == "unsent"
        ):
            return
        trial = self._observer.observe(record)
        if self._comparison.sides(trial.cell, trial.columns):
            self._early[position] = trial
        while self._awaited and self._awaited[-1] in self._early and not self.settled:
            self._unit.append(self._early.pop(self._awaited.pop()))
            if not self._awaited:
                for difference in self._comparison.bets(*self._comparison.select(self._unit)).values():
                    self._wealth.bet(difference)
                self._unit, self._awaited = [], next(self._upcoming, [])

    def _units(self) -> Iterator[list[int]]:
        """The positions of each unit's trials on the two sides. No other trial is waited for."""
        schedule = self._schedule
        trials = map(schedule.trial, range(schedule.pilot_trials, len(schedule)))
        placed = ((trial, *self._observer.place(trial.item, trial.repeat)[1:]) for trial in trials)
        for _, unit in groupby(placed, key=lambda entry: entry[1]):
            if positions := [t.position for t, _, columns in unit if self._comparison.sides(t.cell, columns)]:
                yield positions
