"""The rules that tie one section of a draft to another."""

from math import prod

from runner import limits
from runner.errors import suggestion
from runner.protocol.draft import Draft
from runner.protocol.schedule import level_text


def check_consistency(draft: Draft) -> None:
    spec = draft.spec
    cells = len(spec.models) * len(spec.conditions) * prod(map(len, spec.factors.values()))
    if cells > limits.CELLS:
        raise draft.error(("factors",), f"this makes {cells:,} cells, and the limit is {limits.CELLS:,}.")
    for name, levels in spec.factors.items():
        if name in ("model", "condition", "item", "repeat"):
            raise draft.error(
                ("factors", name), f"'{name}' has its own meaning. Give the factor another name."
            )
        if len({level_text(level) for level in levels}) < len(levels):
            raise draft.error(("factors", name), "a level is given twice.")
        for condition, entry in spec.conditions.items():
            if name in entry.vars:
                raise draft.error(("conditions", condition, "vars", name), "a factor has this name too.")
    if spec.items and spec.items.salt and not spec.scorer.status:
        cause = (
            "salted items need `scorer.status: true`, or a model has no way to say that one is impossible."
        )
        raise draft.error(("items", "salt"), cause)
    for part in spec.analysis.unit:
        if part != "repeat" and not (spec.items and (part == "item" or part.startswith("item."))):
            allowed = "`item`, `repeat` or `item.COLUMN`" if spec.items else "`repeat`, as there are no items"
            raise draft.error(("analysis", "unit"), f"'{part}' is no unit. Use {allowed}.")
    if spec.items and "repeat" in spec.analysis.unit and "item" not in spec.analysis.unit:
        raise draft.error(("analysis", "unit"), "with items, `repeat` can be a unit only beside `item`.")
    if spec.episode:
        _check_episode(draft)
    _check_roles(draft)


def _check_episode(draft: Draft) -> None:
    if draft.spec.scorer.expected is not None and draft.spec.scorer.passed is None:
        raise draft.error(("scorer", "expected"), "an episode is graded by `episode.grader`, not by a key.")
    for name, condition in draft.spec.conditions.items():
        if len(condition.user) > 1:
            raise draft.error(("conditions", name, "user"), "an episode starts from one prompt.")


def _check_roles(draft: Draft) -> None:
    spec = draft.spec
    for name, role in spec.roles.items():
        for condition in role.conditions:
            if condition not in spec.conditions:
                cause = f"there is no condition '{condition}'. {suggestion(condition, spec.conditions)}"
                raise draft.error(("roles", name, "conditions"), cause)
        if role.when == "each_turn" and spec.episode:
            raise draft.error(("roles", name, "when"), "an episode cannot have a simulated user.")
    for condition in spec.conditions:
        users = [
            name for name, role in spec.roles.items() if role.when == "each_turn" and role.joins(condition)
        ]
        if len(users) > 1:
            cause = f"'{users[0]}' already plays the user in '{condition}'. Give each role its `conditions`."
            raise draft.error(("roles", users[1]), cause)
