"""The report as one HTML file, which loads nothing from anywhere."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from itertools import count
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from runner.analysis.results import Report
from runner.money import dollars
from runner.reporting import palette
from runner.reporting.blocks import Ranges, Section, Stacks
from runner.reporting.browser import browser
from runner.reporting.destination import replacing
from runner.reporting.explanations import notices
from runner.reporting.figures import NARROW, WIDE, draw, draw_heading, legend, series_marks
from runner.reporting.methods import methods, prompts
from runner.reporting.results import result_sections
from runner.reporting.text import around_names, lines
from runner.study.study import Study

# Drawing is most of the time that a page takes. Every figure's numbers are in a table as well.
MOST_DRAWN_ROWS = 800


class Illustrator:
    """Draws the figures in page order, until they have taken their share of rows."""

    def __init__(self, simulated: bool) -> None:
        self._simulated = simulated
        self._rows_left = MOST_DRAWN_ROWS
        self._numbers = count()

    def __call__(self, block: Ranges | Stacks) -> dict[str, list[Markup]] | None:
        if len(block.rows) > self._rows_left:
            return None
        self._rows_left -= len(block.rows)
        name = str(next(self._numbers))
        drawn = {
            "heading": [draw_heading(block, name, simulated=self._simulated)],
            "wide": draw(block, WIDE, name),
            "narrow": draw(block, NARROW, name),
        }
        return {form: list(map(Markup, parts)) for form, parts in drawn.items()}


def write_page(study: Study, report: Report, path: Path) -> None:
    sections = result_sections(study, report)
    sections.append(Section("Methods", [*methods(study, report), *prompts(study.latest)]))
    trials, script = browser(study, report), _asset("page.js")
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: lines(value) if type(value) is str else value,
    )
    environment.filters.update(kind=lambda block: type(block).__name__, dollars=dollars, number="{:,}".format)
    environment.filters["around_names"] = around_names
    parts = environment.from_string(_asset("page.html")).generate(
        report=report,
        notices=list(notices(report)),
        sections=sections,
        omissions=trials.omissions,
        data=Markup(trials.data),
        style=Markup(_theme() + _asset("page.css")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        draw=Illustrator(report.simulated),
        legend=legend,
        series_marks=series_marks,
    )
    with replacing(path) as stream:
        stream.writelines(part.encode() for part in parts)


def _asset(name: str) -> str:
    return (files("runner.reporting") / "assets" / name).read_text(encoding="utf-8")


def _theme() -> str:
    light = "".join(f"--{colour.name}:{colour.light};" for colour in palette.COLOURS)
    dark = "".join(f"--{colour.name}:{colour.dark};" for colour in palette.COLOURS)
    outcomes = "".join(
        f".is-{outcome}{{--mark:var(--{colour.name});--hatch:{int(outcome in palette.HATCHED)}}}"
        for outcome, colour in palette.OUTCOME_COLOURS.items()
    )
    return f":root{{{light}}}@media screen and (prefers-color-scheme:dark){{:root{{{dark}}}}}{outcomes}\n"
