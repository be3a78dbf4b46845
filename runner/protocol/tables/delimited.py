"""CSV and TSV. Every cell is text, exactly as typed."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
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


def _records(lines: Iterable[str], separator: str, label: str, *, strict: bool = True) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "a quote that opens a cell in this row does not close it. Inside quotes, write a quote twice"
        if "field limit" in str(error):
            cause = (
                f"a cell is longer than the limit of {limits.ITEM_BYTES:,} characters. Is a quote left open?"
            )
        raise InputError(f"{label}, line {line}: {cause}") from None


def _fit(lines: list[str], separator: str, wanted: frozenset[str]) -> tuple[int, bool, int]:
    """How well a separator explains the opening of a file."""
    opening: list[Record] = []
    with suppress(InputError):
        opening.extend(islice(_records(lines, separator, "", strict=False), OPENING_RECORDS))
    if not opening:
        return 0, False, 0
    header = opening[find_header(opening, wanted)][1]
    if filled(header) < 2:
        return hits(header, wanted), False, 0
    return hits(header, wanted), True, sum(len(cells) == len(header) for _, cells in opening)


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
        separator = max(usual + _SEPARATORS, key=lambda candidate: _fit(first_lines, candidate, wanted))
    records = _records(chain(first_lines, lines), separator, label)
    opening = list(islice(records, OPENING_RECORDS))
    if not opening:
        return Table(label, False, iter(()))
    header = find_header(opening, wanted)
    rows = under_header(opening[header], chain(opening[header + 1 :], records), f"{label}, line")
    return Table(label, separator == ";", rows)
