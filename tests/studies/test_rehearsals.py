from decimal import Decimal

import pytest
from ruamel.yaml import YAML

import runner
from runner.simulator import Faults
from tests.support import REPOSITORY, needs

DRAFTS = {path.stem: YAML().load(path) for path in sorted(REPOSITORY.glob("protocols/*.yaml"))}
STUDIES = [pytest.param(name, marks=[needs("bwrap")] * ("episode" in DRAFTS[name])) for name in DRAFTS]
# The usual ones, less those that take real time.
FAULTS = Faults(refusal=0.03, malformed=0.04, truncated=0.02)


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_rehearses_and_verifies(tmp_path, name):
    runner.init(tmp_path)
    limit = 8 if "episode" in DRAFTS[name] else 80
    rehearsal = runner.rehearse(name, workspace=tmp_path, limit=limit, faults=FAULTS)

    outcomes = rehearsal.outcomes
    assert rehearsal.scheduled - outcomes["unsent"] == min(limit, rehearsal.scheduled)
    assert outcomes["passed"] + outcomes["answered"] + outcomes["gave_up"] + outcomes["impossible"] > 0
    assert not [caution for caution in rehearsal.report.cautions if "Check its expression" in caution]
    assert runner.verify(name, workspace=tmp_path / rehearsal.workspace).ok


@pytest.mark.parametrize("name", [name for name in DRAFTS if name != "coding"])
def test_the_budget_covers_the_worst_case(tmp_path, name):
    runner.init(tmp_path)
    frozen = runner.freeze(name, workspace=tmp_path)
    assert Decimal(frozen.worst_case_usd) <= Decimal(frozen.budget_usd)
