"""The results that set one thing against another."""

from collections.abc import Iterator

from runner.analysis.results import Arm, ContrastResult, Report
from runner.analysis.wording import UNDEFINED, confidence, counted, figure, left_out, p_value, percent, span
from runner.reporting.blocks import Block, Paragraph, Range, Ranges, listed, table


def _name(contrast: ContrastResult) -> str:
    return contrast.name + " (post hoc)" * contrast.post_hoc


def _signed(contrast: ContrastResult, low: float | None, high: float | None) -> str:
    return span(low, high, contrast.kind, signed=True)


def _size(contrast: ContrastResult) -> str:
    return figure(contrast.difference, contrast.kind, signed=True)


def _finding(contrast: ContrastResult, report: Report) -> str:
    if contrast.difference is None:
        return "No unit has data on both sides."

    def level(arm: Arm) -> str:
        return percent(arm.estimate) if contrast.kind == "rate" else figure(arm.estimate, contrast.kind)

    other = "" if contrast.design == "constant" else f" for {contrast.b.label}"
    interval = f"{confidence(report.alpha)} interval {_signed(contrast, contrast.low, contrast.high)}"
    tested = "" if contrast.p is None else f"; adjusted {p_value(contrast.p)}"
    measure = "the pass rate" if contrast.measure == "passed" else f"the measure {contrast.measure}"
    text = (
        f"Over {counted(contrast.units, 'unit')}, "
        f"{measure} was {level(contrast.a)} for {contrast.a.label}, against {level(contrast.b)}{other}: "
        f"a difference of {_size(contrast)}{' points' * (contrast.kind == 'rate')} ({interval}{tested})."
    )
    if contrast.p is not None:
        text += f" That is {'not ' * (contrast.p > report.alpha)}significant at α\xa0=\xa0{report.alpha:g}."
    if missing := left_out(contrast):
        text += f" It leaves out {missing}."
    return text


def _doubts(contrast: ContrastResult) -> Iterator[str]:
    if contrast.depends_on_unknown:
        reach = f", and could put it anywhere from {_signed(contrast, contrast.floor, contrast.ceiling)}"
        yield f"The unknown trials could change its sign{reach * (contrast.floor is not None)}."
    if contrast.stopped_early:
        yield "The study stopped early, so the size tends to overstate, and the interval is not valid."
    yield from contrast.cautions


def _method(contrast: ContrastResult) -> str:
    parts = (
        "against a constant" if contrast.design == "constant" else contrast.design,
        contrast.test != "none" and contrast.test,
        contrast.side != "both" and f"one-sided ({contrast.side})",
        contrast.pooled_over and f"pooled over {listed(contrast.pooled_over)}",
        contrast.e_value is not None and f"e-value {figure(contrast.e_value, 'number')}",
    )
    return ", ".join(str(part) for part in parts if part)


def _forests(report: Report) -> Iterator[Block]:
    """Rates share one axis. Each numeric measure has its own."""
    level = confidence(report.alpha)
    by_axis: dict[str, list[Range]] = {}
    for each in report.contrasts:
        bounds = (each.floor, each.ceiling) if each.floor != each.ceiling else (None, None)
        drawn = Range(_name(each), _size(each), each.difference, (each.low, each.high), bounds)
        drawn.hollow = each.post_hoc
        by_axis.setdefault("" if each.kind == "rate" else each.measure, []).append(drawn)
    legend = {
        "interval": f"Difference, with its {level} interval",
        "bounds": "What the unknown trials alone allow",
    }
    for measure, ranges in by_axis.items():
        if measure:
            yield Ranges(f"Differences in {measure}", "First side less second", ranges, "difference", legend)
        else:
            yield Ranges(
                "Differences in rates", "First side less second, in points", ranges, "points", legend
            )


def contrasts(report: Report) -> Iterator[Block]:
    if not report.contrasts:
        return
    for contrast in report.contrasts:
        yield Paragraph(_finding(contrast, report), lead=f"{_name(contrast)}.")
        if doubts := " ".join(_doubts(contrast)):
            yield Paragraph(doubts, "caution")
    if report.p_withheld:
        yield Paragraph(report.p_withheld, "note")
    yield from _forests(report)
    yield from table(
        "Tests",
        ["Contrast", "Test", "Units", "Difference", f"{confidence(report.alpha)} interval", "Bounds", "p"],
        (
            [
                *(_name(each), _method(each)),
                f"{each.units:,}",
                *(_size(each), _signed(each, each.low, each.high), _signed(each, each.floor, each.ceiling)),
                UNDEFINED if each.p is None else p_value(each.p).removeprefix("p ").removeprefix("= "),
            ]
            for each in report.contrasts
        ),
        names=2,
        note="p is adjusted for the number of contrasts, and the intervals are not. "
        "The bounds set every unknown trial against the first side, and then for it. "
        "They say nothing of sampling error.",
    )
    yield from table(
        "Pairs of trials",
        ["Contrast", "Both", "Only the first", "Only the second", "Neither"],
        (
            [_name(each), *(f"{n:,}" for n in (pairs.both, pairs.only_a, pairs.only_b, pairs.neither))]
            for each in report.contrasts
            if (pairs := each.table)
        ),
    )


def open_rankings(report: Report) -> Iterator[Block]:
    yield from table(
        "Rankings that depend on the unknown trials",
        ["Ahead", "Behind", "The difference could be, in points"],
        ([e.ahead, e.behind, span(e.floor, e.ceiling, signed=True)] for e in report.open_rankings),
        names=2,
    )


def agreements(report: Report) -> Iterator[Block]:
    for each in report.agreements:
        text = "No trial has both."
        if each.observed is not None:
            kappa = "undefined, as both always say the same"
            if each.kappa is not None:
                kappa = f"{each.kappa:.2f} (standard error about {each.standard_error:.2f})"
            trials = counted(each.trials, "trial")
            text = f"They agree on {percent(each.observed)} of {trials}. Cohen's kappa is {kappa}."
        yield Paragraph(text, lead=f"{each.a} and {each.b}{' (post hoc)' * each.post_hoc}.")
        yield from table(
            "",
            [f"{each.a} ↓  {each.b} →", *each.values],
            ([value, *(f"{n:,}" for n in row)] for value, row in zip(each.values, each.table, strict=False)),
        )
        if each.caution:
            yield Paragraph(each.caution, "caution")
