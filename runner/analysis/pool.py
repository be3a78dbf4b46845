"""From trials to independent units."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import compress, repeat
from operator import truediv
from typing import Any

from runner.analysis.observations import Observation
from runner.analysis.results import Estimate
from runner.analysis.stats.intervals import rate_interval, wilson
from runner.analysis.stats.sample import Sample


class Pool:
    """Trials gathered into units. Every case weighs the same, however many repeats it has."""

    def __init__(self, trials: Sequence[Observation]) -> None:
        self._trials = trials
        self._cases = [trial.case for trial in trials]
        self._repeats = Counter(self._cases)
        self._clustered = bool(trials) and trials[0].unit != trials[0].case
        self._single = len(self._repeats) == len(trials) and not self._clustered

    @cached_property
    def _units(self) -> dict[Hashable, list[Hashable]]:
        units: dict[Hashable, list[Hashable]] = {}
        for case, unit in {trial.case: trial.unit for trial in self._trials}.items():
            units.setdefault(unit, []).append(case)
        return units

    def _sample(self, sums: dict[Hashable, Any]) -> Sample:
        repeats = self._repeats
        if not self._clustered:
            means = list(map(truediv, map(sums.get, repeats, repeat(0)), repeats.values()))
            return Sample(means, list(repeats.values()), [1.0] * len(means))
        units = self._units.values()
        return Sample(
            [sum(sums.get(case, 0) / repeats[case] for case in cases) / len(cases) for cases in units],
            [sum(repeats[case] for case in cases) for cases in units],
            [len(cases) for cases in units],
        )

    def sample(self, values: Iterable[Any]) -> Sample:
        if self._single:
            return Sample.of(list(values))
        sums = dict.fromkeys(self._repeats, 0.0)
        for case, value in zip(self._cases, values, strict=True):
            sums[case] += value
        return self._sample(sums)

    def rate(self, flags: Iterable[Any], alpha: float) -> Estimate:
        size = len(self._cases)
        if not size:
            return Estimate()
        if self._single:
            rate = sum(flags) / size
            return Estimate(rate, *wilson(rate, size, alpha), size, size)
        sample = self._sample(Counter(compress(self._cases, flags)))
        return Estimate(sample.mean, *rate_interval(sample, alpha), size, len(sample))
