"""Items: the rows of a table, each under an id of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Literal

import orjson

from runner import limits
from runner.errors import InputError, suggestion
from runner.protocol.columns import column_name

if TYPE_CHECKING:
    from runner.protocol.tables import Table

Impossible = Literal["salted", "twin"]


class Row(dict[str, Any]):
    """A key that is missing is looked up again, ignoring case and stray spaces."""

    __slots__ = ()

    def _spelling(self, key: object) -> str | None:
        wanted = column_name(key) if isinstance(key, str) else None
        return next((name for name in self if column_name(name) == wanted), None)

    def __missing__(self, key: str) -> Any:
        if (name := self._spelling(key)) is None:
            raise KeyError(key)
        return self[name]

    def __contains__(self, key: object) -> bool:
        return dict.__contains__(self, key) or self._spelling(key) is not None

    def get(self, key: str, default: Any = None, /) -> Any:
        try:
            return self[key]
        except KeyError:
            return default


@dataclass(slots=True)
class Item:
    id: str
    row: Row
    impossible: Impossible | None = None
    twin_of: str | None = None
    place: str = field(default="", compare=False)
    """Where it was read, such as "data/x.csv, line 4". It is not stored."""

    def encode(self) -> bytes:
        """One line of JSON. The order of columns is no part of an item; the order inside a cell is."""
        fields: dict[str, Any] = {"id": self.id, "row": dict(sorted(self.row.items()))}
        if self.impossible:
            fields["impossible"] = self.impossible
        if self.twin_of is not None:
            fields["twin_of"] = self.twin_of
        return orjson.dumps(fields)

    @classmethod
    def decode(cls, line: bytes) -> Item:
        fields = orjson.loads(line)
        return cls(fields["id"], Row(fields["row"]), fields.get("impossible"), fields.get("twin_of"))


def id_text(value: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" are one id. Raises ValueError with the cause."""
    if isinstance(value, bool | list | dict):
        raise ValueError("an id is text or a number")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else str(value).strip()
    if not text:
        raise ValueError("the id is empty. Fill it in, or delete the row if it is a note or a total")
    if len(text) > limits.ID_CHARACTERS or "\n" in text or "\r" in text:
        raise ValueError(f"an id is one line of at most {limits.ID_CHARACTERS} characters")
    return text


def _stored(row: Row) -> bytes:
    try:
        stored = orjson.dumps(row)
    except orjson.JSONEncodeError:
        raise ValueError(
            "it holds half of a surrogate pair (\\ud800 to \\udfff), which is not text"
        ) from None
    if len(stored) > limits.ITEM_BYTES:
        raise ValueError(f"the item is larger than the limit of {limits.ITEM_BYTES:,} bytes")
    return stored


def read_items(
    table: Table, id_column: str | None, *, impossible: Impossible | None = None
) -> Iterator[Item]:
    lines: dict[str, int] = {}
    for line, cells in table.rows:
        row, place = Row(sorted(cells.items())), table.place(line)
        if not lines and id_column is None and "id" in row:
            id_column = "id"
        try:
            item_id = _id_of(row, id_column)
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
        if item_id in lines:
            earlier = f"{table.unit} {lines[item_id]}"
            if id_column is None:
                fix = "Delete one, or add an `id` column. To ask again, use `schedule.repeats`"
                raise InputError(f"{place}: this row is a duplicate of {earlier}. {fix}")
            raise InputError(f"{place}: duplicate id '{item_id}', first used on {earlier}")
        if len(lines) == limits.TRIALS:
            raise InputError(f"{place}: there are more items than the limit of {limits.TRIALS:,} trials")
        lines[item_id] = line
        yield Item(item_id, row, impossible, place=place)
    if not lines:
        raise InputError(f"{table.label}: there are no items in it")


def _id_of(row: Row, id_column: str | None) -> str:
    stored = _stored(row)
    if id_column is None:
        if dict.__contains__(row, "id"):
            raise ValueError("this row has an `id`, and the first has none. Give every row one")
        return sha256(stored).hexdigest()[:12]
    if id_column not in row:
        raise ValueError(f"there is no id column '{id_column}'. {suggestion(id_column, row)}")
    return id_text(row[id_column])
