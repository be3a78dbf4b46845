"""How far the unknown trials could move a contrast."""

from collections.abc import Hashable, Iterable, Sequence

from runner.analysis.comparison import Comparison, Matched, Stratum, Tallies, Valued
from runner.analysis.observations import UNKNOWN_CAUSES
from runner.analysis.results import ContrastResult
from runner.analysis.summaries import extremes

_ROUNDING = 1e-9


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


def _means(cells: Sequence[Tallies], keys: Sequence[Hashable], sign: int) -> list[float]:
    columns = ([total / count for total, count, _ in map(tallies.__getitem__, keys)] for tallies in cells)
    return [sign * sum(values) / len(cells) for values in zip(*columns, strict=True)]


def _least_in_stratum(filled: Matched, sure: Matched | None, sign: int, *, paired: bool) -> float:
    a, b = _means(filled.a_cells, filled.a_keys, sign), _means(filled.b_cells, filled.b_keys, -sign)
    sure_a, sure_b = (set(sure.a_keys), set(sure.b_keys)) if sure else (set(), set())
    if paired:
        return _least_mean((x + y, key in sure_a) for x, y, key in zip(a, b, filled.a_keys, strict=True))
    return sum(
        _least_mean(zip(values, map(certain.__contains__, keys), strict=True))
        for values, keys, certain in ((a, filled.a_keys, sure_a), (b, filled.b_keys, sure_b))
    )


def _hide_causes(passes: Valued) -> Valued:
    return [(trial, None if trial.outcome in UNKNOWN_CAUSES else value) for trial, value in passes]


def _filled(valued: Valued, end: float) -> Valued:
    return [(pair[0], end) if pair[1] is None else pair for pair in valued]


def bound(result: ContrastResult, comparison: Comparison, a: Valued, b: Valued) -> None:
    """Lets every unknown trial fall against side a, and then for it.

    Where `among` could not be computed, whether the trial counts at all is unknown too.
    """
    constant, paired = result.design == "constant", result.design != "unpaired"
    if result.measure == "passed":
        a, b = _hide_causes(a), b if constant else _hide_causes(b)
    measured = a if constant else [*a, *b]
    known = [value for _, value in measured if value is not None]
    if len(known) == len(measured):
        result.floor = result.ceiling = result.difference
        return
    ends = extremes(result.kind, comparison.declared.range if comparison.declared else None, known)
    if ends is None:
        result.depends_on_unknown = True
        result.cautions.append("Some values are unknown, and without a `range` nothing bounds them.")
        return

    def matched(a: Valued, b: Valued, a_end: float, b_end: float) -> dict[Stratum, Matched]:
        return comparison.matched(_filled(a, a_end), b if constant else _filled(b, b_end))

    against, in_favour = matched(a, b, *ends), matched(a, b, *reversed(ends))
    if not against:
        return
    sure = against
    if any(result.measure in trial.undecided for trial, _ in measured):
        a, b = ([pair for pair in side if result.measure not in pair[0].undecided] for side in (a, b))
        sure = matched(a, b, *ends)

    def furthest(strata: dict[Stratum, Matched], sign: int) -> float:
        return sign * _least_mean(
            (_least_in_stratum(filled, sure.get(stratum), sign, paired=paired), stratum in sure)
            for stratum, filled in strata.items()
        )

    floor, ceiling = result.floor, result.ceiling = furthest(against, 1), furthest(in_favour, -1) + 0.0
    result.depends_on_unknown = could_change_sign(floor, ceiling)
    slack = _ROUNDING * (1 + abs(floor) + abs(ceiling))
    if result.difference is not None and not floor - slack <= result.difference <= ceiling + slack:
        result.cautions.append(
            "The difference lies outside its bounds, since they also count the trials that it leaves out."
        )
