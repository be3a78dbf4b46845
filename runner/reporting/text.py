"""Keeps other people's text inert in a terminal, a JSON line, a spreadsheet and Markdown."""

import re

# Control characters but tab and line end, and those that reorder text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Those that JSON leaves as they are, with the separators at which some readers split lines.
_UNESCAPED = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!@{}^]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")

_NAME = re.compile(r"`([\w.-]+)`")


def plain(text: object) -> str:
    """Spells out whatever a terminal would obey."""
    return _CONTROLS.sub(lambda found: ascii(found.group())[1:-1], str(text))


def inert_json(document: bytes) -> bytes:
    """The same JSON value, in a spelling that is safe to print."""
    if document.isascii() and b"\x7f" not in document:
        return document
    return _UNESCAPED.sub(lambda found: f"\\u{ord(found.group()):04x}", document.decode()).encode()


def lines(text: str) -> str:
    """`plain`, for text that may have Windows line ends."""
    return plain(text.replace("\r\n", "\n"))


def spreadsheet_text(text: str) -> str:
    """An apostrophe goes before whatever a spreadsheet would run."""
    if not text.isprintable():
        text = lines(text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def around_names(text: str) -> list[str]:
    """Splits prose so that every second part is a name that stood in backticks."""
    return _NAME.split(text)


def markdown_text(text: object) -> str:
    """One line that makes no markup, link or table cell of its own, when it follows other text."""
    return _MARKDOWN.sub(r"\\\g<0>", plain(" ".join(str(text).split())))
