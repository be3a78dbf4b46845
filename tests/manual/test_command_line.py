import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import runner
from runner.cli.app import COMMANDS
from runner.simulator import Answer
from tests.support import RUNNER, right_answer


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_and_version_load_no_heavy_library(option):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", RUNNER, option], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in loaded
    assert not loaded & {"httpx", "sqlalchemy", "sqlite3", "scipy", "numpy", "pydantic", "rich"}


def test_every_command_is_a_verb_of_the_api():
    assert all(callable(getattr(runner, name)) for name in COMMANDS)


def test_an_unknown_study_gets_the_nearest_name(lab, server):
    assert "Did you mean 'study'?" in lab.study(server).cli("collect", "stdy", code=2).stderr


def test_the_workspace_may_be_named_before_or_after_the_command(lab, server):
    lab.study(server).freeze()
    for arguments in (["--workspace", lab.root, "status"], ["status", "--workspace", lab.root]):
        assert "frozen" in subprocess.check_output([RUNNER, *arguments], cwd=lab.root.parent, text=True)


def test_a_closed_pipe_ends_a_command_quietly(lab, server):
    lab.study(server, 300).run()
    for arguments in (["export", "study", "events"], ["report", "study"], ["status", "--json"]):
        with lab.spawn(*arguments) as process:
            process.stdout.close()
            assert process.stderr.read() == ""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("fre", "freeze"), ("--workspace lab plan wor", "working"), ("report --workspace lab ze", "zeros")],
)
def test_the_shell_completes_commands_and_studies(tmp_path, typed, offered):
    runner.init(tmp_path / "lab")
    asking = {"COMP_WORDS": f"runner {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = os.environ | asking | {"_RUNNER_COMPLETE": "complete_bash"}
    assert subprocess.check_output([RUNNER], env=environment, cwd=tmp_path, text=True).split() == [offered]


def on_a_terminal(lab, *arguments, **environment):
    ours, theirs = pty.openpty()
    shown = b""
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | environment
    with lab.spawn(*arguments, stdout=theirs, stderr=theirs, env=environment | {"TERM": "xterm-256color"}):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_a_live_display_and_a_pipe_plain_lines(lab, server):
    server.respond = lambda request: Answer(right_answer(request), delay=0.3)
    lab.study(server, 4).freeze()
    lines = lab.cli("collect", "study", "--limit", 2).stderr
    assert "2/2 trials" in lines and "of $100.00" in lines and "\x1b" not in lines
    live = on_a_terminal(lab, "collect", "study", "--concurrency", 1)
    assert "━" in live and "time left" in live and "\x1b[" in live


def test_no_color_is_honoured(lab, server):
    lab.study(server, 4).run(limit=2)
    assert "\x1b[33m" in on_a_terminal(lab, "status", "study")
    assert "\x1b[3" not in on_a_terminal(lab, "status", "study", NO_COLOR="1")
    assert "\x1b[3" not in on_a_terminal(lab, "report", "study", NO_COLOR="1")
