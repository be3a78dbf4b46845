"""How far the unknown trials could move a contrast."""

from collections.abc import Container, Hashable, Iterable, Sequence
from functools import reduce
from operator import add

from runner.analysis.comparison import Comparison, Matched, Tallies, Valued
from runner.analysis.observations import UNKNOWN_CAUSES
from runner.analysis.results import ContrastResult
from runner.analysis.summaries import extremes

_ROUNDING = 1e-9
# A sum's imaginary part then counts its unknowns, so that one tally of the trials serves both bounds.
_UNKNOWN = 1j


def could_change_sign(floor: float, ceiling: float) -> bool:
    return floor < 1e-12 and ceiling > -1e-12 and ceiling - floor > 1e-12


def _least_mean(values: Iterable[tuple[float, bool]]) -> float:
    """Each value comes with whether it is sure to count. Any other counts only if that lowers the mean."""
    total, count, optional = 0.0, 0, []
    for value, sure in values:
        if sure:
            total, count = total + value, count + 1
        else:
            optional.append(value)
    for value in sorted(optional):
        if count and value >= total / count:
            break
        total, count = total + value, count + 1
    return total / count


def _means(cells: Sequence[Tallies], keys: Sequence[Hashable], end: float, sign: int) -> list[float]:
    """Each key's mean over a side's cells, with every unknown at `end`."""
    scale = sign / len(cells)
    columns = (
        [
            scale * (total.real + total.imag * end) / count
            for total, count, _ in map(tallies.__getitem__, keys)
        ]
        for tallies in cells
    )
    return reduce(lambda sums, column: list(map(add, sums, column, strict=True)), columns)


def _least_in_stratum(
    stratum: Matched, sure: Matched | None, ends: Sequence[float], sign: int, *, paired: bool
) -> float:
    def least(values: Iterable[float], keys: list[Hashable], certain: list[Hashable]) -> float:
        if len(certain) == len(keys):
            return sum(values) / len(keys)
        return _least_mean(zip(values, map(set(certain).__contains__, keys), strict=True))

    a = _means(stratum.a_cells, stratum.a_keys, ends[0], sign)
    b = _means(stratum.b_cells, stratum.b_keys, ends[1], -sign)
    sure_a, sure_b = (sure.a_keys, sure.b_keys) if sure else ([], [])
    if paired:
        return least(map(add, a, b, strict=True), stratum.a_keys, sure_a)
    return least(a, stratum.a_keys, sure_a) + least(b, stratum.b_keys, sure_b)


def _marked(valued: Valued, hidden: Container[str]) -> Valued:
    return [(p[0], _UNKNOWN) if p[1] is None or p[0].outcome in hidden else p for p in valued]


def bound(result: ContrastResult, comparison: Comparison, a: Valued, b: Valued) -> None:
    """Lets every unknown trial fall against side a, and then for it.

    Where `among` could not be computed, whether the trial counts at all is unknown too.
    """
    constant, paired = result.design == "constant", result.design != "unpaired"
    hidden = frozenset(UNKNOWN_CAUSES if result.measure == "passed" else ())
    a, b = _marked(a, hidden), b if constant else _marked(b, hidden)
    measured = a if constant else [*a, *b]
    known = [value for _, value in measured if value is not _UNKNOWN]
    if len(known) == len(measured):
        result.floor = result.ceiling = result.difference
        return
    ends = extremes(result.kind, comparison.declared.range if comparison.declared else None, known)
    if ends is None:
        result.depends_on_unknown = True
        result.cautions.append("Some values are unknown, and without a `range` nothing bounds them.")
        return
    if not (strata := comparison.matched(a, b)):
        return
    sure = strata
    if any(result.measure in trial.undecided for trial, _ in measured):
        a, b = ([pair for pair in side if result.measure not in pair[0].undecided] for side in (a, b))
        sure = comparison.matched(a, b)

    def furthest(ends: Sequence[float], sign: int) -> float:
        return sign * _least_mean(
            (_least_in_stratum(matched, sure.get(stratum), ends, sign, paired=paired), stratum in sure)
            for stratum, matched in strata.items()
        )

    floor, ceiling = result.floor, result.ceiling = furthest(ends, 1), furthest(ends[::-1], -1) + 0.0
    result.depends_on_unknown = could_change_sign(floor, ceiling)
    slack = _ROUNDING * (1 + abs(floor) + abs(ceiling))
    if result.difference is not None and not floor - slack <= result.difference <= ceiling + slack:
        result.cautions.append(
            "The difference lies outside its bounds, since they also count the trials that it leaves out."
        )
