from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli.common import HERE, JsonOption, Name, WorkspaceOption, command, console, print_json, say

if TYPE_CHECKING:
    from runner.api.rehearse import Rehearsal


def rehearse(
    name: Name,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Draws replies and faults.", show_default="the schedule's")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", help="Rehearse the first N trials.", show_default="5,000, or 50 episodes"),
    ] = None,
    concurrency: Annotated[int, typer.Option(metavar="N", help="Requests in flight, in all.")] = 32,
    faults: Annotated[bool, typer.Option(help="Inject 429s, hangs, errors and bad replies.")] = True,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Run a draft from freeze to report on a simulated model, with no key."""
    from runner.api.rehearse import rehearse
    from runner.cli.progress import progress_display

    say(f"Rehearsing {name} on a SIMULATED model. No key is needed, and nothing is spent.", err=True)
    with progress_display() as on_progress:
        result = rehearse(
            name,
            workspace=workspace,
            seed=seed,
            limit=limit,
            concurrency=concurrency,
            faults=faults,
            on_progress=on_progress,
        )
    if as_json:
        print_json(result)
    else:
        _print_rehearsal(result, name, workspace)
    raise typer.Exit(3 if result.ended in ("stopped", "paused") and result.stopped_by != "decisive" else 0)


def _print_rehearsal(result: Rehearsal, name: str, workspace: Path) -> None:
    from runner.cli.report_view import print_report

    say()
    print_report(result.report, console())
    for finding in result.findings:
        say(f"\n{finding}", colour="yellow")
    if result.ended == "limit":
        sent = result.scheduled - result.left
        say(f"\nThis was the first {sent:,} of {result.scheduled:,} trials. --limit N rehearses more.")
    elif result.message and result.state != "complete":
        say(f"\n{result.message}", colour="yellow")

    say(
        "\nThese results and costs are SIMULATED. They say nothing about any model.",
        bold=True,
        colour="yellow",
    )
    say(f"To look closer: {command('show', result.name, workspace / result.workspace)}")
    say("\nFor a real run:", bold=True)
    for variable in result.missing_keys:
        say(f"  export {variable}=...")
    say(f"  {command('plan', name, workspace)}")
    say(
        f"  {command('freeze', name, workspace)}"
        + "  # or `amend`, if it has changed" * result.already_frozen
    )
    for verb in ("collect", "report"):
        say(f"  {command(verb, name, workspace)}")
