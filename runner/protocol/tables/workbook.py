"""Excel workbooks. Every cell becomes text, so that a sheet and the CSV saved from it are the same items."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from runner import limits
from runner.errors import InputError
from runner.protocol.tables.grid import OPENING_RECORDS, Record, find_header, hits, under_header
from runner.protocol.tables.table import Table
from runner.protocol.text import check_size

_CELL_COLUMN = re.compile(rb"""\sr=["']([A-Za-z]{1,9})\d""")
_CELL_ROW = re.compile(rb"""\sr=["'][A-Za-z]{1,9}(\d{1,20})""")
_ERROR_CELL = re.compile(rb'<c r="([A-Z]+\d+)"[^<>]* t="e"')
_UNCOMPUTED_CELL = re.compile(rb'<c r="([A-Z]+\d+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def _check_archive(path: Path, label: str) -> None:
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        check_size(sum(part.file_size for part in parts), limits.TABLE_BYTES, f"{label}, unpacked")
        for part in parts:
            with archive.open(part) as stream:
                _check_cells(stream, label)


def _check_cells(stream: IO[bytes], label: str) -> None:
    """Refuses what the library would take badly: it reads a cell with no usable value as an empty one, and
    it holds a sheet as a full rectangle, so that one far-off cell could use up all memory."""
    rows, columns, text = 0, 0, b""
    while chunk := stream.read(limits.MEGABYTE):
        text = text[-10_000:] + chunk
        if b't="e"' in text and (error := _ERROR_CELL.search(text)):
            raise InputError(
                f"{label}, cell {error[1].decode()}: it holds an error, such as #N/A. Mend or empty it"
            )
        if b"</f>" in text and (formula := _UNCOMPUTED_CELL.search(text)):
            raise InputError(
                f"{label}, cell {formula[1].decode()}: its formula has no saved result. "
                "Open the workbook in a spreadsheet program and save it"
            )
        rows = max([rows, *map(int, set(_CELL_ROW.findall(text)))])
        columns = max([columns, *map(_column_number, set(_CELL_COLUMN.findall(text)))])
        if rows * columns > limits.SHEET_CELLS:
            raise InputError(
                f"{label}: a sheet spans {rows:,} rows and {columns:,} columns, more than the limit of "
                f"{limits.SHEET_CELLS:,} cells. Delete the unused rows and columns, or save it as CSV"
            )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n").replace("\r", "\n")
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        # Excel shows 15 digits: what lies beyond is the residue of binary arithmetic.
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e21 else f"{cell:.15g}"
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)


def _records(sheet: Any) -> Iterator[Record]:
    if sheet.start is None:
        return
    for number, cells in enumerate(sheet.iter_rows(), 1):
        texts = list(map(_as_text, cells))
        if any(map(str.strip, texts)):
            yield number, texts


def read_workbook(path: Path, label: str, wanted: frozenset[str]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    candidates: dict[str, tuple[Record, Iterator[Record]]] = {}
    try:
        _check_archive(path, label)
        with CalamineWorkbook.from_path(path) as workbook:
            for sheet in workbook.sheets_metadata:
                if sheet.visible != SheetVisibleEnum.Visible:
                    continue
                records = _records(workbook.get_sheet_by_name(sheet.name, load_merged_cells=False))
                if opening := list(islice(records, OPENING_RECORDS)):
                    header = find_header(opening, wanted)
                    candidates[sheet.name] = opening[header], chain(opening[header + 1 :], records)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{label}: this is not a readable workbook ({error}). Save it again as .xlsx, with no password"
        ) from None
    if not candidates:
        return Table(label, False, iter(()))
    scores = {name: hits(header[1], wanted) for name, (header, _) in candidates.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"{label}: the rows could be in any of the sheets {', '.join(best)}. Hide or delete the others"
        )
    return Table(label, False, under_header(*candidates[best[0]], f"{label}, row"), unit="row")
