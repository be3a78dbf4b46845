import pytest

from runner.simulator import Simulator
from tests.reporting.support import hostile_study, mixed, mixed_study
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
