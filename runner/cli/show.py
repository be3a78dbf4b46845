"""`runner show`."""

from typing import Annotated

import typer

from runner.cli.common import HERE, JsonOption, NameOrJournal, WorkspaceOption, command, print_json
from runner.errors import InputError


def show(
    name: NameOrJournal,
    trial: Annotated[
        str | None,
        typer.Argument(metavar="TRIAL", help="MODEL/CONDITION/ITEM/REPEAT. Leave it out to list trials."),
    ] = None,
    outcome: Annotated[str | None, typer.Option(metavar="NAME", help="List only this outcome.")] = None,
    match: Annotated[str, typer.Option(metavar="TEXT", help="List only ids that hold TEXT.")] = "",
    limit: Annotated[int, typer.Option(metavar="N", help="List at most N trials.")] = 20,
    as_json: JsonOption = False,
    workspace: WorkspaceOption = HERE,
) -> None:
    """Show one trial in full, or list trials."""
    from runner.api.show import show
    from runner.cli.show_view import print_listing, print_trial

    if trial is None:
        listing = show(name, outcome=outcome, match=match, limit=limit, workspace=workspace)
        if as_json:
            print_json(listing)
        else:
            print_listing(listing, lambda first: command("show", name, workspace, first))
    elif outcome or match:
        raise InputError("--outcome and --match filter the list of trials, so leave out the trial's id.")
    else:
        (print_json if as_json else print_trial)(show(name, trial, workspace=workspace))
