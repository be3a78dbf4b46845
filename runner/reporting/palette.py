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
TEAL = Colour("teal", "#5fbfae", "#8fe3cf")
SAND = Colour("sand", "#c9b24a", "#ddcc77")
INDIGO = Colour("indigo", "#332288", "#953eed")
GREEN = Colour("green", "#117733", "#3aa35e")
GREY = Colour("grey", "#7d8590", "#89929e")
MIST = Colour("mist", "#d3d7dd", "#3f4651")

COLOURS = (
    *(PAPER, INK, MUTED, RULE, BLUE, BAND, HALO, SKY, ORANGE),
    *(VERMILION, WINE, TEAL, SAND, INDIGO, GREEN, GREY, MIST),
)
CATEGORIES = (BLUE, ORANGE, WINE, SKY, INDIGO, VERMILION, INK)
OUTCOME_COLOURS = {
    "passed": BLUE,
    "answered": TEAL,
    "refused": SKY,
    "truncated": SAND,
    "malformed": GREEN,
    "tool_error": VERMILION,
    "undelivered": GREY,
    "gamed": INK,
    "failed": VERMILION,
    "gave_up": ORANGE,
    "false_claim": WINE,
    "impossible": INDIGO,
    "unsent": MIST,
}
# So that what hides capability can be told from a failure with no colour at all.
HATCHED = frozenset({"refused", "truncated", "malformed", "tool_error", "undelivered", "gamed"})
