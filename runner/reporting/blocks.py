"""What a document is made of. The page and the paper draw the same blocks, and escape all their text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

MOST_ROWS = 1_000
MOST_SERIES = 7  # as many colours as can be told apart


@dataclass
class Paragraph:
    text: str
    tone: Literal["plain", "note", "caution"] = "plain"
    lead: str = ""
    """Words in bold, before the text."""


@dataclass
class Heading:
    text: str


@dataclass
class Verbatim:
    title: str
    text: str


@dataclass
class Table:
    title: str
    headers: Sequence[str]
    rows: list[Sequence[str]]
    names: int
    """How many columns at the left are words. The others are figures."""
    note: str


@dataclass
class Range:
    label: str
    text: str
    estimate: float | None
    interval: tuple[float | None, float | None]
    bounds: tuple[float | None, float | None] = (None, None)
    limits: tuple[float | None, float | None] = (None, None)
    hollow: bool = False


@dataclass
class Ranges:
    """A figure with a point and its intervals on each row."""

    title: str
    axis: str
    rows: list[Range]
    scale: Literal["percent", "points", "number", "difference"]
    legend: dict[str, str] = field(default_factory=dict)
    """By the name of a field of `Range`, what it shows."""


@dataclass
class Stacks:
    """A figure with a bar of shares on each row."""

    title: str
    rows: list[tuple[str, dict[str, int]]]
    series: list[str]
    of_outcomes: bool = False


@dataclass
class Stage:
    name: str
    trials: int
    lost: list[tuple[str, int, str]]
    """The outcomes that go no further, each with its count and reasons."""


@dataclass
class Flow:
    stages: list[Stage]


@dataclass
class Meter:
    text: str
    billed: float
    held: float
    """Shares of the budget."""


Block = Paragraph | Heading | Verbatim | Table | Ranges | Stacks | Flow | Meter


@dataclass
class Section:
    title: str
    blocks: list[Block]


def table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[str]], *, names: int = 1, note: str = ""
) -> Iterator[Table]:
    """Nothing, if there are no rows."""
    remaining = iter(rows)
    kept = list(islice(remaining, MOST_ROWS))
    if more := sum(1 for _ in remaining):
        note = f"{more:,} more rows are left out; runner report --json has them. {note}".strip()
    if kept:
        yield Table(title, headers, kept, names, note)


def listed(words: Iterable[object], most: int = 12) -> str:
    """`a, b and c`."""
    names = list(map(str, words))
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
