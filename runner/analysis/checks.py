"""Refuses, before anything is frozen, an analysis that could not be carried out as written."""

from collections.abc import Collection
from functools import cached_property
from math import exp

from runner.analysis.comparison import A, B, Comparison
from runner.analysis.lineage import Lineage
from runner.analysis.measures import LABEL_PREFIX, NAMES, OUTCOMES, USAGE_COUNTS, USAGE_DOLLARS, is_graded
from runner.analysis.observations import Observer
from runner.analysis.reading import has_branches, keys_read, names_read, outcomes_named, role_fields_read
from runner.analysis.selectors import (
    ABSENT,
    ITEM_PREFIX,
    Selector,
    cell_keys,
    cell_levels,
    is_column,
    item_level,
)
from runner.analysis.stats.sequential import FINAL_SHARE
from runner.analysis.stats.significance import holm, log_choose
from runner.errors import suggestion
from runner.protocol.columns import column_name
from runner.protocol.draft import Draft
from runner.protocol.draft_yaml import Key
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import level_text
from runner.protocol.templates import Expression, TemplateError

_RULE_NAMES = ("item", "vars", "action", "actions", "expected", "roles", "grade", "evidence", "verdict")


def check_analysis(protocol: Protocol, draft: Draft) -> None:
    checker, analysis = _Checker(protocol, draft), protocol.spec.analysis
    if (rule := protocol.spec.scorer.passed) is not None:
        checker.check_pass_rule(rule)
    for key in analysis.by:
        checker.check_key(key, ("analysis", "by"))
    for name, measure in analysis.measures.items():
        if name == "passed" or name.startswith(LABEL_PREFIX):
            raise draft.error(("analysis", "measures", name), f"'{name}' is taken. Give it another name.")
        checker.check_expression(measure.value, ("analysis", "measures", name, "value"), NAMES)
        if measure.among is not None:
            checker.check_expression(measure.among, ("analysis", "measures", name, "among"), NAMES)
    for index, pair in enumerate(analysis.agreement):
        for name in pair:
            if not name.startswith(LABEL_PREFIX):
                checker.check_measure(
                    name, ("analysis", "agreement", index), "An imported label is labels.NAME."
                )
    for name, contrast in analysis.contrasts.items():
        at: Key = ("analysis", "contrasts", name)
        checker.check_measure(contrast.measure, (*at, "measure"), "Define it under `analysis.measures`.")
        checker.check_selector(contrast.a, (*at, "a"))
        if isinstance(contrast.b, dict):
            checker.check_selector(contrast.b, (*at, "b"))
        elif isinstance(contrast.b, str):
            if contrast.b in protocol.spec.conditions or contrast.b in protocol.spec.models:
                raise draft.error((*at, "b"), f"say what it is, as in {{condition: {contrast.b}}}.")
            checker.check_expression(contrast.b, (*at, "b"), ("item", "vars"))
    observer = Observer(Lineage([protocol]))
    comparisons = [Comparison(protocol, observer, name) for name in analysis.contrasts]
    for comparison in comparisons:
        checker.check_sides(comparison)
    _check_decisive(draft, comparisons)
    _check_reach(draft, comparisons)


class _Checker:
    def __init__(self, protocol: Protocol, draft: Draft) -> None:
        self._protocol = protocol
        self._spec = protocol.spec
        self._draft = draft
        self._levels: dict[str, set[str]] = {}

    @cached_property
    def _columns(self) -> dict[str, str]:
        return {
            column_name(name): name for name in {name for item in self._protocol.items for name in item.row}
        }

    def _levels_of(self, key: str) -> set[str]:
        if key not in self._levels:
            self._levels[key] = (
                {item_level(item, key) for item in self._protocol.items}
                if is_column(key)
                else {cell_levels(cell)[key] for cell in self._protocol.cells}
            )
        return self._levels[key]

    def _check_among(self, name: str, choices: Collection[str], at: Key, what: str) -> None:
        if name not in choices:
            raise self._draft.error(at, f"there is no {what} '{name}'. {suggestion(name, choices)}")

    def _check_column(self, column: str, at: Key) -> None:
        first = self._protocol.items[:1]
        if (
            not (first and item_level(first[0], column) != ABSENT)
            and column_name(column) not in self._columns
        ):
            self._check_among(column, self._columns.values(), at, "item column")

    def check_key(self, key: str, at: Key) -> None:
        if is_column(key):
            self._check_column(key.removeprefix(ITEM_PREFIX), at)
        elif key not in cell_keys(self._spec):
            columns = [ITEM_PREFIX + column for column in self._columns.values()]
            hint = suggestion(
                ITEM_PREFIX + key if key in self._columns else key, cell_keys(self._spec) + columns
            )
            raise self._draft.error(
                at, f"'{key}' is not `model`, `condition`, a factor or `item.COLUMN`. {hint}"
            )

    def check_selector(self, selector: Selector, at: Key) -> None:
        for key, levels in selector.items():
            self.check_key(key, (*at, key))
            if not levels:
                raise self._draft.error((*at, key), "an empty list picks nothing.")
            for level in levels:
                self._check_among(level_text(level), sorted(self._levels_of(key)), (*at, key), key)

    def check_measure(self, name: str, at: Key, advice: str) -> None:
        known = [*self._spec.analysis.measures, *OUTCOMES]
        if name not in known:
            raise self._draft.error(at, f"there is no measure '{name}'. {suggestion(name, known)} {advice}")
        if name == "passed" and not is_graded(self._spec):
            raise self._draft.error(at, "nothing can pass in a study with no right answer. Name a `measure`.")

    def check_expression(self, source: str, at: Key, names: Collection[str]) -> None:
        """A misspelt name would make the measure unknown on every trial, after they were all paid for."""
        spec = self._spec
        for name in sorted(Expression(source, self._draft.place(at)).names):
            self._check_among(name, names, at, "name")
        absent = {
            "item": (spec.items, "items"),
            "expected": (spec.scorer.expected, "scorer.expected"),
            **dict.fromkeys(("grade", "evidence", "verdict"), (spec.episode, "episode")),
        }
        for name in sorted(names_read(source) & absent.keys()):
            if absent[name][0] is None:
                raise self._draft.error(at, f"it reads `{name}`, but the study has no `{absent[name][1]}`.")
        for outcome in sorted(outcomes_named(source)):
            self._check_among(outcome, OUTCOMES, at, "outcome")
        for column in sorted(keys_read(source, "item")):
            self._check_column(column, at)
        fields = spec.scorer.action.get("properties")
        holders = {
            "usage": ("usage figure", [*USAGE_COUNTS, *USAGE_DOLLARS]),
            "roles": ("role", list(spec.roles)),
            "vars": ("variable", [*spec.factors, *(n for c in spec.conditions.values() for n in c.vars)]),
            **({"action": ("field in the action's schema", [*fields, "status"])} if fields else {}),
        }
        for holder, (what, choices) in holders.items():
            for key in sorted(keys_read(source, holder)):
                self._check_among(key, choices, at, what)
        for role, field in sorted(role_fields_read(source)):
            if role in spec.roles and (fields := spec.roles[role].action.get("properties")):
                self._check_among(field, fields, at, f"field in {role}'s action")

    def check_pass_rule(self, rule: str) -> None:
        at = ("scorer", "passed")
        self.check_expression(rule, at, _RULE_NAMES)
        for name in () if has_branches(rule) else sorted(keys_read(rule, "roles")):
            for condition in self._spec.conditions:
                if not self._spec.roles[name].joins(condition):
                    raise self._draft.error(at, f"it needs '{name}', which takes no part in '{condition}'.")

    def check_sides(self, comparison: Comparison) -> None:
        at, contrast = ("analysis", "contrasts", comparison.name), comparison.contrast
        if not isinstance(contrast.b, dict):
            try:
                chance = comparison.chance
            except TemplateError as error:
                raise self._draft.error((*at, "b"), f"{error}") from None
            if comparison.is_rate and not 0 <= chance <= 1:
                raise self._draft.error((*at, "b"), f"a rate lies between 0 and 1, and this is {chance:g}.")
            return
        apart = any(
            not set(map(level_text, levels)) & set(map(level_text, contrast.b[key]))
            for key, levels in contrast.a.items()
            if key in contrast.b
        )
        if not apart:
            cause = "its sides share trials. Give both a key, such as `condition`, with different levels."
            raise self._draft.error(at, cause)


def _check_decisive(draft: Draft, comparisons: list[Comparison]) -> None:
    name, at = draft.spec.stop.decisive, ("stop", "decisive")
    if name is None:
        return
    chosen = next((comparison for comparison in comparisons if comparison.name == name), None)
    if chosen is None:
        raise draft.error(
            at, f"there is no contrast '{name}'. {suggestion(name, draft.spec.analysis.contrasts)}"
        )
    if chosen.design == "unpaired":
        raise draft.error(at, f"the sides of '{name}' have different items, and this rule needs pairs.")
    if (measure := chosen.declared) is None:
        return
    if any("labels" in names_read(source) for source in (measure.value, measure.among or "0")):
        raise draft.error(at, "labels are imported after collection, so they cannot stop it.")
    if not (chosen.is_rate or measure.range):
        cause = f"this rule needs a bounded measure. Give '{chosen.contrast.measure}' a `range`"
        raise draft.error(at, f"{cause}: [0, 1] if it is true or false.")


def least_p(comparison: Comparison) -> float:
    """The p of the most extreme result that the schedule allows."""
    extent, side = comparison.extent, comparison.contrast.side
    tails = 2 if side == "both" else 1
    if comparison.design == "paired":
        return min(1.0, tails * 0.5**extent.shared)
    if not comparison.is_rate:
        return 0.0 if min(extent[A], extent[B]) >= 2 else 1.0
    if comparison.design == "unpaired":
        return min(1.0, tails * exp(-log_choose(extent.a + extent.b, extent.a)))
    chance = comparison.chance
    likeliest = {"less": 1 - chance, "greater": chance, "both": min(chance, 1 - chance)}[side]
    return min(1.0, tails * likeliest**extent.a)


def _check_reach(draft: Draft, comparisons: list[Comparison]) -> None:
    spec = draft.spec
    share = FINAL_SHARE if spec.stop.decisive else 1
    for comparison, p in zip(comparisons, holm(list(map(least_p, comparisons))), strict=True):
        if p / share > spec.analysis.alpha * (1 + 1e-9):
            extent = comparison.extent
            units = f"{extent.a} and {extent.b}" if comparison.design == "unpaired" else extent.shared
            raise draft.error(
                ("analysis", "contrasts", comparison.name),
                f"it could never reach alpha {spec.analysis.alpha:g}: with {units} units"
                f"{' beyond the pilot' if spec.schedule.pilot else ''}, its least adjusted p is "
                f"{min(p / share, 1):.3g}. Add {'items' if spec.items else 'repeats'}, or drop a contrast.",
            )
