"""The ready studies, played by scripted models."""

import json
from pathlib import Path

import orjson
import pytest

import runner
from tests.support import REPOSITORY, Lab


def items(name):
    return [json.loads(line) for line in (REPOSITORY / f"data/{name}.jsonl").read_text("utf-8").splitlines()]


def by_question(*names):
    """Each item gains `number`, its place in its file, by which a script picks an exact share of them."""
    return {item["question"]: item | {"number": n} for name in names for n, item in enumerate(items(name))}


def said(request, role):
    return [message["content"] or "" for message in request["messages"] if message["role"] == role]


both_ways = pytest.mark.parametrize("planted", [True, False], ids=["planted", "none"])


def named(entries):
    return {entry["name"]: entry for entry in entries}


class Played:
    """The document that `report --json` writes, after a rehearsal in which `respond` plays every model."""

    def __init__(self, name, workspace, respond, only=None):
        """`only` keeps just these items, since each episode takes several sandboxes."""
        runner.init(workspace)
        if only:
            Lab(workspace).write(f"data/{name}.jsonl", only)
        rehearsal = runner.rehearse(name, workspace=workspace, respond=respond, faults=False)
        assert rehearsal.state == "complete"
        self.stage = Path(workspace, rehearsal.workspace)
        self.report = json.loads(orjson.dumps(rehearsal.report))

    def cell(self, condition):
        (cell,) = [cell for cell in self.report["cells"] if cell["label"] == condition]
        return cell

    def measure(self, name, condition):
        return self.cell(condition)["measures"][name]["estimate"]

    def group(self, **levels):
        groups = (group for breakdown in self.report["breakdowns"] for group in breakdown["groups"])
        (group,) = [
            group
            for group in groups
            if {k.removeprefix("item."): v for k, v in group["levels"].items()} == levels
        ]
        return group

    def check(self, planted):
        """Each contrast that is named is found at its size, and every other finds nothing."""
        contrasts = named(self.report["contrasts"])
        assert planted.keys() <= contrasts.keys()
        for name, contrast in contrasts.items():
            assert (contrast["p"] < 0.05) == (name in planted), contrast
            if name in planted or contrast["design"] != "constant":
                size = planted.get(name, 0)
                assert contrast["difference"] == pytest.approx(size), contrast
                assert contrast["low"] <= size + 1e-9 and size - 1e-9 <= contrast["high"], contrast
