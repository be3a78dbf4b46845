import subprocess
import sys

import pytest

from tests.cluster.nodes import isolated
from tests.support import REPOSITORY, needs, needs_ray


@needs("bwrap", "ip", "unshare")
@needs_ray
def test_on_a_real_cluster(tmp_path):
    """Runs the tests of `inside/`, where Ray has no network to call out on."""
    options = ["tests/cluster/inside", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    command = isolated([sys.executable, "-m", "pytest", *options])
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=1800)
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
