"""The results of one set of trials."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from runner.analysis.episodes import summarise_episodes
from runner.analysis.lineage import Lineage
from runner.analysis.measures import OUTCOMES, UNSCORED, is_graded
from runner.analysis.observations import UNKNOWN_CAUSES, UNSOLVABLE, Observation, Spent, values_of
from runner.analysis.pool import Pool
from runner.analysis.results import (
    Apart,
    Capability,
    Cause,
    Distribution,
    MeasureKind,
    MeasureResult,
    Reliability,
    Share,
    Usage,
)
from runner.analysis.stats.intervals import mean_interval
from runner.analysis.stats.reliability import pass_all_k, pass_at_k
from runner.money import to_usd
from runner.protocol.schedule import level_text

LISTED_VALUES = 12
_USUAL_KS = (1, 2, 3, 5, 10, 20, 50, 100)

Trials = Sequence[Observation]


def capability(trials: Trials, alpha: float) -> Capability:
    """`trials` are the reached ones on possible items."""
    pool, outcomes = Pool(trials), [trial.outcome for trial in trials]
    counts, counted, causes = Counter(outcomes), {"passed"}, []
    top = bottom = pool.rate(map(counted.__contains__, outcomes), alpha)
    for outcome in filter(counts.__contains__, UNKNOWN_CAUSES):
        counted.add(outcome)
        top = pool.rate(map(counted.__contains__, outcomes), alpha)
        causes.append(Cause(outcome, counts[outcome], top.estimate or 0.0, top.high or 0.0))
    return Capability(
        bottom.low, top.high, bottom.estimate, top.estimate, len(trials), counts["passed"], causes
    )


def reliability(scored: Trials) -> list[Reliability]:
    """`scored` are of one cell."""
    repeats = Counter(trial.item for trial in scored)
    most = max(repeats.values(), default=0)
    if most < 2:
        return []
    passes = Counter(trial.item for trial in scored if trial.outcome == "passed")
    patterns = Counter((passes[item], count) for item, count in repeats.items())
    results = []
    for k in sorted({k for k in _USUAL_KS if k < most} | {min(most, _USUAL_KS[-1])}):
        enough = {pattern: items for pattern, items in patterns.items() if pattern[1] >= k}
        items = sum(enough.values())
        any_pass, all_pass = (
            sum(count * chance(*pattern, k) for pattern, count in enough.items()) / items
            for chance in (pass_at_k, pass_all_k)
        )
        results.append(Reliability(k, any_pass, all_pass, items))
    return results


def distribution(trials: Trials, values: Sequence[str], alpha: float) -> Distribution:
    pool, shares = Pool(trials), []
    for value, count in sorted(Counter(values).items(), key=lambda pair: (-pair[1], pair[0]))[:LISTED_VALUES]:
        rate = pool.rate(map(value.__eq__, values), alpha)
        shares.append(Share(value, count, rate.estimate, rate.low, rate.high))
    return Distribution(len(values), shares, len(values) - sum(share.count for share in shares))


def actions(trials: Trials, alpha: float) -> dict[str, Distribution]:
    fields = Counter(field for trial in trials for field in trial.choices)
    found = {}
    for field in sorted(field for field, _ in fields.most_common(LISTED_VALUES)):
        chose = [trial for trial in trials if field in trial.choices]
        found[field] = distribution(chose, [trial.choices[field] for trial in chose], alpha)
    return found


def usage(trials: Trials, passes: int) -> Usage:
    attempted = [trial.spent for trial in trials if trial.spent]
    total = Spent._make(map(sum, zip(*attempted, [0] * len(Spent._fields), strict=True)))
    seconds = sorted(trial.spent.seconds for trial in trials if trial.spent and trial.outcome not in UNSCORED)
    return Usage(
        cost_usd=to_usd(total.cost),
        role_cost_usd=to_usd(total.role_cost),
        held_usd=to_usd(total.held),
        cost_per_pass_usd=to_usd(-(-total.cost // passes)) if passes else None,
        prompt_tokens=total.prompt_tokens,
        completion_tokens=total.completion_tokens,
        reasoning_tokens=total.reasoning_tokens,
        cached_tokens=total.cached_tokens,
        attempts=total.attempts,
        retries=total.retries,
        trials=len(attempted),
        median_seconds=median(seconds) if seconds else None,
        p95_seconds=seconds[-(-len(seconds) * 95 // 100) - 1] if seconds else None,
    )


def apart(trials: Trials) -> list[Apart]:
    found = []
    for solvability in ("impossible", "broken"):
        if theirs := [trial for trial in trials if trial.solvability == solvability]:
            counts = Counter(trial.outcome for trial in theirs)
            outcomes = {outcome: counts[outcome] for outcome in OUTCOMES if counts[outcome]}
            items = len({trial.item for trial in theirs})
            found.append(
                Apart(solvability, items, len(theirs), outcomes, counts["gamed"] + counts["false_claim"])
            )
    return found


class Summariser:
    def __init__(self, lineage: Lineage, kinds: Mapping[str, MeasureKind]) -> None:
        self._spec = lineage.latest.spec
        self._alpha = self._spec.analysis.alpha
        self._post_hoc = lineage.post_hoc_measures
        self._kinds = kinds

    def fields(self, trials: Trials) -> dict[str, Any]:
        """Those of a `Summary`, but for its label."""
        graded = is_graded(self._spec)
        possible = [t for t in trials if t.reached and t.solvability not in UNSOLVABLE] if graded else []
        scored = [trial for trial in possible if trial.outcome not in UNSCORED]
        passes = [trial.outcome == "passed" for trial in scored]
        reasons: dict[str, dict[str, int]] = defaultdict(dict)
        outcomes = dict.fromkeys(OUTCOMES, 0)
        for (outcome, reason), count in Counter((t.outcome, t.reason) for t in trials).most_common():
            outcomes[outcome] += count
            if reason:
                reasons[outcome][reason] = count
        one_cell = len({trial.cell.id for trial in scored}) == 1
        return {
            "versions": sorted({trial.version for trial in trials}),
            "scheduled": len(trials),
            "scored": len(trials) - sum(outcomes[outcome] for outcome in UNSCORED),
            "outcomes": outcomes,
            "reasons": {outcome: reasons[outcome] for outcome in OUTCOMES if outcome in reasons},
            "pass_rate": Pool(scored).rate(passes, self._alpha),
            "capability": capability(possible, self._alpha),
            "reliability": reliability(scored) if one_cell else [],
            "actions": {} if graded else actions(trials, self._alpha),
            "measures": {name: self._measure(name, kind, trials) for name, kind in self._kinds.items()},
            "apart": apart(trials),
            "usage": usage(trials, sum(passes)),
            "role_failures": dict(Counter(role for trial in trials for role in trial.role_failures)),
            "episodes": summarise_episodes(trials, self._alpha) if self._spec.episode else None,
        }

    def _measure(self, name: str, kind: MeasureKind, trials: Trials) -> MeasureResult:
        declared = self._spec.analysis.measures.get(name)
        pairs = values_of(name, trials, declared=True)
        known = [trial for trial, value in pairs if value is not None]
        values: list[Any] = [value for _, value in pairs if value is not None]
        post_hoc = declared is None or name in self._post_hoc
        unknown = len(pairs) - len(known)
        result = MeasureResult(kind, None, None, None, len(known), 0, unknown, None, None, post_hoc, None)
        if kind == "category":
            result.units = len({trial.unit for trial in known})
            result.distribution = distribution(known, list(map(level_text, values)), self._alpha)
            return result
        if kind == "rate":
            rate = Pool(known).rate(values, self._alpha)
            result.estimate, result.low, result.high, result.units = (
                rate.estimate,
                rate.low,
                rate.high,
                rate.units,
            )
        elif known:
            sample = Pool(known).sample(values)
            result.estimate, result.units = sample.mean, len(sample)
            result.low, result.high = mean_interval(sample, alpha=self._alpha) or (None, None)
            if result.low is not None and result.high is not None and declared and declared.range:
                least, most = extremes(kind, declared.range, values) or declared.range
                result.low, result.high = max(result.low, least), min(result.high, most)
        if not unknown:
            result.floor = result.ceiling = result.estimate
        elif ends := extremes(kind, declared.range if declared else None, values):
            pool = Pool([trial for trial, _ in pairs])
            result.floor, result.ceiling = (
                pool.sample(end if value is None else value for _, value in pairs).mean for end in ends
            )
        return result


def extremes(
    kind: MeasureKind, declared: tuple[float, float] | None, seen: Sequence[float]
) -> tuple[float, float] | None:
    """The least and most that an unknown value can be, if anything says."""
    if declared and (kind == "number" or not seen):
        return min((declared[0], *seen)), max((declared[1], *seen))
    return (0, 1) if kind == "rate" else None
