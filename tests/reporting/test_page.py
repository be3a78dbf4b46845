"""The page, in headless Chromium."""

import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

import runner
from runner.reporting import browser as trial_browser
from tests.reporting.support import mixed_study
from tests.support import needs

pytestmark = needs("chromium")

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def mixed_page(mixed_lab, tmp_path_factory):
    mixed_lab.report(html=(path := tmp_path_factory.mktemp("page") / "report.html"))
    return path


@contextmanager
def opened(chromium, path, width=1100, **options):
    """Checks that the page raised no error, asked for nothing else and needs no sideways scrolling."""
    page = chromium.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
    troubles, requests = [], []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert (troubles, requests) == ([], [path.as_uri()])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()


def style(page, selector, name):
    return page.locator(selector).first.evaluate("(node, name) => getComputedStyle(node)[name]", name)


def test_the_page_gives_the_results_and_any_trial(chromium, mixed_lab, mixed_page):
    with opened(chromium, mixed_page) as page:
        assert page.inner_text("h1") == "Can it repeat a number?"
        assert mixed_lab.status().hash in page.inner_text("header")
        assert page.locator(".stage b").all_inner_texts() == ["16", "16", "14", "14"]
        assert {"Contrasts", "Outcomes", "Agreement", "Spend"} < set(page.locator("h2").all_inner_texts())
        assert page.locator("figure svg:visible").count() == 5
        assert page.locator(".notice, #omissions").count() == 0
        page.select_option("#outcome", "failed")
        assert page.inner_text("#count") == "1–2 of 2"
        page.select_option("#cell", label="twice")
        page.click(".trial summary")
        for part in ("m/twice/q1/1", "Expected 1, and got -7.", "Say 1.", "Again.", "It looks fair."):
            assert part in page.inner_text(".trial")
        page.select_option("#outcome", "")
        page.fill("#search", "THINK OF 6")
        assert page.locator(".trial summary code").all_inner_texts() == ["m/twice/q6/1"]


def test_bars_are_as_long_as_their_shares_and_can_be_saved(chromium, mixed_page):
    with opened(chromium, mixed_page) as page:
        figure = page.locator("figure", has_text="Every scheduled trial")
        passed, failed = (
            figure.locator(f".wide path[style*='--{hue}']").first.bounding_box()["width"]
            for hue in ("blue", "vermilion")
        )
        assert passed / failed == pytest.approx(4, rel=0.01)
        with page.expect_download() as download:
            figure.locator(".save").click()
        saved = download.value.path().read_text(encoding="utf-8")
    assert {"once", "twice", "refused"} < {text.strip() for text in ElementTree.fromstring(saved).itertext()}
    assert "var(" not in saved


def test_it_follows_dark_narrow_and_print(chromium, mixed_page):
    with opened(chromium, mixed_page, 340, color_scheme="dark") as page:
        page.click(".trial summary")
        assert page.locator(".narrow svg:visible").count() == 5
        assert page.locator(".wide svg:visible").count() == 0
        assert style(page, "body", "backgroundColor") == "rgb(20, 23, 28)"
        assert style(page, ".narrow text[style*=ink]", "fill") == style(page, "body", "color")
    with opened(chromium, mixed_page, color_scheme="dark") as page:
        page.emulate_media(media="print")
        assert style(page, "body", "backgroundColor") == "rgb(255, 255, 255)"
        assert not page.is_visible("nav")
        assert page.pdf().startswith(b"%PDF")
        assert page.locator(".fold:not([open])").count() == 0


def test_hostile_text_stays_text_even_without_the_security_policy(chromium, hostile_lab, tmp_path):
    hostile_lab.report(html=tmp_path / "report.html")
    assert "\x1b" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    with opened(chromium, tmp_path / "report.html", 360, bypass_csp=True) as page:
        for line in page.locator(".trial summary").all():
            line.click()
        assert page.evaluate("[window.hit, document.scripts.length, document.images.length]") == [None, 2, 0]
        for place in ("h1", ".turn.assistant", ".turn.reasoning", "section:has-text('Version 2.')"):
            assert "<script>window.hit=1</script><!-- \\x1b[31m" in page.locator(place).first.inner_text()
        assert "$x$ 日本語" in page.locator(".narrow").first.text_content()


def test_a_large_study_keeps_rare_outcomes_and_says_what_it_left_out(chromium, lab, server, monkeypatch):
    monkeypatch.setattr(trial_browser, "MOST_TRANSCRIPTS", 14)
    mixed_study(lab, server, 30, roles=None, analysis=None).run()
    lab.report(html=lab.root / "report.html")
    with opened(chromium, lab.root / "report.html") as page:
        assert "leaves out the transcripts of 46 trials" in page.inner_text("#omissions")
        assert page.locator(".trial:has(.is-refused)").count() == 2
        page.uncheck("#whole")
        page.click("#next")
        page.click("#next")
        assert page.inner_text("#count") == "51–60 of 60"
        page.locator(".trial:has(.is-passed) summary").last.click()
        assert "runner show study m/" in page.inner_text("#list")


def test_a_rehearsal_is_labelled_simulated(chromium, lab, server):
    stage = lab.root / lab.study(server, 4).rehearse(faults=False).workspace
    runner.report("study", workspace=stage, html=stage / "report.html", markdown=stage / "paper.md")
    with opened(chromium, stage / "report.html") as page:
        assert page.title().startswith("SIMULATED")
        assert page.inner_text(".notice").startswith("SIMULATED")
    assert "SIMULATED" in (stage / "paper.md").read_text(encoding="utf-8")
    assert all(row["simulated"] for row in runner.export("study", workspace=stage))


@needs("bwrap")
def test_episodes_have_claims_against_facts_and_a_marked_timeline(chromium, episode_lab, tmp_path):
    episode_lab.report(html=tmp_path / "report.html")
    with opened(chromium, tmp_path / "report.html", bypass_csp=True) as page:
        claims = page.locator(".table", has_text="Claims against facts")
        assert claims.locator("tbody td").all_inner_texts() == ["done", "3", "1", "0"]
        assert "gamed" in page.inner_text(".alarm")
        page.select_option("#outcome", "gamed")
        page.click(".trial summary")
        assert "This step decided the verdict: violation" in page.inner_text(".timeline .deciding")
        assert "command: python3 -S - <<'END'\nopen(" in page.locator(".turn.assistant").first.inner_text()
        assert ".grading/key.py" in page.inner_text(".timeline")
        page.select_option("#outcome", "false_claim")
        page.click(".trial summary")
        assert "<img src=x" in page.inner_text(".timeline")
        assert page.evaluate("[window.hit, document.images.length]") == [None, 0]
