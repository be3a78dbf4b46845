"""The manual's examples run, with the simulator standing in for OpenRouter."""

import re
import shlex
import subprocess
import sys

import pytest

import runner
from runner.simulator import Endpoint, Simulator
from scripts.reference import pages
from tests.support import REPOSITORY, Lab

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.fixture
def stand_in():
    with Simulator('{"answer": 400}', endpoints=[Endpoint("openai", "0.15", "0.60")]) as server:
        yield server


def point_drafts_at(server, root):
    for draft in root.glob("protocols/*.yaml"):
        if "base_url" not in (text := draft.read_text(encoding="utf-8")):
            pointed = re.sub(r"(?m)^( +)provider:", rf"\1base_url: {server.base_url}\n\g<0>", text)
            draft.write_text(pointed, encoding="utf-8")


def follow(page, lab, server):
    """Does what a page says, but for installing and setting a key. Returns the verbs that it ran."""
    verbs = []
    for language, title, body in BLOCK.findall((REPOSITORY / page).read_text(encoding="utf-8")):
        if title:
            lab.write(title, body)
        for line in body.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            if program == "cd":
                lab = Lab(lab.root / arguments[0])
            elif program == "runner":
                point_drafts_at(server, lab.root)
                lab.cli(*arguments, *(["--base-url", server.base_url] if arguments[0] == "endpoints" else []))
                verbs.append(arguments[0])
            else:
                assert program in ("make", "source", "export"), line
    return verbs


def test_the_readme_runs(lab, stand_in):
    runner.init(lab.root)
    assert follow("README.md", lab, stand_in) == ["plan", "freeze", "collect", "report", "verify"]
    assert len(stand_in.requests) == 240
    assert (lab.root / "data/reports/working.html").stat().st_size > 10_000


def test_the_tutorial_runs(lab, stand_in):
    assert {"init", "amend", "account", "export", "verify"} < set(follow("docs/tutorial.md", lab, stand_in))
    status = runner.status("units", workspace=lab.root / "lab")
    assert (status.state, status.version, status.outcomes["passed"]) == ("complete", 2, 4)


def test_the_python_example_runs(lab, stand_in):
    runner.init(lab.root)
    point_drafts_at(stand_in, lab.root)
    [(_, _, code)] = BLOCK.findall((REPOSITORY / "docs/python.md").read_text(encoding="utf-8"))
    done = subprocess.run([sys.executable, "-c", code], cwd=lab.root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "200 of 200" in done.stdout


def test_the_references_are_those_that_the_code_gives():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_page_is_listed_and_its_links_lead_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text(encoding="utf-8")
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
