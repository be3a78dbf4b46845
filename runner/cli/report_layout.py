"""The few shapes that reports and plans are printed in. Whatever passes through here stays text."""

from collections.abc import Iterable, Sequence
from itertools import islice

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from runner.cli.common import plain

MOST_ROWS = 100


def text(content: str | Text, style: str = "") -> Text:
    return content if isinstance(content, Text) else Text(plain(content), style)


class Page:
    def __init__(self, console: Console) -> None:
        self._console = console

    def _print(self, renderable: RenderableType, indent: int) -> None:
        """Without the spaces that pad each line, which would litter a file or a paste."""
        options = self._console.options.update_width(max(self._console.width - indent, 1))
        for segments in self._console.render_lines(renderable, options, pad=False):
            line = Text.assemble(" " * indent, *((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self._console.print(line, soft_wrap=True)

    def line(self, content: str | Text = "", style: str = "", indent: int = 0) -> None:
        self._print(text(content, style), indent)

    def heading(self, title: str, aside: str = "") -> None:
        self.line()
        self.line(Text.assemble(text(title, "bold"), text(f"  {aside}" if aside else "", "dim")))

    def table(
        self, headers: Sequence[str], rows: Iterable[Sequence[str | Text]], *, prose: bool = False
    ) -> None:
        """The first column names the row. The others are figures, which never wrap, or else prose."""
        table = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headers))
        for index, header in enumerate(headers):
            if index == 0:
                table.add_column(text(header), overflow="fold", max_width=30 if prose else None)
            elif prose:
                table.add_column(text(header), overflow="fold")
            else:
                table.add_column(text(header), justify="right", no_wrap=True)
        remaining = iter(rows)
        for row in islice(remaining, MOST_ROWS):
            table.add_row(*map(text, row))
        self._print(table, indent=2)
        if more := sum(1 for _ in remaining):
            self.line(f"and {more:,} more, which --json lists", "dim", indent=2)

    def listing(self, title: str, rows: Iterable[tuple[str, str | Text]], aside: str = "") -> None:
        """A section of named lines. Empty lines are left out, and so is an empty section."""
        if filled := [row for row in rows if row[1]]:
            self.heading(title, aside)
            self.table(("", ""), filled, prose=True)
