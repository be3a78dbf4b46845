"""An episode's timeline, for a terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from runner.trial.timeline import Entry


def _plain(text: str, style: str = "") -> Text:
    """Commands and file names are the model's, so their control characters are spelt out."""
    return Text("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text), style)


def timeline_table(entries: Iterable[Entry]) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, pad_edge=False, caption="> decided the verdict", caption_justify="left"
    )
    for heading in ("", "turn", "event", "step"):
        table.add_column(heading, no_wrap=True)
    table.add_column("what happened", overflow="fold")
    for entry in entries:
        lines = [_plain(entry["text"]), *(_plain(note, "dim") for note in entry["notes"])]
        table.add_row(
            ">" if entry["deciding"] else "",
            str(entry["turn"]),
            str(entry["event"]),
            entry["kind"],
            Text("\n").join(lines),
            style="bold" if entry["deciding"] else None,
        )
    return table
