"""Tests, exact wherever the data allow, and Holm's adjustment."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from math import erfc, exp, fsum, lcm, lgamma, log, log1p, sqrt
from typing import Literal, NamedTuple

from runner.analysis.stats.intervals import welch_error
from runner.analysis.stats.sample import Sample

Side = Literal["both", "less", "greater"]

_NEGLIGIBLE = 1e-40  # probabilities below this are left out of a convolution
_AFFORDABLE = 4e8  # multiplications in one convolution: about a quarter of a second
_FINEST_GRID = 10_000
_COARSEST_GRID = 100


class Tails(NamedTuple):
    """Under the null, the chance of a result at most as large as that seen, and at least as large."""

    lower: float
    upper: float
    test: str

    def p(self, side: Side = "both") -> float:
        if side == "both":
            return min(1.0, 2 * min(self.lower, self.upper))
        return min(1.0, self.lower if side == "less" else self.upper)


def log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def binomial_mass(k: int, n: int, chance: float) -> float:
    if not 0 < chance < 1:
        return float(k == n * chance)
    return exp(log_choose(n, k) + k * log(chance) + (n - k) * log1p(-chance))


def _falling_sum(mass: Callable[[int], float], counts: range) -> float:
    """Sums a tail from its largest term, and only as far as matters."""
    total = 0.0
    for count in counts:
        term = mass(count)
        total += term
        if term <= total * 1e-17:
            break
    return total


def _tails(mass: Callable[[int], float], seen: int, support: range, mean: float, test: str) -> Tails:
    if seen <= mean:
        lower = _falling_sum(mass, range(seen, support.start - 1, -1))
        return Tails(lower, 1 - lower + mass(seen), test)
    upper = _falling_sum(mass, range(seen, support.stop))
    return Tails(1 - upper + mass(seen), upper, test)


def binomial(passes: int, size: int, chance: float, test: str = "exact binomial") -> Tails:
    return _tails(lambda k: binomial_mass(k, size, chance), passes, range(size + 1), size * chance, test)


def mcnemar(only_a: int, only_b: int) -> Tails:
    return binomial(only_a, only_a + only_b, 0.5, "exact McNemar")


def fisher(a_passes: int, a_size: int, b_passes: int, b_size: int) -> Tails:
    passes, size = a_passes + b_passes, a_size + b_size

    def mass(k: int) -> float:
        return exp(log_choose(a_size, k) + log_choose(b_size, passes - k) - log_choose(size, passes))

    support = range(max(0, passes - b_size), min(a_size, passes) + 1)
    return _tails(mass, a_passes, support, passes * a_size / size, "Fisher's exact")


def _sum_of_binomials(terms: Iterable[tuple[int, int, float]], seen: int, test: str) -> Tails:
    """The tails of Σ step × Binomial(count, chance), over terms of (step, count, chance)."""
    import numpy as np

    masses, start = np.ones(1), 0
    for step, count, chance in sorted(terms):
        mean, reach = count * chance, 7 * sqrt(count) + 2  # by Hoeffding, the rest is negligible
        counts = range(max(0, int(mean - reach)), min(count, int(mean + reach)) + 1)
        summed = np.zeros(len(masses) + step * (len(counts) - 1))
        for offset, k in enumerate(counts):
            summed[offset * step : offset * step + len(masses)] += binomial_mass(k, count, chance) * masses
        kept = np.flatnonzero(summed >= _NEGLIGIBLE)
        masses, start = summed[kept[0] : kept[-1] + 1], start + step * counts.start + int(kept[0])
    lower, upper = masses[: max(seen - start + 1, 0)].sum(), masses[max(seen - start, 0) :].sum()
    return Tails(max(float(lower), 1e-30), max(float(upper), 1e-30), test)


def mixed_chances(passes: int, chances: Iterable[float]) -> Tails:
    """Against a chance of its own for each trial, as when questions differ in their number of options."""
    counts = Counter(chances)
    if len(counts) == 1:
        ((chance, size),) = counts.items()
        return binomial(passes, size, chance)
    terms = [(1, size, chance) for chance, size in counts.items()]
    return _sum_of_binomials(terms, passes, "exact Poisson binomial")


def effective_binomial(sample: Sample, chance: float) -> Tails:
    """The binomial test at the effective size, which need not be whole."""
    from scipy.special import betainc

    size = sample.effective_size
    passes = sample.mean * size
    lower = 1.0 if passes >= size else float(betainc(size - passes, passes + 1, 1 - chance))
    upper = 1.0 if passes <= 0 else float(betainc(passes, size - passes + 1, chance))
    return Tails(lower, upper, "binomial on the effective size")


def _common_denominator(sizes: Iterable[float]) -> int | None:
    denominator = 1
    for size in sizes:
        fraction = Fraction(size).limit_denominator(_FINEST_GRID)
        denominator = lcm(denominator, fraction.denominator)
        if denominator > _FINEST_GRID or abs(fraction - size) > 1e-9:
            return None
    return denominator


def _grid(sizes: set[float], units: int) -> int | None:
    """Steps from zero to the largest difference, or None if convolving would take too long.

    Rounding sizes to a grid ignores their signs, so the test stays exact even if the grid is not theirs.
    """
    finest = min(_FINEST_GRID, int(_AFFORDABLE / units**2))
    exact = _common_denominator(sizes)
    if exact and (exact <= finest or 40 * units * exact**2 <= _AFFORDABLE):
        return exact
    return finest if finest >= _COARSEST_GRID else None


def sign_flip(differences: Sequence[float]) -> Tails:
    """Against every way of swapping the arms within units. With one size of difference it is McNemar's."""
    largest = max(map(abs, differences), default=0.0) or 1.0
    scaled = Counter(round(difference / largest, 10) for difference in differences)
    del scaled[0.0]
    sizes = set(map(abs, scaled))
    if len(sizes) <= 1:
        return mcnemar(scaled[1.0], scaled[-1.0])._replace(test="exact sign-flip")
    grid = _grid(sizes, scaled.total())
    if grid is None:
        z = fsum(scaled.elements()) / sqrt(2 * fsum(d * d for d in scaled.elements()))
        return Tails(erfc(-z) / 2, erfc(z) / 2, "sign-flip, normal approximation")
    steps = Counter(round(abs(difference) * grid) for difference in scaled.elements())
    gains = sum(round(difference * grid) for difference in scaled.elements() if difference > 0)
    return _sum_of_binomials([(step, n, 0.5) for step, n in steps.items() if step], gains, "exact sign-flip")


def student(a: Sample, b: Sample | None = None) -> Tails:
    """Student's test of a's mean against zero, or Welch's against b's."""
    from scipy.special import stdtr

    samples, test = ([a], "Student's t") if b is None else ([a, b], "Welch's t")
    difference = a.mean if b is None else a.mean - b.mean
    if min(map(len, samples)) < 2 or difference == 0:
        return Tails(1.0, 1.0, test)
    error, freedom = welch_error(*samples)
    if error <= abs(difference) * 1e-12:
        # With no spread t is infinite, but the result is no rarer than one arrangement of the units.
        rarest = 0.5 ** len(a) if b is None else exp(-log_choose(len(a) + len(b), len(a)))
        return Tails(rarest, 1.0, test) if difference < 0 else Tails(1.0, rarest, test)
    return Tails(float(stdtr(freedom, difference / error)), float(stdtr(freedom, -difference / error)), test)


def holm(ps: Sequence[float]) -> list[float]:
    adjusted, running = [1.0] * len(ps), 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        running = max(running, min(1.0, (len(ps) - rank) * ps[index]))
        adjusted[index] = running
    return adjusted
