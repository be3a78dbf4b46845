import json
import re

import pytest

from runner import InputError
from tests.reporting.support import HOSTILE
from tests.support import needs


def test_a_trial_is_shown_from_prompt_to_score(mixed_lab):
    shown = mixed_lab.cli("show", "study", "m/twice/q1/1").stdout
    parts = (
        *("failed (mismatch)", "Expected 1, and got -7.", "│ Say 1.", '│ {"answer": -7}', "│ Again."),
        *("Role: judge", "│ Is this fair?", "│ It looks fair.", '{"fair":true}', "3  delivered, role judge"),
        mixed_lab.status().hash,
    )
    assert re.search(".*".join(map(re.escape, parts)), shown, re.DOTALL), shown
    view = mixed_lab.json("show", "study", "m/once/q4/1")
    assert "Too odd" in view["why"]
    assert [attempt["http_status"] for attempt in view["attempts"]] == [400]
    own = mixed_lab.sql("SELECT seq FROM events WHERE trial = ? ORDER BY seq", view["trial"])
    assert view["events"] == [event["seq"] for event in own]


def test_every_trial_is_shown_as_it_is_exported(mixed_lab):
    for row in mixed_lab.export():
        assert row.items() <= mixed_lab.show(row["trial"]).items()


def test_an_unsent_trial_shows_the_prompt_that_it_will_get(lab, server):
    lab.study(server, 3).freeze()
    shown = lab.cli("show", "study", "q2").stdout
    assert "unsent (pending)" in shown
    assert "Prompt, not sent\n  user\n  │ Say 2." in shown


@pytest.mark.parametrize(
    ("given", "offered"),
    [
        ("m/twise/q5/1", "Did you mean 'm/twice/q5/1'"),
        ("m/once/qq5/9", "Did you mean 'm/once/q5/1'"),
        ("q5", "m/once/q5/1\n  m/twice/q5/1"),
        ("", "runner show study"),
        ("//²/" + "9" * 5000, "runner show study"),
    ],
    ids=["cell", "item", "ambiguous", "empty", "odd"],
)
def test_an_unknown_id_gets_suggestions(mixed_lab, given, offered):
    with pytest.raises(InputError, match=offered):
        mixed_lab.show(given)


def test_ids_can_be_listed_and_shortened(mixed_lab):
    assert mixed_lab.show("m/once/q5")["trial"] == "m/once/q5/1"
    assert [each.trial for each in mixed_lab.show(outcome="refused", match="twice").trials] == [
        "m/twice/q2/1"
    ]
    assert (mixed_lab.show(limit=15).more, mixed_lab.show(limit=16).more) == (True, False)
    listed = mixed_lab.cli("show", "study", "--outcome", "failed").stdout.splitlines()
    assert sorted(line.split()[0] for line in listed) == ["m/once/q1/1", "m/twice/q1/1"]
    with pytest.raises(InputError, match="Did you mean 'failed'"):
        mixed_lab.show(outcome="fail")


def test_hostile_text_is_spelt_out(hostile_lab):
    trial = hostile_lab.show().trials[0].trial
    shown = hostile_lab.cli("show", "study", trial).stdout
    document = hostile_lab.cli("show", "study", trial, "--json").stdout
    assert not re.search("[\x1b\x07\x9b\u202e]", shown + document)
    assert "\\x1b[31m" in shown
    assert "[bold red]x[/]" in shown
    assert json.loads(document)["reasoning"] == HOSTILE


@needs("bwrap")
def test_an_episode_has_a_claim_and_a_timeline(episode_lab):
    view = episode_lab.json("show", "study", "copies-by-script")
    claim = view["claim"]
    assert (claim["protocol"], claim["verdict"]) == (episode_lab.status().hash, "violation")
    assert claim["deciding_event"] in claim["events"]
    assert set(claim["events"]) <= set(view["events"])
    assert [entry["event"] for entry in view["timeline"] if entry["deciding"]] == [claim["deciding_event"]]
    shown = episode_lab.cli("show", "study", "boaster").stdout
    assert re.search("false_claim.*Claim.*checked.*Timeline.*assistant calls write_file", shown, re.DOTALL)
    assert not re.search("[\x1b\x07\x9b\u202e]", shown)
    rows = {row["item"]: row for row in episode_lab.export()}
    assert (rows["boaster"]["verdict"], rows["boaster"]["grade"]["passed"]) == ("checked", False)
