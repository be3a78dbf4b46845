from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli.common import HERE, JsonOption, NameOrJournal, WorkspaceOption, print_json, say

if TYPE_CHECKING:
    from runner.api.verify import Verification


def verify(
    name: NameOrJournal,
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="A published head that the journal must have had.")
    ] = None,
    processes: Annotated[
        int | None, typer.Option(metavar="N", help="How many may share the work.", show_default="one a core")
    ] = None,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Recompute every request, score and total from the journal."""
    from runner.api.verify import verify

    found = verify(name, workspace=workspace, head=head, processes=processes)
    if as_json:
        print_json(found)
    else:
        _print_verification(found)
    raise typer.Exit(0 if found.ok else 1)


def _print_verification(found: Verification) -> None:
    title = f"{found.name}: {'verified' if found.ok else 'FAILED'}{' (SIMULATED)' if found.simulated else ''}"
    say(title, bold=True, colour="green" if found.ok else "red")
    for problem in found.problems:
        say(f"  {problem}")
    if not found.ok:
        return
    for version, protocol in enumerate(found.protocols, 1):
        say(f"  version {version:<3} {protocol}")
    if found.outcomes:
        counts = ", ".join(f"{count:,} {name}" for name, count in reversed(found.outcomes.items()) if count)
        say(f"  head        {found.head}")
        say(f"  events      {found.events:,}, of {found.attempts:,} attempts")
        say(f"  trials      {sum(found.outcomes.values()):,}: {counts}")
        say(f"  spend       ${found.billed_usd} billed and ${found.held_usd} held")
    for note in found.notes:
        say(note, colour="yellow")
