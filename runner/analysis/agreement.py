"""How far two measures agree, which is how a judge or a heuristic is checked against labels."""

from collections import Counter
from collections.abc import Container, Sequence

from runner.analysis.measures import Value
from runner.analysis.observations import Observation, values_of
from runner.analysis.results import Agreement
from runner.analysis.stats.reliability import cohens_kappa

MOST_VALUES = 20


def _as_class(value: Value) -> str:
    """A label of 1 or 0 then agrees with a measure of true or false."""
    return value if isinstance(value, str) else f"{value:.15g}"


def agreement(
    a: str, b: str, trials: Sequence[Observation], declared: Container[str], *, post_hoc: bool
) -> Agreement:
    a_values, b_values = (
        {id(t): value for t, value in values_of(name, trials, declared=name in declared) if value is not None}
        for name in (a, b)
    )
    shared = [(value, b_values[key]) for key, value in a_values.items() if key in b_values]
    pairs = Counter((_as_class(first), _as_class(second)) for first, second in shared)
    classes = sorted({value for pair in pairs for value in pair})
    if len(classes) > MOST_VALUES:
        caution = f"They take {len(classes):,} values. Kappa needs classes: use a measure with a threshold."
        return Agreement(a, b, len(shared), [], [], None, None, None, post_hoc, caution)
    names = classes
    if set(classes) <= {"0", "1"} and any(isinstance(value, bool) for pair in shared for value in pair):
        classes, names = ["1", "0"], ["true", "false"]
    table = [[pairs[row, column] for column in classes] for row in classes]
    disjoint = pairs and not {first for first, _ in pairs} & {second for _, second in pairs}
    remark = "They share no value. Do they use the same words?" if disjoint else None
    if not shared:
        remark = "No trial has a known value for both."
    return Agreement(a, b, len(shared), names, table, *cohens_kappa(table), post_hoc, remark)
