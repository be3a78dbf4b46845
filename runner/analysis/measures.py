"""The value of each measure on one trial. Reports, exports and the stop rule all get theirs from here."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any, get_args

from runner.analysis.reading import outcomes_named
from runner.protocol.protocol import trial_context
from runner.protocol.schema.analysis import Measure
from runner.protocol.schema.spec import Outcome, Spec
from runner.protocol.templates import Expression, TemplateError
from runner.scoring.matching import comparable
from runner.trial.roles import only_scoring_failed

if TYPE_CHECKING:  # so that `freeze` does not load the journal's libraries
    from runner.study.records import TrialRecord

Value = bool | int | float | str | None
"""None is unknown. Text is a category."""

Context = Mapping[str, Any]

OUTCOMES: tuple[str, ...] = get_args(Outcome)
UNSCORED = frozenset({"unsent", "undelivered", "tool_error"})
LABEL_PREFIX = "labels."

RECORD_NAMES = (
    *("outcome", "reason", "action", "actions", "solvability", "repeat"),
    *("grade", "evidence", "verdict", "roles", "labels"),
)
NAMES = (*RECORD_NAMES, "expected", "item", "vars", "usage", "model", "condition")
USAGE_COUNTS = (
    *("prompt_tokens", "completion_tokens", "reasoning_tokens", "cached_tokens"),
    *("seconds", "attempts", "retries", "turns"),
)
USAGE_DOLLARS = {"cost_usd": "cost", "role_cost_usd": "role_cost"}

_FEW_VALUED = frozenset({"outcome", "reason", "solvability", "verdict", "model", "condition"})
_NUMBERS = (int, float)
_LARGEST = 1e100  # so that sums of squares stay finite
_CATEGORY_CHARACTERS = 200


def is_graded(spec: Spec) -> bool:
    return spec.scorer.expected is not None or spec.scorer.passed is not None or spec.episode is not None


def as_value(result: object) -> Value:
    if isinstance(result, str):
        return result[:_CATEGORY_CHARACTERS]
    if isinstance(result, _NUMBERS) and abs(result) < _LARGEST:
        return result if type(result) in (bool, int) and abs(result) < 2**53 else float(result)
    return None


def context_of(record: TrialRecord, names: frozenset[str]) -> dict[str, Any]:
    """What an expression sees of a trial. Whatever the trial lacks is left undefined."""
    cell = record.cell
    context = trial_context(record.protocol.spec, cell, record.item, record.repeat, "")
    context["model"], context["condition"] = cell.model, cell.condition
    for name in names.intersection(RECORD_NAMES):
        context[name] = getattr(record, name)
    if "expected" in names and record.expected is not None:
        context["expected"] = comparable(record.expected, record.protocol.spec.scorer.match)
    if "usage" in names:
        context["usage"] = usage = record.usage.copy()
        for key, nano in USAGE_DOLLARS.items():
            usage[key] = usage[nano] / 1e9
    return context


def evaluate(expression: Expression, context: Context) -> Value:
    try:
        return as_value(expression.evaluate(context))
    except TemplateError:
        return None


def applies(among: Expression, context: Context) -> bool | None:
    try:
        picked = among.evaluate(context)
    except TemplateError:
        return None
    return None if picked is None else bool(picked)


def _remembering[T](
    read: Callable[[Expression, Context], T], expression: Expression
) -> Callable[[Context], T]:
    """An expression over names with few values, such as `outcome`, is worked out once for each."""
    names = list(expression.names)
    if not expression.names <= _FEW_VALUED or "shuffle" in expression.source:
        return partial(read, expression)
    once = cache(lambda *values: read(expression, dict(zip(names, values, strict=True))))
    return lambda context: once(*map(context.__getitem__, names))


class _Compiled:
    def __init__(self, name: str, measure: Measure) -> None:
        label = f"analysis.measures.{name}"
        self.value = Expression(measure.value, label)
        self.among = None if measure.among is None else Expression(measure.among, f"{label}.among")
        self.evaluate = _remembering(evaluate, self.value)
        self.applies = _remembering(applies, self.among) if self.among else lambda context: True
        self.names = self.value.names | (self.among.names if self.among else frozenset())
        # An unscored trial shows nothing of the model, so only a measure that asks about that may count it.
        self._blind_to = (UNSCORED - outcomes_named(measure.value)) | {"unsent"}

    def sees(self, record: TrialRecord) -> bool:
        if record.outcome not in self._blind_to:
            return True
        # The subject's reply is whole, so only what rests on the score is unknown.
        rests_on_score = self.value.names & {"outcome", "reason"}
        return only_scoring_failed(record.outcome, record.reason) and not rests_on_score


class Measures:
    """The measures of a specification. Use the latest version's, since they apply to every trial."""

    def __init__(self, spec: Spec) -> None:
        self._compiled = {name: _Compiled(name, measure) for name, measure in spec.analysis.measures.items()}
        self._reads = frozenset[str]().union(*(measure.names for measure in self._compiled.values()))
        self.names = list(self._compiled)

    def label_name(self, label: str) -> str:
        """An imported label is a measure of the same name, unless that is taken."""
        return LABEL_PREFIX + label if label in self._compiled or label in OUTCOMES else label

    def of(self, record: TrialRecord) -> dict[str, Value]:
        """The measures and imported labels that apply to the trial. One that `among` rules out is absent."""
        return self.read(record)[0]

    def read(self, record: TrialRecord) -> tuple[dict[str, Value], tuple[str, ...]]:
        """The same, and the measures whose `among` could not be computed."""
        values: dict[str, Value] = {}
        undecided: tuple[str, ...] = ()
        context = context_of(record, self._reads) if self._compiled else {}
        for name, measure in self._compiled.items():
            picked = measure.applies(context)
            if picked and measure.sees(record):
                values[name] = measure.evaluate(context)
            elif picked is not False:
                values[name] = None
                undecided += (name,) * (picked is None)
        for label, value in record.labels.items():
            values[self.label_name(label)] = as_value(value)
        return values, undecided
