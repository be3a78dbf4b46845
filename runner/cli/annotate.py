"""`runner annotate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli.common import HERE, JsonOption, Name, WorkspaceOption, command, print_json, say

if TYPE_CHECKING:
    from runner.api.annotate import LabelSummary


def annotate(
    name: Name,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A table with a `trial` column and one for each label.")
    ],
    source: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Who or what made the labels.", show_default="the file's name"),
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="COLUMN", help="Import only this column. Repeat it for more."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let these labels take the place of another source's.")
    ] = False,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Import labels or scores made elsewhere, as post hoc measures."""
    from runner.api.annotate import annotate

    done = annotate(name, file, workspace=workspace, source=source, labels=labels or (), replace=replace)
    if as_json:
        return print_json(done)
    if done.trials:
        counts = ((done.added, "added"), (done.replaced, "replaced"), (done.unchanged, "already there"))
        tally = ", ".join(f"{count:,} {what}" for count, what in counts if count)
        say(f"Labelled {done.trials:,} trial{'s' * (done.trials != 1)} of {done.name}: {tally}", bold=True)
    else:
        say(f"Nothing new: {done.name} has these labels already", bold=True)
    for label in done.labels:
        say(f"  {label.name}: {_reading(label)}")
    say(f"  from {', '.join(done.sources[:10])}{', ...' * (len(done.sources) > 10)}")
    if done.ignored_columns:
        say(f"  Not imported: {', '.join(done.ignored_columns)}")
    agree = command("report", name, workspace, "--agree", f"labels.{done.labels[0].name}", "MEASURE")
    return say(f"\nTo set a label against a measure or an outcome: {agree}")


def _reading(label: LabelSummary) -> str:
    if label.kind == "number":
        return f"{label.trials:,} number{'s' * (label.trials != 1)}, from {label.least:g} to {label.most:g}"
    parts = [f"{value} {count:,}" for value, count in label.commonest.items()]
    others = label.trials - sum(label.commonest.values())
    return ", ".join([*parts, f"others {others:,}"] if others else parts)
