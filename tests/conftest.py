import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from runner.simulator import Simulator
from tests.support import Lab, right_answer

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def no_real_keys(monkeypatch):
    for name in list(os.environ):
        if name == "OPENROUTER_API_KEY" or name.startswith("RUNNER_API_KEY_"):
            monkeypatch.delenv(name)


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "workspace").mkdir()
    return Lab(tmp_path / "workspace")


@pytest.fixture
def server():
    """A simulator that answers `Lab.study` rightly, until a test sets `server.respond`."""
    with Simulator(right_answer) as simulator:
        yield simulator
