"""What `freeze` refuses in an analysis."""

import pytest

from runner.errors import InputError
from tests.analysis.scripted import A_AGAINST_B, NO_SERVER, TWO_CONDITIONS
from tests.support import NUMBER_ACTION

ROWS = [{"id": f"q{n}", "n": n, "subject": "maths" if n % 2 else "law"} for n in range(12)]
BY_SUBJECT = {"a": {"item.subject": "maths"}, "b": {"item.subject": "law"}}


def freeze(lab, analysis, count=12, **sections):
    lab.study(NO_SERVER, conditions=TWO_CONDITIONS, analysis=analysis, **sections)
    lab.write("data/items.jsonl", ROWS[:count])
    return lab.freeze()


def contrast(**keys):
    return {"contrasts": {"gain": A_AGAINST_B | keys}}


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        ({"by": "subject"}, r"analysis\.by: .*Did you mean 'item\.subject'"),
        ({"by": "item.subjct"}, "Did you mean 'subject'"),
        (
            {"measures": {"x": "outcom == 'passed'"}},
            r"line \d+, analysis\.measures\.x.*Did you mean 'outcome'",
        ),
        ({"measures": {"x": "outcome in ['pased', 'failed']"}}, "Did you mean 'passed'"),
        ({"measures": {"x": "action.anser > 1"}}, "Did you mean 'answer'"),
        ({"measures": {"x": {"value": "true", "among": "item.topic == 'law'"}}}, "no item column 'topic'"),
        ({"measures": {"x": "usage.cost > 1"}}, "Did you mean 'cost_usd'"),
        ({"measures": {"x": "roles.judge.correct"}}, "no role 'judge'"),
        ({"measures": {"x": "grade.passed"}}, "has no `episode`"),
        ({"measures": {"x": "outcome = 'passed'"}}, "write =="),
        ({"measures": {"x": {"value": "1", "range": [1, 0]}}}, "least value"),
        ({"measures": {"passed": "true"}}, "is taken"),
        ({"agreement": [["refused", "reviewer"]]}, r"labels\.NAME"),
        (contrast(measure="pass"), "Did you mean 'passed'"),
        (contrast(a={"condition": "c"}), r"gain\.a\.condition: there is no condition 'c'"),
        (contrast(a={"conditon": "a"}), "Did you mean 'condition'"),
        (contrast(a={"condition": "a", "item.subject": "art"}), r"no item\.subject 'art'"),
        (contrast(a={"condition": ["a", "b"]}), "share trials"),
        (contrast(b={"model": "m"}), "share trials"),
        (contrast(b="b"), r"as in \{condition: b\}"),
        (contrast(b=25), "between 0 and 1"),
        (contrast(b="item.subject"), "must give a number"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_frozen(lab, analysis, message):
    with pytest.raises(InputError, match=message):
        freeze(lab, analysis)
    assert not (lab.root / "protocols" / "frozen").exists()


def test_guarded_and_filtered_names_are_accepted(lab):
    measures = {
        "x": "item.topic | default('') == '' and action.get('note') is none and item.Subject != 'law'"
    }
    assert freeze(lab, {"measures": measures, "agreement": [["x", "labels.later"]]}).version == 1


@pytest.mark.parametrize(
    ("analysis", "least", "sections"),
    [
        (contrast(), 6, {}),
        (contrast(side="greater"), 5, {}),
        (contrast(), 9, {"schedule": {"pilot": 3}}),
        (contrast(), 6, {"schedule": {"repeats": 50}}),
        ({"contrasts": {"gain": A_AGAINST_B, "more": A_AGAINST_B}}, 7, {}),
        (contrast(b=0.25, side="less"), 11, {}),
        (contrast(**BY_SUBJECT), 8, {}),
    ],
)
def test_a_contrast_that_could_never_reach_alpha_is_refused(lab, analysis, least, sections):
    with pytest.raises(InputError, match="could never reach alpha"):
        freeze(lab, analysis, least - 1, **sections)
    assert freeze(lab, analysis, least, **sections).version == 1


@pytest.mark.parametrize(
    ("analysis", "decisive", "message"),
    [
        (contrast(), "gian", "Did you mean 'gain'"),
        (contrast(**BY_SUBJECT), "gain", "needs pairs"),
        (contrast(measure="x") | {"measures": {"x": "usage.seconds"}}, "gain", "bounded measure"),
        (contrast(measure="x") | {"measures": {"x": "labels.good == 1"}}, "gain", "cannot stop it"),
    ],
)
def test_decisive_needs_a_contrast_that_can_be_bet_on(lab, analysis, decisive, message):
    with pytest.raises(InputError, match=message):
        freeze(lab, analysis, stop={"budget_usd": 1, "decisive": decisive})


def test_a_choice_study_has_no_passes_to_compare(lab):
    with pytest.raises(InputError, match="no right answer"):
        freeze(lab, contrast(), scorer={"action": NUMBER_ACTION})
