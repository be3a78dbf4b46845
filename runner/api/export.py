"""`export`: trials, attempts or events, for other tools."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, overload

from runner.errors import InputError, suggestion
from runner.reporting.destination import destination, replacing
from runner.reporting.opening import open_results
from runner.reporting.rows import ROWS, Row, Rows
from runner.reporting.tables import write_csv, write_json, write_jsonl, write_parquet
from runner.study.study import Study
from runner.workspace import PathLike

_WRITERS = {"jsonl": write_jsonl, "json": write_json, "csv": write_csv, "parquet": write_parquet}
FORMATS = (*_WRITERS, "inspect")
_BY_SUFFIX = {".json": "json", ".csv": "csv", ".parquet": "parquet", ".pq": "parquet", ".eval": "inspect"}
# JSON Lines under one of these names would mislead whatever opens it.
_OTHER_FORMATS = (".xlsx", ".xls", ".tsv", ".gz", ".zip", ".html", ".md")


@dataclass(frozen=True)
class Exported:
    what: str
    format: str
    rows: int
    files: list[str]
    simulated: bool


@overload
def export(name: PathLike, what: str = ..., *, workspace: PathLike = ...) -> Iterator[Row]: ...
@overload
def export(
    name: PathLike,
    what: str = ...,
    *,
    output: PathLike | BinaryIO,
    format: str | None = ...,
    workspace: PathLike = ...,
) -> Exported: ...
def export(
    name: PathLike,
    what: str = "trials",
    *,
    output: PathLike | BinaryIO | None = None,
    format: str | None = None,
    workspace: PathLike = ".",
) -> Iterator[Row] | Exported:
    """Writes to `output`, a path or a binary stream. Without one, it gives the rows one at a time.

    `format` is `jsonl`, `json`, `csv`, `parquet` or `inspect`. By default it follows the path's suffix.
    """
    rows = rows_named(what)
    if output is None:
        if format not in (None, "jsonl"):
            raise InputError(f"The format '{format}' needs an output to write to.")
        return _closing(open_results(name, workspace), rows)
    target = Path(output) if isinstance(output, str | os.PathLike) else output
    format = _format(format, target.suffix.lower() if isinstance(target, Path) else "")
    if format == "inspect" and what != "trials":
        raise InputError(f"An Inspect log holds trials, not {what}.")
    with open_results(name, workspace) as study:
        if format == "inspect":
            from runner.api.report import report_of
            from runner.reporting.inspect_logs import write_logs

            count, files = write_logs(study, report_of(study), target)
        elif isinstance(target, Path):
            with replacing(destination(study, target)) as stream:
                count, files = _WRITERS[format](study, rows, stream), [target]
        else:
            count, files = _WRITERS[format](study, rows, target), []
        return Exported(what, format, count, list(map(str, files)), study.simulated)


def rows_named(what: str) -> Rows:
    if what not in ROWS:
        raise InputError(f"There are no '{what}' to export. {suggestion(what, ROWS)}")
    return ROWS[what]


def _format(given: str | None, suffix: str) -> str:
    if given is None and suffix in _OTHER_FORMATS:
        raise InputError(f"No export is a {suffix} file. Name a .jsonl, .csv, .parquet or .eval file.")
    if given is not None and given not in FORMATS:
        raise InputError(f"There is no format '{given}'. {suggestion(given, FORMATS)}")
    return given or _BY_SUFFIX.get(suffix, "jsonl")


def _closing(study: Study, rows: Rows) -> Iterator[Row]:
    with study:
        yield from rows.of(study)
