import inspect
import subprocess
import sys

import runner

EVERY_VERB = """
import gc, runner
for verb in "plan freeze collect status report verify frame".split():
    getattr(runner, verb)("study")
gc.collect()
"""


def test_every_verb_has_a_signature_that_tools_can_read():
    verbs = [verb for name in runner.__all__ if inspect.isfunction(verb := getattr(runner, name))]
    assert runner.frame in verbs and all(inspect.signature(verb).parameters for verb in verbs)


def test_the_verbs_warn_of_nothing_and_leave_nothing_open(lab, server):
    lab.study(server, count=2)
    command = [sys.executable, "-W", "error", "-c", EVERY_VERB]
    done = subprocess.run(command, cwd=lab.root, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
