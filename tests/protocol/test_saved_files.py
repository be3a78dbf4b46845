"""Files as people save them, all the way to a frozen protocol."""

import pytest

from runner.api.freeze import freeze
from runner.errors import InputError

FILES = {
    "protocols/my-study.yml": """\
items: {file: data/mes données.csv}
conditions: {direct: {user: prompts/première question.md}}
models: {m: {model: lab/model, provider: acme, max_tokens: 9, price: {input: 1, output: 1}}}
scorer: {field: answer, expected: "{{ item.answer }}", match: number}
stop: {budget_usd: 1}
""",
    "prompts/première question.md": "{{ item.question }}\n\n{{ action_format }}\n",
    "data/mes données.csv": 'id,question,answer\n007,"Half of five,\nplease?",2.5\nNA,Two?,2\n',
}


def frozen(root, change=lambda text: text):
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(change(text).encode())
    return freeze("my-study", workspace=root).hash


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text + "\n  \n",
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("id,question,answer\n", "My items,,\n\n ID,Question ,ANSWER\n,,\n"),
    ],
    ids=["blank last lines", "line ends", "byte-order mark", "no last line end", "title and header"],
)
def test_how_files_were_saved_leaves_the_hash_alone(tmp_path, change):
    assert frozen(tmp_path / "saved", change) == frozen(tmp_path / "clean")


@pytest.mark.parametrize(("old", "new"), [("five", "six"), ("007", "7"), ("{{ item.q", "Say: {{ item.q")])
def test_one_word_changes_the_hash(tmp_path, old, new):
    assert frozen(tmp_path / "edited", lambda text: text.replace(old, new)) != frozen(tmp_path / "clean")


@pytest.mark.parametrize(
    ("new", "message"),
    [("Two?", "line 4: this row has 2 cells"), ('Two?,"2,5"', "decimal comma(?s:.*)line 4")],
)
def test_a_bad_row_is_refused_by_line_and_nothing_is_written(tmp_path, new, message):
    with pytest.raises(InputError, match=message):
        frozen(tmp_path, lambda text: text.replace("Two?,2", new))
    assert not (tmp_path / "protocols/frozen").exists()


def test_a_checkout_with_windows_line_ends_sends_the_same_bytes(lab, server):
    lab.study(server, 1, schedule={"repeats": 2}).write("prompts/ask.md", "Say {{ item.n }}.\nNow.\n")
    lab.run(limit=1)
    for name in ("protocols/study.yaml", "prompts/ask.md", "data/items.jsonl"):
        lab.write(name, (lab.root / name).read_bytes().replace(b"\n", b"\r\n"))
    assert lab.collect().state == "complete"
    before, after = server.requests
    assert (after.raw, after.prompt) == (before.raw, "Say 0.\nNow.")
