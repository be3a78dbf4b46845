"""Reads a stretch of events, each only once it is shown to follow from the one before."""

import json
from collections.abc import Iterator
from typing import Any

import orjson
from sqlalchemy import LargeBinary, cast, select

from runner.audit.findings import Wrong, describe
from runner.journal.database import events
from runner.journal.events import GENESIS, Event, chain_hash
from runner.journal.reader import Journal

_AS_STORED = [cast(column, LargeBinary) if column.name == "body" else column for column in events.c]


def chained(journal: Journal, after: int, end: int) -> Iterator[Event]:
    query = select(*_AS_STORED).where(events.c.seq <= end).order_by(events.c.seq)
    previous, due = journal.hash_at(after) if after else GENESIS, after + 1
    try:
        for row in journal.execute(query.where(events.c.seq > after) if after else query):
            seq, at, kind, protocol, trial, attempt, text, stored = row
            if seq != due:
                raise Wrong(f"it is missing, and event {seq} stands in its place.")
            if chain_hash(previous or "", (seq, at, kind, protocol, trial, attempt), text) != stored:
                raise Wrong("its hash does not follow from its contents and the event before it.")
            body = orjson.loads(text)
            if orjson.dumps(body) != text:
                json.loads(text, object_pairs_hook=_no_key_twice)
            if type(body) is not dict:
                raise Wrong("its body is not a JSON object.")
            yield Event(seq, at, kind, protocol, trial, attempt, body, stored)
            previous, due = stored, due + 1
    except Exception as error:
        raise Wrong(describe(error), due) from None


def _no_key_twice(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise Wrong("its body has a key twice, so SQL and `runner` would read it differently.")
