"""Reads a journal as it stood when it was opened. A reader never blocks the writer."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import ColumnElement, CursorResult, Executable, bindparam, func, select
from sqlalchemy.exc import DBAPIError

from runner.errors import InputError, IntegrityError
from runner.journal.database import connect, events
from runner.journal.events import GENESIS, JOURNAL_FORMAT, Event
from runner.journal.state import State

_BY_SEQ = select(events).where(events.c.seq.in_(bindparam("seqs", expanding=True))).order_by(events.c.seq)


class Journal:
    def __init__(self, path: Path, label: str) -> None:
        self.path = path
        self.label = label
        self._reading: set[CursorResult[Any]] = set()
        with self.damage_reported():
            self._connection = connect(path, writing=False)
        try:
            self._read_opening()
        except BaseException:
            self.close()
            raise

    def _read_opening(self) -> None:
        with self.damage_reported():
            # As a query, which fails on a scrambled first page where the bare pragma gives any number.
            version = self._connection.exec_driver_sql("SELECT user_version FROM pragma_user_version")
            newer = version.scalar_one() > JOURNAL_FORMAT
            if not newer:
                self.refresh()
                first = next(self.where(events.c.seq == 1, events.c.kind == "journal"), None)
                if first is None:
                    raise IntegrityError(f"{self.label} has lost event 1, which says what it is.")
                newer = first.body["format"] > JOURNAL_FORMAT
            if newer or first is None:
                raise InputError(f"{self.label} is in a newer format than this runner reads. Upgrade it.")
            self.id: str = first.body["id"]
            self.simulated: bool = first.body["simulated"]
            self.earlier_journals: int = first.body["earlier_journals"]

    def refresh(self) -> None:
        """Takes in what has been committed since."""
        last = select(events.c.seq, events.c.hash).order_by(events.c.seq.desc()).limit(1)
        self.seq: int
        self.head: str
        self.seq, self.head = next(self.execute(last), (0, GENESIS))

    def close(self) -> None:
        while self._reading:  # a query that was left half read
            self._reading.pop().close()
        self._connection.close()

    @contextmanager
    def damage_reported(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise IntegrityError(f"{self.label} cannot be read as a journal: {error.orig}.") from None
        except (orjson.JSONDecodeError, KeyError, IndexError, TypeError) as error:
            message = f"{self.label} holds a damaged event ({error!r}). `runner verify` names it."
            raise IntegrityError(message) from None

    def execute(self, statement: Executable, parameters: dict[str, Any] | None = None) -> Iterator[Any]:
        with self.damage_reported(), self._connection.execute(statement, parameters) as rows:
            self._reading.add(rows)
            try:
                yield from rows
            finally:
                self._reading.discard(rows)

    def rows(self, *conditions: ColumnElement[bool]) -> Iterator[Any]:
        """Rows in order, with `body` as the stored text."""
        return self.execute(
            select(events).where(events.c.seq <= self.seq, *conditions).order_by(events.c.seq)
        )

    def where(self, *conditions: ColumnElement[bool]) -> Iterator[Event]:
        return self._parsed(self.rows(*conditions))

    def of_kind(self, *kinds: str, trial: str | None = None) -> Iterator[Event]:
        if trial is not None:
            return self.where(events.c.kind.in_(kinds), events.c.trial == trial)
        if len(kinds) == 1:
            return self.where(events.c.kind == kinds[0])
        # Sorting the numbers first keeps SQLite from sorting whole bodies.
        return self.where(events.c.seq.in_(select(events.c.seq).where(events.c.kind.in_(kinds))))

    def at(self, seqs: Iterable[int]) -> Iterator[Event]:
        for batch in batched(sorted(seqs), 500, strict=False):
            yield from self._parsed(self.execute(_BY_SEQ, {"seqs": batch}))

    def hash_at(self, seq: int) -> str | None:
        return next(
            (row.hash for row in self.execute(select(events.c.hash).where(events.c.seq == seq))), None
        )

    def state(self) -> State:
        latest = select(func.max(events.c.seq)).where(events.c.kind == "checkpoint", events.c.seq <= self.seq)
        state = State()
        with self.damage_reported():
            for event in self.where(events.c.seq >= func.coalesce(latest.scalar_subquery(), 0)):
                if event.kind == "checkpoint":
                    state = State.load(event.body)
                else:
                    state.apply(event)
        return state

    def _parsed(self, rows: Iterator[Any]) -> Iterator[Event]:
        with self.damage_reported():
            for seq, at, kind, protocol, trial, attempt, body, chained in rows:
                yield Event(seq, at, kind, protocol, trial, attempt, orjson.loads(body), chained)
