"""Rows of cells under a header, as a delimited file and a sheet both have them."""

from collections.abc import Iterable, Sequence

from runner.errors import InputError
from runner.protocol.columns import column_name
from runner.protocol.tables.table import Rows

Record = tuple[int, list[str]]

OPENING_RECORDS = 30
_LONGEST_HEADING = 500
_TOTALS = {"total", "totals", "grand total", "sum", "average"}


def filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def hits(cells: list[str], wanted: frozenset[str]) -> int:
    return len(wanted.intersection(column_name(cell) for cell in cells if len(cell) <= _LONGEST_HEADING))


def find_header(opening: Sequence[Record], wanted: frozenset[str]) -> int:
    """The first record with the most wanted columns. Failing that, the first with more than a title."""
    best = max(range(len(opening)), key=lambda index: hits(opening[index][1], wanted))
    if hits(opening[best][1], wanted):
        return best
    return next((index for index, (_, cells) in enumerate(opening) if filled(cells) > 1), 0)


def column_names(headings: Iterable[str], place: str) -> list[str]:
    names = [column_name(heading) for heading in headings]
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if name and seen.setdefault(name, number) != number:
            raise InputError(
                f"{place}: duplicate column '{name}' (columns {seen[name]} and {number}). Rename one"
            )
    return names


def under_header(header: Record, records: Iterable[Record], place: str) -> Rows:
    """`place` is a label that wants only a number, such as "data/x.csv, line"."""
    names = column_names(header[1], f"{place} {header[0]}")
    width = max((number for number, name in enumerate(names, 1) if name), default=0)
    # pandas and R write their row numbers under an empty first heading.
    unnamed = [index for index, name in enumerate(names) if index and not name]
    number, cells = header
    for number, cells in records:
        if not width <= len(cells) <= len(names):
            fix = "Put a cell that holds the separator in quotes"
            if len(cells) < width:
                fix = "Add the missing cells, or delete the row if it is a note"
            raise InputError(
                f"{place} {number}: this row has {len(cells)} cell{'s' * (len(cells) != 1)}, "
                f"and the header has {len(names)}. {fix}"
            )
        if cells == header[1] and width > 1:
            raise InputError(f"{place} {number}: the header is repeated here. Delete this row")
        for index in unnamed:
            if index < len(cells) and cells[index].strip():
                raise InputError(
                    f"{place} {number}: column {index + 1} holds {cells[index][:40]!r}, but has no name in "
                    "the header. Name the column, or empty it"
                )
        row = dict(zip(names, cells, strict=False))
        row.pop("", None)
        yield number, row
    first = next(column_name(cell[:_LONGEST_HEADING]) for cell in cells if cell.strip())
    if number != header[0] and first.rstrip(":") in _TOTALS and filled(cells) < filled(names):
        raise InputError(f"{place} {number}: this looks like a row of totals, not an item. Delete it")
