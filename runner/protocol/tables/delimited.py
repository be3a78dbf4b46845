"""CSV and TSV. Every cell is text, exactly as typed."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from runner import limits
from runner.errors import InputError
from runner.protocol.tables.grid import OPENING_RECORDS, Record, filled, find_header, hits, under_header
from runner.protocol.tables.table import Table
from runner.protocol.text import read_lines

_SEPARATORS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=([,;\t|])"?\s*', re.IGNORECASE)
_OPENING_CHARACTERS = 100_000


def _records(
    lines: Iterable[str], separator: str, label: str, *, strict: bool = True, spaced: bool = False
) -> Iterator[Record]:
    line, size = 1, 0

    def bounded() -> Iterator[str]:
        nonlocal size
        for text in lines:
            if (size := size + len(text)) > limits.ITEM_BYTES:
                raise InputError(
                    f"{label}, line {line}: this row is longer than the limit of {limits.ITEM_BYTES:,} "
                    "characters. Is a quote left open?"
                )
            yield text

    reader = csv.reader(bounded(), delimiter=separator, strict=strict, skipinitialspace=spaced)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line, size = reader.line_num + 1, 0
    except csv.Error:
        raise InputError(
            f"{label}, line {line}: a quote that opens a cell in this row does not close it. "
            "Inside quotes, write a quote twice"
        ) from None


def _glimpse(lines: list[str], separator: str, wanted: frozenset[str]) -> list[list[str]]:
    """The header and the first rows, were this the separator."""
    opening = list(islice(_records(lines, separator, "", strict=False), OPENING_RECORDS))
    return [cells for _, cells in opening[find_header(opening, wanted) :]] if opening else [[]]


def _is_spaced(glimpse: list[list[str]]) -> bool:
    """Whether a space follows every separator, as in a file typed by hand."""
    header = glimpse[0]
    if len(header) < 2 or not all(cell.startswith(" ") for cell in header[1:]):
        return False
    return all(any(cell.startswith(" ") for cell in cells[1:]) for cells in glimpse[1:2])


def _fit(glimpse: list[list[str]], wanted: frozenset[str]) -> tuple[int, bool, int]:
    """How well a separator explains the opening of a file."""
    header = glimpse[0]
    if filled(header) < 2:
        return hits(header, wanted), False, 0
    return hits(header, wanted), True, sum(len(cells) == len(header) for cells in glimpse)


def read_delimited(path: Path, label: str, wanted: frozenset[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ITEM_BYTES))
    lines = read_lines(path, label)
    first_lines, size = [], 0
    for line in lines:
        first_lines.append(line)
        if (size := size + len(line)) > _OPENING_CHARACTERS:
            break
    if first_lines and (hint := _EXCEL_HINT.fullmatch(first_lines[0])):
        separator, first_lines[0] = hint[1], "\n"
    else:
        usual = "\t" if ".tsv" in path.name.lower() else ","
        separator = max(
            usual + _SEPARATORS, key=lambda each: _fit(_glimpse(first_lines, each, wanted), wanted)
        )
    spaced = _is_spaced(_glimpse(first_lines, separator, wanted))
    records = _records(chain(first_lines, lines), separator, label, spaced=spaced)
    opening = list(islice(records, OPENING_RECORDS))
    if not opening:
        return Table(label, False, iter(()))
    header = find_header(opening, wanted)
    rows = under_header(opening[header], chain(opening[header + 1 :], records), f"{label}, line")
    return Table(label, separator == ";", rows)
