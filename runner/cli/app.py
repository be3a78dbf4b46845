"""The list of commands."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from runner.version import __version__

COMMANDS = (
    *("init", "endpoints", "plan", "rehearse", "freeze", "collect", "amend"),
    *("account", "status", "report", "show", "export", "annotate", "verify"),
)

# Rich's tracebacks show local variables, which may hold a key, and its help page is slow to load.
app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"runner {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["--help", "-h"]})
def runner(
    context: typer.Context,
    workspace: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The workspace.", show_default="the current folder")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Experiments on language models whose results a sceptic can trust."""
    if workspace:
        context.default_map = {name: {"workspace": workspace} for name in COMMANDS}


for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"runner.cli.{_name}"), _name))
