"""From trials to independent units."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import compress, repeat
from operator import mul, truediv
from typing import Any

from runner.analysis.observations import Observation
from runner.analysis.results import Estimate
from runner.analysis.stats.intervals import rate_interval, wilson
from runner.analysis.stats.sample import Sample


class Pool:
    """Trials gathered into units. An item weighs the same in a cell, however many repeats it has there."""

    def __init__(self, trials: Sequence[Observation]) -> None:
        self._units = [trial.unit for trial in trials]
        self._trials = Counter(self._units)
        self._single = len(self._trials) == len(trials)
        self._shares: list[float] | None = None  # only where trials do not all weigh the same
        self._weights: Mapping[Hashable, float] = self._trials
        if not self._single and trials[0].series is not None:
            series = [trial.series for trial in trials]
            repeats = Counter(series)
            if len(set(repeats.values())) > 1:
                self._shares = [1 / repeats[key] for key in series]
                self._weights = self._sums(zip(self._units, self._shares, strict=True))

    def _sums(self, terms: Iterable[tuple[Hashable, Any]]) -> dict[Hashable, float]:
        sums = dict.fromkeys(self._trials, 0.0)
        for unit, value in terms:
            sums[unit] += value
        return sums

    def _sample(self, sums: Mapping[Hashable, float]) -> Sample:
        weights = list(self._weights.values())
        means = list(map(truediv, map(sums.get, self._trials, repeat(0)), weights, strict=True))
        return Sample(means, list(self._trials.values()), weights)

    def sample(self, values: Iterable[Any]) -> Sample:
        if self._single:
            return Sample.of(list(values))
        terms = map(mul, values, self._shares, strict=True) if self._shares else values
        return self._sample(self._sums(zip(self._units, terms, strict=True)))

    def rate(self, flags: Iterable[Any], alpha: float) -> Estimate:
        size = len(self._units)
        if not size:
            return Estimate()
        if self._single:
            rate = sum(flags) / size
            return Estimate(rate, *wilson(rate, size, alpha), size, size)
        sums: Mapping[Hashable, float]
        if self._shares:
            sums = self._sums(compress(zip(self._units, self._shares, strict=True), flags))
        else:
            sums = Counter(compress(self._units, flags))
        sample = self._sample(sums)
        return Estimate(sample.mean, *rate_interval(sample, alpha), size, len(sample))
