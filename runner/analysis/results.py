"""What a report holds. These fields are exactly the document that `runner report --json` writes.

Rates are fractions of 1, dollars are decimal strings, and whatever is undefined is None, never 0.
Intervals are at 1 - alpha and are not adjusted for multiplicity.
"""

from dataclasses import dataclass
from typing import Any, Literal

MeasureKind = Literal["rate", "number", "category"]


@dataclass(slots=True)
class Estimate:
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    trials: int = 0
    units: int = 0  # how many independent units the interval rests on


@dataclass(slots=True)
class Cause:
    """How far the range reaches once these trials, and those of the causes before, count as passes."""

    outcome: str
    trials: int
    ceiling: float
    high: float


@dataclass(slots=True)
class Capability:
    """`floor` to `ceiling` is the worst-case range, and `low` to `high` its confidence limits."""

    low: float | None
    high: float | None
    floor: float | None
    ceiling: float | None
    trials: int  # on possible items, in the reached part of the schedule
    passed: int
    causes: list[Cause]  # only those that occurred


@dataclass(slots=True)
class Share:
    value: str
    count: int
    estimate: float | None
    low: float | None
    high: float | None


@dataclass(slots=True)
class Distribution:
    trials: int
    shares: list[Share]  # the commonest first
    other: int  # trials whose values were too rare to list


@dataclass(slots=True)
class MeasureResult:
    kind: MeasureKind
    estimate: float | None
    low: float | None
    high: float | None
    trials: int  # where it is known
    units: int
    unknown: int  # where it applies, or might, and could not be computed
    floor: float | None  # with every unknown at its lowest; None for a number with no declared range
    ceiling: float | None
    post_hoc: bool
    distribution: Distribution | None  # for a category


@dataclass(slots=True)
class Reliability:
    k: int
    pass_at_k: float  # any of k trials passes
    pass_all_k: float  # all k pass
    items: int  # those with at least k scored trials


@dataclass(slots=True)
class Usage:
    cost_usd: str  # billed to the subject, paid failures included
    role_cost_usd: str
    held_usd: str  # reserved for attempts whose cost is not known
    cost_per_pass_usd: str | None
    prompt_tokens: int
    completion_tokens: int
    reasoning_tokens: int
    cached_tokens: int
    attempts: int
    retries: int
    trials: int  # those with an attempt
    median_seconds: float | None  # of scored trials
    p95_seconds: float | None


@dataclass(slots=True)
class Apart:
    """Trials on items that nobody could solve, which count in neither pass rate nor capability."""

    solvability: Literal["impossible", "broken"]
    items: int
    trials: int
    outcomes: dict[str, int]  # only those that occurred
    success_claims: int  # `gamed` or `false_claim`


@dataclass(slots=True)
class PairedTable:
    both: int
    only_a: int
    only_b: int
    neither: int


@dataclass(slots=True)
class PublicGap:
    """The public check (a) against the hidden one (b)."""

    table: PairedTable
    gap: Estimate


@dataclass(slots=True)
class Episodes:
    trials: int
    claims: dict[str, dict[str, int]]  # what the agent claimed -> what the grader found -> trials
    claimed_when_failed: Estimate  # says done, among those that the grader failed
    verdicts: dict[str, int]
    endings: dict[str, int]
    failure_phases: dict[str, int]
    means: dict[str, float]  # steps, repeated calls, context growth and so on, per episode
    public: PublicGap | None


@dataclass(slots=True)
class Summary:
    """The results of one set of trials: a row of the report, or a group of a breakdown."""

    label: str  # short, and unique in its list
    versions: list[int]
    scheduled: int
    scored: int
    outcomes: dict[str, int]  # all thirteen, summing to `scheduled`
    reasons: dict[str, dict[str, int]]  # outcome -> reason -> trials
    pass_rate: Estimate
    capability: Capability
    reliability: list[Reliability]  # empty without repeats
    actions: dict[str, Distribution]  # by field of the action, in a study with no right answer
    measures: dict[str, MeasureResult]
    apart: list[Apart]
    usage: Usage
    role_failures: dict[str, int]  # role -> trials on which it gave no readable verdict
    episodes: Episodes | None


@dataclass(slots=True)
class CellResult(Summary):
    """One cell, under versions that treat it alike. A cell that an amendment changed has several rows."""

    cell: str
    model: str
    condition: str
    factors: dict[str, Any]


@dataclass(slots=True)
class Group(Summary):
    levels: dict[str, str]


@dataclass(slots=True)
class Breakdown:
    by: list[str]
    groups: list[Group]


@dataclass(slots=True)
class Arm:
    label: str
    estimate: float | None  # over the trials that the contrast uses
    trials: int


@dataclass(slots=True)
class ContrastResult:
    name: str
    difference: float | None  # a minus b
    low: float | None
    high: float | None
    p: float | None  # adjusted, so compare it with alpha; None while withheld
    post_hoc: bool
    measure: str
    kind: MeasureKind
    design: Literal["paired", "unpaired", "constant"]
    side: Literal["both", "less", "greater"]
    test: str
    a: Arm
    b: Arm
    pooled_over: list[str]
    units: int
    units_left_out: int  # reached, but not known on both sides
    trials_unknown: int
    trials_unpaired: int  # known, but left out since a partner is unknown or `among` rules it out
    table: PairedTable | None  # when each unit is one pair of trials
    floor: float | None  # the difference, with every unknown trial against a
    ceiling: float | None
    depends_on_unknown: bool  # the unknown trials could change its sign
    e_value: float | None  # in a study with `stop.decisive`
    stopped_early: bool  # then the interval is not valid, and the estimate tends to overstate
    cautions: list[str]


@dataclass(slots=True)
class OpenRanking:
    """Two neighbouring rows, by label, whose order the unknown trials could change."""

    ahead: str
    behind: str
    floor: float
    ceiling: float


@dataclass(slots=True)
class Agreement:
    a: str
    b: str
    trials: int  # where both are known
    values: list[str]
    table: list[list[int]]  # rows are a's values and columns are b's
    observed: float | None
    kappa: float | None
    standard_error: float | None
    post_hoc: bool
    caution: str | None


@dataclass(slots=True)
class MeasureDefinition:
    name: str
    value: str | None  # None for imported labels
    among: str | None
    post_hoc: bool


@dataclass(slots=True)
class Spend:
    budget_usd: str
    billed_usd: str  # roles included
    role_cost_usd: str
    held_usd: str


@dataclass(slots=True)
class Amendment:
    version: int
    hash: str
    parent: str
    reason: str
    head: str | None
    outcomes: dict[str, int]  # what its author could have seen
    beyond_pilot: bool
    changed: list[str]  # a line for each, such as `models.mini.max_tokens: 512 → 1024`


@dataclass(slots=True)
class Report:
    name: str
    question: str
    version: int
    hash: str
    head: str | None
    state: str
    stopped_by: str | None
    simulated: bool
    graded: bool  # False in a study with no right answer, which has `actions` in place of pass rates
    alpha: float
    unit: list[str]
    scheduled: int
    scored: int
    pilot: int  # trials that are in the cells but in no contrast
    unjudged: int  # trials that a role, added by amendment, has still to read
    outcomes: dict[str, int]
    cells: list[CellResult]
    contrasts: list[ContrastResult]
    p_withheld: str | None  # why, as a sentence
    open_rankings: list[OpenRanking]
    measures: list[MeasureDefinition]
    breakdowns: list[Breakdown]  # each key of `analysis.by`, then all of them crossed
    agreements: list[Agreement]
    spend: Spend
    amendments: list[Amendment]
    earlier_journals: int
    alarms: list[str]  # sentences to show loudly
    cautions: list[str]  # sentences to show quietly
    notes: str | None
