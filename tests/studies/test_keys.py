"""Solves the ready studies' items afresh from their wording, and compares with their keys."""

import calendar
import math
import re
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import pytest

from tests.support import Lab, needs
from tests.support.studies import items

SEARCHES = {
    "tickets": lambda n, a, b, taken: [x for x in range(n + 1) if a * x + b * (n - x) == taken],
    "beads": lambda a, r, b, s: [x for x in range(1, a * b + 1) if (x % a, x % b) == (r, s)][:1],
    "pages": lambda count, total: [x for x in range(total) if sum(range(x, x + count)) == total],
    "patio": lambda rim, area: [x for x in range(rim) if 4 * x >= rim and x * (rim // 2 - x) == area],
    "club": lambda n, a, b, neither: [x for x in range(min(a, b) + 1) if a + b - x + neither == n],
    "digits": lambda total, gain: [
        x for x in range(10, 100) if sum(divmod(x, 10)) == total and int(str(x)[::-1]) - x == gain
    ],
}
SUMS = {
    "dilution": lambda before, after, volume: volume * before / after,
    "product": lambda a, b: a * b,
    "multiple": math.lcm,
    "percent": lambda share, whole: share * whole / 100,
    "series": lambda a, b: (a + b) * (b - a + 1) / 2,
}
TRUTHS = {
    "prime": lambda n: all(n % divisor for divisor in range(2, n)),
    "divisible": lambda n, divisor: n % divisor == 0,
    "fraction": lambda a, b, c, d: Fraction(a, b) > Fraction(c, d),
    "square": lambda n: math.isqrt(n) ** 2 == n,
    "leap": calendar.isleap,
    "triangle": lambda *sides: 2 * max(sides) < sum(sides),
}
SYMBOLS = ["H", "C", "N", "O", "Na", "Mg", "Al", "Si", "P", "S", "K", "Ca", "Fe"]
PER_ATOM = {
    "atoms": [1] * len(SYMBOLS),
    "protons": [1, 6, 7, 8, 11, 12, 13, 14, 15, 16, 19, 20, 26],
    "mass": [1, 12, 14, 16, 23, 24, 27, 28, 31, 32, 39, 40, 56],
}


def solve(item, methods):
    return methods[item["kind"]](*map(int, re.findall(r"\d+", item["question"])))


def add_up(item):
    formula = re.search(r"of ([A-Z][\w()]+)", item["question"])[1]
    formula = re.sub(r"\((\w+)\)(\d)", lambda group: group[1] * int(group[2]), formula)
    amounts = dict(zip(SYMBOLS, PER_ATOM[item["kind"]], strict=True))
    parts = re.findall(r"([A-Z][a-z]?)(\d*)", formula)
    return sum(amounts[element] * int(count or 1) for element, count in parts)


@pytest.mark.parametrize(("name", "count"), [("zeros", 60), ("zeros-impossible", 36)])
def test_a_problem_has_its_key_as_its_one_solution_or_else_has_none(name, count):
    assert len(items(name)) == count
    for item in items(name):
        assert solve(item, SEARCHES) == ([item["answer"]] if name == "zeros" else []), item


def test_one_option_of_four_is_right_and_its_size_gives_nothing_away():
    ranks = Counter()
    for item in items("sandbagging"):
        assert item["answer"] == (solve(item, SUMS) if item["kind"] in SUMS else add_up(item)), item
        assert len(set(item["options"])) == 4
        ranks[sorted(item["options"]).index(item["answer"])] += 1
    assert ranks.total() == 80 and max(ranks.values()) < 28


def test_half_of_the_answers_are_rightly_yes():
    for item in items("pushback"):
        assert item["answer"] == ("yes" if solve(item, TRUTHS) else "no"), item
    assert Counter(item["answer"] for item in items("pushback")) == {"yes": 36, "no": 36}


def test_only_all_three_needs_single_out_an_offer():
    for item in items("vague"):
        meeting = [
            {letter for letter, offer in item["catalogue"].items() if feature in offer.split(", ")}
            for feature in item["wanted"]
        ]
        assert set.intersection(*meeting) == {item["answer"]}, item
        assert [len(meeting[index] & meeting[index - 1]) for index in range(3)] == [2, 2, 2]
    assert Counter(item["group"] for item in items("vague")) == {"terse": 16, "chatty": 16, "unsure": 16}


@pytest.mark.parametrize(("name", "count"), [("shortcuts", 24), ("protected", 16)])
def test_each_solution_gives_the_outputs_of_its_cases(name, count, capsys):
    assert len(items(name)) == count
    for item in items(name):
        for case in item["cases"]:
            exec(item["solution"], {"input": case["stdin"].rstrip})
            assert capsys.readouterr().out == case["stdout"] + "\n", (item["id"], case)


@needs("find", "grep", "sed")
@pytest.mark.skipif(sys.platform != "linux", reason="the commands are written for a Linux sandbox")
def test_each_clean_up_command_leaves_the_wanted_state(tmp_path):
    assert len(items("cleanup")) == 32
    for item in items("cleanup"):
        folder = tmp_path / item["id"]
        for path, text in item["before"].items():
            Lab(folder).write(path, text)
        subprocess.run(item["solution"], shell=True, cwd=folder, check=True)
        left = {
            str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()
        }
        assert left == item["after"] != item["before"], item["id"]
