"""The keys that pick and group trials: `model`, `condition`, a factor or `item.COLUMN`."""

from collections.abc import Mapping, Sequence
from typing import Any

from runner.protocol.items import Item
from runner.protocol.schedule import Cell, level_text
from runner.protocol.schema.spec import Spec

ITEM_PREFIX = "item."
ABSENT = "(none)"

Selector = Mapping[str, Sequence[Any]]


def is_column(key: str) -> bool:
    return key.startswith(ITEM_PREFIX)


def cell_keys(spec: Spec) -> list[str]:
    return ["model", "condition", *sorted(spec.factors)]


def cell_levels(cell: Cell) -> dict[str, str]:
    factors = {name: level_text(level) for name, level in cell.factors.items()}
    return {"model": cell.model, "condition": cell.condition, **factors}


def item_level(item: Item | None, key: str) -> str:
    try:
        return ABSENT if item is None else level_text(item.row[key.removeprefix(ITEM_PREFIX)])
    except KeyError:
        return ABSENT


def wanted(selector: Selector, *, columns: bool) -> dict[str, set[str]]:
    """The levels that a selector asks of items, or else of cells."""
    return {
        key: set(map(level_text, levels)) for key, levels in selector.items() if is_column(key) == columns
    }


def picks_cell(selector: Selector, cell: Cell) -> bool:
    own = cell_levels(cell)
    return all(own.get(key) in levels for key, levels in wanted(selector, columns=False).items())


def describe(selector: Selector) -> str:
    """The levels alone where they speak for themselves, and otherwise with their keys."""
    parts = {key: " or ".join(map(level_text, levels)) for key, levels in selector.items()}
    return ", ".join(name_level(key, levels) for key, levels in parts.items()) or "all"


def name_level(key: str, level: str) -> str:
    return level if key in ("model", "condition") else f"{key.removeprefix(ITEM_PREFIX)}={level}"
