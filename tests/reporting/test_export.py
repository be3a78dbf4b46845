import csv
import hashlib
import io
import json
import os
import re
from collections import Counter
from decimal import Decimal

import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import runner
from runner import InputError
from runner.money import to_nano
from runner.reporting.text import inert_json, spreadsheet_text
from runner.simulator import Answer, Fault, in_turn
from tests.reporting.support import HOSTILE, judge, mixed_study
from tests.support import nonzero

OBEYED = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202e]")


def by_trial(rows):
    return {row["trial"]: row for row in rows}


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_a_trial_has_its_turns_reasoning_roles_and_item(mixed_lab):
    rows = by_trial(map(json.loads, mixed_lab.cli("export", "study", "trials").stdout.splitlines()))
    assert Counter(row["outcome"] for row in rows.values()) == nonzero(mixed_lab.status().outcomes)
    row = rows["m/twice/q5/1"]
    said = {"role": "assistant", "content": '{"answer": 5}', "reasoning": "Think of 5."}
    asked = [{"role": "user", "content": text} for text in ("Say 5.", "Again.")]
    assert row["messages"] == [asked[0], said, asked[1], said]
    assert (row["reply"], row["reasoning"], row["action"]) == (said["content"], "Think of 5.", {"answer": 5})
    assert (row["item"], row["item_columns"]["code"], row["repeat"]) == ("q5", "NA", 1)
    assert (row["measures"], row["roles"]) == ({"fair": True, "size": 5}, {"judge": {"fair": True}})
    assert row["role_requests"][0]["prompt"] == 'Is this fair? {"answer": 5}'
    assert (row["protocol"], row["usage"]["turns"]) == (mixed_lab.status().hash, 2)
    lost = rows["m/once/q4/1"]
    assert (lost["reason"], lost["reply"], lost["measures"]["size"]) == ("rejected", None, None)
    paid = sum(to_nano(each["usage"][key]) for each in rows.values() for key in ("cost_usd", "role_cost_usd"))
    assert paid == to_nano(mixed_lab.status().billed_usd)


def test_exported_prompts_are_those_that_the_server_got_and_unsent_trials_are_there(lab, server):
    lab.study(server, 450).freeze()
    assert {row["reason"] for row in lab.export()} == {"pending"}
    assert list(lab.export("attempts")) == list(lab.export("events")) == []
    lab.collect(limit=300)
    rows = list(lab.export())
    assert Counter(row["outcome"] for row in rows) == {"passed": 300, "unsent": 150}
    assert sorted(row["position"] for row in rows) == list(range(450))
    sent = sorted(request.body["messages"][0]["content"] for request in server.requests)
    assert sorted(row["messages"][0]["content"] for row in rows if row["reply"]) == sent


def test_trials_keep_their_own_protocol_and_gain_a_later_role(lab, server):
    mixed_study(lab, server, 2, roles=None, analysis=None).run()
    lab.write("prompts/ask.md", "Repeat {{ item.n }}.")
    lab.edit(roles={"judge": judge(server)}).amend(reason="A judge")
    lab.collect()
    row = by_trial(lab.export())["m/once/q0/1"]
    assert (row["version"], row["messages"][0]["content"]) == (1, "Say 0.")
    assert [(each["reply"], each["post_hoc"]) for each in row["role_requests"]] == [('{"fair": true}', True)]
    attempts = lab.show(row["trial"])["attempts"]
    assert [(attempt["attempt"], attempt["role"]) for attempt in attempts] == [(1, None), (2, "judge")]


def test_labels_and_withdrawn_trials_are_exported(lab, server, tmp_path):
    lab.study(server, 4).run(limit=2)
    first = next(lab.export())["trial"]
    lab.annotate(lab.write("data/labels.jsonl", [{"trial": first, "neat": True}]))
    lab.edit(conditions={"other": {"user": "prompts/ask.md"}}).amend(reason="Renamed")
    frame = lab.frame().set_index("trial")
    assert frame["reason"].value_counts().to_dict() == {"pending": 4, "match": 2, "withdrawn": 2}
    assert (frame.loc[first, "labels.neat"], frame["measures.neat"].count()) == (True, 1)
    assert lab.show(frame[frame["reason"] == "withdrawn"].index[0])["position"] is None
    assert lab.export(output=tmp_path / "logs", format="inspect").rows == 8


def test_an_unknown_cost_is_null_until_it_is_settled(lab, server):
    server.respond = in_turn(Fault(503), Answer('{"answer": 0}', usage=False, cost="0.0001"))
    lab.study(server, 1).run()
    failed, delivered = lab.export("attempts")
    assert (failed["result"], failed["http_status"], failed["assumed"]) == ("provider_error", 503, True)
    assert (delivered["attempt"], delivered["billed_usd"]) == (2, None)
    lab.account()
    _, settled = lab.export("attempts")
    assert (settled["billed_usd"], settled["settled_later"]) == ("0.0001", True)
    assert settled["reserved_usd"] == delivered["reserved_usd"]
    assert lab.show("q0")["attempts"][1] == settled


def test_the_chain_can_be_recomputed_from_events_with_the_standard_library(hostile_lab):
    head = "0" * 64
    for event in map(json.loads, hostile_lab.cli("export", "study", "events").stdout.splitlines()):
        columns = [event[key] for key in ("seq", "at", "kind", "protocol", "trial", "attempt")]
        row = json.dumps(columns, separators=(",", ":"), ensure_ascii=False)
        head = hashlib.sha256(f"{head}\n{row}\n{event['body']}".encode()).hexdigest()
        assert head == event["hash"]
    assert head == hostile_lab.status().head


@pytest.mark.parametrize("what", ["trials", "attempts", "events"])
def test_every_format_holds_the_same_rows(mixed_lab, tmp_path, what):
    rows = list(mixed_lab.export(what))
    for suffix in ("jsonl", "json", "csv", "parquet"):
        done = mixed_lab.export(what, output=tmp_path / "new" / f"out.{suffix}")
        assert (done.format, done.rows) == (suffix, len(rows))
    assert list(map(json.loads, (tmp_path / "new/out.jsonl").read_bytes().splitlines())) == rows
    assert json.loads((tmp_path / "new/out.json").read_bytes()) == rows
    trials = [row["trial"] for row in rows]
    assert pyarrow.parquet.read_table(tmp_path / "new/out.parquet")["trial"].to_pylist() == trials
    assert [row["trial"] or None for row in read_csv((tmp_path / "new/out.csv").read_text())] == trials
    assert len(mixed_lab.frame(what)) == len(rows)


def test_flat_tables_keep_types_and_exact_text(mixed_lab, tmp_path):
    mixed_lab.export(output=tmp_path / "out.parquet")
    typed = by_trial(pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist())
    assert [typed["m/once/q0/1"][key] for key in ("item.code", "measures.fair")] == ["007", True]
    assert typed["m/once/q3/1"]["reply"] == HOSTILE
    assert Decimal(typed["m/once/q0/1"]["usage.cost_usd"]) > 0
    text = by_trial(read_csv(mixed_lab.cli("export", "study", "--format", "csv").stdout))["m/once/q1/1"]
    assert (text["item.code"], text["action.answer"], text["measures.fair"]) == ("NA", "-7", "true")
    frame = mixed_lab.frame()
    assert frame["position"].tolist() == list(range(16))
    assert set(frame["item.code"]) == {"007", "NA"}
    assert frame["measures.size"].isna().sum() == 6
    assert frame["usage.cost_usd"].sum() > 0


def test_columns_that_come_late_or_change_type_lose_nothing(lab, server, tmp_path):
    lab.study(server)
    values = [{"x": 1, "y": 1}, {"x": "a", "y": 0.5}, {"x": [1], "z": 2**63}]
    lab.write("data/items.jsonl", [{"id": n, "n": n, **more} for n, more in enumerate(values)])
    lab.freeze()
    lab.export(output=tmp_path / "out.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet").sort_by("item").to_pydict()
    assert (table["item.x"], table["item.y"]) == (["1", "a", "[1]"], [1, 0.5, None])
    assert table["item.z"] == [None, None, str(2**63)]


def test_hostile_text_is_inert_in_csv_and_exact_in_json(hostile_lab):
    for form in ("jsonl", "csv", "inspect"):
        hostile_lab.export(output=(stream := io.BytesIO()), format=form)
        text = stream.getvalue().decode()
        assert not OBEYED.search(text)
        if form == "jsonl":
            assert json.loads(text.splitlines()[0])["reasoning"] == HOSTILE
        if form == "csv":
            cells = [cell for row in read_csv(text) for cell in row.values()]
            assert any(cell.startswith("'=cmd|") for cell in cells)
            assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


@given(st.text(" \t\r\n=+-@1.eA(\x1b\x85\u2028", max_size=6))
def test_text_is_never_a_formula_and_json_keeps_its_value(text):
    if (cell := spreadsheet_text(text)).lstrip().startswith(("=", "+", "-", "@")):
        Decimal(cell)
    line = inert_json(json.dumps(text, ensure_ascii=False).encode()).decode()
    assert (json.loads(line), len(line.splitlines())) == (text, 1)


@pytest.mark.parametrize("what", ["attempts", "events"])
def test_a_table_without_rows_has_the_columns_and_types_of_one_with_rows(lab, server, what):
    def shape():
        for suffix in ("csv", "parquet"):
            runner.export("study", what, output=lab.root / f"out.{suffix}", workspace=lab.root)
        header = (lab.root / "out.csv").read_text(encoding="utf-8").splitlines()[0].split(",")
        frame = runner.frame("study", what, workspace=lab.root)
        return header, list(frame.columns), pyarrow.parquet.read_schema(lab.root / "out.parquet")

    lab.study(server, 2).freeze()
    empty = shape()
    lab.collect()
    assert shape() == empty
    assert empty[0] == list(next(runner.export("study", what, workspace=lab.root)))


def test_no_output_overwrites_a_part_of_any_study(lab, server):
    lab.study(server, 1).run()
    other = json.dumps(lab.draft | {"items": {"file": "data/other.csv"}})
    lab.write("protocols/other.yaml", other)
    lab.write("protocols/broken.yaml", "{")
    lab.write("data/other.csv", "n\n1\n")
    (lab.root / "link.jsonl").symlink_to(lab.journal)
    os.link(lab.journal, lab.root / "hard.jsonl")
    before = {path: path.read_bytes() for path in lab.root.rglob("*") if path.is_file()}
    for place in (
        *("data/journals/study.sqlite", "data/journals/study.sqlite-wal", "link.jsonl", "hard.jsonl"),
        *("protocols/frozen/study/1.json", "protocols/frozen/study/journals.json", "protocols/study.yaml"),
        *("data/items.jsonl", "data/../prompts/ask.md", "data/other.csv", ".env", "data"),
    ):
        for name in ("study", lab.journal):
            with pytest.raises(InputError, match=r"nothing is written there|is a folder"):
                runner.export(name, output=lab.root / place, format="jsonl", workspace=lab.root)
    assert before == {path: path.read_bytes() for path in lab.root.rglob("*") if path.is_file()}
    lab.export(output=lab.write("data/results.csv", "old"))
    assert (lab.root / "data/results.csv").read_text().startswith("trial,")


@pytest.mark.parametrize(
    ("what", "options", "cause"),
    [
        ("trails", {}, "Did you mean 'trials'"),
        ("trials", {"format": "cvs"}, "Did you mean 'csv'"),
        ("events", {"format": "inspect"}, "holds trials"),
        ("trials", {}, "No export is a .xlsx file"),
    ],
)
def test_bad_usage_is_refused_and_writes_nothing(mixed_lab, tmp_path, what, options, cause):
    with pytest.raises(InputError, match=cause):
        mixed_lab.export(what, output=tmp_path / "out.xlsx", **options)
    assert not list(tmp_path.iterdir())
