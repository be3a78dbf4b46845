"""Parquet. Values keep their types, as in JSON; dates and exact decimals become text."""

import math
from pathlib import Path
from typing import Any

from runner import limits
from runner.errors import InputError
from runner.protocol.tables.grid import column_names
from runner.protocol.tables.table import Rows, Table
from runner.protocol.text import check_size

_BATCH_ROWS = 256


def _as_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    if isinstance(value, dict):
        return {key: _as_json(element) for key, element in value.items()}
    return value.decode() if isinstance(value, bytes) else str(value)


def _rows(path: Path, label: str) -> Rows:
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError(f"{label}: Parquet needs an extra: pip install 'protocol-runner[parquet]'") from None

    number = size = 0
    try:
        with ParquetFile(path) as file:
            sizes = [file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)]
            if file.metadata.num_rows > limits.TRIALS:
                raise InputError(f"{label}: it has more rows than the limit of {limits.TRIALS:,} trials")
            check_size(sum(sizes), limits.TABLE_BYTES, f"{label}, unpacked")
            names = column_names(file.schema_arrow.names, label)
            # A value that repeats is stored once, so any one row could be as large as its whole group.
            batch_rows = min(_BATCH_ROWS, limits.TABLE_BYTES // max([1, *sizes]))
            for batch in file.iter_batches(batch_rows, use_threads=False):
                check_size(size := size + batch.nbytes, limits.TABLE_BYTES, f"{label}, unpacked")
                columns = [
                    # By way of text, or else a single-precision 0.1 would be 0.10000000149011612.
                    column.cast("string").cast("double") if column.type == "float" else column
                    for column in batch.columns
                ]
                for cells in zip(*(column.to_pylist() for column in columns), strict=True):
                    number += 1
                    row = dict(zip(names, map(_as_json, cells), strict=True))
                    if any(value not in (None, "") for value in row.values()):
                        yield number, row
    except UnicodeDecodeError:
        raise InputError(f"{label}, row {number}: a column holds bytes that are not text. Drop it") from None
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{label}: this is not a readable Parquet file ({error})") from None


def read_parquet(path: Path, label: str, wanted: frozenset[str]) -> Table:
    return Table(label, False, _rows(path, label), unit="row")
