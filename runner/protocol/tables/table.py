"""What every format is read into."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Rows = Iterator[tuple[int, dict[str, Any]]]


@dataclass(slots=True)
class Table:
    label: str
    decimal_comma: bool
    """Whether the file has semicolons between its cells, as where 2,5 is two and a half."""
    rows: Rows
    """Each row with its number, read as it is asked for."""
    unit: str = "line"
    """What those numbers count."""

    def place(self, number: int) -> str:
        return f"{self.label}, {self.unit} {number}"
