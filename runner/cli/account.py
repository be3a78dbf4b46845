from typing import Annotated

import typer

from runner.cli.common import HERE, JsonOption, NameOrJournal, WorkspaceOption, print_json, say


def account(
    name: NameOrJournal,
    offline: Annotated[
        bool, typer.Option("--offline", help="Ask nobody, and only read. Works during a collection.")
    ] = False,
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long to ask again for costs that are not known yet.")
    ] = 20,
    settle: Annotated[
        str | None,
        typer.Option(
            metavar="TRIAL", help="Settle this trial's hold by hand, or `all` that have no look-up."
        ),
    ] = None,
    attempt: Annotated[
        int | None, typer.Option(metavar="N", help="Which attempt, if the trial has several holds.")
    ] = None,
    usd: Annotated[str | None, typer.Option(metavar="AMOUNT", help="What each settled attempt cost.")] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="How you know. It is journalled.")
    ] = None,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Reconcile costs with the provider, and print the ledger."""
    from runner.api.account import account

    result = account(
        name,
        workspace=workspace,
        offline=offline,
        wait=wait,
        settle=settle,
        attempt=attempt,
        usd=usd,
        reason=reason,
    )
    if as_json:
        print_json(result)
    else:
        from runner.cli.account_view import print_account

        print_account(result, workspace)
    for problem in result.problems:
        say(problem, colour="red", err=True)
    raise typer.Exit(1 if result.problems else 0)
