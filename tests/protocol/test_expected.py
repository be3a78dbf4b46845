from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.protocol.expected import parse_expected, read_literal


def number(text, decimal_comma=False):
    return parse_expected(text, "number", decimal_comma=decimal_comma)


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        *[("2,125", "2125"), (" 18\n", "18"), ("007", "7"), ("2.50", "2.5"), ("100", "100"), (".5", "0.5")],
        *[("1e-3", "0.001"), ("−3", "-3"), ("-0.0", "0"), ("1,234,567.5", "1234567.5"), ("1 234", "1234")],
        ("9" * 40 + ".1", "9" * 40 + ".1"),
    ],
)
def test_a_number_has_one_form(text, normal):
    assert number(text) == normal


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("2,5", "2.5"),
        ("2.5", "2.5"),
        ("0,125", "0.125"),
        ("1.234,5", "1234.5"),
        ("2,1250", "2.125"),
        ("7", "7"),
    ],
)
def test_a_number_from_a_file_with_semicolons(text, normal):
    assert number(text, decimal_comma=True) == normal


@pytest.mark.parametrize("text", ["2,125", "2.125"])
def test_a_number_that_reads_both_ways_is_refused(text):
    with pytest.raises(ValueError, match=r"could be 2\.125 or 2125"):
        number(text, decimal_comma=True)


@pytest.mark.parametrize(
    "text",
    ["2,5", "0,125", "12,34,5", "", "NaN", "inf", "$5", "5%", "1/2", "1_0", ".", "-", "1e999999", "1 2"],
)
def test_what_is_no_number_is_refused(text):
    with pytest.raises(ValueError, match=r"decimal comma|not a number|empty"):
        number(text)


@pytest.mark.parametrize("text", ['["b", "A", 2.0, "a"]', "['a', 'b', 2]", "B, a, 2", "2; a; b;"])
def test_a_set_has_one_form(text):
    assert parse_expected(text, "set", decimal_comma=False) == ["2", "a", "b"]


@pytest.mark.parametrize("text", ["[a, b]", "[[1]]", "2,5; 3", "['a', 1e999]"])
def test_a_set_that_cannot_be_read_is_refused(text):
    with pytest.raises(ValueError, match="list"):
        parse_expected(text, "set", decimal_comma=False)


@settings(max_examples=200)
@given(st.decimals(-(10**12), 10**12, places=2))
def test_either_convention_gives_the_number_back(value):
    english = f"{value:,f}"
    assert Decimal(number(english)) == value
    assert Decimal(number(english.translate(str.maketrans(",.", ".,")), decimal_comma=True)) == value


@pytest.mark.filterwarnings("error")
def test_an_unknown_escape_in_a_list_is_kept_without_a_warning():
    assert read_literal(r"['\d+', 'C:\data']") == [r"\d+", r"C:\data"]
