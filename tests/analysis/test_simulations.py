"""Seeded simulations through the code that reports and stops: its error rates are what it says."""

import random

import pytest

from runner.analysis.report import Circumstances, analyse
from runner.collection.decisive import Decisive
from tests.analysis.scripted import A_AGAINST_B, TWO_CONDITIONS, drafted, record, report_on

ANALYSIS = {"contrasts": {"gain": A_AGAINST_B}}
DECISIVE = {"budget_usd": 1, "decisive": "gain"}


class Trials:
    """Both results of each trial, made once, since the runs differ only in which they pick."""

    def __init__(self, protocol):
        self.protocol = protocol
        self.all = [(t, [record(protocol, t, passed) for passed in (False, True)]) for t in protocol.schedule]

    def draw(self, rng, rate):
        return [results[rng.random() < rate(trial)] for trial, results in self.all]

    def report(self, records):
        return analyse([self.protocol], records, Circumstances())


def two_arms(lab, count, repeats=1, **sections):
    schedule = {"repeats": repeats}
    return drafted(lab, count, conditions=TWO_CONDITIONS, analysis=ANALYSIS, schedule=schedule, **sections)


@pytest.mark.parametrize(("mean", "correlation"), [(0.5, 0.6), (0.1, 0.3)])
def test_intervals_cover_with_correlated_repeats(lab, mean, correlation):
    trials, rng, runs = Trials(two_arms(lab, 50, repeats=5)), random.Random(1), 400
    size, covered = 1 / correlation - 1, {"rate": 0, "difference": 0}
    for _ in range(runs):
        rates = {f"q{n}": rng.betavariate(mean * size, (1 - mean) * size) for n in range(50)}
        share = {"a": 1, "b": 0.8}
        report = trials.report(
            trials.draw(rng, lambda t, r=rates, s=share: r[t.item.id] * s[t.cell.condition])
        )
        rate, (gain,) = report.cells[0].pass_rate, report.contrasts
        covered["rate"] += rate.low <= mean <= rate.high
        covered["difference"] += gain.low <= 0.2 * mean <= gain.high
    assert 0.92 <= covered["rate"] / runs <= 0.98
    assert 0.93 <= covered["difference"] / runs <= 0.995


def test_repeats_do_not_inflate_false_positives(lab):
    trials, rng, runs, rejected = Trials(two_arms(lab, 40, repeats=5)), random.Random(2), 400, 0
    for _ in range(runs):
        rates = {(f"q{n}", arm): rng.betavariate(0.5, 0.5) for n in range(40) for arm in "ab"}
        report = trials.report(trials.draw(rng, lambda t, r=rates: r[t.item.id, t.cell.condition]))
        rejected += report.contrasts[0].p <= 0.05
    assert rejected / runs <= 0.06


@pytest.mark.parametrize(
    "contrast",
    [{"a": {"model": "m"}, "b": 0.25, "side": "less"}, {"a": {"item.odd": True}, "b": {"item.odd": False}}],
    ids=["constant", "unpaired"],
)
def test_nor_do_they_against_a_constant_or_other_items(lab, contrast):
    rows = [{"id": n, "n": n, "odd": n % 2 == 1} for n in range(40)]
    protocol = drafted(lab, rows=rows, analysis={"contrasts": {"gap": contrast}}, schedule={"repeats": 5})
    trials, rng, runs, rejected = Trials(protocol), random.Random(5), 600, 0
    for _ in range(runs):
        rates = [rng.betavariate(0.5, 1.5) for _ in rows]
        report = trials.report(trials.draw(rng, lambda trial, r=rates: r[trial.item.row["n"]]))
        rejected += report.contrasts[0].p <= 0.05
    assert rejected / runs <= 0.065


def arrivals(records, rng, slowness):
    """All are in flight at once, and side a's wrong answers take longer."""

    def latency(each):
        return rng.lognormvariate(0, 0.5) * (
            slowness if (each.cell.condition, each.outcome) == ("a", "failed") else 1
        )

    return sorted(records, key=latency)


def settles(protocol, records):
    rule = Decisive(protocol)
    return any(rule.add(each) or rule.settled for each in records)


@pytest.mark.parametrize("slowness", [1, 10])
def test_decisive_keeps_false_positives_under_alpha(lab, slowness):
    trials, rng, runs = Trials(two_arms(lab, 100, stop=DECISIVE)), random.Random(3), 400
    early = rejected = 0
    for _ in range(runs):
        records = trials.draw(rng, lambda _: 0.5)
        stopped = settles(trials.protocol, arrivals(records, rng, slowness))
        (gain,) = trials.report(records).contrasts
        assert stopped == (gain.e_value >= 100)
        early += stopped
        rejected += gain.p <= 0.05
    assert early / runs <= 0.01
    assert rejected / runs <= 0.05


def test_decisive_stops_early_on_a_large_effect(lab):
    trials, rng, items = Trials(two_arms(lab, 200, stop=DECISIVE)), random.Random(4), []
    for _ in range(100):
        rule = Decisive(trials.protocol)
        records = trials.draw(rng, lambda trial: 0.5 if trial.cell.condition == "a" else 0.1)
        items.append(next(each.position // 2 + 1 for each in records if rule.add(each) or rule.settled))
    assert 29 <= sum(items) / len(items) <= 39


def test_a_unit_waits_for_all_before_it_and_bets_once_however_many_repeats(lab):
    protocol = two_arms(lab, 20, repeats=3, stop=DECISIVE)
    records = [record(protocol, trial, trial.cell.condition == "a") for trial in protocol.schedule]
    rule = Decisive(protocol)
    for each in records[1:60]:
        rule.add(each)
    assert rule.e_value == 1
    rule.add(records[0])
    assert (rule.e_value, rule.settled) == (pytest.approx(77.2976, abs=1e-4), False)
    assert settles(protocol, records[:66])


def test_an_early_stop_is_reported_with_its_own_p_and_labelled(lab):
    protocol = two_arms(lab, 50, stop=DECISIVE)
    report = report_on(
        protocol, lambda trial: trial.cell.condition == "a" if trial.position < 30 else "unsent"
    )
    (gain,) = report.contrasts
    assert (gain.p, gain.stopped_early) == (pytest.approx(5 / 137.8805), True)


def test_with_the_rule_the_final_test_has_four_fifths_of_alpha(lab):
    report = report_on(
        two_arms(lab, 50, stop=DECISIVE), lambda t: t.cell.condition == "a" and t.position < 14
    )
    assert report.contrasts[0].p == pytest.approx(2 / 2**7 / 0.8)
