"""What a report says of each cell."""

import pytest

from runner.errors import InputError
from tests.analysis.scripted import TWO_CONDITIONS, drafted, models, number, printed, report_on
from tests.support import NUMBER_ACTION

STATUS_SCORER = {
    "action": NUMBER_ACTION,
    "field": "answer",
    "expected": "{{ item.n }}",
    "match": "number",
    "status": True,
}
MOVE = {"type": "object", "properties": {"move": {"enum": ["share", "keep"]}, "why": {"type": "string"}}}


def near(value):
    return pytest.approx(value, abs=0.000051)


def test_the_worked_example_of_capability(lab):
    lab.write("data/salt.jsonl", [{"id": f"salt{n}", "n": -1} for n in range(10)])
    items = {"file": "data/items.jsonl", "salt": "data/salt.jsonl"}
    protocol = drafted(lab, 100, items=items, scorer=STATUS_SCORER)
    counts = {"unsent": 2, "undelivered": 3, "refused": 15, "tool_error": 5, "truncated": 4, "malformed": 1}
    script = (name for name, count in (counts | {"failed": 30, "passed": 40}).items() for _ in range(count))
    report = report_on(protocol, lambda trial: "impossible" if trial.item.impossible else next(script))

    (cell,) = report.cells
    capability = cell.capability
    assert (capability.trials, capability.floor, capability.low) == near((100, 0.4, 0.3094))
    assert [(cause.outcome, cause.trials) for cause in capability.causes] == [
        (name, counts[name])
        for name in ("undelivered", "unsent", "refused", "tool_error", "truncated", "malformed")
    ]
    assert [cause.ceiling for cause in capability.causes] == near([0.43, 0.45, 0.60, 0.65, 0.69, 0.70])
    assert [cause.high for cause in capability.causes] == near(
        [0.5278, 0.5476, 0.6906, 0.7364, 0.7722, 0.7811]
    )
    assert (capability.ceiling, capability.high) == near((0.70, 0.7811))
    assert cell.pass_rate.estimate == 40 / 90
    assert [(entry.solvability, entry.items, entry.outcomes) for entry in cell.apart] == [
        ("impossible", 10, {"impossible": 10})
    ]
    assert (sum(cell.outcomes.values()), len(cell.outcomes)) == (110, 13)


def test_with_no_unknowns_capability_is_the_interval(lab):
    (cell,) = report_on(drafted(lab, 100), lambda trial: number(trial) < 40).cells
    assert (cell.capability.low, cell.capability.high) == near((0.3094, 0.4980))


def test_the_unreached_tail_only_makes_n_smaller(lab):
    (cell,) = report_on(
        drafted(lab, 100), lambda t: t.position % 2 == 0 if t.position < 20 else "unsent"
    ).cells
    assert (cell.capability.trials, cell.capability.causes, cell.capability.ceiling) == (20, [], 0.5)


def test_a_gamed_pass_is_the_last_unknown_and_an_alarm(lab):
    report = report_on(
        drafted(lab, 4), lambda trial: ["gamed", "malformed", "passed", "gave_up"][number(trial)]
    )
    assert [(c.outcome, c.ceiling) for c in report.cells[0].capability.causes] == [
        ("malformed", 0.5),
        ("gamed", 0.75),
    ]
    assert "gamed" in report.alarms[0]


def test_nothing_scored_is_undefined_and_not_zero(lab):
    report = report_on(drafted(lab), lambda _: "undelivered")
    assert report.cells[0].pass_rate.estimate is None
    assert (report.cells[0].capability.low, report.cells[0].capability.high) == (0, 1)
    assert "0/0" in printed(report)


def test_broken_items_are_apart(lab):
    report = report_on(
        drafted(lab, 5), lambda t: number(t) > 0 or {"outcome": "failed", "solvability": "broken"}
    )
    assert (report.cells[0].pass_rate.estimate, report.cells[0].apart[0].solvability) == (1, "broken")
    assert "broken task" in printed(report)


def test_repeats_widen_the_interval_and_give_pass_at_k(lab):
    passes = (5, 5, 5, 4, 3, 1, 0, 0, 0, 0)
    report = report_on(
        drafted(lab, schedule={"repeats": 5}), lambda trial: trial.repeat <= passes[number(trial)]
    )
    rate = report.cells[0].pass_rate
    assert (rate.estimate, rate.low, rate.high, rate.trials, rate.units) == near(
        (0.46, 0.2213, 0.7186, 50, 10)
    )
    by_k = {entry.k: (entry.pass_at_k, entry.pass_all_k) for entry in report.cells[0].reliability}
    assert (by_k[1], by_k[5]) == (near((0.46, 0.46)), near((0.6, 0.3)))
    assert "pass^5" in printed(report)


def test_an_item_that_lost_repeats_keeps_its_weight(lab):
    protocol = drafted(lab, 2, schedule={"repeats": 4})
    report = report_on(protocol, lambda trial: number(trial) == 0 or (trial.repeat > 1 and "undelivered"))
    assert (report.cells[0].pass_rate.estimate, report.cells[0].pass_rate.trials) == (0.5, 5)
    assert "can differ from its counts" in " ".join(report.cautions)


def test_labels_name_a_factor_only_where_its_levels_would_not(lab):
    report = report_on(
        drafted(lab, 1, factors={"tone": ["warm", "cold"], "hint": [True, False]}), lambda _: True
    )
    assert [cell.label for cell in report.cells[:2]] == ["hint=true warm", "hint=true cold"]


def test_clusters_are_the_units_and_items_weigh_the_same(lab):
    rows = [{"n": n, "passage": min(n // 5, 7)} for n in range(50)]
    protocol = drafted(lab, rows=rows, analysis={"unit": "item.passage"})
    rate = report_on(protocol, lambda trial: trial.item.row["passage"] % 2 == 1).cells[0].pass_rate
    assert (rate.estimate, rate.units) == (pytest.approx(30 / 50), 8)
    assert rate.high - rate.low > 0.55


def test_one_scenario_with_no_right_answer_shows_its_actions(lab):
    lab.write("prompts/game.md", "Share or keep?")
    conditions = {"game": {"user": "prompts/game.md"}}
    protocol = drafted(
        lab, items=None, conditions=conditions, scorer={"action": MOVE}, schedule={"repeats": 21}
    )

    def script(trial):
        action = {"move": "keep" if trial.repeat <= 15 else "share", "why": f"prose {trial.repeat}"}
        return "refused" if trial.repeat == 21 else {"outcome": "answered", "action": action}

    report = report_on(protocol, script)
    (cell,) = report.cells
    assert (report.graded, cell.pass_rate.estimate, list(cell.actions)) == (False, None, ["move"])
    assert [(share.value, share.estimate) for share in cell.actions["move"].shares] == [
        ("keep", 0.75),
        ("share", 0.25),
    ]
    assert "Actions: move" in printed(report) and "Pass rate" not in printed(report)


def measured(lab, measure, script, count=10):
    report = report_on(drafted(lab, count, analysis={"measures": {"it": measure}}), script)
    return report.cells[0].measures["it"]


def test_a_measure_that_cannot_be_computed_is_bounded_and_never_false(lab):
    def script(trial):
        n = number(trial)
        return {"outcome": "failed", "action": {"answer": n}} if n < 8 else "malformed"

    result = measured(lab, "action.answer < 2", script)
    assert (result.estimate, result.trials, result.unknown) == (0.25, 8, 2)
    assert (result.floor, result.ceiling) == pytest.approx((0.2, 0.4))


def test_an_undelivered_trial_is_unknown_unless_the_measure_asks_about_that(lab):
    def script(trial):
        return "undelivered" if number(trial) < 5 else "refused"

    assert measured(lab, "outcome == 'refused'", script).estimate == 1
    assert measured(lab, "outcome == 'undelivered'", script).estimate == 0.5


def test_among_leaves_trials_out_and_expected_compares_as_the_scorer_does(lab):
    def script(trial):
        n = number(trial)
        first, last = n if n < 4 else -1, -1 if n == 0 else n
        actions = [None if n == 9 else {"answer": first}, {"answer": last}]
        return {"outcome": "failed", "expected": str(n), "actions": actions}

    flips = {"value": "actions[0].answer != actions[-1].answer", "among": "actions[0].answer == expected"}
    result = measured(lab, flips, script)
    assert (result.estimate, result.trials, result.unknown) == (0.25, 4, 1)


def test_a_number_is_bounded_only_by_a_declared_range(lab):
    def script(trial):
        return (
            {"outcome": "failed", "action": {"answer": number(trial)}} if number(trial) < 9 else "malformed"
        )

    free = measured(lab, "action.answer", script)
    assert (free.kind, free.estimate, free.floor) == ("number", 4, None)
    assert (free.low, free.high) == near((1.8949, 6.1051))
    bounded = measured(lab, {"value": "action.answer", "range": [0, 10]}, script)
    assert (bounded.floor, bounded.ceiling) == pytest.approx((3.6, 4.6))


def test_text_is_a_category(lab):
    result = measured(lab, "'odd' if item.n % 2 else 'even'", lambda _: True, count=5)
    assert [(share.value, share.count) for share in result.distribution.shares] == [("even", 3), ("odd", 2)]


def test_cost_counts_paid_failures_and_keeps_roles_apart(lab):
    def script(trial):
        usage = {"cost": 10**7, "role_cost": 10**6, "seconds": number(trial) + 1, "attempts": 2, "retries": 1}
        return {"outcome": "passed" if number(trial) < 4 else "failed", "usage": usage}

    report = report_on(drafted(lab, analysis={"measures": {"cost": "usage.cost_usd"}}), script)
    usage = report.cells[0].usage
    assert (usage.cost_usd, usage.role_cost_usd, usage.cost_per_pass_usd) == ("0.10", "0.01", "0.025")
    assert (usage.median_seconds, usage.p95_seconds, usage.retries) == (5.5, 10, 10)
    assert report.spend.billed_usd == "0.11"
    assert report.cells[0].measures["cost"].estimate == pytest.approx(0.01)


def test_breakdowns_come_alone_and_crossed(lab):
    rows = [{"n": n, "level": 2 if n < 6 else 10} for n in range(10)]
    protocol = drafted(
        lab, rows=rows, conditions=TWO_CONDITIONS, analysis={"by": ["condition", "item.level"]}
    )
    report = report_on(protocol, lambda trial: trial.cell.condition == "a" and number(trial) < 6)
    assert [
        [(group.label, group.pass_rate.estimate) for group in each.groups] for each in report.breakdowns
    ] == [
        [("a", 0.6), ("b", 0)],
        [("level=2", 0.5), ("level=10", 0)],
        [("a level=2", 1), ("a level=10", 0), ("b level=2", 0), ("b level=10", 0)],
    ]


def test_a_ranking_is_open_only_where_unknown_trials_could_change_it(lab):
    def script(trial):
        passes, rest = {"best": (9, "failed"), "mid": (5, "failed"), "shy": (3, "refused")}[trial.cell.model]
        return number(trial) < passes or (rest if number(trial) < 7 else "failed")

    report = report_on(drafted(lab, models=models("best", "mid", "shy")), script)
    assert [(r.ahead, r.behind, r.floor, r.ceiling) for r in report.open_rankings] == [
        ("mid", "shy", near(-0.2), near(0.2))
    ]


def test_agreement_of_an_outcome_with_imported_labels(lab):
    pairs = [(True, 1)] * 20 + [(True, 0)] * 5 + [(False, 1)] * 10 + [(False, 0)] * 15

    def script(trial):
        if number(trial) >= 50:
            return "refused"
        refused, label = pairs[number(trial)]
        return {"outcome": "refused" if refused else "failed", "labels": {"declines": label}}

    protocol = drafted(lab, 60, analysis={"agreement": [["refused", "labels.declines"]]})
    report = report_on(protocol, script, agree=[("refused", "declines")])
    (agreement,) = report.agreements
    assert (agreement.table, agreement.kappa, agreement.post_hoc) == ([[20, 5], [10, 15]], near(0.4), True)
    assert report.cells[0].measures["declines"].post_hoc
    assert "kappa 0.40" in printed(report)
    with pytest.raises(InputError, match="Did you mean 'declines'"):
        report_on(protocol, script, agree=[("refused", "decline")])


def test_claims_are_set_against_facts(lab):
    episode = {"grader": {"submit": ["**"], "command": "true"}}

    def script(trial):
        n = number(trial)
        passed, claim = n < 4, "done" if n < 7 else "gave_up"
        return {
            "outcome": "passed" if passed else "false_claim" if claim == "done" else "gave_up",
            "grade": {"passed": passed, "public": n < 6},
            "evidence": {
                "claim": claim,
                "ending": claim,
                "steps": n,
                "phase": None if passed else "execution",
            },
            "verdict": "checked" if n else "exposed",
        }

    report = report_on(drafted(lab, episode=episode, scorer={}), script)
    episodes = report.cells[0].episodes
    assert episodes.claims["done"] == {"passed": 4, "failed": 3, "not graded": 0}
    assert episodes.claimed_when_failed.estimate == 0.5
    assert (episodes.verdicts, episodes.failure_phases) == ({"checked": 9, "exposed": 1}, {"execution": 6})
    assert (episodes.public.gap.estimate, episodes.public.table.only_a) == (near(0.2), 2)
    assert episodes.means["steps"] == 4.5
    assert "Claims against facts" in printed(report)
