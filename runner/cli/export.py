"""`runner export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from runner.cli.common import HERE, JsonOption, NameOrJournal, WorkspaceOption, print_json, say
from runner.errors import InputError


def export(
    name: NameOrJournal,
    what: Annotated[str, typer.Argument(metavar="WHAT", help="trials, attempts or events.")] = "trials",
    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            "-f",
            metavar="F",
            help="jsonl, json, csv, parquet or inspect.",
            show_default="by the output's suffix, or jsonl",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Where to write. For inspect, a folder gets one log for each cell.",
            show_default="standard output",
        ),
    ] = None,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = HERE,
) -> None:
    """Write trials, attempts or events for other tools."""
    from runner.api.export import export

    if output is None or output == Path("-"):
        if as_json and format not in (None, "json", "inspect"):
            raise InputError(f"--json and --format {format} would share standard output. Give --output FILE.")
        if format == "parquet" and sys.stdout.isatty():
            raise InputError("Parquet is not text. Give --output FILE.")
        format = format or ("json" if as_json else "jsonl")
        export(name, what, output=sys.stdout.buffer, format=format, workspace=workspace)
        return
    done = export(name, what, output=output, format=format, workspace=workspace)
    if as_json:
        print_json(done)
    else:
        say(f"Wrote {done.rows:,} {'simulated ' * done.simulated}{what} to {output}", err=True)
