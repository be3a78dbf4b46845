"""Runs a verb in a process that is sent SIGKILL at a chosen write, so that no moment is too short to hit."""

import multiprocessing
import os
import signal
import sys
from itertools import count

import pytest
from sqlalchemy import Engine, event

import runner

_PRELOADED = [
    *("pytest", "tenacity", "sqlalchemy.dialects.sqlite", "runner.audit.lookups"),
    *(f"runner.api.{verb}" for verb in ("collect", "amend", "account")),
]
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def killed_at(write, lab, verb, **options):
    """Whether the verb died, just before its nth write to a file or the journal, or ended first."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    process = context.Process(target=_run, args=(write, verb, lab.name, {"workspace": lab.root, **options}))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def _run(write, verb, name, options):
    writes = count(1)

    def before_write():
        if next(writes) == write:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_file(action, arguments):
        opened = action == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (opened or action in ("os.rename", "os.remove")) and "__pycache__" not in str(arguments[0]):
            before_write()

    @event.listens_for(Engine, "before_cursor_execute")
    def on_statement(_connection, _cursor, statement, *_):
        if statement.startswith(("INSERT", "COMMIT", "PRAGMA wal_checkpoint")):
            before_write()

    sys.addaudithook(on_file)
    getattr(runner, verb)(name, **options)
