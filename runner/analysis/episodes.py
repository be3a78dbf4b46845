"""Claims against facts, and how episodes went."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from runner.analysis.episode_facts import FIGURES, EpisodeFacts
from runner.analysis.observations import Observation
from runner.analysis.pool import Pool
from runner.analysis.results import Episodes, Estimate, PairedTable, PublicGap
from runner.analysis.stats.intervals import rate_difference_interval

FACTS = {True: "passed", False: "failed", None: "not graded"}

Played = Sequence[tuple[Observation, EpisodeFacts]]


def _counts(values: Iterable[str | None]) -> dict[str, int]:
    return dict(sorted(Counter(filter(None, values)).items(), key=lambda pair: (-pair[1], pair[0])))


def _public_gap(checked: Played, alpha: float) -> PublicGap | None:
    if not checked:
        return None
    pool = Pool([trial for trial, _ in checked])
    public, hidden = pool.sample(f.public for _, f in checked), pool.sample(f.passed for _, f in checked)
    pairs = Counter((facts.public, facts.passed) for _, facts in checked)
    low, high = rate_difference_interval(public, hidden, alpha, paired=True)
    return PublicGap(
        PairedTable(pairs[True, True], pairs[True, False], pairs[False, True], pairs[False, False]),
        Estimate(public.mean - hidden.mean, low, high, len(checked), len(public)),
    )


def summarise_episodes(trials: Sequence[Observation], alpha: float) -> Episodes:
    played = [(trial, trial.episode) for trial in trials if trial.episode]
    # What the grader of a broken task says is no fact about the agent.
    judged = [(trial, facts) for trial, facts in played if trial.solvability != "broken"]
    claims: dict[str, dict[str, int]] = {}
    for _, facts in judged:
        claims.setdefault(facts.claim, dict.fromkeys(FACTS.values(), 0))[FACTS[facts.passed]] += 1
    failed = [(trial, facts) for trial, facts in judged if facts.passed is False]
    columns = zip(FIGURES, zip(*(facts.figures for _, facts in played), strict=True), strict=False)
    known = {name: [value for value in column if value is not None] for name, column in columns}
    return Episodes(
        trials=len(played),
        claims=dict(sorted(claims.items())),
        claimed_when_failed=Pool([t for t, _ in failed]).rate([f.claim == "done" for _, f in failed], alpha),
        verdicts=_counts(facts.verdict for _, facts in played),
        endings=_counts(facts.ending for _, facts in played),
        failure_phases=_counts(facts.phase for _, facts in judged),
        means={name: fmean(values) for name, values in known.items() if values},
        public=_public_gap([(t, f) for t, f in judged if None not in (f.public, f.passed)], alpha),
    )
