"""`runner report`."""

from pathlib import Path
from typing import Annotated

import typer

from runner.cli.common import HERE, JsonOption, NameOrJournal, WorkspaceOption, console, print_json, say
from runner.errors import InputError


def report(
    name: NameOrJournal,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a self-contained page to FILE.")
    ] = None,
    markdown: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also write the methods and results for a paper to FILE. With -, print them."
        ),
    ] = None,
    agree: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Add the agreement of two measures, labels or outcomes."),
    ] = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = HERE,
) -> None:
    """Show outcomes, bounds and contrasts."""
    from runner.api.report import report, report_markdown

    pairs = [agree] if agree else []
    printed = markdown == Path("-")
    if printed:
        if as_json:
            raise InputError("--json and --markdown - would share standard output. Give --markdown a FILE.")
        say(report_markdown(name, workspace=workspace, agree=pairs, html=html).rstrip("\n"))
    else:
        result = report(name, workspace=workspace, agree=pairs, html=html, markdown=markdown)
        if as_json:
            print_json(result)
        else:
            from runner.cli.report_view import print_report

            print_report(result, console())
    for path in filter(None, (html, None if printed else markdown)):
        say(f"Wrote {path}", err=True)
