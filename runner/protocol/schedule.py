"""The order of trials, derived from the seed: units in a hashed order, and cells shuffled within each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha256
from itertools import product
from typing import Any
from urllib.parse import quote

import orjson

from runner.protocol.items import Item
from runner.protocol.schema.spec import Spec


@dataclass(frozen=True, eq=False)
class Cell:
    id: str
    model: str
    condition: str
    factors: dict[str, Any]
    vars: dict[str, Any]


@dataclass(slots=True)
class Trial:
    id: str
    position: int
    cell: Cell
    item: Item | None
    repeat: int
    pilot: bool


def level_text(level: object) -> str:
    return level if isinstance(level, str) else orjson.dumps(level).decode()


def cells_of(spec: Spec) -> list[Cell]:
    names = sorted(spec.factors)
    cells = []
    for model, condition, *levels in product(
        sorted(spec.models), sorted(spec.conditions), *(spec.factors[name] for name in names)
    ):
        factors = dict(zip(names, levels, strict=True))
        suffix = "".join(f",{name}={quote(level_text(level), safe='')}" for name, level in factors.items())
        variables = {**spec.conditions[str(condition)].vars, **factors}
        cells.append(Cell(f"{model}/{condition}{suffix}", str(model), str(condition), factors, variables))
    return cells


def draw(seed: int, purpose: str, name: str) -> bytes:
    """A place in a random order that depends on nothing else in that order."""
    return sha256(f"{seed}\n{purpose}\n{name}".encode()).digest()[:12]


def unit_of(spec: Spec, item: Item | None, repeat: int) -> tuple[Any, ...]:
    """What the trial is independent of others by, and paired on."""
    return tuple(
        repeat if part == "repeat" or item is None else item.id if part == "item" else _column(item, part)
        for part in spec.analysis.unit
    )


def _column(item: Item, part: str) -> str:
    return level_text(item.row[part.removeprefix("item.")])


def item_order(spec: Spec, item: Item) -> bytes:
    """Sorts items into schedule order, with the items of a cluster together."""
    own = draw(spec.schedule.seed, "order", item.id)
    if "item" in spec.analysis.unit:
        return own
    cluster = [_column(item, part) for part in spec.analysis.unit if part != "repeat"]
    return draw(spec.schedule.seed, "cluster", "\n".join(cluster)) + own


class Schedule:
    """A block is one item and repeat in every cell. `items` are frozen in schedule order."""

    def __init__(self, spec: Spec, items: Sequence[Item], item_count: int) -> None:
        self._spec = spec
        self._items = items
        self._repeats = spec.schedule.repeats
        self._blocks = (item_count or 1) * self._repeats
        self._has_items = item_count > 0
        self.cells = cells_of(spec)
        self.size = self._blocks * len(self.cells)
        self._cells_by_id = {cell.id: cell for cell in self.cells}
        self._block = lru_cache(maxsize=256)(self._derive_block)

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Trial]:
        return map(self.trial, range(len(self)))

    def trial(self, position: int) -> Trial:
        block, place = divmod(position, len(self.cells))
        name, item, repeat, cells = self._block(block)
        cell = cells[place]
        return Trial(f"{cell.id}/{name}", position, cell, item, repeat, position < self.pilot_trials)

    def find(self, trial_id: str) -> Trial | None:
        model, _, rest = trial_id.partition("/")
        condition, _, name = rest.partition("/")
        item_id, _, repeat = name.rpartition("/")
        cell = self._cells_by_id.get(f"{model}/{condition}")
        index = self._item_indexes.get(item_id)
        if (
            cell is None
            or index is None
            or not (repeat.isdecimal() and 1 <= int(repeat[:18]) <= self._repeats)
        ):
            return None
        block = index * self._repeats + int(repeat) - 1
        trial = self.trial(block * len(self.cells) + self._block(block)[3].index(cell))
        return trial if trial.id == trial_id else None

    @cached_property
    def pilot_trials(self) -> int:
        """The pilot is the trials before this position."""
        if not self._spec.schedule.pilot:
            return 0
        units = set()
        for block in range(self._blocks):
            _, item, repeat, _ = self._block(block)
            units.add(unit_of(self._spec, item, repeat))
            if len(units) > self._spec.schedule.pilot:
                return block * len(self.cells)
        return len(self)

    @cached_property
    def _item_indexes(self) -> dict[str, int]:
        return {item.id: index for index, item in enumerate(self._items)} if self._has_items else {"": 0}

    def _derive_block(self, block: int) -> tuple[str, Item | None, int, list[Cell]]:
        index, repeat = divmod(block, self._repeats)
        item = self._items[index] if self._has_items else None
        name = f"{item.id}/{repeat + 1}" if item else str(repeat + 1)
        cells = self.cells
        if len(cells) > 1:
            cells = sorted(cells, key=lambda cell: draw(self._spec.schedule.seed, name, cell.id))
        return name, item, repeat + 1, cells
