"""Whether repeats agree with each other, and whether two raters do."""

from collections.abc import Sequence
from math import comb, sqrt
from typing import NamedTuple


def pass_all_k(passes: int, trials: int, k: int) -> float:
    """The chance that k of the trials, drawn without replacement, all pass."""
    return comb(passes, k) / comb(trials, k)


def pass_at_k(passes: int, trials: int, k: int) -> float:
    """The chance that any of them does."""
    return 1 - pass_all_k(trials - passes, trials, k)


class Kappa(NamedTuple):
    observed: float | None
    kappa: float | None
    standard_error: float | None


def cohens_kappa(table: Sequence[Sequence[int]]) -> Kappa:
    size = sum(map(sum, table))
    if not size:
        return Kappa(None, None, None)
    observed = sum(row[index] for index, row in enumerate(table)) / size
    columns = zip(*table, strict=True)
    chance = sum(sum(row) * sum(column) for row, column in zip(table, columns, strict=True)) / size**2
    if chance == 1:
        return Kappa(observed, None, None)
    error = sqrt(observed * (1 - observed) / size) / (1 - chance)
    return Kappa(observed, (observed - chance) / (1 - chance), error)
