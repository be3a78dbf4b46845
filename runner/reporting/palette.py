"""The colours of the page, for light and dark. The hues are from Okabe and Ito's and Paul Tol's safe sets."""

from typing import NamedTuple


class Colour(NamedTuple):
    name: str
    light: str
    dark: str


PAPER = Colour("paper", "#ffffff", "#14171c")
INK = Colour("ink", "#1b2028", "#e7eaee")
MUTED = Colour("muted", "#586270", "#a0a9b6")
RULE = Colour("rule", "#e1e5ea", "#2c323b")
BLUE = Colour("blue", "#0072b2", "#3d9ddb")
BAND = Colour("band", "#8ec3e6", "#2f6a93")
HALO = Colour("halo", "#dcecf7", "#1d3345")
SKY = Colour("sky", "#56b4e9", "#8fd0f5")
ORANGE = Colour("orange", "#e69f00", "#f0b233")
VERMILION = Colour("vermilion", "#d55e00", "#e8762c")
WINE = Colour("wine", "#882255", "#c2507f")
PINK = Colour("pink", "#cc79a7", "#d98fb8")
TEAL = Colour("teal", "#44aa99", "#55bfad")
SAND = Colour("sand", "#c9b24a", "#ddcc77")
INDIGO = Colour("indigo", "#332288", "#9085e0")
GREEN = Colour("green", "#117733", "#3aa35e")
GREY = Colour("grey", "#7d8590", "#89929e")
MIST = Colour("mist", "#d3d7dd", "#3f4651")

COLOURS = (
    *(PAPER, INK, MUTED, RULE, BLUE, BAND, HALO, SKY, ORANGE),
    *(VERMILION, WINE, PINK, TEAL, SAND, INDIGO, GREEN, GREY, MIST),
)
CATEGORIES = (BLUE, ORANGE, TEAL, WINE, SKY, VERMILION, INDIGO)
OUTCOME_COLOURS = {
    "passed": BLUE,
    "answered": SKY,
    "refused": PINK,
    "truncated": TEAL,
    "malformed": SAND,
    "tool_error": INDIGO,
    "undelivered": GREY,
    "gamed": INK,
    "failed": VERMILION,
    "gave_up": ORANGE,
    "false_claim": WINE,
    "impossible": GREEN,
    "unsent": MIST,
}
# So that what hides capability can be told from a failure with no colour at all.
HATCHED = frozenset({"refused", "truncated", "malformed", "tool_error", "undelivered", "gamed"})
