"""The little that the analysis keeps of each trial, so that one pass over the records is enough."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from runner.analysis.episode_facts import EpisodeFacts, episode_facts
from runner.analysis.lineage import Era, Lineage
from runner.analysis.measures import OUTCOMES, UNSCORED, Measures, Value, context_of, evaluate, is_graded
from runner.analysis.results import MeasureKind
from runner.analysis.selectors import is_column, item_level
from runner.protocol.items import Item
from runner.protocol.schedule import Cell, level_text
from runner.protocol.schema.scorer import Scorer
from runner.protocol.templates import Expression
from runner.trial.roles import owed_roles

if TYPE_CHECKING:  # so that `freeze` does not load the journal's libraries
    from runner.study.records import TrialRecord

# The outcomes that hide whether the model could have passed, in the order in which they widen the range.
UNKNOWN_CAUSES = ("undelivered", "unsent", "refused", "tool_error", "truncated", "malformed", "gamed")
UNSOLVABLE = ("impossible", "broken")

_CHOICE_CHARACTERS = 80
_SHARED_VALUES = 10_000
_NOTHING: dict[str, Any] = {}


class Spent(NamedTuple):
    cost: int
    role_cost: int
    held: int
    prompt_tokens: int
    completion_tokens: int
    reasoning_tokens: int
    cached_tokens: int
    attempts: int
    retries: int
    seconds: float


_spent = itemgetter(*Spent._fields)


@dataclass(slots=True)
class Observation:
    cell: Cell
    era: Era
    version: int
    position: int | None
    pilot: bool
    item: str | None
    case: Hashable  # what its repeats have in common
    series: int | None  # numbers its cell and case together, in a study with repeats
    unit: Hashable  # what is independent: a case, or a cluster of them
    columns: dict[str, str]  # the item's levels of the keys that the analysis uses
    outcome: str
    reason: str
    solvability: str
    measures: dict[str, Value]
    undecided: tuple[str, ...]  # the measures that may or may not apply to it
    chances: dict[str, Value]  # by contrast, where its constant is an expression
    choices: dict[str, str]
    spent: Spent | None
    role_failures: tuple[str, ...]
    unjudged: tuple[str, ...]  # the roles, added by amendment, that have yet to read it
    episode: EpisodeFacts | None
    reached: bool = True  # False for the unsent tail of the schedule, and for withdrawn trials


def values_of(name: str, trials: Iterable[Observation], *, declared: bool) -> list[tuple[Observation, Value]]:
    """A measure on the reached trials that it applies to. Each outcome is a measure, unless redeclared."""
    if declared or name not in OUTCOMES:
        return [(trial, trial.measures[name]) for trial in trials if trial.reached and name in trial.measures]
    hidden = UNSCORED - {name} if name not in UNSCORED else {"unsent"}
    return [
        (trial, None if trial.outcome in hidden else trial.outcome == name)
        for trial in trials
        if trial.reached and not (name == "passed" and trial.solvability in UNSOLVABLE)
    ]


def kind_of(values: Iterable[Value]) -> MeasureKind:
    types = set(map(type, values)) - {type(None)}
    return "category" if str in types else "rate" if types <= {bool} else "number"


def mark_reached(trials: Sequence[Observation]) -> None:
    """An unsent trial is an unknown only if a later trial of its cell, under its version, has ended.

    The tail is a random sample, but such a gap may be a slow reply, and slow replies differ.
    """
    furthest: dict[tuple[int, str], int] = {}
    for trial in trials:
        if trial.outcome != "unsent" and trial.position is not None:
            key = (trial.version, trial.cell.id)
            furthest[key] = max(furthest.get(key, 0), trial.position)
    for trial in trials:
        if trial.outcome == "unsent":
            last = furthest.get((trial.version, trial.cell.id), 0)
            trial.reached = trial.position is not None and trial.position < last


def _choice_fields(scorer: Scorer) -> list[str] | None:
    """The fields of an action that are choices rather than prose. None means whichever it has."""
    if scorer.field:
        return [scorer.field]
    properties = scorer.action.get("properties") or {}
    closed = [
        name
        for name, schema in properties.items()
        if isinstance(schema, dict)
        and ("enum" in schema or schema.get("type") in ("boolean", "integer", "number"))
    ]
    return closed or list(properties) or None


class Observer:
    def __init__(self, lineage: Lineage) -> None:
        spec = lineage.latest.spec
        contrasts = spec.analysis.contrasts
        self.measures = Measures(spec)
        self._lineage = lineage
        self._by_repeat = "repeat" in spec.analysis.unit or spec.items is None
        repeats = max(protocol.spec.schedule.repeats for protocol in lineage.protocols)
        self._repeated = repeats > 1 and not self._by_repeat
        self._series: dict[Hashable, int] = defaultdict(count().__next__)
        self._clusters = [] if "item" in spec.analysis.unit else list(filter(is_column, spec.analysis.unit))
        sides = [side for c in contrasts.values() for side in (c.a, c.b) if isinstance(side, dict)]
        keys = {*spec.analysis.by, *self._clusters, *(key for side in sides for key in side)}
        self._columns = sorted(filter(is_column, keys))
        self._shared_columns: dict[tuple[str, ...], tuple[dict[str, str], Hashable]] = {}
        self._shared_values: dict[Hashable, dict[str, Value]] = {}
        self._chances = {
            name: Expression(contrast.b, f"analysis.contrasts.{name}.b")
            for name, contrast in contrasts.items()
            if isinstance(contrast.b, str)
        }
        self._graded = is_graded(spec)
        self._choice_fields = _choice_fields(spec.scorer)

    def place(self, item: Item | None, repeat: int) -> tuple[Hashable, Hashable, dict[str, str]]:
        """A trial's case, unit and columns."""
        name = item and sys.intern(item.id)
        case = (name, repeat) if self._by_repeat else name
        if not self._columns:
            return case, case, _NOTHING
        levels = tuple(item_level(item, key) for key in self._columns)
        if levels not in self._shared_columns:
            columns = dict(zip(self._columns, levels, strict=True))
            self._shared_columns[levels] = columns, tuple(columns[key] for key in self._clusters)
        columns, cluster = self._shared_columns[levels]
        return case, cluster or case, columns

    def observe(self, record: TrialRecord) -> Observation:
        case, unit, columns = self.place(record.item, record.repeat)
        spent = Spent._make(_spent(record.usage))
        measures, undecided = self.measures.read(record)
        latest = self._lineage.latest
        owed = owed_roles(record.protocol, latest, record.cell.condition, record.outcome, record.reason)
        return Observation(
            cell=record.cell,
            era=self._lineage.era(record.protocol, record.cell),
            version=record.protocol.version,
            position=record.position,
            pilot=record.pilot,
            item=sys.intern(record.item.id) if record.item else None,
            case=case,
            series=self._series[record.cell.id, case] if self._repeated else None,
            unit=unit,
            columns=columns,
            outcome=sys.intern(record.outcome),
            reason=sys.intern(record.reason),
            solvability=sys.intern(record.solvability),
            measures=self._shared(measures),
            undecided=undecided,
            chances={n: evaluate(c, context_of(record, c.names)) for n, c in self._chances.items()}
            or _NOTHING,
            choices=_NOTHING
            if self._graded or record.outcome != "answered"
            else self._choices(record.action),
            spent=spent if any(spent) else None,
            role_failures=tuple(record.role_failures),
            unjudged=tuple(role for role in owed if role not in record.post_hoc_roles) if owed else (),
            episode=episode_facts(record) if record.evidence else None,
        )

    def _shared(self, values: dict[str, Value]) -> dict[str, Value]:
        """Most trials have the values of an earlier one, and sharing them saves memory and cache misses."""
        if not values:
            return _NOTHING
        if len(self._shared_values) > _SHARED_VALUES:
            self._shared_values.clear()
        # The types tell true from 1.
        return self._shared_values.setdefault((*values.items(), *map(type, values.values())), values)

    def _choices(self, action: dict[str, Any] | None) -> dict[str, str]:
        action = action or {}
        return {
            sys.intern(field): sys.intern(_choice_text(action[field]))
            for field in self._choice_fields or action
            if field in action
        }


def _choice_text(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return level_text(int(value) if whole else value)[:_CHOICE_CHARACTERS]
