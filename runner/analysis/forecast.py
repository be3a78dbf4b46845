"""What a schedule can detect, and what the trials so far say of its cost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log2, sqrt
from statistics import fmean
from typing import Literal

from runner.analysis.comparison import Comparison
from runner.analysis.lineage import Lineage
from runner.analysis.observations import Observation, kind_of
from runner.analysis.pool import Pool
from runner.analysis.reading import names_read
from runner.analysis.results import Estimate
from runner.analysis.stats import power
from runner.analysis.stats.intervals import normal_quantile
from runner.analysis.stats.sample import Sample
from runner.analysis.stats.sequential import FINAL_SHARE
from runner.money import to_usd

LEAST_PILOT = 10  # units; fewer say next to nothing of the spread


@dataclass(slots=True)
class Sensitivity:
    name: str
    design: str
    units: int
    alpha: float  # the strictest level that the adjustment can hold it to
    detectable: float | None  # the least effect with 80% power; None if no effect has it
    scale: Literal["rate", "measure", "standard deviations"]
    assumption: str
    pilot_units: int = 0
    pilot_difference: float | None = None
    power: float | None = None  # if the pilot's difference is the true one
    units_needed: int | None = None  # for 80% power at that difference


@dataclass(slots=True)
class CellProjection:
    cell: str
    trials: int  # that it rests on
    changed: bool  # they ran under a form of the cell that the draft no longer has
    cost_per_trial_usd: str
    truncated: Estimate
    most_completion_tokens: int
    max_tokens: int


@dataclass(slots=True)
class Projection:
    trials: int
    spent_usd: str  # billed and held
    projected_usd: str | None  # for the whole schedule; None while a cell has no trial to go by
    cells: list[CellProjection]


def _is_number(comparison: Comparison) -> bool:
    declared = comparison.declared
    if declared is None or comparison.is_rate:
        return False
    return (
        declared.range is not None or "usage" in names_read(declared.value) or not 0 <= comparison.chance <= 1
    )


def _from_schedule(comparison: Comparison, result: Sensitivity, alpha: float) -> None:
    spec, extent = comparison.protocol.spec, comparison.extent
    # Without items, the cells that a contrast pools share nothing, so each adds its own trials.
    copies = 1 if spec.items else len(comparison.strata)
    a, b, units = extent.a * copies, extent.b * copies, result.units * copies
    if _is_number(comparison):
        error = sqrt(1 / a + 1 / b if comparison.design == "unpaired" else 1 / units)
        result.detectable = (normal_quantile(1 - alpha / 2) + normal_quantile(power.TARGET)) * error
        result.scale = "standard deviations"
        result.assumption = "of a unit's difference" if comparison.design == "paired" else "of a unit's value"
    elif comparison.design == "constant":
        null, side = comparison.chance, comparison.contrast.side
        sign = -1 if side == "less" or (side == "both" and null > 0.5) else 1
        result.detectable = power.detectable(
            lambda effect: power.binomial_power(units, null, null + sign * effect, alpha),
            null if sign < 0 else 1 - null,
        )
        result.assumption = f"against a rate of {null:.3g}"
    elif comparison.design == "unpaired":
        result.detectable = power.detectable(
            lambda e: power.unpaired_power(a, b, 0.5 + e / 2, 0.5 - e / 2, alpha)
        )
        result.assumption = "for rates near 50%"
    else:
        result.detectable = power.detectable(lambda e: power.paired_power(units, max(0.5, e), e, alpha))
        result.assumption = "for rates near 50%, with no gain from pairing or repeats"
    if comparison.declared and comparison.declared.among and not (spec.items and comparison.known_among):
        result.assumption += ", if `among` keeps every unit"


def _from_pilot(result: Sensitivity, differences: Sample, *, rate: bool, single: bool, alpha: float) -> None:
    spread, seen, units = fmean(d * d for d in differences.values), differences.mean, result.units
    if not spread:
        return

    def at(effect: float) -> float:
        if single:
            return power.paired_power(units, max(spread, abs(effect)), effect, alpha)
        return power.normal_power(units, max(spread, effect**2), effect, alpha)

    result.detectable = power.detectable(at, 1.0 if rate else 10 * sqrt(spread))
    result.scale, result.assumption = "rate" if rate else "measure", "with the pilot's spread"
    if abs(seen) > 1e-9:
        result.power = at(seen)
        needed = (power.paired_units if single else power.normal_units)(spread, seen, alpha)
        # With fewer units than this, not even all differing one way would be significant.
        result.units_needed = max(needed, ceil(log2(2 / alpha)))


def sensitivity(comparison: Comparison, trials: Sequence[Observation]) -> Sensitivity:
    """Reads only the pilot's trials, so that planning is no way to peek."""
    spec, side = comparison.protocol.spec, comparison.contrast.side
    alpha = spec.analysis.alpha * (FINAL_SHARE if spec.stop.decisive else 1) / len(spec.analysis.contrasts)
    two_sided = alpha if side == "both" else min(2 * alpha, 0.99)
    extent = comparison.extent
    units = extent.a + extent.b if comparison.design == "unpaired" else extent.shared
    result = Sensitivity(comparison.name, comparison.design, units, alpha, None, "rate", "")
    _from_schedule(comparison, result, two_sided)

    a_values, b_values = comparison.sides_values(*comparison.select(trials, pilot=True))
    measured = a_values if comparison.design == "constant" else [*a_values, *b_values]
    kind = kind_of(value for _, value in measured)
    if kind == "category":
        return result
    a_totals, b_totals, strata = comparison.totals(a_values, b_values)
    if not strata:
        return result
    a, b = a_totals.sample(), b_totals.sample()
    result.pilot_units, result.pilot_difference = len(a_totals.weights | b_totals.weights), a.mean - b.mean
    if result.pilot_units < LEAST_PILOT:
        return result
    if comparison.design == "paired" or (comparison.design == "constant" and kind == "number"):
        single = kind == "rate" and a.binary and b.binary
        _from_pilot(result, a.minus(b), rate=kind == "rate", single=single, alpha=two_sided)
    elif kind == "rate" and comparison.design == "constant":
        result.power = power.binomial_power(units, b.mean, a.mean, two_sided)
    elif kind == "rate":
        result.power = power.unpaired_power(extent.a, extent.b, a.mean, b.mean, two_sided)
    if result.pilot_difference * {"both": 0, "less": 1, "greater": -1}[side] > 0:
        result.power, result.units_needed = 0.0, None  # the pilot leans the way that is not tested
    return result


def _cost(trial: Observation) -> int:
    return trial.spent.cost + trial.spent.role_cost + trial.spent.held if trial.spent else 0


def projection(lineage: Lineage, trials: Sequence[Observation]) -> Projection | None:
    """`lineage` ends with the draft."""
    draft, ended = lineage.latest, defaultdict[str, list[Observation]](list)
    for trial in trials:
        if trial.outcome != "unsent":
            ended[trial.cell.id].append(trial)
    cells, to_come, each = [], 0.0, len(draft.schedule) // len(draft.cells)
    for cell in draft.cells:
        if not (theirs := ended.get(cell.id)):
            continue
        alike = [trial for trial in theirs if trial.era == lineage.era(draft, cell)]
        basis = alike or theirs
        cost = fmean(map(_cost, basis))
        to_come += cost * max(each - len(theirs), 0)
        truncated = Pool(basis).rate([t.outcome == "truncated" for t in basis], draft.spec.analysis.alpha)
        longest = max(trial.spent.completion_tokens if trial.spent else 0 for trial in basis)
        limit = draft.spec.models[cell.model].max_tokens
        cells.append(
            CellProjection(cell.id, len(basis), not alike, to_usd(round(cost)), truncated, longest, limit)
        )
    if not cells:
        return None
    spent = sum(map(_cost, trials))
    total = to_usd(spent + round(to_come)) if len(cells) == len(draft.cells) else None
    return Projection(sum(map(len, ended.values())), to_usd(spent), total, cells)
