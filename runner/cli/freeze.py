from typing import TYPE_CHECKING

from runner.cli.common import HERE, JsonOption, Name, WorkspaceOption, command, print_json, say
from runner.money import dollars

if TYPE_CHECKING:
    from runner.api.freeze import Frozen


def freeze(name: Name, workspace: WorkspaceOption = HERE, as_json: JsonOption = False) -> None:
    """Freeze a draft as version 1, before any data exists."""
    from runner.api.freeze import freeze

    frozen = freeze(name, workspace=workspace)
    if as_json:
        return print_json(frozen)
    say(f"{'Froze' if frozen.new else 'Already frozen:'} {frozen.name}, version {frozen.version}", bold=True)
    print_frozen(frozen)
    return say(f"\nCommit protocols/frozen/, then run: {command('collect', name, workspace)}")


def print_frozen(frozen: Frozen) -> None:
    say(f"  hash        {frozen.hash}")
    say(f"  manifest    {frozen.manifest}")
    say(f"  trials      {frozen.scheduled:,}")
    say(f"  worst case  {dollars(frozen.worst_case_usd)}, against a budget of {dollars(frozen.budget_usd)}")
    for finding in frozen.findings:
        say(f"  finding     {finding}", colour="yellow")
