"""Input past a limit is refused in a process that is short of memory and of time."""

import gzip
import io
import multiprocessing
import sys
import tracemalloc
import zipfile

import openpyxl
import pytest

from runner import limits
from runner.errors import InputError
from runner.protocol.draft import parse_draft
from runner.protocol.items import read_items
from runner.protocol.manifest import Compiled
from runner.protocol.tables import read_table
from runner.protocol.templates import Template
from runner.scoring.final_json import final_json
from runner.workspace import Workspace

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the caps on memory and time need Linux"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

SPARE_MEMORY = 500 * limits.MEGABYTE
CPU_SECONDS = 10


def capped(work):
    """What `work` returns, or the refusal that it raises."""
    import resource

    def child():
        with io.FileIO("/proc/self/statm") as usage:
            cap = int(usage.read().split()[0]) * resource.getpagesize() + SPARE_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        try:
            results.put(str(work())[:1000])
        except InputError as refusal:
            results.put(str(refusal)[:1000])

    forking = multiprocessing.get_context("fork")
    results = forking.SimpleQueue()
    process = forking.Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    return results.get()


def laughs(first, level):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} {level.format(n=n)}\n" for n in range(40))


DRAFTS = {
    "size": "#" * (limits.DRAFT_BYTES + 1),
    "aliases": laughs("[x]", "[*a{n}, *a{n}]"),
    "merges": laughs("{x: 1}", "{{<<: [*a{n}, *a{n}]}}"),
    "long aliases": laughs("x" * 500_000, "[*a{n}, *a{n}]"),
    "cycle": "a: &a [*a]",
    "merged cycle": "a: &a {<<: *a}",
    "brackets": "[" * 900_000,
    "blocks": "- " * 400_000,
}


@pytest.mark.parametrize("name", DRAFTS)
def test_a_draft(name):
    assert "the limit of" in capped(lambda: parse_draft(DRAFTS[name].encode(), "d.yaml"))


def doubling(first, step):
    return f"{{% set a = {first} %}}" + f"{{% set a = {step} %}}" * 60 + "{{ a }}"


BIG = "{% set big = 'x' * 1000000 %}"
TEMPLATES = [
    "{{ 'x' * 10**12 }}",
    "{{ 10**10 * [1] }}",
    "{{ 9 ** (9 ** 9) }}",
    "{{ 'x' | center(10**12) }}",
    "{{ 'x'.zfill(10**12) }}",
    "{{ '%999999999999d' % 1 }}",
    "{{ '%.999999999f' | format(1) }}",
    "{{ '{:{}}'.format(1, 10**12) }}",
    "{{ 'a\nb' | indent(10**12) }}",
    "{{ [1] | batch(10**12, 0) }}",
    "{{ [1] | slice(10**12) }}",
    "{{ [1] | tojson(indent=10**12) }}",
    "{{ 1.5 | round(10**12, 'ceil') }}",
    "{{ range(10**12) }}",
    "{{ range(99999) | map('center', 9000000) | list }}",
    BIG + "{{ big | replace('x', big) }}",
    BIG + "{{ big.join(big) }}",
    BIG + "{{ big | wordwrap(1) }}",
    BIG + "{{ ('{0}' * 99999).format(big) }}",
    BIG + "{% for n in range(99999) %}{{ big }}{% endfor %}",
    BIG + "{% set all %}{% for n in range(99999) %}{{ big ~ n }}{% endfor %}{% endset %}",
    "{% for n in range(99999) %}" + "x" * 100_000 + "{% endfor %}",
    doubling("'x'", "a ~ a"),
    doubling("'x'", "a + a"),
    doubling("3", "a * a"),
    doubling("'x' * 1000", "[a, a]"),
    doubling("'x' * 1000", "dict(a=a, b=a)"),
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{{ " + "(" * 10_000 + "1" + ")" * 10_000 + " }}",
    "{{ a }}" * 1_000_000,
    "x" * (limits.TEMPLATE_BYTES + 1),
]


@pytest.mark.parametrize("source", TEMPLATES, ids=lambda source: source.removeprefix(BIG)[:50])
def test_a_template(source):
    refusal = capped(lambda: Template(source, "p.md").render({}))
    assert refusal.startswith("p.md")
    assert any(cause in refusal for cause in ("the limit of", "nested too deeply", "digits", "too big"))


def repeated(piece, megabytes, opening=b""):
    """Gzip members may be joined end to end, so a huge file takes no time to make."""
    return gzip.compress(opening) + gzip.compress(piece * (limits.MEGABYTE // len(piece))) * megabytes


def far_cell():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(saved)
    return saved.getvalue()


def swelling_workbook():
    saved = io.BytesIO()
    archive = zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("xl/sharedStrings.xml", "w") as part:
        for _ in range(limits.TABLE_BYTES // limits.MEGABYTE + 1):
            part.write(bytes(limits.MEGABYTE))
    return saved.getvalue()


TABLES = {
    "bomb.jsonl.gz": lambda: repeated(b"\n", 5_000),
    "item.jsonl.gz": lambda: repeated(b"x", 50, b'{"a": "'),
    "item.jsonl": lambda: b'{"a": "' + b"x" * limits.ITEM_BYTES + b'"}',
    "line.csv.gz": lambda: repeated(b"x", 50, b"a,b\n"),
    "quote.csv.gz": lambda: repeated(b"x" * 99 + b"\n", 50, b'a,b\n1,"'),
    "deep.json": lambda: b'{"a": ' + b"[" * 1_000_000,
    "deep.jsonl": lambda: b'{"a": ' + b"[" * limits.JSON_DEPTH + b"]" * limits.JSON_DEPTH + b"}",
    "far.xlsx": far_cell,
    "bomb.xlsx": swelling_workbook,
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table(tmp_path, name):
    (tmp_path / name).write_bytes(TABLES[name]())
    refusal = capped(lambda: list(read_items(read_table(tmp_path / name, name), None)))
    assert refusal.startswith(name)
    assert "the limit of" in refusal


@pytest.mark.parametrize("piece", ["{", "}", '{"a":', '"', '\\"', "\\", "{ ", "`", "a"])
def test_no_reply_stalls_the_search_for_its_action(piece):
    reply = piece * 1_000_000
    assert capped(lambda: [final_json(reply + end).reason for end in ("", '"}', "x]}")]).startswith("['")


@pytest.mark.parametrize(
    ("sections", "limit"),
    [
        ({"schedule": {"repeats": 2**50}}, limits.TRIALS),
        ({"factors": {f"f{number}": [1, 2] for number in range(60)}}, limits.CELLS),
    ],
    ids=["trials", "cells"],
)
def test_a_schedule(lab, server, sections, limit):
    assert f"the limit is {limit:,}" in capped(lab.study(server, **sections).freeze)


def test_items_are_frozen_in_little_more_memory_than_their_text(lab, server):
    lab.study(server).write("data/items.jsonl", [{"n": n, "text": "x" * 200} for n in range(5_000)])
    tracemalloc.start()
    try:
        Compiled(Workspace(lab.root).study("study"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 * limits.MEGABYTE
