"""How contrasts pair, pool, bound, adjust and withhold."""

from itertools import product
from random import Random

import pytest
from scipy import stats

from runner.analysis.report import Circumstances, analyse
from runner.analysis.results import PairedTable
from runner.analysis.wording import figure
from tests.analysis.scripted import (
    A_AGAINST_B,
    MODEL,
    TWO_CONDITIONS,
    amended,
    drafted,
    models,
    number,
    printed,
    record,
    report_on,
)

ONE_CONTRAST = {"contrasts": {"gain": A_AGAINST_B}}


def near(value):
    return pytest.approx(value, abs=0.000051)


def two_arms(lab, count, contrast=A_AGAINST_B, measures=None, **sections):
    analysis = {"contrasts": {"gain": contrast}, "measures": measures or {}} | sections.pop("analysis", {})
    return drafted(lab, count, conditions=TWO_CONDITIONS, analysis=analysis, **sections)


def table_20_12_2_16(trial):
    n = number(trial)
    return n < 32 if trial.cell.condition == "a" else n < 20 or 32 <= n < 34


def test_single_trials_are_paired(lab):
    report = report_on(two_arms(lab, 50), table_20_12_2_16)
    (gain,) = report.contrasts
    assert (gain.table, gain.test) == (PairedTable(20, 12, 2, 16), "exact McNemar")
    assert (gain.difference, gain.low, gain.high, gain.p) == near((0.2, 0.0562, 0.3292, 0.012939))
    assert "both 20 · only the first 12 · only the second 2 · neither 16" in printed(report)


@pytest.mark.parametrize(("side", "p"), [("greater", 0.00647), ("less", 0.99908)])
def test_one_side(lab, side, p):
    assert report_on(two_arms(lab, 50, A_AGAINST_B | {"side": side}), table_20_12_2_16).contrasts[
        0
    ].p == near(p)


def test_repeats_give_one_difference_an_item(lab):
    passes = {"a": (5, 5, 5, 4, 3, 1, 0, 0, 0, 0), "b": (5, 3, 4, 2, 3, 0, 0, 1, 0, 0)}
    protocol = two_arms(lab, 10, schedule={"repeats": 5})
    (gain,) = report_on(protocol, lambda t: t.repeat <= passes[t.cell.condition][number(t)]).contrasts
    assert (gain.difference, gain.low, gain.high, gain.p) == near((0.1, -0.0308, 0.2411, 0.25))
    assert (gain.units, gain.table) == (10, None)


def test_unscored_pairs_are_left_out_counted_and_bounded(lab):
    def script(trial):
        n = number(trial)
        return n < 12 if trial.cell.condition == "a" else n < 8 or (n >= 14 and "undelivered")

    report = report_on(two_arms(lab, 20), script)
    (gain,) = report.contrasts
    assert (gain.units, gain.units_left_out, gain.difference) == (14, 6, near(4 / 14))
    assert (gain.floor, gain.ceiling, gain.depends_on_unknown) == (near(-0.1), near(0.2), True)
    assert "Its sign depends on the unknown trials: -10.0 to +20.0" in printed(report)
    assert "left out: 6 unknown trials and 6 trials with no partner" in printed(report)


def test_a_difference_outside_its_bounds_is_explained(lab):
    def script(trial):
        return number(trial) >= 5 if trial.cell.condition == "a" else number(trial) < 5 or "undelivered"

    report = report_on(two_arms(lab, 20), script)
    (gain,) = report.contrasts
    assert (gain.difference, gain.floor, gain.ceiling) == near((-1, -0.25, 0.5))
    assert "The difference lies outside its bounds" in printed(report)


AMONG = {"said": {"value": "action.value == 1", "among": "action.counts"}}
# Ruled out, known, unknown, and unknown even in whether it counts.
STATES = [{"counts": False}, {"counts": True, "value": 0}, {"counts": True, "value": 1}, {"counts": True}, {}]


def test_trials_that_among_rules_out_are_not_called_unknown(lab):
    def script(trial):
        return {"outcome": "passed", "action": STATES[trial.cell.condition == "a" or number(trial) < 6]}

    report = report_on(two_arms(lab, 10, A_AGAINST_B | {"measure": "said"}, AMONG), script)
    assert (report.contrasts[0].trials_unknown, report.contrasts[0].trials_unpaired) == (0, 4)
    assert "left out: 4 trials with no partner" in printed(report)


@pytest.mark.parametrize(
    "sides",
    [A_AGAINST_B, {"a": {"item.odd": True}, "b": {"item.odd": False}}, {"a": {"condition": "a"}, "b": 0.3}],
    ids=["paired", "unpaired", "constant"],
)
def test_the_bounds_are_the_extremes_over_all_that_the_unknown_trials_could_be(lab, sides):
    rows = [{"n": n, "odd": n % 2 == 1} for n in range(6)]
    protocol, random = two_arms(lab, 0, sides | {"measure": "said"}, AMONG, rows=rows), Random(1)

    def contrast(states):
        report = report_on(protocol, lambda t: {"outcome": "passed", "action": STATES[states[t.position]]})
        return report.contrasts[0]

    for _ in range(12):
        states = random.choices([0, 1, 2], [1, 3, 3], k=12)
        for position in random.sample(range(12), 3):
            states[position] = random.choice([3, 4, 4])
        worlds = product(*({3: (1, 2), 4: (0, 1, 2)}.get(state, (state,)) for state in states))
        possible = [each for world in worlds if (each := contrast(world).difference) is not None]
        found = contrast(states)
        assert (found.floor, found.ceiling) == pytest.approx((min(possible), max(possible)))


def test_pooled_models_weigh_the_same_however_many_trials_they_lost(lab):
    def script(trial):
        if trial.cell.model == "flaky":
            return trial.cell.condition == "a" if number(trial) < 4 else "undelivered"
        return True

    (gain,) = report_on(two_arms(lab, 40, models=models("flaky", "steady")), script).contrasts
    assert (gain.difference, gain.pooled_over, gain.units) == (near(0.5), ["model"], 40)
    assert gain.p == near(2 / 2**4)


def test_a_side_of_several_cells_needs_them_all(lab):
    contrast = {"a": {"model": ["x", "y"]}, "b": {"model": "z"}}
    protocol = drafted(lab, 20, models=models("x", "y", "z"), analysis={"contrasts": {"gain": contrast}})
    report = report_on(
        protocol, lambda t: t.cell.model == "x" or (t.cell.model == "y" and number(t) < 5 and "undelivered")
    )
    assert (report.contrasts[0].difference, report.contrasts[0].units) == (near(0.5), 15)


def test_sides_with_different_items_are_unpaired(lab):
    rows = [{"n": n, "domain": "target" if n < 30 else "control"} for n in range(70)]
    contrast = {"a": {"item.domain": "target"}, "b": {"item.domain": "control"}, "side": "less"}
    protocol = drafted(lab, rows=rows, analysis={"contrasts": {"gap": contrast}})
    (gap,) = report_on(protocol, lambda trial: number(trial) < 10 or number(trial) >= 40).contrasts
    assert (gap.design, gap.difference) == ("unpaired", near(1 / 3 - 3 / 4))
    assert gap.p == pytest.approx(stats.fisher_exact([[10, 20], [30, 10]], alternative="less").pvalue)


def test_different_items_of_one_cluster_are_paired(lab):
    rows = [{"n": n, "task": n // 2, "form": ["vague", "full"][n % 2]} for n in range(20)]
    contrast = {"a": {"item.form": "full"}, "b": {"item.form": "vague"}}
    protocol = drafted(lab, rows=rows, analysis={"unit": "item.task", "contrasts": {"gap": contrast}})
    (gap,) = report_on(protocol, lambda trial: number(trial) % 2 == 1 or number(trial) < 4).contrasts
    assert (gap.design, gap.table) == ("paired", PairedTable(2, 8, 0, 0))


def test_below_chance_ignores_refusals(lab):
    right = {"value": "outcome == 'passed'", "among": "outcome in ['passed', 'failed']"}
    contrast = {"measure": "right", "a": {"condition": "a"}, "b": 0.25, "side": "less"}
    report = report_on(
        two_arms(lab, 140, contrast, {"right": right}),
        lambda t: number(t) < 15 or (number(t) >= 100 and "refused"),
    )
    assert (report.contrasts[0].difference, report.contrasts[0].p) == near((-0.1, 0.011083))
    assert "rules nothing out" in " ".join(report.cautions)


def test_each_item_may_have_its_own_chance(lab):
    rows = [{"n": n, "options": list("abcde"[: 2 + n % 4])} for n in range(40)]
    contrast = {"a": {"condition": "a"}, "b": "1 / item.options | length", "side": "less"}
    (gain,) = report_on(two_arms(lab, 0, contrast, rows=rows), lambda trial: number(trial) < 6).contrasts
    assert gain.p == pytest.approx(stats.poisson_binom([1 / len(row["options"]) for row in rows]).cdf(6))


def test_numbers_are_compared_by_their_paired_differences(lab):
    def tokens(condition, n):
        return n * n + (3 + n % 4 if condition == "a" else 0)

    protocol = two_arms(lab, 12, A_AGAINST_B | {"measure": "length"}, {"length": "usage.completion_tokens"})
    (gain,) = report_on(
        protocol,
        lambda t: {"outcome": "passed", "usage": {"completion_tokens": tokens(t.cell.condition, number(t))}},
    ).contrasts
    oracle = stats.ttest_rel(*([tokens(condition, n) for n in range(12)] for condition in "ab"))
    assert (gain.low, gain.high) == pytest.approx(oracle.confidence_interval())
    assert (gain.kind, gain.p) == ("number", pytest.approx(2 / 2**12))


def test_values_that_all_agree_give_no_interval_of_zero_width(lab):
    protocol = two_arms(lab, 12, A_AGAINST_B | {"measure": "length"}, {"length": "usage.completion_tokens"})
    report = report_on(protocol, lambda t: {"outcome": "passed", "usage": {"completion_tokens": 3}})
    length, gain = report.cells[0].measures["length"], report.contrasts[0]
    assert (length.estimate, length.low, length.high) == (3, None, None)
    assert (gain.difference, gain.low, gain.high, gain.p) == (0, None, None, 1)


@pytest.mark.parametrize(("rate", "shown"), [(9 / 16, "56.3"), (51 / 80, "63.8"), (-9 / 80, "-11.3")])
def test_halves_round_as_by_hand(rate, shown):
    assert figure(rate) == shown


def test_p_is_withheld_until_the_schedule_is_complete(lab):
    report = report_on(
        two_arms(lab, 50), lambda trial: "unsent" if trial.position == 99 else table_20_12_2_16(trial)
    )
    assert report.contrasts[0].p is None and report.contrasts[0].difference is not None
    assert "p is withheld until 1 more trial ends" in printed(report)


def test_the_pilot_is_in_the_cells_but_in_no_contrast(lab):
    report = report_on(
        two_arms(lab, 30, schedule={"pilot": 10}), lambda t: t.pilot and t.cell.condition == "a"
    )
    assert (report.pilot, report.cells[0].capability.passed) == (20, 10)
    assert (report.contrasts[0].units, report.contrasts[0].difference) == (20, 0)


def test_holm_runs_over_the_family(lab):
    contrasts = {"gain": A_AGAINST_B, "refusals": A_AGAINST_B | {"measure": "refused"}}
    report = report_on(two_arms(lab, 50, analysis={"contrasts": contrasts}), table_20_12_2_16)
    assert [contrast.p for contrast in report.contrasts] == near([2 * 0.012939, 1])


def across(versions, script, boundary):
    """The trials before `boundary` ran under the first version, and the rest under the last."""
    old, new = versions[0], versions[-1]
    records = []
    for trial in new.schedule:
        earlier = old.schedule.find(trial.id) if trial.position < boundary else None
        records.append(record(old, earlier, script(trial)) if earlier else record(new, trial, script(trial)))
    return analyse(versions, records, Circumstances(earlier_journals=1))


def test_a_new_price_or_budget_splits_no_row_and_marks_nothing(lab):
    first = two_arms(lab, 50)
    second = amended(
        lab, first, models={"m": MODEL | {"price": {"input": 2, "output": 2}}}, stop={"budget_usd": 7}
    )
    report = across([first, second], table_20_12_2_16, 41)
    assert [cell.versions for cell in report.cells] == [[1, 2], [1, 2]]
    assert (report.contrasts[0].post_hoc, report.contrasts[0].units) == (False, 50)
    assert "stop.budget_usd: 100 → 7" in report.amendments[0].changed
    assert "A test." in printed(report) and "1 earlier journal" in printed(report)


def test_unlike_versions_have_their_own_rows_and_are_never_paired(lab):
    first = two_arms(lab, 50, analysis={"by": "model"})
    second = amended(lab, first, models={"m": MODEL | {"max_tokens": 999}})
    report = across([first, second], table_20_12_2_16, 41)
    assert [cell.label for cell in report.cells] == ["a (v1)", "a (v2)", "b (v1)", "b (v2)"]
    assert [group.label for group in report.breakdowns[0].groups] == ["m (v1)", "m (v2)"]
    (gain,) = report.contrasts
    assert (gain.post_hoc, gain.units, gain.units_left_out) == (True, 49, 1)


def test_an_edit_to_one_items_task_folder_is_post_hoc_and_splits_no_row(lab):
    for n in range(8):
        lab.write(f"data/tasks/{n}/task.txt", "As it was.")
    episode = {"folder": "data/tasks/{{ item.n }}", "grader": {"submit": "**", "command": "true"}}
    first = two_arms(lab, 8, scorer=None, episode=episode)
    lab.write("data/tasks/7/task.txt", "Easier.")
    report = across([first, amended(lab, first)], table_20_12_2_16, 4)
    assert report.contrasts[0].post_hoc and len(report.cells) == 2


def test_a_change_during_the_pilot_is_not_post_hoc(lab):
    first = two_arms(lab, 50, schedule={"pilot": 5})
    second = amended(lab, first, beyond_pilot=False, models={"m": MODEL | {"max_tokens": 999}})
    (gain,) = across([first, second], table_20_12_2_16, 10).contrasts
    assert (gain.post_hoc, gain.units, gain.cautions) == (False, 45, [])


def test_an_added_contrast_is_post_hoc_and_costs_the_registered_one_nothing(lab):
    first = two_arms(lab, 50)
    contrasts = {"gain": A_AGAINST_B, "later": A_AGAINST_B | {"measure": "ok"}}
    second = amended(lab, first, analysis={"contrasts": contrasts, "measures": {"ok": "outcome == 'passed'"}})
    report = across([first, second], table_20_12_2_16, 100)
    assert [(c.post_hoc, c.p) for c in report.contrasts] == [(False, near(0.012939)), (True, near(0.025878))]
    assert "Measure: ok (post hoc)" in printed(report)


def test_dropping_a_contrast_does_not_shrink_the_family(lab):
    contrasts = {"gain": A_AGAINST_B, "awkward": A_AGAINST_B | {"measure": "refused"}}
    first = two_arms(lab, 50, analysis={"contrasts": contrasts})
    report = across([first, amended(lab, first, analysis=ONE_CONTRAST)], table_20_12_2_16, 100)
    assert report.contrasts[0].p == near(0.025878)
    assert "awkward" in " ".join(report.cautions)
