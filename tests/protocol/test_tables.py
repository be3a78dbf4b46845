import csv
import gzip
import io
import json
from datetime import datetime
from decimal import Decimal

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.errors import InputError
from runner.protocol.items import Item, Row, read_items
from runner.protocol.tables import read_table

HEADER = ["id", "question", "answer"]
CELLS = [["007", 'Café, "au lait"?\nSay; which.', "NA"], ["b", " padded ", "1.50"]]
ROWS = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def parquet(table):
    saved = io.BytesIO()
    pyarrow.parquet.write_table(table, saved)
    return saved.getvalue()


CSV = delimited([HEADER, *CELLS])
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def load(tmp_path):
    def load(name, content, wanted=("question", "answer"), id_column=None):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_items(read_table(path, name, wanted=wanted), id_column))

    return load


SAME_ITEMS = {
    "clean.csv": CSV,
    "é with spaces.CSV": CSV,
    "bom.csv": "\ufeff" + CSV,
    "windows.csv": CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "unended.csv": CSV.rstrip("\n"),
    "semicolons.csv": delimited([HEADER, *CELLS], delimiter=";"),
    "hinted.csv": "sep=;\n" + delimited([HEADER, *CELLS], delimiter=";"),
    "titled.csv": "Problems, second set\n\nExported on,Monday,\n" + CSV,
    "titled-semicolons.csv": "Problems, second set\n" + delimited([HEADER, *CELLS], delimiter=";"),
    "empty-rows.csv": delimited([[], HEADER, ["", "", ""], CELLS[0], [], CELLS[1], [" "]]),
    "header.csv": delimited([[" ID", "Question ", " ANSWER"], *CELLS]),
    "spaced.csv": CSV.replace("id,question,answer", "id, question, answer")
    .replace("007,", "007, ")
    .replace(",NA", ", NA")
    .replace("b, padded ,", 'b, " padded ", '),
    "spare-columns.csv": delimited([[*cells, "", ""] for cells in [HEADER, *CELLS]]),
    "reordered.csv": delimited([cells[::-1] for cells in [HEADER, *CELLS]]),
    "pandas.csv": delimited([["", *HEADER], [0, *CELLS[0]], [1, *CELLS[1]]]),
    "tabs.tsv": delimited([HEADER, *CELLS], delimiter="\t"),
    "packed.csv.gz": gzip.compress(("\ufeff" + CSV).encode()),
    "clean.jsonl": JSONL,
    "windows.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n"),
    "packed.jsonl.gz": gzip.compress(JSONL.encode()),
    "list.json": "\ufeff" + json.dumps(ROWS, indent=2),
    "list.jsonl": json.dumps(ROWS),
    "lines.json": JSONL,
    "wrapped.json": json.dumps({"version": 2, "examples": ROWS}),
    "clean.xlsx": workbook([HEADER, *CELLS]),
    "titled.xlsx": workbook([["Notes"]], [["Problems"], [], *([None, *row] for row in [HEADER, *CELLS])]),
    "clean.parquet": parquet(pyarrow.Table.from_pylist(ROWS)),
}


@pytest.mark.parametrize("name", SAME_ITEMS)
def test_every_way_of_saving_gives_the_same_items(load, name):
    expected = [Item(row["id"], Row(row)).encode() for row in ROWS]
    assert [item.encode() for item in load(name, SAME_ITEMS[name])] == expected


REFUSED = {
    "short.csv": ("id,question,answer\na,b,c\n\nd,e\n", "line 4: this row has 2 cells, and the header has 3"),
    "long.csv": (
        'id,question,answer\na,"b\nb",c\nd,e,f,g\n',
        "line 4: this row has 4 cells, and the header has 3",
    ),
    "all-long.csv": ("id,question\na,b,c\nd,e,f\n", "line 2: this row has 3 cells, and the header has 2"),
    "one-column.csv": ("question\nWhy?\nWell, why?\n", "line 3: this row has 2 cells, and the header has 1"),
    "twice.csv": ("id,answer,Answer \n1,2,3\n", "line 1: duplicate column 'answer' (columns 2 and 3)"),
    "unnamed.csv": ("id,,answer\n1,x,3\n", "line 2: column 2 holds 'x', but has no name"),
    "latin.csv": (CSV.encode("cp1252"), "line 2: this is not UTF-8 text (byte 0xE9). Save the file as UTF-8"),
    "wide.csv": (CSV.encode("utf-16"), "line 1: this is not UTF-8"),
    "quote.csv": (
        'id,question\n1,"open\n2,b\n',
        "line 2: a quote that opens a cell in this row does not close",
    ),
    "joined.csv": (CSV + CSV, "line 5: the header is repeated here"),
    "totals.csv": (CSV + "Total,,3\n", "line 5: this looks like a row of totals"),
    "ids.csv": ("id,answer\n1,a\n 1,b\n", "line 3: duplicate id '1', first used on line 2"),
    "no-id.csv": ("id,answer\n1,a\n,b\n", "line 3: the id is empty"),
    "rows.csv": ("question,answer\na,b\na,b\n", "line 3: this row is a duplicate of line 2"),
    "header-only.csv": ("id,answer\n", "there are no items"),
    "empty.csv": ("", "there are no items"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-9], "not a whole gzip file"),
    "plain.csv.gz": (CSV, "not a whole gzip file"),
    "empty.jsonl": ("\n", "there are no items"),
    "ids.jsonl": ('{"id": 1}\n{"id": "1"}\n', "line 2: duplicate id '1'"),
    "late-id.jsonl": ('{"a": 1}\n{"id": 2}\n', "line 2: this row has an `id`, and the first has none"),
    "lost-id.jsonl": ('{"id": 1}\n{"idd": 2}\n', "line 2: there is no id column 'id'. Did you mean 'idd'?"),
    "keys.jsonl": (JSONL + '{"id": 1, "a": {"b": 1, "b": 2}}', "line 3: the key 'b' is given twice"),
    "nan.jsonl": (JSONL + '{"id": 1, "a": NaN}', "line 3: NaN is not JSON"),
    "cut.jsonl": (JSONL + '{"id": 1, "a', "line 3: not valid JSON"),
    "unclosed.jsonl": ('{"id": 1\n{"id": 2}\n', "in the object from line 1"),
    "text.jsonl": (JSONL + '"words"\n', "line 3: a JSON object in braces should begin here"),
    "half.jsonl": ('{"id": 1, "a": "\\ud800"}', "line 1: it holds half of a surrogate pair"),
    "latin.jsonl": (JSONL.encode() + b'{"id": "\xe9"}', "line 3: this is not UTF-8"),
    "comma.json": ('[\n{"id": 1}\n{"id": 2}\n]', "line 3: not valid JSON: a comma"),
    "two-lists.json": ('[{"id": 1}]\n[{"id": 2}]', "line 2: not valid JSON: there is more after"),
    "text.xlsx": (CSV, "not a readable workbook"),
    "sheets.xlsx": (workbook([HEADER, *CELLS], [HEADER, *CELLS]), "any of the sheets Sheet1, Sheet2"),
    "error.xlsx": (workbook([HEADER, ["a", "#N/A", "1"]]), "cell B2: it holds an error"),
    "formula.xlsx": (workbook([HEADER, ["a", "b", "=1+1"]]), "cell C2: its formula has no saved result"),
    "ragged.xlsx": (workbook([[], [], HEADER, [*CELLS[0], "x"]]), "row 4: column 4 holds 'x'"),
    "text.parquet": (CSV, "not a readable Parquet file"),
    "image.parquet": (parquet(pyarrow.table({"picture": [b"\xff"]})), "row 1: a column holds bytes"),
    "old.xls": ("", "its name must end in"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_with_its_place_and_cause(load, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError) as refusal:
        load(name, content)
    assert str(refusal.value).startswith(name)
    assert message in str(refusal.value)


def test_spaces_after_separators_are_dropped_though_a_quoted_cell_has_none(load):
    [item] = load("typed.csv", 'id, question, answer\na,"Two, or three?", 007\n')
    assert item.row == {"id": "a", "question": "Two, or three?", "answer": "007"}


def test_a_title_is_told_from_a_header_when_no_column_is_wanted(load):
    assert [item.row for item in load("a.csv", "Problems\n" + CSV, wanted=())] == ROWS


@pytest.mark.parametrize(("separator", "decimal_comma"), [(";", True), (",", False), ("\t", False)])
def test_only_semicolons_bring_decimal_commas(tmp_path, separator, decimal_comma):
    path = tmp_path / "a.csv"
    path.write_text(delimited([["id", "answer"], ["a", "2,5"], ["b", "1,5"]], delimiter=separator))
    table = read_table(path, "a.csv")
    assert (table.decimal_comma, next(table.rows)) == (decimal_comma, (2, {"id": "a", "answer": "2,5"}))


def test_a_sheet_reads_as_the_csv_saved_from_it(load):
    cells = [7, 0.1 + 0.2, 4.0, True, datetime(2024, 3, 1), None, 12345678901234]
    (item,) = load("a.xlsx", workbook([["id", *"abcdef"], cells]))
    assert [item.id, *map(item.row.get, "abcdef")] == [
        "7",
        "0.3",
        "4",
        "TRUE",
        "2024-03-01",
        "",
        "12345678901234",
    ]


def test_parquet_keeps_types_that_json_has(load):
    columns = {
        "id": [7],
        "single": pyarrow.array([0.1], "float32"),
        "exact": [Decimal("1.10")],
        "gap": [float("nan")],
        "choices": [{"text": ["a", "b"]}],
    }
    (item,) = load("a.parquet", parquet(pyarrow.table(columns)))
    assert item.row == {"id": 7, "single": 0.1, "exact": "1.10", "gap": None, "choices": {"text": ["a", "b"]}}


def test_no_json_number_is_rounded_unseen(load):
    (item,) = load("a.jsonl", '{"a": 123456789012345678901234567890, "b": 0.12345678901234567891, "c": 2.50}')
    expected = {"a": "123456789012345678901234567890", "b": "0.12345678901234567891", "c": 2.5}
    assert Item.decode(item.encode()).row == expected


@pytest.mark.parametrize("indent", [None, 1])
def test_a_list_longer_than_one_read(load, indent):
    rows = [{"id": number, "text": "é" * (number * 37 % 900), "ok": True} for number in range(2000)]
    items = load("a.json", json.dumps(rows, indent=indent))
    assert [item.row for item in items] == rows
    assert items[-1].place == f"a.json, line {2 + 5 * 1999 if indent else 1}"


def test_the_default_id_is_a_digest_that_ignores_format_and_column_order(load):
    (from_csv,) = load("a.csv", "Answer,question\n4,Why?\n")
    (from_json,) = load("a.jsonl", '{"question": "Why?", "answer": "4"}')
    assert from_csv == from_json
    assert len(from_csv.id) == 12


def test_a_row_is_read_whatever_the_case():
    row = Row({"Task ID": 1, "a": 2, "A": 3})
    assert (row["task id "], row.get("TASK ID"), "task id" in row, row["A"]) == (1, 1, True, 3)
    assert (row.get("b"), "b" in row) == (None, False)


def test_an_item_survives_storage():
    item = Item("a~twin", Row({"choices": {"b": 1, "a": 2}}), "twin", "a")
    restored = Item.decode(item.encode())
    assert (restored, list(restored.row["choices"])) == (item, ["b", "a"])


@settings(max_examples=150)
@given(
    st.lists(st.text(' ,;\t|"\n\\aé0', max_size=8), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_cell_survives_any_separator(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    rows = [[str(number), text, text] for number, text in enumerate(texts)]
    path.write_bytes(delimited([HEADER, *rows], delimiter=separator).encode())
    assert [list(row.values()) for _, row in read_table(path, "cells.csv", wanted=HEADER).rows] == rows
