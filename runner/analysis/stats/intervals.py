"""Confidence intervals for rates, means and their differences."""

from functools import cache
from math import sqrt
from statistics import NormalDist

from runner.analysis.stats.sample import Sample

Interval = tuple[float, float]


@cache
def normal_quantile(probability: float) -> float:
    return NormalDist().inv_cdf(probability)


def wilson(rate: float, size: float, alpha: float = 0.05) -> Interval:
    z = normal_quantile(1 - alpha / 2)
    centre = rate + z * z / (2 * size)
    reach = z * sqrt(max(rate * (1 - rate), 0) / size + z * z / (4 * size * size))
    scale = 1 + z * z / size
    return (0.0 if rate <= 0 else (centre - reach) / scale, 1.0 if rate >= 1 else (centre + reach) / scale)


def clopper_pearson(passes: float, size: float, alpha: float = 0.05) -> Interval:
    from scipy.special import betaincinv

    low = 0.0 if passes <= 0 else float(betaincinv(passes, size - passes + 1, alpha / 2))
    high = 1.0 if passes >= size else float(betaincinv(passes + 1, size - passes, 1 - alpha / 2))
    return low, high


def rate_interval(sample: Sample, alpha: float = 0.05) -> Interval:
    """Wilson's interval on the effective size, so that repeats and clusters do not flatter it."""
    return wilson(sample.mean, sample.effective_size, alpha)


def paired_correlation(a: Sample, b: Sample) -> float:
    """With Newcombe's correction, which takes half a trial off a positive covariance."""
    spread = sqrt(a.covariance(a) * b.covariance(b))
    if spread < 1e-12:
        return 0.0
    covariance = a.covariance(b)
    if covariance > 0:
        covariance = max(covariance - 1 / (a.greatest_size + b.greatest_size), 0)
    return covariance / spread


def rate_difference_interval(a: Sample, b: Sample, alpha: float = 0.05, *, paired: bool) -> Interval:
    """Newcombe's interval, built from each arm's own limits."""
    correlation = paired_correlation(a, b) if paired else 0.0
    (a_low, a_high), (b_low, b_high) = rate_interval(a, alpha), rate_interval(b, alpha)

    def joint(s: float, t: float) -> float:
        return sqrt(max(s * s - 2 * correlation * s * t + t * t, 0))

    difference = a.mean - b.mean
    return (
        difference - joint(a.mean - a_low, b_high - b.mean),
        difference + joint(a_high - a.mean, b.mean - b_low),
    )


def welch_error(*samples: Sample) -> tuple[float, float]:
    """The standard error of one mean, or of a difference of two, and its degrees of freedom."""
    variance = sum(sample.variance_of_mean for sample in samples)
    if variance == 0:
        return 0.0, 1.0
    return sqrt(variance), 1 / sum(
        (sample.variance_of_mean / variance) ** 2 / max(sample.least_size - 1, 1) for sample in samples
    )


def mean_interval(a: Sample, b: Sample | None = None, alpha: float = 0.05) -> Interval | None:
    """Student's interval for a's mean, or Welch's for a's less b's.

    None without two units in each, or without spread: values that all agree do not make a mean certain.
    """
    samples = [a] if b is None else [a, b]
    if min(map(len, samples)) < 2:
        return None
    from scipy.special import stdtrit

    error, freedom = welch_error(*samples)
    centre = a.mean if b is None else a.mean - b.mean
    if error <= abs(centre) * 1e-12:
        return None
    reach = float(stdtrit(freedom, 1 - alpha / 2)) * error
    return centre - reach, centre + reach
