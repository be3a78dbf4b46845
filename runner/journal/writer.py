"""Appends events, and commits them in groups."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy.exc import DBAPIError

from runner.errors import JournalWriteError
from runner.journal.database import connect, create_schema
from runner.journal.events import GENESIS, Body, Event, chain_hash
from runner.journal.state import State

_COLUMNS = 8
_VALUES_PER_STATEMENT = 2_000 * _COLUMNS
# These bound what `status` and a resume have to read.
_CHECKPOINT_EVENTS = 20_000
_CHECKPOINT_BYTES = 30_000_000
# A checkpoint is large when closed trials are scattered, as after an amendment adds a cell.
_BYTES_PER_CHECKPOINT_BYTE = 5
# The committing thread would wait 5 ms for the GIL, twice, while every request waits for it.
_SWITCH_SECONDS = 0.0003


class Writer:
    """The caller holds the study's lock. Whatever is appended between two commits is stored whole, or not."""

    def __init__(self, path: Path, label: str, state: State, seq: int = 0, head: str = GENESIS) -> None:
        self.state = state
        self.seq = seq
        self.head = head
        self.failure: JournalWriteError | None = None
        self.on_append: Callable[[], None] | None = None
        self._label = label
        self._values: list[Any] = []
        self._checkpoint_seq = seq
        self._bytes_since_checkpoint = 0
        self._checkpoint_size = 0
        try:
            self._connection = connect(path, writing=True)
            self._connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            if seq == 0:
                create_schema(self._connection)
        except DBAPIError as error:
            raise self._failed(error) from None

    def append(
        self,
        kind: str,
        body: Body,
        protocol: str | None = None,
        trial: str | None = None,
        attempt: int | None = None,
    ) -> Event:
        text = orjson.dumps(body)
        self.seq += 1
        columns = (self.seq, datetime.now(UTC).isoformat(), kind, protocol, trial, attempt)
        self.head = chain_hash(self.head, columns, text)
        self._values += (*columns, text.decode(), self.head)
        self._bytes_since_checkpoint += len(text)
        event = Event(*columns, body, self.head)
        self.state.apply(event)
        if self.on_append:
            self.on_append()
        return event

    def checkpoint(self) -> None:
        if self.seq > self._checkpoint_seq:
            self._bytes_since_checkpoint = 0
            self.append("checkpoint", self.state.dump())
            self._checkpoint_size = self._bytes_since_checkpoint
            self._checkpoint_seq, self._bytes_since_checkpoint = self.seq, 0

    def checkpoint_if_due(self) -> None:
        events, size = self.seq - self._checkpoint_seq, self._bytes_since_checkpoint
        due = events > _CHECKPOINT_EVENTS or size > _CHECKPOINT_BYTES
        if due and size > _BYTES_PER_CHECKPOINT_BYTE * self._checkpoint_size:
            self.checkpoint()

    def commit(self) -> None:
        self.store(self.take())

    @property
    def unstored(self) -> bool:
        return bool(self._values)

    def take(self) -> list[Any]:
        values, self._values = self._values, []
        return values

    def store(self, values: list[Any]) -> None:
        """One statement for a whole group, so that the writing thread needs the GIL once and not per row."""
        if self.failure:
            raise self.failure
        if not values:
            return
        execute = self._connection.exec_driver_sql
        several = len(values) > _VALUES_PER_STATEMENT
        try:
            if several:
                execute("BEGIN IMMEDIATE")
            for start in range(0, len(values), _VALUES_PER_STATEMENT):
                part = tuple(values[start : start + _VALUES_PER_STATEMENT])
                execute(
                    "INSERT INTO events VALUES " + ",".join(["(?,?,?,?,?,?,?,?)"] * (len(part) // _COLUMNS)),
                    part,
                )
            if several:
                execute("COMMIT")
        except DBAPIError as error:
            raise self._failed(error) from None

    def gather(self) -> None:
        """Moves what is committed into the one file, even while a reader has it open."""
        try:
            self._connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")
        except DBAPIError as error:
            raise self._failed(error) from None

    def close(self) -> None:
        with suppress(JournalWriteError):  # what cannot be moved is safe in the WAL
            self.gather()
        self._connection.close()

    def _failed(self, error: DBAPIError) -> JournalWriteError:
        self.failure = JournalWriteError(
            f"{self._label} cannot be written: {error.orig}. Nothing more was sent, and all that was"
            " committed is safe. Make room, then run the command again."
        )
        return self.failure


class GroupCommit:
    """While an event loop runs, commits whatever has been appended, off that loop."""

    def __init__(self, writer: Writer, on_failure: Callable[[BaseException], None]) -> None:
        self._writer = writer
        self._on_failure = on_failure
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "journal")
        self._busy = False
        self._storing: list[asyncio.Future[None]] = []
        self._waiting: list[asyncio.Future[None]] = []
        writer.on_append = self._schedule
        self._usual_switch = sys.getswitchinterval()
        sys.setswitchinterval(min(self._usual_switch, _SWITCH_SECONDS))

    def durable(self) -> asyncio.Future[None]:
        """Done once everything appended so far is on disk."""
        future = self._loop.create_future()
        self._waiting.append(future)
        self._schedule()
        return future

    async def close(self) -> None:
        sys.setswitchinterval(max(self._usual_switch, sys.getswitchinterval()))  # collections may overlap
        with suppress(JournalWriteError):
            await self.durable()
        self._writer.on_append = None
        self._thread.shutdown()

    def _schedule(self) -> None:
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._begin)

    def _begin(self) -> None:
        self._storing, self._waiting = self._waiting, []
        self._writer.checkpoint_if_due()
        self._thread.submit(self._store, self._writer.take())

    def _store(self, values: list[Any]) -> None:
        failure = None
        try:
            self._writer.store(values)
        except Exception as error:
            failure = error
        self._loop.call_soon_threadsafe(self._end, failure)

    def _end(self, failure: Exception | None) -> None:
        for future in self._storing:
            if future.cancelled():
                continue
            if failure:
                future.set_exception(failure)
            else:
                future.set_result(None)
        self._busy = False
        if failure:
            self._on_failure(failure)
        if self._waiting or self._writer.unstored:
            self._schedule()
