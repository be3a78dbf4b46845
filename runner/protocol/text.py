"""Text is UTF-8. A byte-order mark and the kind of line end make no difference."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from runner import limits
from runner.errors import InputError

# Undecodable bytes are let through as surrogates, so that the refusal can name their line.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def _as_text(stream: IO[bytes] | gzip.GzipFile) -> IO[str]:
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")


def checked(text: str, label: str, first_line: int = 1) -> str:
    if (not text.isascii() or "\0" in text) and (found := _NOT_TEXT.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise InputError(
            f"{label}, line {line}: this is not UTF-8 text (byte 0x{ord(found[0]) & 0xFF:02X}). "
            'Save the file as UTF-8, which in Excel is "CSV UTF-8"'
        )
    return text


def check_size(size: int, limit: int, label: str) -> None:
    if size > limit:
        raise InputError(f"{label}: it holds more than the limit of {limit // limits.MEGABYTE:,} MB")


def decode_text(data: bytes, label: str) -> str:
    return checked(_as_text(io.BytesIO(data)).read(), label)


def open_text(path: Path, label: str) -> IO[str]:
    """What is read from it must pass through `checked`."""
    if path.suffix.lower() != ".gz":
        return _as_text(path.open("rb"))
    # Unpacking costs little beside parsing, and shows damage or a bomb before any row is used.
    try:
        with gzip.open(path) as packed:
            while packed.read(limits.MEGABYTE):
                check_size(packed.tell(), limits.TABLE_BYTES, f"{label}, unpacked")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{label}: this is not a whole gzip file ({error})") from None
    return _as_text(gzip.open(path))


def read_lines(path: Path, label: str) -> Iterator[str]:
    with open_text(path, label) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(limits.ITEM_BYTES + 1), ""), 1):
            if len(line) > limits.ITEM_BYTES:
                check_size(len(line), limits.ITEM_BYTES, f"{label}, line {number}")
            yield checked(line, label, number)
