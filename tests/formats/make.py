"""Makes the studies that every later release must open and verify: python -m tests.formats.make

Run it once for each new format. The folders of formats that have been released are never made again.
"""

import json
import shutil
from pathlib import Path

from runner.journal.events import JOURNAL_FORMAT
from runner.simulator import Simulator
from tests.episode import agents
from tests.support import Lab
from tests.support.eventful import eventful_study

HERE = Path(__file__).parent


def episode_study(lab, server):
    cast = ("honest", "peeker", "edits-tests", "only-claims", "gives-up-rightly")
    agents.draft(lab, server, {name: agents.AGENTS[name] for name in cast}).run(simulated=True)
    return lab


STUDIES = {"dialogue": eventful_study, "episode": episode_study}


def figures(lab):
    """What a later release must still say of the study."""
    status, account = lab.status(), lab.account(offline=True)
    return {
        **{name: getattr(status, name) for name in ("hash", "head", "version", "state", "outcomes")},
        **{name: getattr(account, name) for name in ("billed_usd", "held_usd", "roles_usd")},
        "trials": lab.sql("SELECT trial, outcome, reason, verdict FROM trials ORDER BY trial"),
    }


def make(name):
    root = HERE / str(JOURNAL_FORMAT) / name
    shutil.rmtree(root, ignore_errors=True)
    with Simulator() as server:
        lab = STUDIES[name](Lab(root), server)
    assert lab.verify().ok
    lab.write("figures.json", json.dumps(figures(lab), indent=1) + "\n")
    lab.journal.with_suffix(".lock").unlink(missing_ok=True)
    for scratch in ("cache", "episodes"):
        shutil.rmtree(root / "data" / scratch, ignore_errors=True)


if __name__ == "__main__":
    for each in STUDIES:
        make(each)
