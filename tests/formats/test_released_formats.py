import json
import re
import shutil

import pytest
from ruamel.yaml import YAML

import runner
from runner.journal.events import JOURNAL_FORMAT
from tests.formats.make import HERE, STUDIES, figures
from tests.support import REPOSITORY


@pytest.fixture(params=sorted(HERE.glob("[0-9]*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
def kept(request, lab):
    shutil.copytree(request.param, lab.root, dirs_exist_ok=True)
    return lab


def test_the_present_format_has_its_studies():
    assert {path.name for path in (HERE / str(JOURNAL_FORMAT)).iterdir()} == set(STUDIES)


def test_a_kept_study_opens_verifies_and_says_what_it_said(kept):
    recorded = json.loads((kept.root / "figures.json").read_text())
    assert kept.verify().problems == []
    assert runner.verify(kept.journal, head=recorded["head"]).problems == []
    assert figures(kept) == recorded
    assert sum(cell.scheduled for cell in kept.report().cells) == sum(recorded["outcomes"].values())


def test_a_kept_draft_does_not_look_changed_and_can_be_amended(kept):
    frozen = kept.freeze()
    assert (frozen.new, frozen.hash) == (False, kept.status().hash)
    kept.draft = YAML(typ="safe").load(kept.root / "protocols/study.yaml")
    assert kept.edit(stop={"budget_usd": 7}).amend(reason="Less.").version == frozen.version + 1
    assert kept.verify().problems == []


def test_the_documented_check_and_queries_work(kept, monkeypatch, capsys):
    page = (REPOSITORY / "docs/journal.md").read_text(encoding="utf-8")
    monkeypatch.chdir(kept.journal.parent)
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out.strip() == kept.status().head
    assert all(kept.sql(query) for query in re.findall("^SELECT .*", page, re.MULTILINE))
