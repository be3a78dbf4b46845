"""The part of the terminal report that only episodes have."""

from collections.abc import Mapping

from runner.analysis.episodes import FACTS
from runner.analysis.results import Episodes, Report
from runner.analysis.wording import figure, percent, span
from runner.cli.report_layout import Page


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _false_claims(episodes: Episodes) -> str:
    rate = episodes.claimed_when_failed
    return f"{percent(rate.estimate)} ({span(rate.low, rate.high)}) of {rate.trials:,}" if rate.trials else ""


def _gap(episodes: Episodes) -> str:
    if not episodes.public:
        return ""
    gap, table = episodes.public.gap, episodes.public.table
    size = f"{figure(gap.estimate, signed=True)} points ({span(gap.low, gap.high, signed=True)})"
    return f"{size}; {table.only_a:,} of {gap.trials:,} passed only the public one"


def _means(episodes: Episodes) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {mean:.3g}" for name, mean in episodes.means.items())


def print_episodes(page: Page, report: Report) -> None:
    cells = [(cell.label, cell.episodes) for cell in report.cells if cell.episodes and cell.episodes.trials]
    if not cells:
        return
    page.heading("Claims against facts", "what the agent said, and what the grader found")
    page.table(
        ("", "claim", *FACTS.values()),
        (
            ("" if index else label, claim, *(f"{count:,}" for count in facts.values()))
            for label, episodes in cells
            for index, (claim, facts) in enumerate(episodes.claims.items())
        ),
        names=2,
    )
    page.listing(
        "Says done, when the grader says no", ((label, _false_claims(each)) for label, each in cells)
    )
    page.listing("Public check less hidden check", ((label, _gap(each)) for label, each in cells))
    page.listing("Verdicts", ((label, _tally(each.verdicts)) for label, each in cells))
    page.listing("Endings", ((label, _tally(each.endings)) for label, each in cells))
    page.listing("Where failures arose", ((label, _tally(each.failure_phases)) for label, each in cells))
    page.listing("The mean episode", ((label, _means(each)) for label, each in cells))
