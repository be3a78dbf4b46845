"""JSON Lines and JSON: objects one after another, or in one list. Both are read as a stream."""

import json
import re
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from runner import limits
from runner.errors import InputError
from runner.protocol.strict_json import DECODER, TOO_DEEP, check_depth
from runner.protocol.tables.grid import hits
from runner.protocol.tables.table import Rows, Table
from runner.protocol.text import check_size, checked, open_text

_CHUNK = 1 << 18
_SPACE = re.compile(r"[ \t\n\ufeff]*")  # files that were joined end to end have a mark at each seam


class _Cursor:
    def __init__(self, stream: IO[str], label: str) -> None:
        self._stream, self._label = stream, label
        self._text, self._at = "", 0
        self.line = 1

    def _read_on(self) -> bool:
        rest = self._text[self._at :]
        check_size(len(rest), limits.ITEM_BYTES, f"{self._label}, line {self.line}, one item")
        more = self._stream.read(max(_CHUNK, len(rest)))
        if more:
            self._text, self._at = rest + checked(more, self._label, self.line + rest.count("\n")), 0
        return bool(more)

    def _move_to(self, end: int) -> None:
        self.line += self._text.count("\n", self._at, end)
        self._at = end

    def error(self, cause: str) -> InputError:
        return InputError(f"{self._label}, line {self.line}: {cause}")

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            self._move_to(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def take(self, symbol: str) -> bool:
        found = self.peek() == symbol
        self._at += found
        return found

    def row(self) -> tuple[int, dict[str, Any]]:
        if self.peek() != "{":
            found = self._text[self._at : self._at + 30].partition("\n")[0]
            raise self.error(f"a JSON object in braces should begin here, not {found or 'the end'!r}")
        row, end = self._decode()
        line, start = self.line, self._at
        if self._text.count("{", start, end) + self._text.count("[", start, end) > limits.JSON_DEPTH:
            try:
                check_depth(row)
            except ValueError as error:
                raise self.error(str(error)) from None
        self._move_to(end)
        return line, row

    def _decode(self) -> tuple[dict[str, Any], int]:
        while True:
            try:
                return DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # Only a fault on the last line read can be the fault of where the reading stopped.
                if self._text.find("\n", error.pos) < 0 and self._read_on():
                    continue
                raise self._syntax_error(error) from None
            except RecursionError:
                raise self.error(TOO_DEEP) from None
            except ValueError as error:
                raise self.error(str(error)) from None

    def _syntax_error(self, error: json.JSONDecodeError) -> InputError:
        first_line = self.line
        self._move_to(error.pos)
        found = self._text[error.pos : error.pos + 30].partition("\n")[0]
        cause = f"not valid JSON: {error.msg.removesuffix(' at').lower()} at {found or 'the end'!r}"
        return self.error(
            cause if first_line == self.line else f"{cause}, in the object from line {first_line}"
        )


def _objects(path: Path, label: str) -> Rows:
    with open_text(path, label) as stream:
        cursor = _Cursor(stream, label)
        if not cursor.take("["):
            while cursor.peek():
                yield cursor.row()
            return
        while not cursor.take("]"):
            yield cursor.row()
            if not cursor.take(",") and cursor.peek() != "]":
                raise cursor.error("not valid JSON: a comma or the list's closing ] should come here")
        if cursor.peek():
            raise cursor.error("not valid JSON: there is more after the list's closing ]")


def read_json(path: Path, label: str, wanted: frozenset[str]) -> Table:
    rows = _objects(path, label)
    opening = list(islice(rows, 2))
    if len(opening) == 1 and wanted and not hits(list(only := opening[0][1]), wanted):
        # One object around the list, as in {"version": 2, "examples": [...]}.
        lists = [
            value
            for value in map(opening[0][1].get, only)
            if isinstance(value, list)
            and value
            and all(isinstance(row, dict) for row in value)
            and hits(list(value[0]), wanted)
        ]
        if len(lists) == 1:
            return Table(label, False, enumerate(lists[0], 1), unit="item")
    return Table(label, False, chain(opening, rows))
