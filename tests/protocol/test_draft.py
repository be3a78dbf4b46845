from datetime import UTC, datetime
from decimal import Decimal

import pytest

from runner.errors import InputError
from runner.protocol.draft import parse_draft
from runner.protocol.text import decode_text

DRAFT = """\
conditions:
  direct: {user: prompts/direct.md}
models:
  mini:
    model: openai/gpt-4o-mini
    provider: openai
    max_tokens: 512
    price: {input: 0.15, output: 0.60}
scorer:
  field: answer
  expected: "{{ item.answer }}"
  match: number
stop:
  budget_usd: 5
"""


def draft(old="", new="", add=""):
    assert old in DRAFT
    return parse_draft((DRAFT.replace(old, new, 1) + add).encode(), "d.yaml")


def test_how_the_file_was_saved_changes_nothing():
    saved_on_windows = b"\xef\xbb\xbf" + ("# Café\n" + DRAFT).replace("\n", "\r\n").encode()
    assert parse_draft(saved_on_windows, "d.yaml").spec == draft().spec


def test_words_and_codes_stay_text():
    spec = draft(add="factors: {answer: [no, yes, on, 007, 2024-01-01, 12:30, 7, true]}\n").spec
    assert spec.factors["answer"] == ["no", "yes", "on", "007", "2024-01-01", "12:30", 7, True]


def test_no_is_false_where_a_truth_value_is_wanted():
    assert draft("  match: number", "  status: no").spec.scorer.status is False


def test_an_exponent_needs_no_point():
    assert draft("budget_usd: 5", "budget_usd: 1e-3").spec.stop.budget_usd == Decimal("0.001")


@pytest.mark.parametrize("typed", ["2027-03-01", "2027-03-01 00:00", "2027-03-01T01:00:00+01:00"])
def test_a_date_without_a_zone_is_utc(typed):
    assert draft(add=f"  deadline: {typed}\n").spec.stop.deadline == datetime(2027, 3, 1, tzinfo=UTC)


@pytest.mark.parametrize("typed", ["1.10", "007", "true", "1e3", "0x10"])
def test_expected_and_other_text_stay_as_typed(typed):
    spec = draft('"{{ item.answer }}"', typed, add=f"question: {typed}\n").spec
    assert (spec.scorer.expected, spec.question) == (typed, typed)


def test_an_empty_section_is_its_defaults():
    assert draft(add="schedule:\nfactors:\nanalysis:\n  measures:\n").spec == draft().spec


def test_a_quoted_count_is_a_count():
    assert draft("512", '"512"').spec == draft().spec


def test_anchors_and_merges():
    models = draft().spec.models
    text = DRAFT.replace("  mini:\n", "  mini: &mini\n").replace(
        "scorer:", "  4.10: {<<: *mini, max_tokens: 9}\nscorer:"
    )
    merged = parse_draft(text.encode(), "d.yaml").spec.models["4.10"]
    assert merged == models["mini"].model_copy(update={"max_tokens": 9})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_tokens", "max_token", "line 7, models.mini.max_token: unknown key. Did you mean 'max_tokens'?"),
        ("    max_tokens: 512\n", "", "line 4, models.mini.max_tokens: this key is required"),
        (
            "match: number",
            "match: numbr",
            "line 12, scorer.match: 'numbr' is not valid here. Did you mean 'num",
        ),
        ("usd: 5", "usd: 5\nseed: 1", "line 15, seed: unknown key. It belongs under `schedule`"),
        ("  budget_usd: 5\n", "", "line 13, stop.budget_usd: this key is required"),
        ("usd: 5", "usd: $5", "line 14, stop.budget_usd: give a number"),
        ("usd: 5", "usd: -1", "line 14, stop.budget_usd: it should be greater than or equal to 0"),
        ("usd: 5", "usd: .inf", "line 14, stop.budget_usd: it should be a finite number"),
        (
            "usd: 5",
            "usd: 5\n  shares: {malformd: 1}",
            "line 15, stop.shares.malformd: 'malformd' is not valid",
        ),
        ("usd: 5", "usd: 5\n  budget_usd: 50", "line 15: duplicate key 'budget_usd', first given on line 14"),
        ("input: 0.15", "input:0.15", "line 8, models.mini.price.input:0.15: unknown key. Put a space"),
        ("    provider: openai\n", "", "line 4, models.mini: `provider` is required"),
        (
            '"{{ item.answer }}"',
            "{{ item.answer }}",
            "line 11: a value that begins with {{ must be in quotes",
        ),
        (
            '"{{ item.answer }}"',
            "{{ item.a }} or b",
            "line 11: a value that begins with {{ must be in quotes",
        ),
        ('"{{ item.answer }}"', "", "line 11, scorer.expected: it has no value"),
        ('"{{ item.answer }}"', '"{{ item.answer }}', "line 11: a quote that opens here is never closed"),
        ("  match", "\tmatch", "line 12: YAML is indented and spaced with spaces, and this line has a tab"),
        ("match: ", "match:\u00a0", "line 12: this line has a no-break space"),
        ("match: ", "match ", "line 12: a key needs a colon"),
        ("field: answer", "field: a: b", "line 10: check this line's indentation"),
        ("prompts/direct.md", '"prompts\\direct.md"', "line 2: a backslash in double quotes"),
        ("field: answer", "field: !!python/name:os.getcwd", "line 10: a draft has no tags"),
        ("field: answer", "field: *nothing", "line 10: not valid YAML: found undefined alias"),
        ("field: answer", "field: \x07", "line 10: delete the control character U+0007"),
        ("field: answer", 'field: "\\ud800"', "line 10: it holds half of a surrogate pair"),
        ("stop:", "---\nstop:", "line 13: a draft is one YAML document"),
        ("conditions:", "```yaml\nconditions:", "line 1: this is a Markdown code fence"),
        ("stop:", "factors: {a: [1, [2]]}\nstop:", "line 13, factors.a[1]: give text, not [2]"),
        (
            "stop:",
            "analysis: {measures: {m: {valu: x}}}\nstop:",
            "measures.m.valu: unknown key. Did you mean",
        ),
        ("{user: prompts/direct.md}", "prompts/direct.md", "such as `user: prompts/direct.md`"),
        ("512", "512\n    temperature: 0", "line 8, models.mini.temperature: unknown key. Fields of the"),
        ("512", "512\n    params:\n      top_p: 0,9", "line 8, models.mini.params: give 'top_p' as a number"),
        ("  direct:", "  a b:", "line 2, conditions.a b: a name starts with"),
    ],
)
def test_a_fault_is_named_with_its_place(old, new, message):
    with pytest.raises(InputError) as refusal:
        draft(old, new)
    assert str(refusal.value).startswith("d.yaml, line")
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_all_faults_are_shown_at_once():
    with pytest.raises(InputError, match=r"line 7, .*\nd.yaml, line 15, "):
        draft("512", "many", add="shedule: {}\n")


@pytest.mark.parametrize("text", [b"", b"# nothing\n", b"- a\n", b"words"])
def test_a_file_that_is_no_draft(text):
    with pytest.raises(InputError, match="A draft gives"):
        parse_draft(text, "d.yaml")


def test_a_later_check_is_placed_by_key():
    assert str(draft().error(("models", "mini", "price"), "no")) == "d.yaml, line 8, models.mini.price: no"
    assert str(draft().error(("stop", "decisive"), "no")) == "d.yaml, line 13, stop.decisive: no"


def test_text_is_utf_8_with_any_line_end():
    assert decode_text("\ufeffa\r\né\rc\u2028d\n".encode(), "p.md") == "a\né\nc\u2028d\n"
    with pytest.raises(InputError, match=r"p.md, line 2: this is not UTF-8 text \(byte 0xE9\)"):
        decode_text("a\r\né".encode("cp1252"), "p.md")
    with pytest.raises(InputError, match="not UTF-8"):
        decode_text("plain".encode("utf-16-le"), "p.md")
