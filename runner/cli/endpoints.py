from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli.common import HERE, JsonOption, WorkspaceOption, console, plain, print_json, say

if TYPE_CHECKING:
    from runner.api.endpoints import Endpoints


def endpoints(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model's id, such as openai/gpt-4o-mini.")],
    provider: Annotated[
        str | None, typer.Option(metavar="TAG", help="The endpoint to pin.", show_default="the cheapest")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The server to ask.", show_default="OpenRouter")
    ] = None,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """List who serves a model, with the entry to paste into a draft."""
    from runner.api.endpoints import endpoints
    from runner.protocol.schema.model import OPENROUTER_URL

    url = OPENROUTER_URL if base_url is None else base_url
    result = endpoints(model, provider=provider, base_url=url, workspace=workspace)
    if as_json:
        print_json(result)
    else:
        _print_endpoints(result)


def _print_endpoints(result: Endpoints) -> None:
    from rich.table import Column, Table

    words = (Column(title, overflow="fold") for title in ("tag", "provider", "precision"))
    figures = (Column(title, justify="right", no_wrap=True) for title in ("input", "output", "context"))
    table = Table(*words, *figures, box=None, pad_edge=False)
    for offer in result.endpoints:
        context = offer.context_length and f"{offer.context_length:,}"
        cells = (offer.tag, offer.provider, offer.quantization, offer.input_usd, offer.output_usd, context)
        table.add_row(*(plain(cell or "?") for cell in cells))
    say(f"{result.model}, in USD per million tokens\n", bold=True)
    console().print(table)
    for offer in result.endpoints:
        if not offer.healthy:
            say(f"{offer.tag} is listed as degraded.", colour="yellow")
        if offer.also_matches:
            say(f"A pin on {offer.tag} also lets {', '.join(offer.also_matches)} answer.", colour="yellow")
    say("\nFor your draft (--provider TAG pins another):\n", bold=True)
    say(result.entry.rstrip())
