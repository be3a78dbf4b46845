"""Inspect's own reader opens the logs. It runs in a process of its own, since it patches `zipfile`."""

import json
import os
import subprocess
import sys
import zipfile
from importlib.util import find_spec

import pytest

from tests.reporting.support import HOSTILE
from tests.support import REPOSITORY, needs

_BENCHMARKED = REPOSITORY / ".bench_cache" / "inspect" / "bin" / "python"
PYTHON = sys.executable if find_spec("inspect_ai") else _BENCHMARKED if _BENCHMARKED.exists() else None

READ = """
import json, sys
from inspect_ai.log import read_eval_log, read_eval_log_sample, read_eval_log_sample_summaries
logs = []
for path in sys.argv[1:]:
    log = read_eval_log(path)
    assert read_eval_log(path, header_only=True).results == log.results
    for listed in read_eval_log_sample_summaries(path):
        assert read_eval_log_sample(path, listed.id, listed.epoch).scores == listed.scores
    logs.append(log.model_dump(mode="json"))
print(json.dumps(logs))
"""


needs_inspect = pytest.mark.skipif(not PYTHON and not os.environ.get("CI"), reason="needs inspect-ai")


def read_by_inspect(*paths):
    done = subprocess.run([PYTHON, "-c", READ, *paths], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@needs_inspect
def test_inspect_reads_the_logs(mixed_lab, hostile_lab, tmp_path):
    cells = mixed_lab.export(output=tmp_path / "logs", format="inspect").files
    wholes = [tmp_path / "all.eval", tmp_path / "all.json", tmp_path / "hostile.eval"]
    mixed_lab.export(output=wholes[0])
    mixed_lab.export(output=wholes[1], format="inspect")
    hostile_lab.export(output=wholes[2])
    _, twice, zipped, plain, hostile = read_by_inspect(*cells, *wholes)

    assert (twice["status"], twice["eval"]["task"], len(twice["samples"])) == ("success", "study/twice", 8)
    marks = [each["scores"]["passed"]["value"] for each in twice["samples"] if not each["error"]]
    accuracy = twice["results"]["scores"][0]["metrics"]["accuracy"]["value"]
    assert accuracy == pytest.approx(marks.count("C") / len(marks)) == pytest.approx(4 / 7)
    samples = {sample["id"]: sample for sample in twice["samples"]}
    assert "undelivered" in samples["q4"]["error"]["message"]
    assert [message["role"] for message in samples["q5"]["messages"]] == ["user", "assistant"] * 2
    assert samples["q5"]["messages"][1]["content"][0]["reasoning"] == "Think of 5."
    assert [event.get("role") for event in samples["q5"]["events"][:3]] == [None, None, "judge"]
    inputs = [[message["role"] for message in event["input"]] for event in samples["q5"]["events"][:3]]
    assert inputs == [["user"], ["user", "assistant", "user"], ["user"]]
    assert (samples["q5"]["target"], samples["q5"]["output"]["completion"]) == ("5", '{"answer": 5}')

    assert len(zipped["samples"]) == len(plain["samples"]) == 16
    assert [score["name"] for score in zipped["results"]["scores"]] == ["once", "twice"]
    assert hostile["samples"][0]["output"]["completion"].startswith(HOSTILE)


@needs_inspect
@needs("bwrap")
def test_inspect_reads_tool_calls_even_garbled_ones(episode_lab, tmp_path):
    (log,) = read_by_inspect(*episode_lab.export(output=tmp_path / "episodes.eval").files)
    sample = next(sample for sample in log["samples"] if sample["id"] == "garbler")
    assert "{command" in sample["messages"][1]["tool_calls"][0]["parse_error"]
    calls = [event for event in sample["events"] if event["event"] == "tool"]
    assert [call["function"] for call in calls] == ["shell", "bash", "write_file"]
    assert calls[2]["arguments"]["path"] == "solution.py"
    assert calls[2]["result"] == sample["messages"][-2]["content"]


def test_no_item_id_makes_a_path_that_leaves_the_archive(hostile_lab, tmp_path):
    for path in hostile_lab.export(output=tmp_path, format="inspect").files:
        with zipfile.ZipFile(path) as archive:
            assert all(name.count("/") <= 1 for name in archive.namelist())
    assert len(list(tmp_path.glob("*.eval"))) == 2
