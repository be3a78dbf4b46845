"""How a contrast picks its trials, pairs them and weighs them.

Cells that differ only in what the two sides vary form a stratum. Trials are paired within a stratum, and
only under versions that agree on what the sides share. Strata then weigh the same, whatever their size.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, NamedTuple

from runner.analysis.measures import Value, applies, as_value
from runner.analysis.observations import Observation, Observer, values_of
from runner.analysis.reading import is_yes_or_no
from runner.analysis.selectors import cell_keys, cell_levels, picks_cell, wanted
from runner.analysis.stats.sample import Sample
from runner.protocol.items import Item
from runner.protocol.protocol import Protocol, trial_context
from runner.protocol.schedule import Cell
from runner.protocol.templates import Expression, TemplateError

A, B = 0, 1
_FIRST_ERA = (0, 0, 0)
_SCHEDULED_NAMES = frozenset({"item", "vars", "model", "condition", "solvability"})

Valued = Sequence[tuple[Observation, Any]]
Stratum = tuple[str, ...]
Tallies = dict[Hashable, list[Any]]  # by pairing key: the sum, the count and the unit


class Extent(NamedTuple):
    """The units that the schedule gives each side: beyond the pilot, and not sure to be ruled out."""

    a: int
    b: int
    shared: int


class Matched(NamedTuple):
    """One stratum: each side's cells, and the keys that are known in every cell that needs them."""

    a_cells: list[Tallies]
    a_keys: list[Hashable]
    b_cells: list[Tallies]
    b_keys: list[Hashable]


@dataclass
class Totals:
    """One side, by unit."""

    weights: dict[Hashable, float] = field(default_factory=lambda: defaultdict(float))
    sums: dict[Hashable, float] = field(default_factory=lambda: defaultdict(float))
    trials: dict[Hashable, int] = field(default_factory=lambda: defaultdict(int))

    def add(self, cells: Sequence[Tallies], keys: Sequence[Hashable], weight: float) -> None:
        weights, sums, trials, share = self.weights, self.sums, self.trials, weight / len(cells)
        for tallies in cells:
            for total, count, unit in map(tallies.__getitem__, keys):
                weights[unit] += share
                sums[unit] += total / count * share
                trials[unit] += count

    def sample(self) -> Sample:
        means = [self.sums[unit] / weight for unit, weight in self.weights.items()]
        return Sample(means, list(self.trials.values()), list(self.weights.values()))


def _common_keys(cells: Sequence[Tallies]) -> list[Hashable]:
    keys = list(cells[0])
    for tallies in cells[1:]:
        keys = list(filter(tallies.__contains__, keys))
    return keys


class Comparison:
    def __init__(self, protocol: Protocol, observer: Observer, name: str) -> None:
        spec = protocol.spec
        self.name = name
        self.contrast = contrast = spec.analysis.contrasts[name]
        self.declared = spec.analysis.measures.get(contrast.measure)
        self.protocol = protocol
        self._observer = observer
        self._selectors = [side for side in (contrast.a, contrast.b) if isinstance(side, dict)]
        self._columns = [wanted(selector, columns=True) for selector in self._selectors]
        first, last = (wanted(self._selectors[end], columns=False) for end in (0, -1))
        self._shared = [key for key in cell_keys(spec) if first.get(key) == last.get(key)]
        self._same_items = self._columns[0] == self._columns[-1]
        self._places: dict[str, tuple[Stratum, list[int]]] = {}
        self.cells: dict[Stratum, tuple[list[str], list[str]]] = {}
        for cell in protocol.cells:
            self._place(cell)
        self.strata = [stratum for stratum, sides in self.cells.items() if all(sides[: len(self._selectors)])]

    def _place(self, cell: Cell) -> tuple[Stratum, list[int]]:
        if cell.id not in self._places:
            levels = cell_levels(cell)
            stratum = tuple(levels.get(key, "") for key in self._shared)
            sides = [side for side, selector in enumerate(self._selectors) if picks_cell(selector, cell)]
            self._places[cell.id] = stratum, sides
            for side in sides:
                self.cells.setdefault(stratum, ([], []))[side].append(cell.id)
        return self._places[cell.id]

    def item_sides(self, columns: dict[str, str], sides: Iterable[int] | None = None) -> list[int]:
        return [
            side
            for side in (range(len(self._selectors)) if sides is None else sides)
            if all(columns[key] in levels for key, levels in self._columns[side].items())
        ]

    def sides(self, cell: Cell, columns: dict[str, str]) -> list[int]:
        sides = self._place(cell)[1]
        return self.item_sides(columns, sides) if self._columns[0] or self._columns[-1] else sides

    @property
    def is_rate(self) -> bool:
        """Whether the measure is known, before any data, to be true or false."""
        return self.declared is None or is_yes_or_no(self.declared.value)

    @cached_property
    def chance(self) -> float:
        """The constant of side b, or the mean of its expression over the items. Raises TemplateError."""
        constant, protocol = self.contrast.b, self.protocol
        if not isinstance(constant, str):
            return constant if isinstance(constant, float) else 0.0
        expression = Expression(constant, "its expression")
        cell = next(cell for cell in protocol.cells if self._place(cell)[1])
        values = [
            expression.evaluate(trial_context(protocol.spec, cell, item, 1, ""))
            for item in (protocol.items or [None])
            if not (item and item.impossible) and self.item_sides(self._observer.place(item, 1)[2])
        ]
        if not all(isinstance(as_value(value), int | float) for value in values):
            raise TemplateError("its expression must give a number for every item")
        return fmean(values or [0])

    @property
    def pooled_over(self) -> list[str]:
        return [key for index, key in enumerate(self._shared) if len({s[index] for s in self.strata}) > 1]

    @cached_property
    def known_among(self) -> Expression | None:
        """The measure's `among`, if the schedule alone settles it."""
        if not (self.declared and self.declared.among):
            return None
        among = Expression(self.declared.among, "among")
        return among if among.names <= _SCHEDULED_NAMES else None

    def _may_apply(self, side: int, item: Item, repeat: int) -> bool:
        if (among := self.known_among) is None:
            return True
        spec = self.protocol.spec
        checkable = spec.episode.reference if spec.episode else spec.scorer.expected
        solvability = "impossible" if item.impossible else "unverified" if checkable is None else "solvable"
        contexts = (
            trial_context(spec, cell, item, repeat, "")
            | {"model": cell.model, "condition": cell.condition, "solvability": solvability}
            for cell in self.protocol.cells
            if side in self._place(cell)[1]
        )
        return any(applies(among, context) is not False for context in contexts)

    @cached_property
    def extent(self) -> Extent:
        spec, schedule = self.protocol.spec, self.protocol.schedule
        repeats, pilot_blocks = spec.schedule.repeats, schedule.pilot_trials // len(schedule.cells)
        by_repeat = "repeat" in spec.analysis.unit
        if spec.items is None:
            return Extent(*[repeats - pilot_blocks] * 3)
        units: tuple[set[Hashable], set[Hashable]] = set(), set()
        for index, item in enumerate(self.protocol.items):
            if item.impossible and self.contrast.measure == "passed":
                continue
            for repeat in range(repeats if by_repeat else 1):
                if index * repeats + repeat >= pilot_blocks:
                    _, unit, columns = self._observer.place(item, repeat + 1)
                    for side in self.item_sides(columns):
                        if unit not in units[side] and self._may_apply(side, item, repeat + 1):
                            units[side].add(unit)
        a, b = units[A], units[len(self._selectors) - 1]
        return Extent(len(a), len(b), len(a & b))

    @cached_property
    def design(self) -> Literal["paired", "unpaired", "constant"]:
        """Settled by the schedule, never by the results."""
        if len(self._selectors) == 1:
            return "constant"
        if self._same_items:
            return "paired"
        a, b, shared = self.extent
        return "paired" if shared and 2 * shared >= a + b - shared else "unpaired"

    def select(
        self, trials: Iterable[Observation], *, pilot: bool = False
    ) -> tuple[list[Observation], list[Observation]]:
        """Each side's trials: those beyond the pilot, or else those in it."""
        chosen: tuple[list[Observation], list[Observation]] = [], []
        for trial in trials:
            if trial.pilot == pilot:
                for side in self.sides(trial.cell, trial.columns):
                    chosen[side].append(trial)
        return chosen

    def values(self, trials: Iterable[Observation]) -> list[tuple[Observation, Value]]:
        return values_of(self.contrast.measure, trials, declared=self.declared is not None)

    def sides_values(
        self, a_trials: Iterable[Observation], b_trials: Iterable[Observation]
    ) -> tuple[Valued, Valued]:
        a_values = self.values(a_trials)
        return a_values, self.constants(a_values) if self.design == "constant" else self.values(b_trials)

    def constants(self, valued: Valued) -> list[tuple[Observation, Value]]:
        """Side b, where it is a constant: its value beside each of a's trials."""
        constant = self.contrast.b
        if isinstance(constant, float):
            return [(trial, constant) for trial, _ in valued]
        return [
            (t, None if isinstance(t.chances[self.name], str) else t.chances[self.name]) for t, _ in valued
        ]

    def _tally(self, valued: Valued) -> dict[str, Tallies]:
        cells: dict[str, Tallies] = defaultdict(dict)
        by_unit = self.design == "paired" and not self._same_items
        same_model, same_condition = "model" in self._shared, "condition" in self._shared
        for trial, value in valued:
            if value is None:
                continue
            key, era = trial.unit if by_unit else trial.case, trial.era
            if era != _FIRST_ERA:
                shared = (same_model * era.model, same_condition * era.condition, era.scoring)
                key = key if shared == _FIRST_ERA else (key, shared)
            tallies = cells[trial.cell.id]
            if tally := tallies.get(key):
                tally[0] += value
                tally[1] += 1
            else:
                tallies[key] = [value, 1, trial.unit]
        return cells

    def matched(self, a: Valued, b: Valued) -> dict[Stratum, Matched]:
        """The strata that have anything on both sides."""
        tallies, found = (self._tally(a), self._tally(b)), {}
        for stratum in dict.fromkeys(self._places[cell][0] for cell in tallies[A]):
            names = self.cells[stratum]
            a_cells = [tallies[A][name] for name in names[A]]
            b_cells = [tallies[B][name] for name in names[A if self.design == "constant" else B]]
            if not b_cells:
                continue
            if self.design == "unpaired":
                a_keys, b_keys = _common_keys(a_cells), _common_keys(b_cells)
            else:
                a_keys = b_keys = _common_keys(a_cells + b_cells)
            if a_keys and b_keys:
                found[stratum] = Matched(a_cells, a_keys, b_cells, b_keys)
        return found

    def totals(self, a: Valued, b: Valued, *, balanced: bool = True) -> tuple[Totals, Totals, int]:
        """Both sides by unit, and how many strata gave anything.

        Balancing strata looks at all the units at once, so a bet on one unit must do without.
        """
        totals, strata = (Totals(), Totals()), self.matched(a, b)
        for a_cells, a_keys, b_cells, b_keys in strata.values():
            totals[A].add(a_cells, a_keys, 1 / len(a_keys) if balanced else 1.0)
            totals[B].add(b_cells, b_keys, 1 / len(b_keys) if balanced else 1.0)
        return *totals, len(strata)

    def bets(self, a_trials: Iterable[Observation], b_trials: Iterable[Observation]) -> dict[Hashable, float]:
        """Each unit's difference, within [-1, 1]. A unit that is unknown on either side has none."""
        low, high = (self.declared and self.declared.range) or (0, 1)

        def scaled(valued: Valued) -> Valued:
            numbers = ((trial, value) for trial, value in valued if isinstance(value, int | float))
            return [(trial, min(max((value - low) / (high - low), 0), 1)) for trial, value in numbers]

        a, b, _ = self.totals(*map(scaled, self.sides_values(a_trials, b_trials)), balanced=False)
        return {unit: (a.sums[unit] - b.sums[unit]) / weight for unit, weight in a.weights.items()}
