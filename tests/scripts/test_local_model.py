import ast
import json
import operator
import shutil
from fractions import Fraction

import pytest

from runner.protocol.draft import parse_draft
from scripts.local_model import ROOT, copy_workspace, localise

OPERATIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


def value_of(node):
    if isinstance(node, ast.Constant):
        return Fraction(node.value)
    return OPERATIONS[type(node.op)](value_of(node.left), value_of(node.right))


def test_every_key_of_the_example_follows_from_its_calculation():
    items = [json.loads(line) for line in (ROOT / "data/local.jsonl").read_text().splitlines()]
    computed = [value_of(ast.parse(item["calculation"], mode="eval").body) for item in items]
    assert items
    assert computed == [item["answer"] for item in items]


@pytest.mark.parametrize("draft", sorted(ROOT.glob("protocols/*.yaml")), ids=lambda path: path.stem)
def test_a_localised_study_reaches_only_the_local_server_and_is_otherwise_unchanged(draft, tmp_path):
    copy = shutil.copyfile(draft, tmp_path / draft.name)
    localise(copy, "http://127.0.0.1:1234/v1", "tiny", max_tokens=32)

    before, after = (parse_draft(path.read_bytes(), path.name).spec for path in (draft, copy))
    models = [*after.models.values(), *(role.model for role in after.roles.values())]
    assert {(model.base_url, model.model) for model in models} == {("http://127.0.0.1:1234/v1", "tiny")}
    assert max(model.max_tokens for model in models) <= 32
    assert after.models.keys() == before.models.keys()
    replaced = {"models": True, "roles": {"__all__": {"model"}}}
    assert after.model_dump(exclude=replaced) == before.model_dump(exclude=replaced)


def test_the_scratch_workspace_has_the_inputs_but_no_key_or_result(tmp_path):
    inputs = {"protocols/a.yaml", "prompts/a.md", "data/a.jsonl", "data/tasks/reports/a.txt"}
    for name in inputs | {".env", "protocols/frozen/a/1.json", "data/journals/a.sqlite"}:
        path = tmp_path / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    target = tmp_path / "target"
    copy_workspace(tmp_path / "source", target)

    assert {path.relative_to(target).as_posix() for path in target.rglob("*") if path.is_file()} == inputs
