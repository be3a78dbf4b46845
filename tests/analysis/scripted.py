"""Reports of scripted trials, on a real protocol but with no server or journal."""

import io
from types import SimpleNamespace

from rich.console import Console

from runner.analysis.report import Circumstances, analyse
from runner.cli.report_view import print_report
from runner.protocol.manifest import Compiled
from runner.study.records import record_of
from runner.trial.history import History
from runner.workspace import Workspace

MODEL = {
    "api": "openai",
    "base_url": "http://127.0.0.1:9/v1",
    "model": "never-asked",
    "max_tokens": 64,
    "price": {"input": 1, "output": 1},
}
NO_SERVER = SimpleNamespace(entry=lambda: MODEL)
TWO_CONDITIONS = {"a": {"user": "prompts/ask.md"}, "b": {"user": "prompts/ask.md", "vars": {"other": True}}}
A_AGAINST_B = {"a": {"condition": "a"}, "b": {"condition": "b"}}
NO_USAGE = History().usage()


def models(*names):
    return dict.fromkeys(names, MODEL)


def protocol_of(lab, version=1, amendment=None):
    return Compiled(Workspace(lab.root).study(lab.name)).protocol(version, amendment)


def drafted(lab, count=10, rows=None, **sections):
    lab.study(NO_SERVER, count, **sections)
    if rows:
        lab.write("data/items.jsonl", rows)
    return protocol_of(lab)


def amended(lab, parent, *, beyond_pilot=True, **sections):
    amendment = {"parent": parent.hash, "reason": "A test.", "head": None, "outcomes": {"passed": 3}}
    return protocol_of(lab.edit(**sections), parent.version + 1, amendment | {"beyond_pilot": beyond_pilot})


def record(protocol, trial, result):
    """`result` is an outcome, whether the trial passed, or fields of the record."""
    if isinstance(result, bool):
        result = "passed" if result else "failed"
    fields = {"outcome": result} if isinstance(result, str) else result
    solvability = "impossible" if trial.item and trial.item.impossible else "solvable"
    body = {"reason": "", "solvability": solvability, "events": [], **fields}
    body["usage"] = NO_USAGE | fields["usage"] if "usage" in fields else NO_USAGE
    made = record_of(protocol, trial, trial.position, body)
    made.labels = fields.get("labels", {})
    return made


def report_on(protocol, script, agree=()):
    records = [record(protocol, trial, script(trial)) for trial in protocol.schedule]
    return analyse([protocol], records, Circumstances(), agree)


def number(trial):
    return trial.item.row["n"]


def printed(report):
    console = Console(file=io.StringIO(), width=80, markup=False, emoji=False, highlight=False)
    print_report(report, console)
    return console.file.getvalue()
