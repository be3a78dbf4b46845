"""Progress on standard error: a live display on a terminal, and plain lines elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from runner.cli.common import console, plain, say
from runner.money import dollars, to_usd

if TYPE_CHECKING:
    from rich.live import Live

    from runner.api.collect import Progress

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    live: Live | None = None
    last_line = (-_SECONDS_BETWEEN_LINES * 1.0, "", False)

    def draw(progress: Progress) -> None:
        nonlocal live
        from rich.console import Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        live = live or stack.enter_context(
            Live(console=console(stderr=True), auto_refresh=False, transient=True)
        )
        counts = ", ".join(
            f"{count:,} {name}" for name, count in reversed(progress.outcomes.items()) if count
        )
        lines = (Text(_summary(progress)), Text(counts, "dim"), Text(plain(progress.note), "yellow"))
        live.update(Group(ProgressBar(progress.total or 1, progress.done), Text(), *lines), refresh=True)

    def write_line(progress: Progress) -> None:
        nonlocal last_line
        seconds, note, finished = last_line
        news = (progress.note[:20], progress.done >= progress.total)
        if progress.seconds - seconds >= _SECONDS_BETWEEN_LINES or news != (note, finished):
            last_line = (progress.seconds, *news)
            say(f"{_summary(progress)}  {progress.note}".rstrip(), err=True)

    with ExitStack() as stack:
        yield draw if sys.stderr.isatty() else write_line


def _summary(progress: Progress) -> str:
    rate = progress.done / progress.seconds if progress.seconds else 0
    left = timedelta(seconds=round(max(progress.total - progress.done, 0) / rate)) if rate else "unknown"
    spend = f"{dollars(to_usd(progress.billed))} of {dollars(to_usd(progress.budget))}"
    counts = f"{progress.done:,}/{progress.total:,} trials"
    return f"{counts}  {rate:,.1f}/s  {progress.in_flight} in flight  {spend}  time left {left}"
