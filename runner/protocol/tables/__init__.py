"""Tables of items or annotations, in the formats that people keep them in."""

from collections.abc import Collection
from pathlib import Path

from runner import limits
from runner.errors import InputError
from runner.presence import exists, is_file
from runner.protocol.columns import column_name
from runner.protocol.tables.delimited import read_delimited
from runner.protocol.tables.json_rows import read_json
from runner.protocol.tables.parquet import read_parquet
from runner.protocol.tables.table import Table
from runner.protocol.tables.workbook import read_workbook
from runner.protocol.text import check_size

__all__ = ["Table", "read_table"]

_TEXT_READERS = {
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
}
_BINARY_READERS = {".xlsx": read_workbook, ".parquet": read_parquet}


def read_table(path: Path, label: str, *, wanted: Collection[str] = ()) -> Table:
    """`wanted` names columns that the caller expects, which tell a header from a title above it."""
    name = path.name.lower()
    reader = _TEXT_READERS.get(Path(name.removesuffix(".gz")).suffix) or _BINARY_READERS.get(
        Path(name).suffix
    )
    if reader is None:
        raise InputError(
            f"{label}: its name must end in .jsonl, .json, .csv or .tsv (each also with .gz), .xlsx or "
            ".parquet. Save it in one of those formats"
        )
    if not is_file(path):
        raise InputError(f"{label}: {'this is not a file' if exists(path) else 'there is no such file'}")
    try:
        check_size(path.stat().st_size, limits.TABLE_BYTES, label)
        return reader(path, label, frozenset(map(column_name, wanted)))
    except OSError as error:
        raise InputError(f"{label}: it cannot be read: {error.strerror or error}") from None
