import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.cluster.nodes import isolated
from tests.support import REPOSITORY, needs


@needs("bwrap", "ip", "unshare")
@pytest.mark.skipif(not find_spec("ray") and not os.environ.get("CI"), reason="needs the extra `ray`")
def test_on_a_real_cluster(tmp_path):
    """Runs the tests of `inside/`, where Ray has no network to call out on."""
    options = ["tests/cluster/inside", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    command = isolated([sys.executable, "-m", "pytest", *options])
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=1800)
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
