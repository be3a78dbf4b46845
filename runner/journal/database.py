"""The SQLite file: its one table, the triggers that keep it append-only, and views for people's own SQL."""

import os
import sqlite3
from pathlib import Path

from sqlalchemy import Column, Connection, Index, Integer, MetaData, NullPool, Table, Text, create_engine

from runner.journal.events import JOURNAL_FORMAT

metadata = MetaData()
events = Table(
    "events",
    metadata,
    Column("seq", Integer, primary_key=True),
    Column("at", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("protocol", Text),
    Column("trial", Text),
    Column("attempt", Integer),
    Column("body", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("events_by_kind", "kind"),
)

_REFUSE = "BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END"
TRIGGERS = (
    f"CREATE TRIGGER no_update BEFORE UPDATE ON events {_REFUSE}",
    f"CREATE TRIGGER no_delete BEFORE DELETE ON events {_REFUSE}",
    # REPLACE fires neither of those.
    "CREATE TRIGGER only_next BEFORE INSERT ON events"
    f" WHEN NEW.seq IS NOT (SELECT coalesce(max(seq), 0) + 1 FROM events) {_REFUSE}",
)

VIEWS = (
    """CREATE VIEW attempts AS
    SELECT trial, attempt, max(protocol) FILTER (WHERE kind = 'reserved') AS protocol,
        max(json_extract(body, '$.speaker')) AS model,
        min(at) AS at,
        max(json_extract(body, '$.result')) AS result,
        max(json_extract(body, '$.exchange.status')) AS http_status,
        max(json_extract(body, '$.generation_id')) AS generation_id,
        max(json_extract(body, '$.provider')) AS provider,
        max(json_extract(body, '$.reserved')) AS reserved_nano,
        max(json_extract(body, '$.billed')) AS billed_nano,
        max(json_extract(body, '$.seconds')) AS seconds,
        max(json_extract(body, '$.exchange.body')) AS reply_body
    FROM events WHERE kind IN ('reserved', 'generation', 'result', 'settled') GROUP BY trial, attempt""",
    """CREATE VIEW trials AS
    WITH RECURSIVE closed AS (
        SELECT * FROM events WHERE kind != 'reopened' AND seq IN (
            SELECT max(seq) FROM events WHERE kind IN ('scored', 'withdrawn', 'reopened') GROUP BY trial)
    ), waiting(n) AS (
        SELECT json_extract(body, '$.size') + json_extract(body, '$.off_schedule')
            - (SELECT count(*) FROM closed)
        FROM events WHERE seq = (SELECT max(seq) FROM events WHERE kind = 'protocol')
        UNION ALL SELECT n - 1 FROM waiting WHERE n > 1
    )
    SELECT trial, protocol, json_extract(body, '$.model') AS model,
        coalesce(json_extract(body, '$.outcome'), 'unsent') AS outcome,
        coalesce(json_extract(body, '$.reason'), kind) AS reason,
        json_extract(body, '$.action') AS action,
        json_extract(body, '$.solvability') AS solvability,
        json_extract(body, '$.verdict') AS verdict
    FROM closed
    UNION ALL SELECT NULL, NULL, NULL, 'unsent', coalesce((
        SELECT json_extract(body, '$.stopped_by') FROM events
        WHERE seq = (SELECT max(seq) FROM events WHERE kind IN ('protocol', 'started', 'ended'))
    ), 'pending'), NULL, NULL, NULL FROM waiting WHERE n > 0""",
)


def connect(path: Path, *, writing: bool) -> Connection:
    """A connection on which each statement commits by itself, unless a transaction is begun."""
    options = "mode=rwc" if writing else "mode=rw"
    if not writing and not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists():
        options = "immutable=1"  # in a read-only folder there is no room for the WAL's index
    uri = f"{path.absolute().as_uri()}?{options}"
    engine = create_engine(
        "sqlite://",
        # Each size of group is a statement of its own, and a large one takes a megabyte to keep.
        creator=lambda: sqlite3.connect(
            uri, uri=True, timeout=30, check_same_thread=False, cached_statements=16
        ),
        poolclass=NullPool,
        isolation_level="AUTOCOMMIT",
    )
    connection = engine.connect()
    pragmas = ("synchronous=FULL", "fullfsync=ON") if writing else ("query_only=ON", "trusted_schema=OFF")
    for pragma in pragmas:
        connection.exec_driver_sql(f"PRAGMA {pragma}")
    return connection


def create_schema(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN")
    metadata.create_all(connection, checkfirst=False)
    for statement in (*TRIGGERS, *VIEWS, f"PRAGMA user_version={JOURNAL_FORMAT}"):
        connection.exec_driver_sql(statement)
    connection.exec_driver_sql("COMMIT")
