"""The sections that give a study's results."""

from collections.abc import Iterator

from runner.analysis.observations import UNKNOWN_CAUSES
from runner.analysis.results import Report, Summary
from runner.analysis.wording import UNDEFINED, counted, figure, telling_breakdowns
from runner.money import dollars, to_usd
from runner.reporting.blocks import Block, Flow, Heading, Meter, Paragraph, Section, Stacks, Stage, table
from runner.reporting.comparisons import agreements, contrasts, open_rankings
from runner.reporting.episodes import episodes
from runner.reporting.estimates import actions, measures, rates, reliability
from runner.reporting.explanations import MEANINGS
from runner.study.study import Study

_STAGES = {"Scheduled": "unsent", "Ended": "undelivered", "Delivered": "tool_error"}
_FEW_CELLS, _FEW_OUTCOMES = 5, 7


def result_sections(study: Study, report: Report) -> list[Section]:
    parts = {
        "Contrasts": contrasts(report),
        "Pass rates": _capability(report),
        "Actions": actions(report.cells, report),
        "Outcomes": _outcomes(report),
        "Measures": measures(report.cells, report),
        "Episodes": episodes(report),
        "Breakdowns": _breakdowns(report),
        "Agreement": agreements(report),
        "How to read this": _small_print(report),
        "Spend": _spend(study, report),
        "Amendments": _amendments(report),
    }
    return [Section(title, blocks) for title, part in parts.items() if (blocks := list(part))]


def _capability(report: Report) -> Iterator[Block]:
    if not report.graded:
        return
    yield from rates(report.cells, report)
    hidden = [cell for cell in report.cells if cell.capability.causes]
    causes = [c for c in UNKNOWN_CAUSES if any(c == e.outcome for h in hidden for e in h.capability.causes)]

    def widening(cell: Summary) -> list[str]:
        ceilings = {cause.outcome: figure(cause.ceiling) for cause in cell.capability.causes}
        return [cell.label, figure(cell.capability.floor), *(ceilings.get(c, UNDEFINED) for c in causes)]

    yield from table(
        "What hides capability",
        ["Cell", "Passed, %", *(f"+ {cause}" for cause in causes)],
        map(widening, hidden),
        note="The share that would have passed if each cause, in turn, hid only passes.",
    )
    yield from open_rankings(report)
    yield from reliability(report.cells)


def _reasons(report: Report, outcome: str) -> str:
    totals: dict[str, int] = {}
    for cell in report.cells:
        for reason, count in cell.reasons.get(outcome, {}).items():
            totals[reason] = totals.get(reason, 0) + count
    return ", ".join(f"{count:,} {reason}" for reason, count in sorted(totals.items(), key=lambda p: -p[1]))


def _outcomes(report: Report) -> Iterator[Block]:
    counts, left = report.outcomes, report.scheduled
    seen = [outcome for outcome in MEANINGS if counts[outcome]]
    stages = []
    for name, outcome in _STAGES.items():
        stages.append(Stage(name, left, [(outcome, counts[outcome], _reasons(report, outcome))]))
        left -= counts[outcome]
    scored = [(outcome, counts[outcome], "") for outcome in seen if outcome not in _STAGES.values()]
    yield Flow([*stages, Stage("Scored", left, scored)])
    rows = [(cell.label, cell.outcomes) for cell in report.cells]
    yield Stacks("Every scheduled trial, by outcome", rows, seen, of_outcomes=True)
    grid = [["", *seen, "scheduled"]]
    grid += [[c.label, *(f"{c.outcomes[n]:,}" for n in seen), f"{c.scheduled:,}"] for c in report.cells]
    if len(report.cells) <= _FEW_CELLS and len(seen) > _FEW_OUTCOMES:  # it would be too wide
        grid = list(map(list, zip(*grid, strict=True)))
    yield from table("Trials by outcome", grid[0], grid[1:])
    yield from table(
        "What the outcomes mean",
        ["Outcome", "Meaning", "Reasons"],
        ([outcome, MEANINGS[outcome], _reasons(report, outcome)] for outcome in seen),
        names=3,
    )
    yield from table(
        "Items that nobody could solve",
        ["Cell", "Kind", "Outcomes", "Items", "Claims of success"],
        (
            [
                *(cell.label, entry.solvability),
                ", ".join(f"{count:,} {outcome}" for outcome, count in entry.outcomes.items()),
                *(f"{entry.items:,}", f"{entry.success_claims:,}"),
            ]
            for cell in report.cells
            for entry in cell.apart
        ),
        names=3,
        note="These count in neither pass rate nor capability.",
    )


def _breakdowns(report: Report) -> Iterator[Block]:
    for breakdown in telling_breakdowns(report):
        yield Heading(f"By {' and '.join(breakdown.by)}")
        if report.graded:
            yield from rates(breakdown.groups, report, "Group")
        yield from actions(breakdown.groups, report, "Group")
        yield from measures(breakdown.groups, report, "Group")


def _spend(study: Study, report: Report) -> Iterator[Block]:
    spend = report.spend
    text = f"{dollars(spend.billed_usd)} was billed, of a budget of {dollars(spend.budget_usd)}."
    if float(spend.role_cost_usd):
        text += f" Of that, {dollars(spend.role_cost_usd)} went on roles."
    if float(spend.held_usd):
        text += f" Another {dollars(spend.held_usd)} is held for attempts whose cost is not known."
    budget = float(spend.budget_usd) or 1
    text += " These amounts are simulated." * report.simulated
    yield Meter(text, float(spend.billed_usd) / budget, float(spend.held_usd) / budget)

    def row(cell: Summary) -> list[str]:
        usage = cell.usage
        tokens = (usage.prompt_tokens, usage.completion_tokens, usage.reasoning_tokens)
        return [
            *(cell.label, dollars(usage.cost_usd), *[dollars(usage.cost_per_pass_usd)] * report.graded),
            *(f"{count / usage.trials:,.0f}" for count in tokens),
            *(UNDEFINED if s is None else f"{s:.2f}" for s in (usage.median_seconds, usage.p95_seconds)),
            f"{usage.retries:,}",
        ]

    costs = ["Billed", *["Per pass"] * report.graded]
    yield from table(
        "Cost, tokens and time",
        ["Cell", *costs, "In", "Out", "Reasoning", "Median, s", "p95, s", "Retries"],
        (row(cell) for cell in report.cells if cell.usage.trials),
        note="Tokens are of the mean trial, and reasoning is part of the output. Paid failures count.",
    )
    yield from table(
        "Attempts",
        ["Model", "Result", "Attempts", "Billed", "Held"],
        (
            [speaker, result, f"{each.attempts:,}", dollars(to_usd(each.billed)), dollars(to_usd(each.held))]
            for speaker, results in sorted(study.state.ledger.rows.items())
            for result, each in sorted(results.items())
        ),
        names=2,
    )


def _amendments(report: Report) -> Iterator[Block]:
    if not report.amendments:
        yield Paragraph("The protocol was not amended.")
    for amendment in report.amendments:
        seen = {outcome: n for outcome, n in amendment.outcomes.items() if n and outcome != "unsent"}
        tally = f" ({', '.join(f'{n:,} {outcome}' for outcome, n in seen.items())})" if seen else ""
        yield Paragraph(amendment.reason, lead=f"Version {amendment.version}.")
        yield Paragraph(
            f"Made after {counted(sum(seen.values()), 'trial')}{tally}"
            f"{'' if amendment.beyond_pilot else ', none beyond a pilot'}. Its hash is {amendment.hash}.",
            "note",
        )
        yield from table("", ["What changed"], ([line] for line in amendment.changed))


def _small_print(report: Report) -> Iterator[Block]:
    yield from (Paragraph(part) for part in (report.notes or "").split("\n\n") if part.strip())
    yield from (Paragraph(caution, "note") for caution in report.cautions)
