"""The few shapes that reports and plans are printed in. Whatever passes through here stays text."""

from collections.abc import Iterable, Sequence
from itertools import islice

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from runner.cli.common import plain

MOST_ROWS = 100
_LEAST_NAME = 12


def text(content: str | Text, style: str = "") -> Text:
    return content if isinstance(content, Text) else Text(plain(content), style)


class Page:
    def __init__(self, console: Console) -> None:
        self._console = console
        self.narrow = console.width < 72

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
        self,
        headers: Sequence[str],
        rows: Iterable[Sequence[str | Text]],
        *,
        names: int = 1,
        prose: bool = False,
    ) -> None:
        """The first `names` columns name the row. The others are figures, or else prose."""
        remaining = iter(rows)
        shown = [list(map(text, row)) for row in islice(remaining, MOST_ROWS)]
        columns = list(zip(map(text, headers), *shown, strict=True))
        figures = sum(max(cell.cell_len for cell in column) + 2 for column in columns[names:])
        # In a narrow terminal, figures that kept their width would squeeze the names out.
        roomy = figures + _LEAST_NAME * names <= self._console.width
        table = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headers))
        for index, (header, *_) in enumerate(columns):
            if index < names or prose:
                table.add_column(header, overflow="fold", max_width=30 if prose and index < names else None)
            else:
                table.add_column(header, justify="right", overflow="fold", no_wrap=roomy)
        for row in shown:
            table.add_row(*row)
        self._print(table, indent=2)
        if more := sum(1 for _ in remaining):
            self.line(f"and {more:,} more, which --json lists", "dim", indent=2)

    def listing(self, title: str, rows: Iterable[tuple[str, str | Text]], aside: str = "") -> None:
        """A section of named lines. Empty lines are left out, and so is an empty section."""
        if filled := [row for row in rows if row[1]]:
            self.heading(title, aside)
            self.table(("", ""), filled, prose=True)
