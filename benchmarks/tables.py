"""Markdown for the figures."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}
FAILED = "failed"


@dataclass(frozen=True)
class Goal:
    work: str
    value: float
    relation: str
    bound: float
    form: str  # a format string for value and bound

    def row(self) -> list[str]:
        met = RELATIONS[self.relation](self.value, self.bound)
        goal = f"{self.relation} {self.form.format(self.bound)}"
        return [self.work, self.form.format(self.value), goal, "yes" if met else "**no**"]


def seconds(value: float) -> str:
    return f"{value:.3f}" if value < 1 else f"{value:.2f}" if value < 10 else f"{value:.1f}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)
