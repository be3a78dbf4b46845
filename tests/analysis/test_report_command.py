"""`runner report`, on studies collected from the simulator."""

import asyncio
import json
import re
import subprocess
import sys

import pytest

import runner
from runner.simulator import Answer
from tests.analysis.scripted import A_AGAINST_B, printed
from tests.support import NUMBER_ACTION, SHARED, asked_number, needs_shared, right_answer

SOLVERS = {"6b_finetuning": 286, "6b_verification": 515, "175b_finetuning": 458, "175b_verification": 742}
HOSTILE = "\x1b[2J\x1b]0;title\x07[bold red]loud[/] \u202eback"


def read_lines(name):
    return list(map(json.loads, (SHARED / "data" / name).read_text(encoding="utf-8").splitlines()))


def with_final_object(solution):
    working, found, answer = solution.rpartition("\nA: ")
    if not found:
        return solution
    number = answer.strip().replace(",", "")
    return f'{working}\n{{"answer": {number if re.fullmatch(r"-?[0-9]+([.][0-9]+)?", number) else "null"}}}'


@needs_shared
def test_gsm8k_replays_to_its_published_counts(lab, server):
    recorded = {row["question"]: row for row in read_lines("gsm8k-model-solutions.jsonl")}

    def replay(request):
        solver = request["model"].removeprefix("replay/")
        return with_final_object(recorded[request["messages"][-1]["content"]][solver]["solution"])

    server.respond = replay
    contrast = {"a": {"model": "175b_finetuning"}, "b": {"model": "175b_verification"}}
    lab.study(
        server,
        models={solver: server.entry(f"replay/{solver}", max_tokens=1024) for solver in SOLVERS},
        scorer={
            "action": NUMBER_ACTION,
            "field": "answer",
            "expected": "{{ item.answer.split('#### ')[-1] }}",
            "match": "number",
        },
        analysis={"contrasts": {"verifier": contrast}},
    )
    lab.write("data/items.jsonl", (SHARED / "data" / "gsm8k-test.jsonl").read_bytes())
    lab.write("prompts/ask.md", "{{ item.question }}")
    lab.cli("freeze", "study")
    lab.cli("collect", "study")
    report = lab.json("report", "study")

    assert {cell["model"]: cell["outcomes"]["passed"] for cell in report["cells"]} == SOLVERS
    assert all(cell["pass_rate"]["estimate"] == SOLVERS[cell["model"]] / 1319 for cell in report["cells"])
    (verifier,) = report["contrasts"]
    assert verifier["table"] == {"both": 382, "only_a": 76, "only_b": 360, "neither": 501}
    assert verifier["difference"] == pytest.approx(-284 / 1319)
    assert verifier["p"] < 1e-40
    assert float(report["spend"]["billed_usd"]) == pytest.approx(server.billed / 1e9)


def test_a_wrong_model_and_a_refusing_one_look_different(lab, server):
    def respond(request):
        if asked_number(request) < 20:
            return right_answer(request)
        return '{"answer": -1}' if request["model"] == "x/wrong" else Answer(None, refusal="No.")

    server.respond = respond
    lab.study(server, 50, models={name: server.entry(f"x/{name}") for name in ("wrong", "refusing")}).run()

    refusing, wrong = lab.json("report", "study")["cells"]
    assert refusing["pass_rate"] == wrong["pass_rate"]
    assert (refusing["capability"]["high"], wrong["capability"]["high"]) == (1, wrong["pass_rate"]["high"])
    shown = lab.cli("report", "study").stdout
    assert re.search(r"refusing +20/50 +40\.0 .* █+▒+\n", shown)
    assert re.search(r"wrong +20/50 +40\.0 .* █+·+\n", shown)
    assert "30 refused (provider)" in shown and "Rankings that depend on unknown trials" in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_text_from_models_and_users_stays_text(lab, server):
    server.respond = json.dumps({"choice": HOSTILE})
    lab.study(
        server,
        question=HOSTILE,
        scorer={},
        factors={"tone": [HOSTILE, "plain"]},
        analysis={"notes": HOSTILE, "measures": {"said": "action.choice"}, "agreement": [["said", "said"]]},
    ).run()
    for command in ("report", "plan"):
        shown = lab.cli(command, "study").stdout
        assert not set(shown) & set("\x1b\x07\u202e")
        assert "[bold red]loud[/]" in shown


def test_a_study_can_be_reported_at_any_point(lab, server):
    lab.study(server, conditions=two_conditions(lab), analysis={"contrasts": {"gain": A_AGAINST_B}})
    assert "not frozen" in lab.cli("report", "study", code=2).stderr
    lab.freeze()
    assert "no data on both sides" in printed(lab.report())
    lab.collect(limit=8)
    assert (lab.report().state, lab.report().contrasts[0].p) == ("paused", None)
    lab.collect()
    assert (lab.report().state, lab.report().contrasts[0].p) == ("complete", 1)
    assert lab.json("report", lab.journal)["outcomes"]["passed"] == 20


def test_a_missing_or_older_journal_never_passes_for_the_results(lab, server):
    lab.study(server).run(limit=4)
    older = lab.journal.read_bytes()
    lab.collect()
    lab.journal.write_bytes(older)
    assert "short of the head" in lab.report().alarms[0]
    assert len(list(runner.export(lab.journal))) == 10
    readers = [runner.export, runner.frame, runner.show]
    for read in readers:
        with pytest.raises(runner.InputError, match="short of the head"):
            read("study", workspace=lab.root)
    lab.journal.unlink()
    for read in (*readers, runner.report):
        with pytest.raises(runner.InputError, match="is missing"):
            read("study", workspace=lab.root)


def two_conditions(lab):
    lab.write("prompts/b.md", "Say {{ item.n }}. Quickly.")
    return {"a": {"user": "prompts/ask.md"}, "b": {"user": "prompts/b.md"}}


def test_decisive_stops_a_collection_and_releases_p(lab, server):
    server.respond = lambda r: '{"answer": -1}' if "Quickly" in str(r) else right_answer(r)
    stop = {"budget_usd": 1, "decisive": "gain"}
    lab.study(
        server, 300, conditions=two_conditions(lab), stop=stop, analysis={"contrasts": {"gain": A_AGAINST_B}}
    )
    assert lab.run(concurrency=4).stopped_by == "decisive"
    report = lab.report()
    assert len(server.requests) < 100
    assert report.contrasts[0].p == pytest.approx(5 / 137.8805)
    assert "Stopped early" in printed(report)


def test_slow_wrong_answers_do_not_settle_a_collection(lab, server):
    async def respond(request):
        quick = "Quickly" in str(request)
        if asked_number(request) % 2 == quick:
            return right_answer(request)
        await asyncio.sleep(0 if quick else 0.3)
        return '{"answer": -1}'

    server.respond = respond
    stop = {"budget_usd": 1, "decisive": "gain"}
    lab.study(
        server, 60, conditions=two_conditions(lab), stop=stop, analysis={"contrasts": {"gain": A_AGAINST_B}}
    )
    assert lab.run(concurrency=120).stopped_by is None
    assert lab.report().contrasts[0].difference == 0


def test_an_amendment_is_disclosed_and_its_rows_kept_apart(lab, server):
    lab.study(server, conditions=two_conditions(lab), analysis={"contrasts": {"gain": A_AGAINST_B}}).run(
        limit=8
    )
    lab.write("prompts/b.md", "Say {{ item.n }}. Slowly.")
    lab.amend(reason="Reworded b.")
    lab.collect()
    report = lab.report()
    assert [(cell.label, cell.scheduled) for cell in report.cells] == [
        ("a", 10),
        ("b (v1)", 4),
        ("b (v2)", 6),
    ]
    assert (report.contrasts[0].post_hoc, report.amendments[0].changed) == (True, ["prompts/b.md changed"])
    assert "Made after 8 trials" in printed(report)


def test_simulated_studies_are_labelled(lab, server):
    lab.study(server).run(simulated=True)
    assert "SIMULATED" in printed(lab.report())


def test_a_report_is_never_written_over_a_study(lab, server):
    lab.study(server).run()
    before = lab.journal.read_bytes()
    assert "nothing is written" in lab.cli("report", "study", "--html", lab.journal, code=2).stderr
    assert lab.journal.read_bytes() == before


def test_a_plain_report_loads_no_numerical_library(lab, server):
    lab.study(server, conditions=two_conditions(lab), analysis={"contrasts": {"gain": A_AGAINST_B}}).run()
    program = "import runner, sys; runner.report('study'); print({'numpy', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=lab.root, text=True) == "set()\n"


def test_markdown_goes_to_standard_output_or_to_the_file_that_follows(lab, server):
    lab.study(server).run()
    paper = lab.cli("report", "study", "--markdown", "-").stdout
    assert lab.json("report", "--markdown", "paper.md", "study")["state"] == "complete"
    assert (lab.root / "paper.md").read_text(encoding="utf-8").strip() == paper.strip()
    assert "two files" in lab.cli("report", "study", "--markdown", "a", "--html", "./a", code=2).stderr
    assert "would share" in lab.cli("report", "study", "--markdown", "-", "--json", code=2).stderr
