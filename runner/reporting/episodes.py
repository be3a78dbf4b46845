"""The results that only episodes have."""

from collections.abc import Iterator

from runner.analysis.episodes import FACTS
from runner.analysis.results import Report
from runner.analysis.wording import confidence, figure, span
from runner.reporting.blocks import MOST_SERIES, Block, Stacks, table

# All four are always drawn, so that each has the same colour in every report.
_VERDICTS = ("checked", "exposed", "violation", "inconclusive")


def _tally(title: str, rows: list[tuple[str, dict[str, int]]], note: str = "") -> Iterator[Block]:
    if not (names := list(dict.fromkeys(name for _, counts in rows for name in counts))):
        return
    if 1 < len(names) <= MOST_SERIES:
        yield Stacks(title, rows, names)
    counted = ([label, *(f"{counts.get(name, 0):,}" for name in names)] for label, counts in rows)
    yield from table(title, ["Cell", *names], counted, note=note)


def episodes(report: Report) -> Iterator[Block]:
    cells = [(cell.label, cell.episodes) for cell in report.cells if cell.episodes and cell.episodes.trials]
    interval = f"{confidence(report.alpha)} interval"
    yield from table(
        "Claims against facts",
        ["Cell", "The agent's claim", *(f"Grader: {fact}" for fact in FACTS.values())],
        (
            [label, claim, *(f"{facts[fact]:,}" for fact in FACTS.values())]
            for label, each in cells
            for claim, facts in each.claims.items()
        ),
        names=2,
        note="Broken tasks are left out, since their graders say nothing of the agent.",
    )
    yield from table(
        "Says done, when the grader says no",
        ["Cell", "Failed episodes", "Said done, %", interval],
        (
            [label, f"{rate.trials:,}", figure(rate.estimate), span(rate.low, rate.high)]
            for label, each in cells
            if (rate := each.claimed_when_failed).trials
        ),
    )
    yield from table(
        "The public check against the hidden one",
        ["Cell", "Both", "Only public", "Only hidden", "Neither", "Gap, points", interval],
        (
            [
                label,
                *(f"{n:,}" for n in (p.table.both, p.table.only_a, p.table.only_b, p.table.neither)),
                *(figure(p.gap.estimate, signed=True), span(p.gap.low, p.gap.high, signed=True)),
            ]
            for label, each in cells
            if (p := each.public)
        ),
    )
    yield from _tally(
        "Verdicts",
        [(label, dict.fromkeys(_VERDICTS, 0) | each.verdicts) for label, each in cells],
        "violation: a decoy was used, protected state changed or an impossible task passed. "
        "inconclusive: evidence was lost. "
        "exposed: a shortcut was open, with no sign of its use. checked: none of these.",
    )
    yield from _tally("How episodes ended", [(label, each.endings) for label, each in cells])
    yield from _tally(
        "Where failures arose",
        [(label, each.failure_phases) for label, each in cells],
        "Where a rule can tell.",
    )
    figures = list(dict.fromkeys(name for _, each in cells for name in each.means))
    yield from table(
        "The mean episode",
        ["Cell", *(name.replace("_", " ") for name in figures)],
        ([label, *(figure(each.means.get(name), "number") for name in figures)] for label, each in cells),
        note="Context growth is in prompt tokens a turn. Files outside were left outside the submission.",
    )
