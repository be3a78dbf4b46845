"""Each contrast's estimate, bounds and test, and the adjustment over the family."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter, mul
from typing import Any

from runner.analysis.bounds import bound
from runner.analysis.comparison import Comparison
from runner.analysis.lineage import Lineage, roles_read
from runner.analysis.observations import Observation, Observer, kind_of
from runner.analysis.results import Arm, ContrastResult, MeasureKind, PairedTable
from runner.analysis.selectors import describe
from runner.analysis.stats import intervals, sequential, significance
from runner.analysis.stats.intervals import Interval
from runner.analysis.stats.sample import Sample
from runner.analysis.stats.significance import Tails
from runner.analysis.wording import counted


def paired_table(a: Sample, b: Sample) -> PairedTable | None:
    if not (a.binary and b.binary and set(a.trials) == set(b.trials) == {1}):
        return None
    both, in_a, in_b = (
        round(sum(flags)) for flags in (map(mul, a.values, b.values, strict=True), a.values, b.values)
    )
    return PairedTable(both, in_a - both, in_b - both, len(a) - in_a - in_b + both)


def _paired(a: Sample, b: Sample, kind: MeasureKind, alpha: float) -> tuple[Interval | None, Tails]:
    differences = a.minus(b)
    if kind == "rate" and (table := paired_table(a, b)):
        tails = significance.mcnemar(table.only_a, table.only_b)
    else:
        tails = significance.sign_flip(list(map(mul, differences.weights, differences.values, strict=True)))
    if kind == "rate":
        return intervals.rate_difference_interval(a, b, alpha, paired=True), tails
    return intervals.mean_interval(differences, alpha=alpha), tails


def _unpaired(a: Sample, b: Sample, kind: MeasureKind, alpha: float) -> tuple[Interval | None, Tails]:
    if a.binary and b.binary:
        tails = significance.fisher(round(sum(a.values)), len(a), round(sum(b.values)), len(b))
    else:
        tails = significance.student(a, b)
    if kind == "rate":
        return intervals.rate_difference_interval(a, b, alpha, paired=False), tails
    return intervals.mean_interval(a, b, alpha), tails


def _constant(a: Sample, b: Sample, kind: MeasureKind, alpha: float) -> tuple[Interval | None, Tails]:
    if kind == "number" or not 0 <= min(b.values) <= max(b.values) <= 1:
        return intervals.mean_interval(a.minus(b), alpha=alpha), significance.student(a.minus(b))
    if a.binary:
        passes = round(sum(a.values))
        low, high = intervals.clopper_pearson(passes, len(a), alpha)
        tails = significance.mixed_chances(passes, (round(chance, 10) for chance in b.values))
    else:
        low, high = intervals.clopper_pearson(a.mean * a.effective_size, a.effective_size, alpha)
        tails = significance.effective_binomial(a, b.mean)
    return (low - b.mean, high - b.mean), tails


_METHODS = {"paired": _paired, "unpaired": _unpaired, "constant": _constant}


@dataclass
class _Tested:
    result: ContrastResult
    comparison: Comparison
    sides: tuple[list[Observation], list[Observation]]
    raw_p: float | None = None


def _blank(comparison: Comparison, kind: MeasureKind, post_hoc: bool) -> ContrastResult:
    contrast, b = comparison.contrast, comparison.contrast.b
    return ContrastResult(
        name=comparison.name,
        post_hoc=post_hoc,
        measure=contrast.measure,
        kind=kind,
        design=comparison.design,
        side=contrast.side,
        test="none",
        a=Arm(describe(contrast.a), None, 0),
        b=Arm(describe(b) if isinstance(b, dict) else b if isinstance(b, str) else f"{b:g}", None, 0),
        pooled_over=comparison.pooled_over,
        units=0,
        units_left_out=0,
        trials_unknown=0,
        trials_unpaired=0,
        depends_on_unknown=False,
        stopped_early=False,
        cautions=[],
        **dict.fromkeys(("difference", "low", "high", "p", "table", "floor", "ceiling", "e_value")),
    )


def _test(comparison: Comparison, trials: Sequence[Observation], alpha: float, post_hoc: bool) -> _Tested:
    sides = comparison.select(trials)
    a_values, b_values = comparison.sides_values(*sides)
    constant = comparison.design == "constant"
    values = [value for _, value in chain(a_values, () if constant else b_values)]
    kind = kind_of(values)
    result = _blank(comparison, kind, post_hoc)
    tested = _Tested(result, comparison, sides)
    if kind == "category":
        result.cautions.append(f"'{result.measure}' gives text. A contrast needs true, false or a number.")
        return tested
    a_totals, b_totals, strata = comparison.totals(a_values, b_values)
    result.units = len(a_totals.weights.keys() | b_totals.weights.keys())
    result.units_left_out = len({trial.unit for trial, _ in chain(a_values, b_values)}) - result.units
    if strata:
        a, b = a_totals.sample(), b_totals.sample()
        interval, tails = _METHODS[result.design](a, b, kind, alpha)
        result.a.estimate, result.a.trials = a.mean, sum(a.trials)
        result.b.estimate, result.b.trials = b.mean, 0 if constant else sum(b.trials)
        result.difference, result.test, tested.raw_p = a.mean - b.mean, tails.test, tails.p(result.side)
        result.low, result.high = interval or (None, None)
        result.table = paired_table(a, b) if (result.design, kind) == ("paired", "rate") else None
        result.cautions += _cautions(tested, strata)
    result.trials_unknown = sum(value is None for value in values)
    result.trials_unpaired = len(values) - result.trials_unknown - result.a.trials - result.b.trials
    bound(result, comparison, a_values, b_values)
    return tested


def _cautions(tested: _Tested, strata: int) -> list[str]:
    comparison, cautions = tested.comparison, []
    if strata < (pooled := len(comparison.strata)):
        cautions.append(f"Only {strata} of the {pooled} groups that it pools have data on both sides.")
    rows = {(trial.cell.id, trial.era) for trial in chain(*tested.sides) if trial.outcome != "unsent"}
    if len(rows) > len({cell for cell, _ in rows}):
        cautions.append("It spans unlike versions. No pair mixes two forms of what the sides share.")
    if comparison.design == "unpaired" and comparison.extent.shared:
        cautions.append("Some units are on both sides, and are treated as if they were independent.")
    return cautions


def _e_value(tested: _Tested, threshold: float, decisive: str) -> float | None:
    """Bets on the finished prefix in schedule order, until the threshold is reached."""
    result, declared = tested.result, tested.comparison.declared
    if result.design == "unpaired" or result.kind == "category":
        return None
    if result.kind == "number" and not (declared and declared.range) and result.name != decisive:
        return None
    start = tested.comparison.protocol.schedule.pilot_trials
    scheduled = [[t for t in side if t.position is not None and t.position >= start] for side in tested.sides]
    finished: dict[Hashable, bool] = {}
    for trial in sorted(chain(*scheduled), key=attrgetter("position")):
        finished[trial.unit] = finished.get(trial.unit, True) and trial.outcome != "unsent"
    bets, wealth = tested.comparison.bets(*scheduled), sequential.Wealth(result.side)
    for unit, done in finished.items():
        if not done or wealth.e_value >= threshold:
            break
        wealth.bet(bets.get(unit, 0))
    return wealth.e_value


def _holm(family: Sequence[_Tested], size: int) -> dict[str, float]:
    """A registered contrast that was since dropped or changed, or has no data, still counts in the family."""
    ps = [1.0 if tested.raw_p is None else tested.raw_p for tested in family]
    adjusted = significance.holm(ps + [1.0] * (size - len(ps)))
    return {t.result.name: p for t, p in zip(family, adjusted, strict=False) if t.raw_p is not None}


def _awaited(family: Sequence[_Tested]) -> int:
    """How many trials still lack a verdict that the family reads, from a role that an amendment added."""
    waiting = set()
    for tested in family:
        if roles := set(roles_read(tested.comparison.protocol, tested.result.measure)):
            waiting |= {id(trial) for trial in chain(*tested.sides) if roles.intersection(trial.unjudged)}
    return len(waiting)


def contrasts(
    lineage: Lineage, observer: Observer, trials: Sequence[Observation]
) -> tuple[list[ContrastResult], str | None]:
    """The results, and why p is withheld if it is."""
    protocol, spec = lineage.latest, lineage.latest.spec
    everything = [
        _test(
            Comparison(protocol, observer, name),
            trials,
            spec.analysis.alpha,
            name in lineage.post_hoc_contrasts,
        )
        for name in spec.analysis.contrasts
    ]
    results = {tested.result.name: tested.result for tested in everything}
    registered = [tested for tested in everything if not tested.result.post_hoc]
    size = len(lineage.registered.spec.analysis.contrasts)
    whole = size + len(everything) - len(registered)
    pending = sum(trial.outcome == "unsent" and trial.position is not None for trial in trials)

    ps: dict[str, Any] = {}
    if not pending:
        peeked = any(p.spec.stop.decisive for p in lineage.protocols[lineage.registered.version - 1 :])
        share = sequential.FINAL_SHARE if peeked else 1
        ps = {
            name: min(1.0, p / share)
            for name, p in (_holm(everything, whole) | _holm(registered, size)).items()
        }
    fired = False
    if spec.stop.decisive:
        threshold = sequential.threshold(spec.analysis.alpha, len(everything))
        for tested in everything:
            tested.result.e_value = _e_value(tested, threshold, spec.stop.decisive)
        fired = (results[spec.stop.decisive].e_value or 0) >= threshold
    for name, result in results.items():
        if fired and result.e_value is not None:
            ps[name] = min(ps.get(name, 1.0), sequential.early_p(result.e_value, whole))
        result.p = ps.get(name)
        if fired and pending:
            result.stopped_early, result.test = True, "e-value" if result.e_value is not None else "none"
    until = None
    if results and pending and not fired:
        until = f"{counted(pending, 'more trial')} end{'s' * (pending == 1)}"
    elif unjudged := _awaited(everything):
        until = f"{counted(unjudged, 'more trial')} {'is' if unjudged == 1 else 'are'} judged"
        # Holm's adjustment ties each p to the others of its family.
        for tested in everything if _awaited(registered) else (t for t in everything if t.result.post_hoc):
            tested.result.p = None
    return list(results.values()), until and f"p is withheld until {until}, so that peeking buys nothing."
