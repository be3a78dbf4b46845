"""Edits a journal as someone with the file and a SQL shell could."""

import json
import sqlite3
from contextlib import closing, contextmanager

import orjson

from runner.journal.database import TRIGGERS
from runner.journal.events import GENESIS, chain_hash

COLUMNS = ("seq", "at", "kind", "protocol", "trial", "attempt")


@contextmanager
def unguarded(path):
    """A connection on which the triggers are off. They are put back afterwards."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.row_factory = sqlite3.Row
        for trigger in TRIGGERS:
            connection.execute(f"DROP TRIGGER {trigger.split()[2]}")
        yield connection
        for trigger in TRIGGERS:
            connection.execute(trigger)


@contextmanager
def forged(path):
    """Gives the events as a list to change, then numbers and chains them afresh. A body may be made bytes."""
    with unguarded(path) as connection:
        rows = connection.execute("SELECT * FROM events ORDER BY seq")
        events = [dict(row) | {"body": json.loads(row["body"])} for row in rows]
        yield events
        connection.execute("DELETE FROM events")
        head = GENESIS
        for seq, event in enumerate(events, 1):
            event["seq"], body = seq, event["body"]
            columns = tuple(event[name] for name in COLUMNS)
            text = body if isinstance(body, bytes) else orjson.dumps(body)
            head = chain_hash(head, columns, text)
            connection.execute("INSERT INTO events VALUES (?,?,?,?,?,?,?,?)", (*columns, text.decode(), head))


def first(events, kind, **body):
    return next(each for each in events if each["kind"] == kind and body.items() <= each["body"].items())
