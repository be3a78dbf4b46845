"""What the tests share: a scratch workspace, the installed command, and skips that say why."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import runner

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared"
RUNNER = str(Path(sys.executable).with_name("runner"))

NUMBER_ACTION = {"type": "object", "properties": {"answer": {"type": "number"}}, "required": ["answer"]}


def needs(*programs):
    """Skips a test for want of a program, except in CI."""
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(
        bool(missing) and not os.environ.get("CI"), reason=f"needs {', '.join(missing)}"
    )


needs_ray = pytest.mark.skipif(
    not find_spec("ray") and not os.environ.get("CI"), reason="needs the extra `ray`"
)
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the public data in ../shared")


def asked_number(request):
    """The number in a prompt of `Lab.study`."""
    first = next(message for message in request["messages"] if message["role"] == "user")
    return int(first["content"].split()[1].rstrip("."))


def right_answer(request):
    return json.dumps({"answer": asked_number(request)})


class Lab:
    """A workspace in which a test writes a study. `lab.collect(limit=3)` calls that verb on it."""

    def __init__(self, root):
        self.root = root
        self.name = "study"
        self.draft = {}

    def write(self, path, content):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
        return target

    def study(self, server, count=10, **sections):
        """Drafts a study whose item `qN` asks for the number N. Sections replace those of the draft."""
        self.write("data/items.jsonl", [{"id": f"q{n}", "n": n} for n in range(count)])
        self.write("prompts/ask.md", "Say {{ item.n }}.")
        self.draft = {
            "question": "Can it repeat a number?",
            "items": {"file": "data/items.jsonl"},
            "conditions": {"plain": {"user": "prompts/ask.md"}},
            "models": {"m": server.entry()},
            "scorer": {
                "action": NUMBER_ACTION,
                "field": "answer",
                "expected": "{{ item.n }}",
                "match": "number",
            },
            "stop": {"budget_usd": 100},
        }
        return self.edit(**sections)

    def edit(self, **sections):
        """Replaces sections of the draft. None removes one."""
        merged = {key: value for key, value in (self.draft | sections).items() if value is not None}
        self.draft = json.loads(json.dumps(merged))
        with self.write(f"protocols/{self.name}.yaml", "").open("w", encoding="utf-8") as stream:
            YAML().dump(self.draft, stream)
        return self

    def __getattr__(self, verb):
        function = getattr(runner, verb)
        return lambda *arguments, **options: function(self.name, *arguments, workspace=self.root, **options)

    def run(self, **options):
        self.freeze()
        return self.collect(**options)

    def cli(self, *arguments, code=0, **options):
        """Runs the installed command, and checks its exit code."""
        command = [RUNNER, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True, timeout=300, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, (done.returncode, done.stdout, done.stderr)
        return done

    def json(self, *arguments, code=0):
        return json.loads(self.cli(*arguments, "--json", code=code).stdout)

    def spawn(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([RUNNER, *map(str, arguments)], cwd=self.root, **pipes | options)

    @property
    def journal(self):
        return self.root / "data" / "journals" / f"{self.name}.sqlite"

    def sql(self, query, *parameters):
        with closing(sqlite3.connect(self.journal)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(query, parameters)]

    def events(self, kind):
        rows = self.sql("SELECT * FROM events WHERE kind = ? ORDER BY seq", kind)
        return [row | {"body": json.loads(row["body"])} for row in rows]


def nonzero(outcomes):
    return {outcome: count for outcome, count in outcomes.items() if count}
