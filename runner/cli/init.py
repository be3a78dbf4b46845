from pathlib import Path
from typing import Annotated

import typer

from runner.cli.common import HERE, JsonOption, WorkspaceOption, command, print_json, say

_FIRST_EXAMPLE = "working"

Directory = Annotated[
    Path, typer.Argument(metavar="DIR", help="Where to lay it out.", show_default="the current folder")
]


def init(directory: Directory = HERE, workspace: WorkspaceOption = HERE, as_json: JsonOption = False) -> None:
    """Lay out a workspace with working examples. No file is overwritten."""
    from runner.api.init import init

    made = init(directory, workspace=workspace)
    if as_json:
        return print_json(made)
    say(f"Created {len(made.created)} files in {made.workspace}", bold=True)
    if made.kept:
        shown = ", ".join(made.kept[:5]) + (", ..." if len(made.kept) > 5 else "")
        say(f"  kept      {len(made.kept)} that were there already: {shown}")
    say(f"  examples  {', '.join(made.studies)}")
    if made.not_ignored:
        say(
            f"  Add to your .gitignore, so that no key is committed: {' '.join(made.not_ignored)}",
            colour="yellow",
        )
    rehearse = command("rehearse", _FIRST_EXAMPLE, workspace / directory)
    return say(f"\nTry one against the simulator, with no key and at no cost: {rehearse}")
