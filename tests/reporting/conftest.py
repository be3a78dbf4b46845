import pytest

from runner.simulator import Simulator
from tests.episode import agents
from tests.reporting.support import HOSTILE, hostile_study, mixed, mixed_study
from tests.support import Lab


@pytest.fixture(scope="package")
def mixed_lab(tmp_path_factory):
    """Complete, and shared: tests only read it."""
    with Simulator(mixed) as server:
        lab = mixed_study(Lab(tmp_path_factory.mktemp("mixed")), server, 8)
        lab.run()
    return lab


@pytest.fixture(scope="package")
def hostile_lab(tmp_path_factory):
    with Simulator(mixed) as server:
        return hostile_study(Lab(tmp_path_factory.mktemp("hostile")), server)


@pytest.fixture(scope="package")
def episode_lab(tmp_path_factory):
    cast = {name: agents.AGENTS[name] for name in ("honest", "garbler", "copies-by-script")}
    boast = [agents.write("solution.py", agents.WRONG), agents.shell(f"# {HOSTILE}"), agents.DONE]
    cast["boaster"] = agents.Agent(boast, "false_claim", "checked")
    with Simulator() as server:
        lab = agents.draft(Lab(tmp_path_factory.mktemp("episodes")), server, cast)
        lab.run()
    return lab
