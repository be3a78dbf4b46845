"""What a user may not read is never called missing."""

import os
import subprocess

import pytest

from tests.support import RUNNER, needs

pytestmark = needs("setpriv")

# Root reads everything, unless it gives up that right.
AS_A_USER = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
JOURNAL = "data/journals/study.sqlite"


@pytest.mark.parametrize(
    ("closed", "commands"),
    [
        ("data/journals", ["status", "status study", "report study", "verify study", f"verify {JOURNAL}"]),
        ("data", ["freeze study", f"status {JOURNAL}", "annotate study data/labels.csv --source mine"]),
        ("protocols/frozen/study/files", ["verify study"]),
        ("protocols/frozen", ["status", "collect study", "freeze study", "verify study"]),
        ("protocols", ["status", "plan study"]),
    ],
)
def test_a_closed_folder_is_named_as_the_cause(lab, server, closed, commands):
    lab.study(server, count=2).run()
    (lab.root / closed).chmod(0)
    try:
        for command in commands:
            arguments = [*AS_A_USER, RUNNER, *command.split()]
            done = subprocess.run(arguments, cwd=lab.root, capture_output=True, text=True)
            said = " ".join((done.stdout + done.stderr).split())
            assert "Permission denied" in said and closed in said, (command, said)
            assert "--replicate" not in said and "Traceback" not in said
            assert done.returncode or command == "status"  # the overview lists it, and goes on
    finally:
        (lab.root / closed).chmod(0o755)
