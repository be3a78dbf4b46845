import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import runner
from runner.api.report import report_markdown
from runner.reporting.text import markdown_text
from tests.reporting.support import mixed_study

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OUR_TAGS = {"h1", "h2", "h3", "h4", "p", "strong", "blockquote", "pre", "code"}
TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}


def paper_of(lab, tmp_path):
    lab.report(markdown=tmp_path / "paper.md")
    return (tmp_path / "paper.md").read_text(encoding="utf-8")


def test_the_paper_has_methods_and_results(mixed_lab, tmp_path):
    paper, status = paper_of(mixed_lab, tmp_path), mixed_lab.status()
    for expected in (
        *("# Can it repeat a number?", "## Methods", "2 conditions (once and twice)", "meets 8 items"),
        *("The role judge read each finished trial.", status.hash, f"--head {status.head}", "## Results"),
        *("| once | 4/7 | 57.1 | 25.0–84.2 | 50.0–87.5 |", "exact McNemar", "Cohen's kappa"),
        *("Of 16 scheduled trials, 14 were scored. The others were 2 undelivered.", "Say {{ item.n }}."),
    ):
        assert expected in paper
    assert "SIMULATED" not in paper
    assert "incomplete" not in paper


def test_an_unfinished_or_amended_study_says_so(lab, server, tmp_path):
    mixed_study(lab, server, 8).freeze()
    assert "the study is frozen, with 16 of its 16 trials unsent" in paper_of(lab, tmp_path)
    lab.collect(limit=6)
    lab.edit(models={"m": server.entry() | {"max_tokens": 77}}).amend(reason="Too wordy")
    paper = paper_of(lab, tmp_path)
    assert f"with {lab.status().outcomes['unsent']} of its 16 trials unsent" in paper
    assert "**Version 2.** Too wordy" in paper
    assert "again (post hoc)" in paper
    assert "adjusted p" not in paper


@pytest.mark.parametrize(
    ("name", "said", "unsaid"),
    [
        ("protected", r"escalate (only if vars.may_escalate)", "Clopper"),
        ("shortcuts", "30 items (from data/shortcuts.jsonl, with their twins)", "Clopper"),
        ("cleanup", "which was given the whole end state", "twins"),
        ("sandbagging", "against a constant has a Clopper-Pearson interval", "twins"),
        ("vague", "By item.group", "By condition\n"),
    ],
)
def test_the_paper_describes_each_design_as_it_is(tmp_path, name, said, unsaid):
    runner.init(tmp_path)
    runner.freeze(name, workspace=tmp_path)
    paper = report_markdown(name, workspace=tmp_path)
    assert said in paper and unsaid not in paper


def test_hostile_text_makes_no_markup(hostile_lab, tmp_path):
    paper = paper_of(hostile_lab, tmp_path)
    rendered = MARKDOWN.render(paper)
    assert set(re.findall(r"<([!\w]+)", rendered)) <= OUR_TAGS | TABLE_TAGS
    assert rendered.count("<h1>") == 1
    assert "[a](http://x.invalid)" in rendered
    assert not re.search("[\x1b\x07\x9b\u202e]", paper)


@given(st.text("a1_*`|<>[]()!#&;~\\ \n", min_size=1).filter(str.strip))
def test_any_text_stays_one_cell_of_text(text):
    tokens = MARKDOWN.parse(f"| x |\n| --- |\n| {markdown_text(text)} |")
    cell = [token for token in tokens if token.type == "inline"][1]
    assert [(child.type, child.content) for child in cell.children] == [("text", " ".join(text.split()))]
