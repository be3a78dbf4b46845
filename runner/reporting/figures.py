"""Draws figures with Matplotlib, as SVG whose text is text and whose colours follow the page's theme."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from runner.analysis.wording import figure
from runner.reporting import palette
from runner.reporting.blocks import Range, Ranges, Stacks
from runner.reporting.estimates import OTHERS
from runner.reporting.palette import Colour

ROWS_AT_ONCE = 25  # so that a long figure breaks between pages, and repeats its axis

_FONT = 13
_CHARACTER = 7.2  # a generous width, since the reader's browser chooses the font
_VARIABLES = {colour.light: f"var(--{colour.name}, {colour.light})" for colour in palette.COLOURS}
_BANDS = {"limits": palette.HALO, "bounds": palette.BAND}
_STYLE = {
    "svg.fonttype": "none",
    "font.size": _FONT,
    "text.parse_math": False,
    "text.color": palette.INK.light,
    "hatch.linewidth": 1.2,
}


class Layout(NamedTuple):
    """In CSS pixels. A narrow figure has its labels above their rows."""

    width: int
    row: int
    labels_above: bool


WIDE, NARROW = Layout(860, 32, False), Layout(340, 46, True)


def series_marks(stacks: Stacks) -> list[tuple[str, Colour, bool]]:
    """Each series with its colour, and whether it is hatched."""
    if stacks.of_outcomes:
        return [(name, palette.OUTCOME_COLOURS[name], name in palette.HATCHED) for name in stacks.series]
    colours = iter(palette.CATEGORIES)
    return [(name, palette.MIST if name == OTHERS else next(colours), False) for name in stacks.series]


def draw(block: Ranges | Stacks, layout: Layout, name: str) -> list[str]:
    """One SVG element for every few rows. `name` keeps their ids apart from other figures'."""
    drawn = []
    for start in range(0, len(block.rows), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        with _styled(f"{name}/{layout.width}/{start}"):
            axes = _ranges(block, rows, layout) if isinstance(block, Ranges) else _stacks(block, rows, layout)
            drawn.append(_svg(cast(Figure, axes.figure), block.title))
    return drawn


def draw_heading(block: Ranges | Stacks, name: str, *, simulated: bool) -> str:
    """The title and legend of a figure that is saved. In the page they are HTML, which can wrap."""
    with _styled(f"{name}/heading"):
        marks: dict[str, Artist]
        if isinstance(block, Stacks):
            marks = {label: Patch(**_fill(hue, hatched)) for label, hue, hatched in series_marks(block)}
        else:
            point = Line2D([], [], marker="o", color=palette.INK.light)
            keys = {"interval": point, **{part: Patch(**_fill(hue)) for part, hue in _BANDS.items()}}
            marks = {meaning: keys[part] for part, meaning in legend(block).items()}
        columns = 5 if isinstance(block, Stacks) else 1
        height = 36 + 19 * -(-len(marks) // columns)
        canvas = Figure(figsize=(WIDE.width / 72, height / 72), dpi=72, frameon=False)
        canvas.text(0, 1 - 14 / height, "SIMULATED: " * simulated + _fitted(block.title, 90), weight="bold")
        labels = [_fitted(label, 90 // columns) for label in marks]
        style: dict[str, Any] = {"ncols": columns, "fontsize": 12, "borderaxespad": 0, "frameon": False}
        canvas.legend(list(marks.values()), labels, loc="lower left", **style)
        return _svg(canvas, block.title)


def legend(block: Ranges) -> dict[str, str]:
    """Less what no row has."""
    return {part: meaning for part, meaning in block.legend.items() if _spans(block.rows, part)}


@contextmanager
def _styled(salt: str) -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE, {"svg.hashsalt": salt}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser has its own fonts
        yield


def _fill(colour: Colour, hatched: bool = False) -> dict[str, Any]:
    hatch = "///" if hatched else None
    return {"facecolor": colour.light, "edgecolor": palette.PAPER.light, "hatch": hatch, "linewidth": 0}


def _fitted(label: str, characters: int) -> str:
    """Cut in the middle, since labels that begin alike differ at the end."""
    label = "".join(c if c.isprintable() else " " for c in label)
    half = (characters - 1) // 2
    return label if len(label) <= characters else f"{label[:half]}…{label[-half:]}"


def _frame(labels: Sequence[str], texts: Sequence[str], rows: slice, layout: Layout, axis: str) -> Axes:
    """Axes with row N at height N, its label at the left and its text at the right."""
    room = round(_CHARACTER * max(map(len, texts))) + 16
    if layout.labels_above:
        left, right, characters = 16, 20, int((layout.width - room - 16) / _CHARACTER)
    else:
        characters = min(max(map(len, labels)), 44)
        left, right = round(characters * _CHARACTER) + 26, room + 12
    labels, texts = labels[rows], texts[rows]
    below, plot = 44, layout.row * len(labels)
    width, height = layout.width, plot + below + 4
    canvas = Figure(figsize=(width / 72, height / 72), dpi=72, frameon=False)
    axes = canvas.add_axes((left / width, below / height, 1 - (left + right) / width, plot / height))
    shift = 0.2 if layout.labels_above else 0
    axes.set_ylim(len(labels) - 0.5 - shift, -0.5 - shift)
    axes.set_axis_off()
    for row, (label, text) in enumerate(zip(labels, texts, strict=True)):
        y = (below + plot - layout.row * (row + 0.5 - 1.2 * shift) - 4.5) / height
        canvas.text(left / width if shift else 0, y, _fitted(label, characters))
        canvas.text(1 - right / width if shift else 1, y, text, ha="right", weight="bold")
    middle = (left + width - right) / 2 / width
    canvas.text(middle, 5 / height, axis, ha="center", size=12, color=palette.MUTED.light)
    return axes


def _scale(axes: Axes, ticks: Sequence[float], names: Sequence[str], *, zero: bool = False) -> None:
    axes.set_xlim(ticks[0], ticks[-1])
    across = axes.get_xaxis_transform()
    for positions, colour, z in ((ticks, palette.RULE, 0), ([0] * zero, palette.MUTED, 1.5)):
        axes.vlines(positions, 0, 1, colour.light, transform=across, linewidth=1, clip_on=False, zorder=z)
    below = -17 / axes.bbox.height
    for tick, name in zip(ticks, names, strict=True):
        axes.text(tick, below, name, transform=across, ha="center", size=12, color=palette.MUTED.light)


def _percent_scale(axes: Axes) -> None:
    _scale(axes, [0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])


def _bars(
    axes: Axes, spans: Sequence[tuple[int, float, float]], half: float, colour: Colour, hatched: bool = False
) -> None:
    """One collection, which draws far faster than a patch for each bar."""
    boxes = [[(a, y - half), (b, y - half), (b, y + half), (a, y + half)] for y, a, b in spans]
    axes.add_collection(PolyCollection(boxes, clip_on=False, **_fill(colour, hatched)), autolim=False)


def _spans(rows: Sequence[Range], part: str) -> list[tuple[int, float, float]]:
    return [(y, ends[0], ends[1]) for y, row in enumerate(rows) if None not in (ends := getattr(row, part))]


def _ranges(block: Ranges, shown: slice, layout: Layout) -> Axes:
    labels, texts = [row.label for row in block.rows], [row.text for row in block.rows]
    axes, rows = _frame(labels, texts, shown, layout, block.axis), block.rows[shown]
    if block.scale == "percent":
        _percent_scale(axes)
    else:
        signed = block.scale != "number"
        reach = [v for row in block.rows for v in (row.estimate, *row.interval, *row.bounds) if v is not None]
        low, high = min([*reach, *[0] * signed], default=0), max([*reach, *[0] * signed], default=0)
        margin = (high - low) * 0.04 or abs(high) * 0.1 or 0.1
        locator = MaxNLocator(4 if layout.labels_above else 7, steps=[1, 2, 5, 10])
        low = max(low - margin, 0) if low >= 0 and not signed else low - margin
        ticks = list(locator.tick_values(low, high + margin))
        factor = 100 if block.scale == "points" else 1
        names = [figure(factor * tick, "number", signed=signed) if tick else "0" for tick in ticks]
        _scale(axes, ticks, names, zero=signed)
    for part, colour in _BANDS.items():
        _bars(axes, _spans(rows, part), 8 / layout.row, colour)
    _bars(axes, _spans(rows, "interval"), 1 / layout.row, palette.INK)
    for hollow, fill in ((False, palette.INK), (True, palette.PAPER)):
        points = [
            (r.estimate, y) for y, r in enumerate(rows) if r.estimate is not None and r.hollow == hollow
        ]
        if points:
            marker: dict[str, Any] = {"markersize": 8, "markerfacecolor": fill.light, "markeredgewidth": 1.5}
            axes.plot(*zip(*points, strict=True), "o", color=palette.INK.light, clip_on=False, **marker)
    return axes


def _stacks(block: Stacks, shown: slice, layout: Layout) -> Axes:
    totals = [sum(counts.values()) for _, counts in block.rows]
    labels = [label for label, _ in block.rows]
    axes = _frame(labels, [f"n = {total:,}" for total in totals], shown, layout, "Share of trials")
    _percent_scale(axes)
    rows = list(zip(block.rows[shown], totals[shown], strict=True))
    ends = [0.0] * len(rows)
    for name, colour, hatched in series_marks(block):
        spans = []
        for y, ((_, counts), total) in enumerate(rows):
            if count := counts.get(name):
                spans.append((y, ends[y], ends[y] + count / total))
                ends[y] += count / total
        _bars(axes, spans, 10 / layout.row, colour, hatched)
    return axes


def _svg(canvas: Figure, title: str) -> str:
    """Fit to stand inside a page: no prologue, no global style, no ids that would repeat."""
    canvas.savefig(text := io.StringIO(), format="svg", metadata={"Date": None}, transparent=True)
    root = ElementTree.fromstring(text.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    for parent in root.iter():
        parent[:] = [child for child in parent if child.tag not in ("metadata", "style")]
        if parent.tag == "g":
            parent.attrib.pop("id", None)
        if link := parent.attrib.pop("{http://www.w3.org/1999/xlink}href", None):
            parent.set("href", link)
        style = f"fill: {parent.attrib.pop('fill')}" if "fill" in parent.attrib else parent.get("style")
        if style:
            style = re.sub(r"'DejaVu Sans'[^;]*", "system-ui, sans-serif", style)
            parent.set("style", re.sub("#[0-9a-f]{6}\\b", lambda hue: _VARIABLES.get(hue[0], hue[0]), style))
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": _fitted(title, 200)}
    return ElementTree.tostring(root, "unicode")
