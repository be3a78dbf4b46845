"""Every command of a study's life, in order, as a command line and as a call of the Python API."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from benchmarks.process import Failure
from benchmarks.study import BUDGET_USD, NAME, Study

LABELS = "data/labels.jsonl"
EXPORTS = [
    *(("trials", form) for form in ("jsonl", "csv", "parquet", "inspect")),
    ("attempts", "jsonl"),
    ("events", "jsonl"),
]


@dataclass(frozen=True)
class Step:
    label: str
    verb: str
    arguments: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    flags: tuple[str, ...] = ()  # the command line's alone

    def command_line(self) -> list[str]:
        options = [word for name, value in self.options.items() for word in (f"--{name}", str(value))]
        return [*self.arguments, *options, *self.flags]


def steps(study: Study) -> Iterator[Step]:
    """The caller performs each step before it asks for the next, whose input may come from it."""
    yield Step("plan", "plan")
    yield Step("freeze", "freeze")
    study.bench.server.behave(study.workload.server)
    yield Step("collect", "collect", options={"concurrency": study.workload.concurrency})
    study.check_work()
    yield Step("status", "status")
    yield Step("account", "account")
    yield Step("verify", "verify")
    yield Step("report", "report")
    yield Step("report --json", "report", flags=("--json",))
    yield Step("report --html", "report", options={"html": "report.html"})
    yield Step("report --markdown", "report", options={"markdown": "report.md"})
    for table, form in EXPORTS:
        options = {"format": form, "output": f"{table}.{form}"}
        yield Step(f"export {table} ({form})", "export", (table,), options)
    last_trial = _write_labels(study.folder / "trials.jsonl", study.folder / LABELS)
    yield Step("show", "show", (last_trial,))
    yield Step("annotate", "annotate", (LABELS,))
    study.write_draft(BUDGET_USD + 1)
    yield Step("amend", "amend", options={"reason": "A larger budget"})


def _write_labels(trials: Path, labels: Path) -> str:
    """Label every exported trial, and give the id of the last."""
    if not trials.exists():
        raise Failure("there is no export to take the trials' ids from")
    with trials.open("rb") as rows, labels.open("wb") as file:
        for number, row in enumerate(rows):
            trial = orjson.loads(row)["trial"]
            file.write(orjson.dumps({"trial": trial, "flagged": number % 3 == 0}) + b"\n")
    return trial


def time_call(step: Step, workspace: Path, environment: dict[str, str]) -> float:
    """Seconds for the step through the API. This runs in a process that is kept for the purpose."""
    import runner

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(workspace)
    started = time.perf_counter()
    try:
        getattr(runner, step.verb)(NAME, *step.arguments, **step.options)
    except Exception as error:
        raise Failure(repr(error)) from None
    return time.perf_counter() - started
