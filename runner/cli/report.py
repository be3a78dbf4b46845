"""`runner report`."""

from pathlib import Path
from typing import Annotated

import typer

from runner.cli.common import HERE, JsonOption, NameOrJournal, WorkspaceOption, console, print_json, say
from runner.errors import InputError


def report(
    name: NameOrJournal,
    markdown_file: Annotated[Path | None, typer.Argument(metavar="FILE", hidden=True)] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a self-contained page to FILE.")
    ] = None,
    markdown: Annotated[
        bool,
        typer.Option(
            "--markdown", help="Write the methods and results for a paper, to the FILE that follows if any."
        ),
    ] = False,
    agree: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="A B", help="Add the agreement of two measures, labels or outcomes."),
    ] = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = HERE,
) -> None:
    """Show outcomes, bounds and contrasts."""
    from runner.api.report import report, report_markdown

    if markdown_file and not markdown:
        raise InputError(f"What is {markdown_file} for? Put --html or --markdown before it.")
    pairs = [agree] if agree else []
    if markdown and not markdown_file:
        if as_json:
            raise InputError("--json and --markdown would share standard output. Give --markdown a FILE.")
        say(report_markdown(name, workspace=workspace, agree=pairs, html=html).rstrip("\n"))
    else:
        result = report(name, workspace=workspace, agree=pairs, html=html, markdown=markdown_file)
        if as_json:
            print_json(result)
        else:
            from runner.cli.report_view import print_report

            print_report(result, console())
    for path in filter(None, (html, markdown_file)):
        say(f"Wrote {path}", err=True)
