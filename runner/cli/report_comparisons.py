"""The parts of the terminal report that set one thing against another."""

from rich.text import Text

from runner.analysis.results import ContrastResult, Report
from runner.analysis.wording import confidence, counted, figure, left_out, p_value, percent, span
from runner.cli.report_layout import MOST_ROWS, Page, text


def _headline(contrast: ContrastResult, alpha: float) -> Text:
    name = text(contrast.name + " (post hoc)" * contrast.post_hoc, "bold")
    if contrast.difference is None:
        return Text.assemble(name, "  no data on both sides")
    kind = contrast.kind
    size = figure(contrast.difference, kind, signed=True) + " points" * (kind == "rate")
    line = Text.assemble(
        name, "  ", (size, "bold"), f" ({span(contrast.low, contrast.high, kind, signed=True)})"
    )
    if contrast.p is not None:
        line.append(f"  {p_value(contrast.p)}", "bold green" if contrast.p <= alpha else "")
    return line


def _details(contrast: ContrastResult) -> list[str]:
    a, b = (
        percent(arm.estimate) if contrast.kind == "rate" else figure(arm.estimate, contrast.kind)
        for arm in (contrast.a, contrast.b)
    )
    against = "" if contrast.design == "constant" else f"{contrast.b.label} "
    method = [
        f"{contrast.design} over" if contrast.design != "constant" else "over",
        f" {counted(contrast.units, 'unit')}",
        f", pooled over {' and '.join(contrast.pooled_over)}" * bool(contrast.pooled_over),
        f"; {contrast.test}",
        f", one-sided ({contrast.side})" * (contrast.side != "both"),
    ]
    lines = [f"{contrast.measure}: {contrast.a.label} {a} against {against}{b}", "".join(method)]
    if table := contrast.table:
        lines.append(
            f"both {table.both:,} · only the first {table.only_a:,} · "
            f"only the second {table.only_b:,} · neither {table.neither:,}"
        )
    if missing := left_out(contrast):
        lines.append(f"left out: {missing}")
    if contrast.e_value is not None:
        lines.append(f"e-value {figure(contrast.e_value, 'number')}")
    return lines


def print_contrasts(page: Page, report: Report) -> None:
    if not report.contrasts:
        return
    page.heading(
        "Contrasts", f"p is adjusted for their number; the {confidence(report.alpha)} intervals are not"
    )
    for contrast in report.contrasts:
        page.line(_headline(contrast, report.alpha), indent=2)
        for line in _details(contrast) if contrast.difference is not None else ():
            page.line(line, indent=4)
        reach = span(contrast.floor, contrast.ceiling, contrast.kind, signed=True)
        if contrast.floor is not None and contrast.depends_on_unknown:
            page.line(f"Its sign depends on the unknown trials: {reach}.", "yellow", indent=4)
        elif contrast.floor != contrast.ceiling:
            page.line(f"Unknown trials alone, without sampling error, allow {reach}.", indent=4)
        if contrast.stopped_early:
            page.line(
                "Stopped early: the size tends to overstate, and the interval is not valid.", "yellow", 4
            )
        for caution in contrast.cautions:
            page.line(caution, "yellow", indent=4)
    if report.p_withheld:
        page.line(report.p_withheld, "dim", indent=2)


def print_open_rankings(page: Page, report: Report) -> None:
    if report.open_rankings:
        page.heading("Rankings that depend on unknown trials", "the difference, in points")
        page.table(
            ("", ""),
            (
                (
                    f"{ranking.ahead} against {ranking.behind}",
                    span(ranking.floor, ranking.ceiling, signed=True),
                )
                for ranking in report.open_rankings
            ),
        )


def print_agreements(page: Page, report: Report) -> None:
    for agreement in report.agreements[:MOST_ROWS]:
        page.heading(f"Agreement: {agreement.a} and {agreement.b}" + " (post hoc)" * agreement.post_hoc)
        if agreement.observed is not None:
            kappa = "undefined, as both always say the same"
            if agreement.kappa is not None:
                kappa = f"{agreement.kappa:.2f} (standard error about {agreement.standard_error:.2f})"
            trials = counted(agreement.trials, "trial")
            page.line(f"{percent(agreement.observed)} of {trials} agree; kappa {kappa}", indent=2)
            rows = list(
                zip((" ".join(value.split()) for value in agreement.values), agreement.table, strict=True)
            )
            # Long or many values would not fit as headings, so the rows' numbers stand for them.
            fits = sum(max(len(value), 6) + 2 for value, _ in rows) <= 44
            numbered = [(f"{number}. {value}", row) for number, (value, row) in enumerate(rows, 1)]
            page.table(
                [
                    f"{agreement.a} ↓  {agreement.b} →",
                    *(v if fits else str(n) for n, (v, _) in enumerate(rows, 1)),
                ],
                ([value, *map(str, row)] for value, row in (rows if fits else numbered)),
            )
        if agreement.caution:
            page.line(agreement.caution, "yellow", indent=2)
