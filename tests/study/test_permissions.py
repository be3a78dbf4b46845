"""What a user may not read is never called missing."""

import os
import subprocess

import pytest

from tests.support import RUNNER, needs

pytestmark = needs("setpriv")

# Root reads everything, unless it gives up that right.
AS_A_USER = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
JOURNAL = "data/journals/study.sqlite"


def run_with(closed, lab, command):
    closed.chmod(0)
    try:
        return subprocess.run(
            [*AS_A_USER, RUNNER, *command.split()], cwd=lab.root, capture_output=True, text=True
        )
    finally:
        closed.chmod(0o755)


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
    for command in commands:
        done = run_with(lab.root / closed, lab, command)
        said = " ".join((done.stdout + done.stderr).split())
        assert "Permission denied" in said and closed in said, (command, said)
        assert "--replicate" not in said and "Traceback" not in said
        assert done.returncode or command == "status"  # the overview lists it, and goes on


@pytest.mark.parametrize("closed", ["protocols/frozen", "protocols/frozen/study"])
def test_a_closed_registry_is_named_when_there_is_no_draft(lab, server, closed):
    lab.study(server, count=2).run()
    (lab.root / "protocols/study.yaml").unlink()
    assert "Permission denied" in run_with(lab.root / closed, lab, "verify study").stderr


def test_a_closed_workspace_further_up_does_not_stop_an_export(lab, server):
    lab.study(server, count=2).run()
    (above := lab.root.parent / "protocols").mkdir()
    assert run_with(above, lab, "export study -o trials.csv").returncode == 0
    assert len((lab.root / "trials.csv").read_text().splitlines()) == 3
