import os
import subprocess

import pytest

from tests.faults.promises import assert_promises_hold
from tests.support import RUNNER, needs, nonzero

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# The tmpfs goes when its namespace does, so what it holds is copied out: as if room had been made.
ON_A_SMALL_DISK = """
mount -t tmpfs -o size=$1 small data/journals || exit 99
"$0" collect study --concurrency 8
code=$?
cp -r data/journals saved
exit $code
"""


@needs("unshare", "mount")
@pytest.mark.parametrize(("size", "begins"), [("40k", False), ("400k", True)])
def test_on_a_full_disk_sending_stops_and_nothing_is_lost(lab, server, size, begins):
    if not os.environ.get("CI") and subprocess.run([*PRIVATE_MOUNTS, "true"]).returncode:
        pytest.skip("needs user and mount namespaces")
    lab.study(server, 300).freeze()
    command = [*PRIVATE_MOUNTS, "sh", "-c", ON_A_SMALL_DISK, RUNNER, size]
    done = subprocess.run(command, cwd=lab.root, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "cannot be written" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    assert bool(server.requests) == begins and len(server.requests) < 300

    for saved in (lab.root / "saved").iterdir():
        saved.replace(lab.journal.with_name(saved.name))
    assert_promises_hold(lab, server)
    assert nonzero(lab.collect().outcomes) == {"passed": 300}
    assert_promises_hold(lab, server)
