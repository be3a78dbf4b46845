"""Figures as people read them, for every form of the report."""

from math import copysign

from runner.analysis.results import Breakdown, ContrastResult, MeasureKind, Report
from runner.analysis.selectors import is_column

UNDEFINED = "–"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float | None, kind: MeasureKind = "rate", *, signed: bool = False) -> str:
    """A rate in percent, with no sign after it, or a number to about four digits."""
    if value is None:
        return UNDEFINED
    sign = "+" if signed else ""
    if kind != "rate":
        return f"{value:{sign},.0f}" if 1_000 <= abs(value) < 1e12 else f"{value:{sign}.4g}"
    # One failure in thousands must not read as a perfect score, nor one pass as none.
    if not signed and 1e-9 < value < 0.0005:
        return "<0.1"
    if not signed and 0.9995 <= value < 1 - 1e-9:
        return ">99.9"
    # Halves go away from zero, as by hand, whatever the error of the float.
    return f"{round(100 * value + copysign(1e-9, value), 1) + 0.0:{sign}.1f}"


def percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{figure(value)}%"


def span(low: float | None, high: float | None, kind: MeasureKind = "rate", *, signed: bool = False) -> str:
    if low is None or high is None:
        return UNDEFINED
    joint = " to " if signed or low < 0 else "–"
    return f"{figure(low, kind, signed=signed)}{joint}{figure(high, kind, signed=signed)}"


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.3g}"


def confidence(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def left_out(contrast: ContrastResult) -> str:
    """The trials that a contrast's estimate does without. Empty if there are none."""
    unknown, unpaired = contrast.trials_unknown, contrast.trials_unpaired
    parts = (
        unknown and counted(unknown, "unknown trial"),
        unpaired and f"{counted(unpaired, 'trial')} with no partner",
    )
    return " and ".join(part for part in parts if part)


def telling_breakdowns(report: Report) -> list[Breakdown]:
    """All but those that would repeat the cells."""
    return [b for b in report.breakdowns if len(b.groups) != len(report.cells) or any(map(is_column, b.by))]
