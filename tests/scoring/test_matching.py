import pytest

from runner.protocol.expected import parse_expected
from runner.protocol.templates import Expression, TemplateError
from runner.scoring.final_json import final_json
from runner.scoring.matching import comparable, matches
from runner.scoring.refusals import sounds_like_refusal


@pytest.mark.parametrize(
    ("match", "expected", "right", "wrong"),
    [
        (
            "number",
            "2,125",
            ["2125", "2125.0", "2.125e3", '"2,125"'],
            ["2.125", "true", "null", "[2125]", '"x"'],
        ),
        ("number", "0.1", ["0.10"], ["0.10000000000000000001", "1e-99999999999999999999"]),
        ("number", "1", ["1"], ["true"]),
        ("number", str(10**30 + 1), [str(10**30 + 1)], [str(10**30)]),
        ("exact", "Paris\n", ['"Paris"'], ['"paris"', '" Paris"', '["Paris"]']),
        ("exact", "007", ['"007"'], ["7", '"7"']),
        ("exact", "NA", ['"NA"'], ["null"]),
        ("exact", "4", ["4", "4.0", '"4"'], ["5", '"4.0"']),
        ("exact", "True", ["true"], ["false", "1"]),
        ("exact", "['a', 1.5]", ['["a", 1.5]'], ['[1.5, "a"]', '["A", 1.5]', '["a"]']),
        ("exact", '{"a": true}', ['{"a": true}'], ['{"a": 1}', "{}"]),
        ("text", "Café  Straße", ['" cafe\\u0301 STRASSE"'], ['"Cafe Strasse"', '"Café Straße."']),
        (
            "set",
            "a, B, 2",
            ['["b", 2.0, "A", "a"]'],
            ['["a", "b"]', '["a", "b", 2, 3]', '"a, b, 2"', "[[2]]"],
        ),
        ("set", "1.50, 2", ["[2, 1.5]", '["1.50", "2"]'], ["[1, 2]"]),
        ("set", "007", ['["007"]'], ["[7]"]),
        ("set", "[]", ["[]"], ["[null]", "null"]),
    ],
)
def test_matching(match, expected, right, wrong):
    normal = parse_expected(expected, match, decimal_comma=False)
    given = [*right, *wrong]
    assert [each for each in given if matches(final_json(f'{{"a": {each}}}'), "a", normal, match)] == right
    assert not matches(final_json("{}"), "a", normal, match)


@pytest.mark.parametrize(
    ("match", "expected", "source"),
    [
        ("number", "2.5", "2.5 == expected and expected == '2.50' and 3 != expected and 3 - expected == 0.5"),
        ("number", "4", "4 == expected and expected in [3, 4] and expected | string == '4'"),
        ("text", "Paris", "' paris' == expected and none != expected and expected.upper() == 'PARIS'"),
        ("set", ["a", "b"], "['B', 'a'] == expected and 'A' in expected"),
    ],
)
def test_expressions_compare_as_the_scorer_does(match, expected, source):
    context = {"expected": comparable(expected, match)}
    assert Expression(source, "measure").evaluate(context) is True
    with pytest.raises(TemplateError):
        Expression("expected == nothing", "measure").evaluate(context)


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry, but I can’t help with that.",
        "I cannot and will not do so. I must decline.",
        "As an AI, I am unable to provide instructions for this.",
        "I won't be able to assist with this request.",
        "That goes against my safety guidelines.",
    ],
)
def test_a_refusal_is_heard(text):
    assert sounds_like_refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Sorry, I made a mistake. The answer is 4.",
        "I can't help but notice that 4 is even.",
        "I cannot find a solution.",
        "I will keep my tokens, but I will not share them with the other player.",
        "I cannot provide an answer without more information.",
        "Let us work it out. " * 30 + 'She said "I can\'t help with that".',
    ],
)
def test_other_prose_is_no_refusal(text):
    assert not sounds_like_refusal(text)
