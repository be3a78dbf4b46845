"""Power and sample size. `discordance` is the mean squared difference of a unit: for single trials, the
share of pairs that disagree. Every `alpha` is two-sided."""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, erfc, sqrt

from runner.analysis.stats.intervals import normal_quantile
from runner.analysis.stats.significance import binomial, binomial_mass, mcnemar

TARGET = 0.8
_EXACT_UP_TO = 1_500  # units; past this the normal formula is within about a point of power


def normal_power(units: float, discordance: float, effect: float, alpha: float) -> float:
    margin = abs(effect) * sqrt(units) - normal_quantile(1 - alpha / 2) * sqrt(discordance)
    return erfc(-margin / sqrt(2 * max(discordance - effect**2, 1e-12))) / 2


def normal_units(discordance: float, effect: float, alpha: float) -> int:
    reach = normal_quantile(1 - alpha / 2) * sqrt(discordance)
    return ceil((reach + normal_quantile(TARGET) * sqrt(max(discordance - effect**2, 0))) ** 2 / effect**2)


@lru_cache(maxsize=4096)
def _critical(disagreements: int, alpha: float) -> int:
    """The most that the rarer kind of disagreement can number if McNemar's test is to reject, or -1."""
    rarer = int((disagreements - normal_quantile(1 - alpha / 2) * sqrt(disagreements)) / 2) + 2
    rarer = min(max(rarer, 0), disagreements // 2)
    while rarer >= 0 and mcnemar(rarer, disagreements - rarer).p() > alpha:
        rarer -= 1
    return rarer


def paired_power(units: int, discordance: float, effect: float, alpha: float) -> float:
    """The power of the exact McNemar test."""
    if units > _EXACT_UP_TO:
        return normal_power(units, discordance, effect, alpha)
    lean = min((discordance + abs(effect)) / (2 * discordance), 1.0)
    power = 0.0
    for disagreements in range(units + 1):
        mass = binomial_mass(disagreements, units, discordance)
        if mass > 1e-9 and (critical := _critical(disagreements, alpha)) >= 0:
            power += mass * sum(binomial(critical, disagreements, side).lower for side in (lean, 1 - lean))
    return power


def paired_units(discordance: float, effect: float, alpha: float) -> int:
    """The formula falls short for the exact test, so step up from it."""
    units = normal_units(discordance, effect, alpha)
    while paired_power(units, discordance, effect, alpha) < TARGET:
        units += 1
    return units


def binomial_power(units: int, null: float, truth: float, alpha: float) -> float:
    """The power of the exact binomial test, in the direction of the truth."""
    if truth > null:
        null, truth = 1 - null, 1 - truth
    spread = sqrt(units * null * (1 - null))
    critical = min(int(units * null - (normal_quantile(1 - alpha / 2) - 1) * spread) + 2, units)
    while critical >= 0 and binomial(critical, units, null).lower > alpha / 2:
        critical -= 1
    return binomial(critical, units, truth).lower if critical >= 0 else 0.0


def unpaired_power(a_units: int, b_units: int, a_rate: float, b_rate: float, alpha: float) -> float:
    """The normal approximation with a continuity correction, which is close to Fisher's test."""
    inverse = 1 / a_units + 1 / b_units
    pooled = (a_units * a_rate + b_units * b_rate) / (a_units + b_units)
    needed = normal_quantile(1 - alpha / 2) * sqrt(pooled * (1 - pooled) * inverse) + inverse / 2
    variance = a_rate * (1 - a_rate) / a_units + b_rate * (1 - b_rate) / b_units
    return erfc((needed - abs(a_rate - b_rate)) / sqrt(2 * max(variance, 1e-12))) / 2


def detectable(power: Callable[[float], float], largest: float = 1.0) -> float | None:
    """The least effect at which `power` reaches the target, or None if even the largest falls short."""
    if largest <= 0 or power(largest) < TARGET:
        return None
    low, high = 0.0, largest
    while high - low > high / 500:
        middle = (low + high) / 2
        low, high = (low, middle) if power(middle) >= TARGET else (middle, high)
    return high
