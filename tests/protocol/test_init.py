import json

import jsonschema_rs
import pytest
from ruamel.yaml import YAML

from runner.api.freeze import freeze
from runner.api.init import init
from runner.errors import InputError
from runner.protocol.editor_schema import editor_schema

SHORT_FORMS = """
conditions: {1: {user: prompts/a.md}, b: {user: [prompts/a.md, prompts/b.md]}}
models: {m: {model: lab/model, provider: acme, max_tokens: 9, price: {input: 0.15, output: "0.60"}}}
schedule:
scorer: {field: answer, expected: 4}
stop: {budget_usd: 5, deadline: 2027-03-01}
analysis:
  unit: repeat
  measures: {short: "action.answer > 1", long: {value: action.answer, among: "true"}}
  contrasts: {c: {a: {condition: b}, b: 0.5}, d: {a: {condition: [b]}, b: {condition: 1}}}
"""


def faults(text):
    draft = json.loads(json.dumps(YAML(typ="safe").load(text), default=str))
    return [error.message for error in jsonschema_rs.validator_for(editor_schema()).iter_errors(draft)]


def test_every_example_freezes_in_a_new_workspace_and_fits_the_editors_schema(tmp_path):
    made = init(tmp_path / "new étude")
    root = tmp_path / "new étude"
    assert (made.kept, made.not_ignored) == ([], [])
    assert json.loads((root / "protocols/draft.schema.json").read_bytes()) == editor_schema()
    assert not (root / "protocols/frozen").exists()
    assert made.studies
    for name in made.studies:
        text = (root / f"protocols/{name}.yaml").read_text(encoding="utf-8")
        assert text.startswith("# yaml-language-server: $schema=draft.schema.json\n")
        assert faults(text) == []
        assert freeze(name, workspace=root).scheduled > 0


def test_no_file_is_overwritten(tmp_path):
    first = init(tmp_path)
    edited, deleted = tmp_path / f"protocols/{first.studies[0]}.yaml", first.created[-1]
    edited.write_text("mine")
    (tmp_path / ".gitignore").write_text("/data/journals/\n")
    (tmp_path / deleted).unlink()
    again = init(tmp_path)
    assert (edited.read_text(), (tmp_path / ".gitignore").read_text()) == ("mine", "/data/journals/\n")
    assert (again.created, again.kept) == ([deleted], first.created[:-1])
    assert ".env*" in again.not_ignored
    assert "/data/journals/" not in again.not_ignored


def test_a_file_in_the_way_is_refused_before_anything_is_written(tmp_path):
    (tmp_path / "prompts").write_text("mine")
    with pytest.raises(InputError, match="prompts: a folder is needed here"):
        init(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["prompts"]


def test_the_editors_schema_takes_short_forms():
    assert faults(SHORT_FORMS) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("max_tokens", "max_token"), ("scorer", "#"), ("among", "amongst"), ("prompts/a.md}", "{}}")],
)
def test_the_editors_schema_marks_mistakes(old, new):
    assert faults(SHORT_FORMS.replace(old, new))
