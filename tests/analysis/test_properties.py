"""Whatever the trials did, a report is whole and consistent."""

import json
from dataclasses import asdict
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from runner.analysis.comparison import Comparison
from runner.analysis.forecast import sensitivity
from runner.analysis.lineage import Lineage
from runner.analysis.measures import OUTCOMES
from runner.analysis.report import Circumstances, analyse, observe
from tests.analysis.scripted import A_AGAINST_B, TWO_CONDITIONS, drafted, models, printed, record

ROWS = [{"id": n, "n": n, "cluster": min(n // 2, 2), "odd": n % 2 == 1} for n in range(7)]
DESIGNS = {
    "paired": A_AGAINST_B,
    "unpaired": {"a": {"item.odd": True}, "b": {"item.odd": False}},
    "constant": {"a": {"model": "x", "condition": "a"}, "b": 0.5, "side": "less"},
    "chance": {"a": {"model": "x"}, "b": "1 / (item.n + 2)"},
}
ANALYSIS = {
    "by": ["model", "item.odd"],
    "measures": {"said": "action.answer", "ranged": {"value": "action.answer", "range": [0, 5]}},
    "contrasts": {
        f"{name}-{measure}": contrast | {"measure": measure}
        for name, contrast in DESIGNS.items()
        for measure in ("passed", "said", "ranged")
    },
    "agreement": [["said", "passed"]],
}
ANSWERS = [
    st.booleans(),
    st.integers(0, 5),
    st.floats(),
    st.sampled_from([0, 1e-300, 10**400, -1e99, True, None, [1]]),
    st.text(max_size=90) | st.integers(),
]


def ordered(*values):
    return None in values or all(a <= b + 1e-9 * (1 + abs(b)) for a, b in pairwise(values))


@pytest.mark.parametrize(
    ("unit", "repeats", "pilot"), [("item", 1, 2), ("item", 2, 0), ("item.cluster", 1, 1)]
)
def test_any_trials_give_a_consistent_report(lab, unit, repeats, pilot):
    protocol = drafted(
        lab,
        rows=ROWS,
        conditions=TWO_CONDITIONS,
        models=models("x", "y"),
        schedule={"repeats": repeats, "pilot": pilot},
        analysis=ANALYSIS | {"unit": unit},
        stop={"budget_usd": 1, "decisive": "paired-passed"},
    )

    @settings(max_examples=15, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(st.data(), st.lists(st.sampled_from(OUTCOMES), min_size=1, max_size=4), st.sampled_from(ANSWERS))
    def check(data, outcomes, answers):
        results = st.fixed_dictionaries(
            {"outcome": st.sampled_from(outcomes), "action": st.fixed_dictionaries({"answer": answers})}
        )
        records = [record(protocol, trial, data.draw(results)) for trial in protocol.schedule]
        report = analyse([protocol], records, Circumstances())

        json.dumps(asdict(report), allow_nan=False)
        assert sum(report.outcomes.values()) == len(protocol.schedule)
        for cell in report.cells:
            rate, capability = cell.pass_rate, cell.capability
            assert ordered(0, rate.low, rate.estimate, rate.high, 1)
            assert ordered(0, capability.low, capability.floor, capability.ceiling, capability.high, 1)
            assert all(ordered(each.low, each.estimate, each.high) for each in cell.measures.values())
        for contrast in report.contrasts:
            assert ordered(contrast.low, contrast.difference, contrast.high)
            assert ordered(contrast.floor, contrast.ceiling) and ordered(0, contrast.p, 1)
        assert max(map(cell_len, printed(report).splitlines())) <= 80
        observer, trials = observe(Lineage([protocol]), records)
        for name in ANALYSIS["contrasts"]:
            assert ordered(0, sensitivity(Comparison(protocol, observer, name), trials).power, 1)

    check()
