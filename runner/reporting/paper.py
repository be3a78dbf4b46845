"""The methods and results for a paper, in Markdown."""

import re
from collections.abc import Iterable, Iterator

from runner.analysis.results import Report
from runner.reporting.blocks import Block, Flow, Heading, Meter, Paragraph, Table, Verbatim, listed
from runner.reporting.explanations import notices
from runner.reporting.methods import methods, prompts
from runner.reporting.results import result_sections
from runner.reporting.text import lines, markdown_text
from runner.study.study import Study

_LIST_MARKER = re.compile(r"^(\d*)([-+=.)])")
_ESCAPED_NAME = re.compile(r"(?<!\\)\\`([\w.-]+)\\`")


def paper(study: Study, report: Report) -> str:
    parts = [f"# {markdown_text(report.question or report.name)}{' (simulated)' * report.simulated}"]
    parts += [f"> **{_line(notice)}**" for notice in (*notices(report), *report.alarms)]
    parts += ["## Methods", *_written(methods(study, report)), "## Results"]
    for section in result_sections(study, report):
        parts += [f"### {section.title}", *_written(section.blocks)]
    parts += ["## Appendix: prompts", *_written(prompts(study.latest))]
    return "\n\n".join(parts) + "\n"


def _line(text: str) -> str:
    """Text that may stand at the start of a line."""
    return _ESCAPED_NAME.sub(r"`\1`", _LIST_MARKER.sub(r"\1\\\2", markdown_text(text)))


def _written(blocks: Iterable[Block]) -> Iterator[str]:
    """Figures are left to the page: each has a table of the same numbers."""
    for block in blocks:
        match block:
            case Paragraph(text, _, lead):
                yield f"**{markdown_text(lead)}** {markdown_text(text)}" if lead else _line(text)
            case Meter(text):
                yield _line(text)
            case Heading(text):
                yield f"#### {markdown_text(text)}"
            case Verbatim(title, text):
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
                yield f"{_line(title)}:\n\n{fence}text\n{lines(text)}\n{fence}"
            case Flow(stages):
                lost = listed(
                    f"{n:,} {outcome}" for stage in stages[:-1] for outcome, n, _ in stage.lost if n
                )
                scored = f"Of {stages[0].trials:,} scheduled trials, {stages[-1].trials:,} were scored."
                yield _line(scored + f" The others were {lost}." * bool(lost))
            case Table():
                yield from _table(block)


def _table(table: Table) -> Iterator[str]:
    rule = ["---" if column < table.names else "--:" for column in range(len(table.headers))]
    rows = [map(markdown_text, table.headers), rule, *(map(markdown_text, row) for row in table.rows)]
    if table.title:
        yield f"**{markdown_text(table.title)}**"
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if table.note:
        yield _line(table.note)
