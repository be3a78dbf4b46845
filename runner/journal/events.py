"""An event, and the hash that chains it to the one before."""

from hashlib import sha256
from typing import Any, NamedTuple

import orjson

JOURNAL_FORMAT = 1
GENESIS = "0" * 64

Body = dict[str, Any]


class Event(NamedTuple):
    seq: int
    at: str
    kind: str
    protocol: str | None
    trial: str | None
    attempt: int | None
    body: Body
    hash: str


def chain_hash(previous: str, columns: tuple[Any, ...], body: bytes) -> str:
    """`columns` are seq, at, kind, protocol, trial and attempt; `body` is the stored text."""
    return sha256(b"%s\n%s\n%s" % (previous.encode(), orjson.dumps(columns), body)).hexdigest()
