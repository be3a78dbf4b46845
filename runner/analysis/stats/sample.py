"""A sample of independent units, which is what every interval and test rests on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum
from operator import mul, sub, truediv


@dataclass(frozen=True)
class Sample:
    """For each unit: the mean of its trials, how many they are, and its weight (the items it holds)."""

    values: Sequence[float]
    trials: Sequence[int]
    weights: Sequence[float]

    @classmethod
    def of(cls, values: Sequence[float], trials: int = 1) -> Sample:
        return cls(values, [trials] * len(values), [1.0] * len(values))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def total_weight(self) -> float:
        return fsum(self.weights)

    @cached_property
    def mean(self) -> float:
        return fsum(map(mul, self.weights, self.values, strict=True)) / self.total_weight

    @cached_property
    def deviations(self) -> list[float]:
        mean = self.mean
        return [value - mean for value in self.values]

    @cached_property
    def variance_of_mean(self) -> float:
        """Needs two units."""
        terms = list(map(mul, self.weights, self.deviations, strict=True))
        spread = sum(map(mul, terms, terms, strict=True))
        return spread / self.total_weight**2 * len(self) / (len(self) - 1)

    @cached_property
    def _squared_weights(self) -> list[float]:
        return list(map(mul, self.weights, self.weights, strict=True))

    @cached_property
    def least_size(self) -> float:
        """What the sample is worth if the trials of a unit always agree."""
        return self.total_weight**2 / fsum(self._squared_weights)

    @cached_property
    def greatest_size(self) -> float:
        """What it is worth if all its trials are independent."""
        return self.total_weight**2 / fsum(map(truediv, self._squared_weights, self.trials, strict=True))

    @cached_property
    def effective_size(self) -> float:
        """For a rate: the number of independent trials that would be as precise."""
        if len(self) == 1 or not 0 < self.mean < 1:
            return self.least_size
        if self.variance_of_mean == 0:
            return self.greatest_size
        size = self.mean * (1 - self.mean) / self.variance_of_mean
        return min(max(size, self.least_size), self.greatest_size)

    @cached_property
    def binary(self) -> bool:
        """Whether each unit is a 0 or a 1 and all weigh the same, so that counts tell everything."""
        return set(self.values) <= {0, 1} and len(set(self.weights)) == 1

    def covariance(self, other: Sample) -> float:
        return (
            fsum(
                map(mul, self.weights, map(mul, self.deviations, other.deviations, strict=True), strict=True)
            )
            / self.total_weight
        )

    def minus(self, other: Sample) -> Sample:
        return Sample(list(map(sub, self.values, other.values, strict=True)), self.trials, self.weights)
