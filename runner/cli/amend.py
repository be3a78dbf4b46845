from textwrap import indent
from typing import Annotated

import typer

from runner.cli.common import HERE, JsonOption, Name, WorkspaceOption, command, print_json, say
from runner.cli.freeze import print_frozen
from runner.money import dollars


def amend(
    name: Name,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the plan changes. Reports disclose it.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the effect, and write nothing.")] = False,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Freeze the edited draft as the next version, with a reason."""
    from runner.api.amend import amend

    amended = amend(name, reason=reason, workspace=workspace, dry_run=dry_run)
    if as_json:
        return print_json(amended)
    say(f"Changes from version {amended.version - 1}", bold=True)
    say(indent("\n".join(amended.changes), "  "))
    say("\nEffect", bold=True)
    cost = dollars(amended.governed_worst_case_usd)
    say(f"  {amended.governs:,} trials have no reply yet and will run under it, for at most {cost}")
    judging = dollars(amended.unjudged_worst_case_usd)
    for count, what in (
        (amended.reopened, "of those are reopened"),
        (amended.kept, "keep their protocol and score"),
        (amended.withdrawn, "are withdrawn, and stay in the totals as unsent"),
        (amended.unjudged, f"verdicts will be bought on stored replies, for at most {judging}, as post hoc"),
    ):
        if count:
            say(f"  {count:,} {what}")
    if float(amended.left_usd) >= 0:
        say(f"  {dollars(amended.left_usd)} of the budget is left")
    else:
        say(
            f"  What is billed and held passes this budget by {dollars(amended.left_usd[1:])}",
            colour="yellow",
        )
    if amended.post_hoc_contrasts:
        say(f"  These contrasts are post hoc: {', '.join(amended.post_hoc_contrasts)}", colour="yellow")
    if dry_run:
        return say("\nThis was a dry run. Nothing was written.")
    say(f"\nFroze {amended.name}, version {amended.version}", bold=True)
    print_frozen(amended)
    return say(f"\nCommit protocols/frozen/, then run: {command('collect', name, workspace)}")
