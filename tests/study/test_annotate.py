import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from runner import InputError
from runner.protocol.tables import Table
from runner.study.labels import read_column, read_sheet
from tests.support import asked_number, right_answer


def trial(number):
    return f"m/plain/q{number}/1"


def table(header, *rows, separator=","):
    """Row N is about item qN."""
    return "\n".join(
        [f"trial{separator}{header}", *(f"{trial(n)}{separator}{r}" for n, r in enumerate(rows))]
    )


@pytest.fixture
def lab(lab, server):
    """Of ten trials, the first six pass."""
    server.respond = lambda request: right_answer(request) if asked_number(request) < 6 else '{"answer": -1}'
    lab.study(server).run()
    return lab


def stored(lab):
    return {event["trial"]: event["body"]["labels"] for event in lab.events("annotated")}


def column(*cells, semicolons=False, earlier=()):
    rows = enumerate(({"trial": "t", "x": cell} for cell in cells), 2)
    values = read_column(read_sheet(Table("f.csv", semicolons, rows), "a probe", ()), "x", earlier)
    return [values.get(index) for index in range(len(cells))]


def test_labels_become_post_hoc_measures_with_an_agreement(lab):
    lab.write("labels.csv", table("Good", *["yes"] * 5, *["no"] * 4, "yes"))
    assert "true 6, false 4" in lab.cli("annotate", "study", "labels.csv", "--source", "a probe").stdout

    report = lab.json("report", "study", "--agree", "good", "passed")
    good, (agreement,) = report["cells"][0]["measures"]["good"], report["agreements"]
    assert (good["estimate"], good["post_hoc"], agreement["table"]) == (0.6, True, [[5, 1], [1, 3]])
    assert agreement["kappa"] == pytest.approx((0.8 - 0.52) / (1 - 0.52))
    exported = lab.cli("export", "study", "trials").stdout.splitlines()
    assert [json.loads(row)["label_sources"] for row in exported] == [{"good": "a probe"}] * 10
    assert lab.verify().ok


def test_every_format_gives_the_same_labels_so_only_the_first_adds_any(lab):
    rows = [
        {"trial": trial(0), "ok": True, "Probe score": 0.25, "tactic": "none"},
        {"trial": trial(1), "ok": False, "Probe score": -3, "tactic": None},
    ]
    book = Workbook()
    for cells in (["Review"], list(rows[0]), *(list(row.values()) for row in rows)):
        book.active.append(cells)
    book.save(lab.root / "a.xlsx")
    lab.write("b.jsonl", rows)
    lab.write("c.json", json.dumps(rows))
    lab.write(
        "d.csv", "\ufeff" + table("OK;probe score;tactic", "TRUE;0,25;None", "FALSE;-3;", separator=";")
    )
    lab.write(
        "e.tsv.gz", gzip.compress(table("ok\tprobe_score", "1\t25%", "0\t-3,0", separator="\t").encode())
    )

    first = lab.annotate("a.xlsx")
    assert (first.trials, first.added, first.sources) == (2, 5, ["a.xlsx"])
    assert stored(lab) == {
        trial(0): {"ok": True, "probe_score": 0.25, "tactic": "none"},
        trial(1): {"ok": False, "probe_score": -3},
    }
    for name in ("a.xlsx", "b.jsonl", "c.json", "d.csv", "e.tsv.gz"):
        again = lab.annotate(name)
        assert (again.trials, again.head) == (0, first.head)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.csv", table("a", 1, 2) + "\nm/plain/q77/1,3", "line 4: 'study' has no trial 'm/plain/q77/1'"),
        ("l.csv", table("a", 1) + "\n,3", "line 3: its trial is empty"),
        ("l.csv", table("a", 1, 2) + f"\n{trial(0)},3", "line 4: line 2 gives this trial another 'a'"),
        ("l.csv", table("a", 1, "2,5", 3), "line 3: this row has 3 cells"),
        ("l.csv", table("a", "true", "ture", "false"), "line 3: 'a' is 'ture'"),
        ("l.csv", table("a", 0.5, 0.7, "0.x"), "line 4: 'a' is '0.x'"),
        ("l.csv", table("a", 0.5, "NaN"), "line 3: 'a' is 'NaN'.*finite"),
        ("l.csv", table("a", 0.5, "1e999"), "line 3: 'a' is '1e999'"),
        ("l.csv", table("a", "x" * 201), "line 2: 'a' is longer than the limit of 200"),
        ("l.csv", table("a b,a_b", "1,2"), "differ only in case or spacing"),
        ("l.csv", "trail,a\nx,1", "no column 'trial'. Did you mean 'trail'"),
        ("l.csv", table("a", "", ""), "it has no labels"),
        ("l.csv", table("a", "NA"), "every label in it is missing"),
        ("l.csv", "trial,a\n", "it has no rows"),
        ("l.jsonl", [{"trial": trial(0), "a": 1}, {"trial": trial(1), "a": [1]}], "line 2: 'a' holds a list"),
        ("l.txt", table("a", 1), "must end in"),
    ],
)
def test_a_bad_file_is_refused_by_line_with_nothing_written(lab, name, content, message):
    head = lab.status().head
    with pytest.raises(InputError, match=message):
        lab.annotate(lab.write(name, content))
    assert lab.status().head == head


def test_a_source_corrects_its_own_labels_but_not_another_s(lab):
    lab.annotate(lab.write("a.csv", table("x", 2, 4)))
    corrected = lab.annotate(lab.write("a.csv", table("x", 2, 6, 7)))
    assert (corrected.added, corrected.replaced, corrected.unchanged) == (1, 1, 1)

    lab.write("b.csv", table("x", 2, 9))
    refusal = lab.cli("annotate", "study", "b.csv", code=2).stderr
    assert "b.csv, line 3: this trial's 'x' is already 6, from a.csv" in refusal
    assert lab.report().cells[0].measures["x"].estimate == 5
    assert lab.json("annotate", "study", "b.csv", "--replace")["replaced"] == 1
    assert lab.report().cells[0].measures["x"].estimate == 6


def test_an_export_with_a_column_added_is_a_file_of_labels(lab):
    lab.cli("export", "study", "trials", "--format", "csv", "--output", "trials.csv")
    header, *rows = (lab.root / "trials.csv").read_text("utf-8-sig").splitlines()
    lab.write("trials.csv", "\n".join([f"{header},fair", *(f"{row},yes" for row in rows)]))

    assert [label.name for label in lab.annotate("trials.csv").labels] == ["fair"]


def test_columns_can_be_picked_and_rows_may_name_their_source(lab):
    lab.write("l.csv", table("a,notes,source", f"2,{'x' * 300},first", "3,,"))
    done = lab.annotate("l.csv", labels=["A"])
    assert (done.sources, done.ignored_columns) == (["first", "l.csv"], ["notes"])
    with pytest.raises(InputError, match="Did you mean 'notes'"):
        lab.annotate("l.csv", labels=["a", "note"])


def test_a_trial_needs_an_outcome_but_no_place_on_the_latest_schedule(lab):
    lab.write("data/items.jsonl", [{"id": f"q{n}", "n": n} for n in range(1, 11)])
    lab.amend(reason="One item for another.")

    assert lab.annotate(lab.write("l.csv", table("a", 5) + f"\n{trial(10)},")).added == 1
    with pytest.raises(InputError, match="line 2: m/plain/q10/1 is unsent"):
        lab.annotate(lab.write("l.csv", f"trial,a\n{trial(10)},5"))


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1", "0"], {}, [1, 0]),
        (["Y", "n", "NA"], {}, [True, False, None]),
        (["yes", "no", "unsure", "YES"], {}, ["yes", "no", "unsure", "yes"]),
        (["yes"], {"earlier": {"Yes", "unsure"}}, ["Yes"]),
        (["1.125", "2"], {}, [1.125, 2]),
        (["1,125", "0,5"], {}, [1.125, 0.5]),
        (["1.125", "0.5"], {"semicolons": True}, [1.125, 0.5]),
        (["1.234,5", "−2e-3"], {"semicolons": True}, [1234.5, -0.002]),
    ],
)
def test_how_a_column_is_read(cells, options, values):
    assert [(type(v), v) for v in column(*cells, **options)] == [(type(v), v) for v in values]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["2", "1,125"], {"semicolons": True}, "could be 1.125 or 1125"),
        (["2", "1.125"], {"semicolons": True}, "could be 1.125 or 1125"),
        (["0,5", "1.125"], {}, "could be 1.125 or 1125"),
        (["0.5", "1,125"], {}, "could be 1.125 or 1125"),
        (["yes", "unsure"], {"earlier": {True}}, "its earlier imports are true or false"),
    ],
)
def test_a_cell_that_reads_two_ways_is_not_guessed(cells, options, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        column(*cells, **options)


@given(st.lists(st.floats(-1e90, 1e90), min_size=1))
def test_numbers_survive_either_decimal_mark(numbers):
    numbers = [*numbers, 0.5]
    assert column(*map(repr, numbers)) == numbers
    assert column(*(repr(number).replace(".", ",") for number in numbers), semicolons=True) == numbers
