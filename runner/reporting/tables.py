"""Writes rows as JSON, and as flat tables: CSV, Parquet and data frames."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any, BinaryIO

import orjson

from runner.errors import InputError
from runner.reporting.rows import Row, Rows
from runner.reporting.text import inert_json, spreadsheet_text
from runner.study.study import Study

if TYPE_CHECKING:
    import pandas

# Each key of these becomes a column, under this prefix.
_SPREAD = {"item_columns": "item", "usage": "usage", "labels": "labels"}
_KEPT_AND_SPREAD = ("factors", "measures")
_LARGEST_EXACT = 2**53
_BATCH_BYTES = 2_000_000

_PANDAS_TYPES = {bool: "boolean", int: "Int64", float: "float64"}


@dataclass
class Table:
    """The rows wait in a temporary file, since no column's name or type is sure until the last is seen."""

    types: dict[str, type]
    """By column: bool, int, float, str, or `object` for JSON values of any other kind or mixture."""
    count: int
    spool: IO[bytes]

    def batches(self) -> Iterator[dict[str, list[Any]]]:
        self.spool.seek(0)
        while spooled := self.spool.readlines(_BATCH_BYTES):
            rows = list(map(orjson.loads, spooled))
            yield {name: [row.get(name) for row in rows] for name in self.types}


@contextmanager
def tabulated(study: Study, rows: Rows) -> Iterator[Table]:
    # Only the fields that a schema declares get a column, so that no model can add any.
    fields = {
        name: None for each in study.protocols for name in each.spec.scorer.action.get("properties", ())
    }
    seen = {name: {kind} for name, kind in rows.columns.items()}
    count = 0
    with TemporaryFile() as spool:
        for row in rows.of(study):
            flat = _flattened(row, fields)
            for name, value in flat.items():
                kind = type(value)
                kinds = seen.get(name) or seen.setdefault(name, {type(None)})
                kinds.add(object if kind is int and abs(value) > _LARGEST_EXACT else kind)
            spool.write(orjson.dumps(flat, option=orjson.OPT_APPEND_NEWLINE))
            count += 1
        yield Table({name: _common_type(seen[name]) for name in _grouped(seen)}, count, spool)


def _flattened(row: Row, action_fields: Iterable[str]) -> Row:
    if "measures" not in row:
        return row
    flat: Row = {}
    for name, value in row.items():
        if name not in _SPREAD:
            flat[name] = value
        if name == "action":
            flat.update({f"action.{field}": (value or {}).get(field) for field in action_fields})
        elif name in _SPREAD or name in _KEPT_AND_SPREAD:
            prefix = _SPREAD.get(name, name)
            flat.update({f"{prefix}.{key}": each for key, each in value.items()})
    return flat


def _grouped(names: Iterable[str]) -> list[str]:
    """A column that only a late row has joins the others of its prefix."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name in names:
        groups.setdefault(name.partition(".")[:2], []).append(name)
    return [name for group in groups.values() for name in group]


def _common_type(kinds: set[type]) -> type:
    kinds = kinds - {type(None)} or {str}
    if kinds == {int, float}:
        return float
    return kinds.pop() if len(kinds) == 1 and kinds <= {bool, int, float, str} else object


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else inert_json(orjson.dumps(value)).decode()


def write_jsonl(study: Study, rows: Rows, stream: BinaryIO) -> int:
    count = 0
    for row in rows.of(study):
        stream.write(inert_json(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)))
        count += 1
    return count


def write_json(study: Study, rows: Rows, stream: BinaryIO) -> int:
    count = 0
    stream.write(b"[")
    for row in rows.of(study):
        stream.write((b",\n" if count else b"\n") + inert_json(orjson.dumps(row)))
        count += 1
    stream.write(b"\n]\n")
    return count


def write_csv(study: Study, rows: Rows, stream: BinaryIO) -> int:
    def cell(value: Any) -> str | None:
        return spreadsheet_text(value) if isinstance(value, str) else _as_text(value)

    def write(lines: Iterable[Iterable[Any]]) -> None:
        csv.writer(text := io.StringIO()).writerows(lines)
        stream.write(text.getvalue().encode())

    with tabulated(study, rows) as table:
        write([map(cell, table.types)])
        for batch in table.batches():
            write(zip(*(map(cell, column) for column in batch.values()), strict=True))
        return table.count


def write_parquet(study: Study, rows: Rows, stream: BinaryIO) -> int:
    arrow, parquet = _extra("pyarrow", "parquet"), _extra("pyarrow.parquet", "parquet")
    arrow_types = {bool: arrow.bool_(), int: arrow.int64(), float: arrow.float64()}
    with tabulated(study, rows) as table:
        types = table.types
        schema = arrow.schema({name: arrow_types.get(kind, arrow.string()) for name, kind in types.items()})
        with parquet.ParquetWriter(stream, schema, compression="zstd") as writer:
            for batch in table.batches():
                batch |= {name: list(map(_as_text, batch[name])) for name in types if types[name] is object}
                writer.write_table(arrow.table(batch, schema=schema))
        return table.count


def data_frame(study: Study, rows: Rows) -> pandas.DataFrame:
    library = _extra("pandas", "frames")
    with tabulated(study, rows) as table:
        columns: dict[str, list[Any]] = {name: [] for name in table.types}
        for batch in table.batches():
            for name, values in batch.items():
                columns[name] += values
    series = {}
    for name, kind in table.types.items():
        # Dollars are exact text elsewhere. In a frame people add them up.
        is_money = name.endswith("_usd") and name.rpartition(".")[0] in ("", "usage")
        dtype = "float64" if is_money else object if kind is object else _PANDAS_TYPES.get(kind)
        series[name] = library.Series(columns.pop(name), dtype=dtype)
    frame: pandas.DataFrame = library.DataFrame(series)
    return frame


def _extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"This needs {module}. Run: pip install 'protocol-runner[{extra}]'") from None
