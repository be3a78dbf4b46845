"""A report in the terminal: the answer first, then what could make it wrong."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.text import Text

from runner.analysis.results import Amendment, Distribution, MeasureResult, Report, Summary
from runner.analysis.wording import UNDEFINED, confidence, counted, figure, percent, span, telling_breakdowns
from runner.cli.report_comparisons import print_agreements, print_contrasts, print_open_rankings
from runner.cli.report_episodes import print_episodes
from runner.cli.report_layout import Page, text
from runner.money import dollars

_BAR = 14
_GOOD_FIRST = ("passed", "answered", "failed", "gave_up", "impossible", "false_claim", "gamed")
_OBVIOUS_REASONS = ("passed", "answered", "failed")
_DECLARED = ("gave_up", "impossible")
_STYLES = {"passed": "green", "answered": "green", "gamed": "bold red", "false_claim": "bold red"}


def print_report(report: Report, console: Console) -> None:
    page = Page(console)
    _header(page, report)
    if report.graded:
        _rates(page, "Pass rate", report.cells, report)
        if not page.narrow:
            page.line("█ passed  ▒ unknown: it might have  · did not pass", "dim", indent=2)
        page.line("capability: the interval, widened by what the unknown trials might hide", "dim", indent=2)
    _actions(page, report.cells, report)
    print_contrasts(page, report)
    page.listing("Outcomes", ((cell.label, _outcomes(cell)) for cell in report.cells))
    page.listing(
        "What hides capability",
        ((cell.label, _causes(cell)) for cell in report.cells),
        "% if each cause, in turn, hid only passes",
    )
    print_open_rankings(page, report)
    _apart(page, report.cells)
    _reliability(page, report.cells)
    _measures(page, report.cells, report)
    print_episodes(page, report)
    for breakdown in telling_breakdowns(report):
        by = f" by {' and '.join(breakdown.by)}"
        if report.graded:
            _rates(page, f"Pass rate{by}", breakdown.groups, report)
        _actions(page, breakdown.groups, report, by)
        _measures(page, breakdown.groups, report, by)
    print_agreements(page, report)
    _usage(page, report)
    _small_print(page, report)


def _header(page: Page, report: Report) -> None:
    state = f"{report.state} by {report.stopped_by}" if report.stopped_by else report.state
    facts = f"  version {report.version} · protocol {report.hash[:12]} · {state}"
    page.line(Text.assemble(text(report.name, "bold"), text(facts, "dim")))
    if report.simulated:
        page.line("SIMULATED: these replies came from the simulator, not from any model.", "bold yellow")
    if report.question:
        page.line(report.question.strip())
    sent, spend = report.scheduled - report.outcomes["unsent"], report.spend
    held = f", {dollars(spend.held_usd)} held" if float(spend.held_usd) else ""
    page.line(
        f"{report.scheduled:,} scheduled → {sent:,} ended → {report.scored:,} scored · "
        f"{dollars(spend.billed_usd)} of {dollars(spend.budget_usd)}{held}"
    )
    for alarm in report.alarms:
        page.line(f"! {alarm}", "bold red")


def _bar(summary: Summary) -> Text:
    floor, ceiling = summary.capability.floor, summary.capability.ceiling
    if floor is None or ceiling is None:
        return Text()
    passed, reach = round(floor * _BAR), round(ceiling * _BAR)
    return Text.assemble(
        ("█" * passed, "green"), ("▒" * (reach - passed), "yellow"), ("·" * (_BAR - reach), "dim")
    )


def _rates(page: Page, title: str, summaries: Sequence[Summary], report: Report) -> None:
    page.heading(title, f"%, with {confidence(report.alpha)} intervals")
    page.table(
        ("", "passed", "rate", "interval", "capability", ""),
        (
            (
                summary.label,
                f"{summary.capability.passed}/{summary.pass_rate.trials}",
                text(figure(summary.pass_rate.estimate), "bold"),
                span(summary.pass_rate.low, summary.pass_rate.high),
                span(summary.capability.low, summary.capability.high),
                "" if page.narrow else _bar(summary),
            )
            for summary in summaries
        ),
    )


def _reasons(outcome: str, reasons: Mapping[str, int]) -> str:
    if not reasons or outcome in _OBVIOUS_REASONS or list(reasons) == [outcome]:
        return ""
    if outcome in _DECLARED:  # its reasons are the model's own status, and would read as outcomes
        reasons = {f"said {reason}" if reason in _DECLARED else reason: n for reason, n in reasons.items()}
    parts = [reason if len(reasons) == 1 else f"{count:,} {reason}" for reason, count in reasons.items()]
    return f" ({', '.join(parts)})"


def _outcomes(summary: Summary) -> Text:
    order = dict.fromkeys([*_GOOD_FIRST, *reversed(summary.outcomes)])
    return Text(", ").join(
        Text.assemble(
            (f"{summary.outcomes[outcome]:,} {outcome}", _STYLES.get(outcome, "")),
            text(_reasons(outcome, summary.reasons.get(outcome, {})), "dim"),
        )
        for outcome in order
        if summary.outcomes[outcome]
    )


def _causes(summary: Summary) -> str:
    steps = [f"{figure(cause.ceiling)} {cause.outcome}" for cause in summary.capability.causes]
    return " → ".join([f"{figure(summary.capability.floor)} passed", *steps]) if steps else ""


def _apart(page: Page, summaries: Sequence[Summary]) -> None:
    for solvability in ("impossible", "broken"):
        page.listing(
            f"On {solvability} items",
            (
                (
                    summary.label,
                    ", ".join(f"{count:,} {outcome}" for outcome, count in entry.outcomes.items()),
                )
                for summary in summaries
                for entry in summary.apart
                if entry.solvability == solvability
            ),
            "these count in neither pass rate nor capability",
        )


def _reliability(page: Page, summaries: Sequence[Summary]) -> None:
    ks = sorted({entry.k for summary in summaries for entry in summary.reliability} - {1})
    if not ks:
        return
    ks = ks if len(ks) <= 3 else [ks[0], ks[len(ks) // 2], ks[-1]]
    rows = []
    for summary in summaries:
        found = [next((entry for entry in summary.reliability if entry.k == k), None) for k in ks]
        rates = [e.pass_at_k if e else None for e in found] + [e.pass_all_k if e else None for e in found]
        rows.append([summary.label, *map(figure, rates)])
    page.heading("Repeats", "%; pass@k: any of k trials passes; pass^k: all do")
    page.table(["", *(f"pass{sign}{k}" for sign in "@^" for k in ks)], rows)


def _shares(page: Page, title: str, found: Sequence[tuple[str, Distribution]], report: Report) -> None:
    rows: list[Sequence[str | Text]] = []
    totals: Counter[str] = Counter()
    for _, distribution in found:
        totals.update({share.value: share.count for share in distribution.shares})
    for label, distribution in found:
        for index, share in enumerate(sorted(distribution.shares, key=lambda s: (-totals[s.value], s.value))):
            value = share.value if len(share.value) <= 28 else f"{share.value[:27]}…"
            figures = (f"{share.count:,}", text(figure(share.estimate), "bold"), span(share.low, share.high))
            rows.append(("" if index else label, " ".join(value.split()), *figures))
        if distribution.other:
            rows.append(("", text("all others", "dim"), f"{distribution.other:,}", "", ""))
    if rows:
        page.heading(title, f"%, with {confidence(report.alpha)} intervals")
        page.table(("", "", "trials", "share", "interval"), rows, names=2)


def _actions(page: Page, summaries: Sequence[Summary], report: Report, by: str = "") -> None:
    for field in dict.fromkeys(field for summary in summaries for field in summary.actions):
        found = [(summary.label, summary.actions[field]) for summary in summaries if field in summary.actions]
        _shares(page, f"Actions: {field}{by}", found, report)


def _measure_row(label: str, result: MeasureResult) -> Sequence[str | Text]:
    bounds = "unbounded" if result.floor is None else span(result.floor, result.ceiling, result.kind)
    return (
        label,
        f"{result.trials:,}",
        text(figure(result.estimate, result.kind), "bold"),
        span(result.low, result.high, result.kind),
        f"{result.unknown:,}",
        bounds if result.unknown else UNDEFINED,
    )


def _measures(page: Page, summaries: Sequence[Summary], report: Report, by: str = "") -> None:
    for measure in report.measures:
        results = [(summary.label, summary.measures[measure.name]) for summary in summaries]
        results = [
            (label, result) for label, result in results if result.trials or result.unknown
        ] or results[:1]
        title = f"{'Label' if measure.value is None else 'Measure'}: {measure.name}{by}"
        title += " (post hoc)" * measure.post_hoc
        if results[0][1].kind == "category":
            _shares(page, title, [(label, r.distribution) for label, r in results if r.distribution], report)
            unknown = ", ".join(f"{label} {r.unknown:,}" for label, r in results if r.unknown)
            if unknown:
                page.line(f"unknown: {unknown}", "dim", indent=2)
            continue
        page.heading(title)
        if measure.value and not by:
            page.line(measure.value + (f", among {measure.among}" if measure.among else ""), "dim", indent=2)
        headers = (
            "",
            "known",
            "%" if results[0][1].kind == "rate" else "mean",
            "interval",
            "unknown",
            "bounds",
        )
        page.table(headers, (_measure_row(label, result) for label, result in results))


def _usage(page: Page, report: Report) -> None:
    def row(summary: Summary) -> list[str]:
        usage = summary.usage
        tokens = (round(count / usage.trials) for count in (usage.prompt_tokens, usage.completion_tokens))
        return [
            summary.label,
            dollars(usage.cost_usd),
            *([dollars(usage.cost_per_pass_usd)] if report.graded else []),
            "+".join(map(str, tokens)),
            UNDEFINED if usage.median_seconds is None else f"{usage.median_seconds:.2f}",
            UNDEFINED if usage.p95_seconds is None else f"{usage.p95_seconds:.2f}",
            f"{usage.retries:,}",
        ]

    if rows := [row(cell) for cell in report.cells if cell.usage.trials]:
        page.heading("Cost", "tokens are in+out for the mean trial; times are in seconds")
        page.table(["", "billed", *["per pass"] * report.graded, "tokens", "median", "p95", "retries"], rows)
    if float(report.spend.role_cost_usd):
        share = percent(float(report.spend.role_cost_usd) / float(report.spend.billed_usd))
        page.line(f"Roles cost {dollars(report.spend.role_cost_usd)} more, {share} of the total.", indent=2)


def _amendment(amendment: Amendment) -> Text:
    ended = sum(count for outcome, count in amendment.outcomes.items() if outcome != "unsent")
    seen = f"Made after {counted(ended, 'trial')}{'' if amendment.beyond_pilot else ', none beyond a pilot'}."
    return Text("\n").join(
        [text(amendment.reason.strip()), text("\n".join([seen, *amendment.changed]), "dim")]
    )


def _small_print(page: Page, report: Report) -> None:
    page.listing("Amendments", ((f"version {each.version}", _amendment(each)) for each in report.amendments))
    if report.notes:
        page.heading("How to read this")
        page.line(report.notes.strip(), indent=2)
    if report.cautions:
        page.line()
    for caution in report.cautions:
        page.line(caution, "dim")
