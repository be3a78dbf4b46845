"""A table of labels: which columns hold them, and whether each holds truths, numbers or categories."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from runner.errors import InputError, suggestion
from runner.protocol.columns import column_name
from runner.protocol.expected import folded, read_number
from runner.protocol.tables import Table

Label = bool | int | float | str
Kind = Literal["rate", "number", "category"]

LONGEST_TEXT = 200
MOST_LABELS = 1_000
_LARGEST = 10**100

_TRUTHS = {"true": True, "false": False}
_LOOSE_TRUTHS = _TRUTHS | {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
_MISSING = {"na", "n/a", "#n/a", "null"}
_NOT_FINITE = {"nan", "inf", "-inf", "infinity", "-infinity"}
_SWAP_MARKS = str.maketrans(".,", ",.")

# What `export trials` writes. People label a copy of it, and its own columns are no labels.
_EXPORTED = frozenset(
    {
        *("model", "condition", "factors", "item", "repeat", "protocol", "outcome", "reason", "action"),
        *("detail", "expected", "solvability", "measures", "labels", "item_columns", "usage", "reply"),
        *("reasoning", "messages", "actions", "roles", "role_failures", "role_requests", "cell", "position"),
        *("pilot", "version", "simulated", "label_sources"),
    }
)
_EXPORTED_OF_EPISODES = _EXPORTED | {"verdict", "grade", "evidence"}


class Row(NamedTuple):
    line: int
    trial: str
    source: str


@dataclass
class Sheet:
    table: Table
    rows: list[Row] = field(default_factory=list)
    columns: dict[str, dict[int, str]] = field(default_factory=dict)
    """By label and index of row, the cells that are not empty. Rows of JSON may share a line."""
    ignored: set[str] = field(default_factory=set)

    def error(self, index: int, cause: str) -> InputError:
        return InputError(f"{self.table.place(self.rows[index].line)}: {cause}")


def label_name(heading: str) -> str:
    """A name that an expression can spell after `labels.`."""
    return column_name(heading).replace(" ", "_")


def read_sheet(table: Table, source: str, chosen: Collection[str]) -> Sheet:
    """`chosen` names the label columns. Without any, they are all but `trial`, `source` and an export's."""
    sheet, wanted, headings = Sheet(table), set(map(label_name, chosen)), set[str]()
    for index, (line, raw) in enumerate(table.rows):
        place = table.place(line)
        row = {label_name(heading): cell for heading, cell in raw.items()}
        if len(row) < len(raw):
            raise InputError(f"{place}: two columns differ only in case or spacing. Rename one.")
        if "trial" not in row:
            raise InputError(f"{place}: there is no column 'trial'. {suggestion('trial', row)}")
        if not (trial := _text(row.pop("trial"), "trial", place)):
            raise InputError(f"{place}: its trial is empty. Fill it in, or delete the row.")
        sheet.rows.append(Row(line, trial, _short(row.pop("source", None), "source", place) or source))
        headings.update(row)
        exported = _exported_columns(row)
        for name, cell in row.items():
            if name not in wanted if wanted else name.partition(".")[0] in exported:
                sheet.ignored.add(name)
            elif text := _short(cell, name, place):
                (sheet.columns.get(name) or _new_column(sheet, name, place))[index] = text
    if not sheet.rows:
        raise InputError(f"{table.label}: it has no rows.")
    for name in sorted(wanted - headings):
        raise InputError(f"{table.label}: there is no column '{name}'. {suggestion(name, sorted(headings))}")
    if not sheet.columns:
        raise InputError(f"{table.label}: it has no labels. Beside `trial`, fill in a column for each.")
    return sheet


def _exported_columns(headings: Collection[str]) -> Collection[str]:
    if "protocol" not in headings or "outcome" not in headings:
        return ()
    return _EXPORTED_OF_EPISODES if "evidence" in headings else _EXPORTED


def _new_column(sheet: Sheet, name: str, place: str) -> dict[int, str]:
    if not (0 < len(name) <= LONGEST_TEXT and name.isprintable()):
        raise InputError(f"{place}: {name[:60]!r} cannot name a label. Rename the column.")
    if len(sheet.columns) == MOST_LABELS:
        raise InputError(f"{place}: it has more label columns than the limit of {MOST_LABELS:,}.")
    return sheet.columns.setdefault(name, {})


def _text(cell: Any, name: str, place: str) -> str:
    if isinstance(cell, dict | list):
        raise InputError(
            f"{place}: '{name}' holds a list or an object, and a label is one value."
            " To import only some columns, name each with --label."
        )
    return "" if cell is None else str(cell).strip()


def _short(cell: Any, name: str, place: str) -> str:
    if len(text := _text(cell, name, place)) > LONGEST_TEXT:
        raise InputError(
            f"{place}: '{name}' is longer than the limit of {LONGEST_TEXT} characters."
            " To import only some columns, name each with --label."
        )
    return text


def kind_of(value: Label) -> Kind:
    return "rate" if isinstance(value, bool) else "category" if isinstance(value, str) else "number"


def read_column(sheet: Sheet, name: str, earlier: Collection[Label]) -> dict[int, Label]:
    """By row, a column's values, which are all of one kind: that of its `earlier` values, if it has any."""
    cells = sheet.columns[name]
    words = {index: folded(text) for index, text in cells.items()}
    present = {index: word for index, word in words.items() if word not in _MISSING}
    kind = kind_of(next(iter(earlier))) if earlier else _likely_kind(present.values())
    if kind == "category":
        # Spellings that differ only in case are one category.
        spellings = {folded(str(value)): value for value in earlier}
        return {index: spellings.setdefault(word, cells[index]) for index, word in words.items()}
    values = _numbers(sheet, name, present) if kind == "number" else _LOOSE_TRUTHS
    for index, word in present.items():
        if word not in values:
            raise sheet.error(
                index,
                f"'{name}' is {cells[index]!r}, but "
                f"{'its earlier imports' if earlier else 'most of its values'} are "
                f"{'finite numbers' if kind == 'number' else 'true or false'}. Mend the cell, or empty it.",
            )
    return {index: values[word] for index, word in present.items()}


def _likely_kind(words: Collection[str]) -> Kind:
    """By the majority, so that a slip of the pen is refused and does not turn a column into categories."""
    counts = Counter(words)
    if counts.keys() <= _LOOSE_TRUTHS.keys() and not counts.keys() <= {"0", "1"}:
        return "rate"
    if 2 * sum(counts[word] for word in _TRUTHS) >= len(words):
        return "rate"
    numeric = sum(count for word, count in counts.items() if word in _NOT_FINITE or _readings(word))
    return "number" if 2 * numeric >= len(words) else "category"


def _readings(word: str) -> dict[str, Decimal]:
    """By decimal mark, the number that a cell would be."""
    digits, scale = (word[:-1], -2) if word.endswith("%") else (word, 0)
    found = {".": read_number(digits), ",": read_number(digits.translate(_SWAP_MARKS))}
    return {
        mark: number.scaleb(scale)
        for mark, number in found.items()
        if number is not None and abs(number) < _LARGEST
    }


def _numbers(sheet: Sheet, name: str, words: Mapping[int, str]) -> Mapping[str, Label]:
    """1,125 and 1.125 read two ways, so each needs the rest of its column to show its mark to be decimal."""
    readings = {word: _readings(word) for word in set(words.values())}
    marks = {mark for found in readings.values() if len(found) == 1 for mark in found}
    marks = marks or (set() if sheet.table.decimal_comma else {"."})
    numbers: dict[str, Label] = {}
    for index, word in words.items():
        if word in numbers or not (found := readings[word]):
            continue
        number, *others = sorted(set(found.values()), key=abs)
        if others and not (len(marks) == 1 and next(iter(marks)) in word):
            raise sheet.error(
                index,
                f"'{name}' is {word!r}, which could be {number} or {others[0]}."
                " Write it with no thousands separator, or with one more decimal.",
            )
        numbers[word] = int(number) if number == int(number) and abs(number) < 2**53 else float(number)
    return numbers
