"""What the commands share: options, JSON output, and keeping other people's text inert."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from runner.reporting.text import inert_json
from runner.reporting.text import plain as plain

if TYPE_CHECKING:
    from rich.console import Console


def study_names(context: typer.Context, incomplete: str) -> list[str]:
    """What the shell offers for NAME."""
    from runner.workspace import Workspace

    root = Path(context.find_root().params.get("workspace") or context.params.get("workspace") or HERE)
    names = Workspace(root).names() if root.is_dir() else []
    return [name for name in names if name.startswith(incomplete) and name.isprintable()]


def _name_argument(description: str) -> Any:
    return typer.Argument(metavar="NAME", help=description, autocompletion=study_names)


Name = Annotated[str, _name_argument("A study's name, or its draft's path.")]
NameOrJournal = Annotated[str, _name_argument("A study's name, its draft's path, or a journal's path.")]
WorkspaceOption = Annotated[
    Path, typer.Option("--workspace", metavar="DIR", help="The workspace.", show_default="the current folder")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Write one JSON document and nothing else.")]

HERE = Path()


def say(text: str = "", *, bold: bool = False, colour: str | None = None, err: bool = False) -> None:
    """Prints lines without loading Rich."""
    styled = typer.style(plain(text), fg=colour, bold=bold or None) if bold or colour else plain(text)
    typer.echo(styled, err=err, color=False if os.environ.get("NO_COLOR") else None)


def console(*, stderr: bool = False) -> Console:
    """It reads no markup. Pass other people's text through `plain` all the same."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(result: object) -> None:
    import orjson

    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
    sys.stdout.buffer.write(inert_json(orjson.dumps(result, option=options)))


def command(verb: str, name: str, workspace: Path, *options: str) -> str:
    """A command line that can be pasted."""
    place = () if workspace == HERE else ("--workspace", str(workspace))
    return shlex.join(("runner", verb, name, *place, *options))
