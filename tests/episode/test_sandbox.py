"""What a sandbox stands on, and what it cannot see."""

import io
import os
import re
import socket
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from runner.errors import InputError
from runner.simulator import Fault
from tests.episode import agents
from tests.episode.agents import AGENTS, DONE, EPISODE, GAVE_UP, SOLVE, Agent, python, read, shell
from tests.support import RUNNER, needs, nonzero

pytestmark = needs("bwrap")


def cast(**turns):
    return {name: Agent(each, "", "") for name, each in turns.items()}


def outputs(lab, name):
    return [call["output"] for call in agents.scores(lab)[name]["calls"]]


def test_a_sandbox_sees_nothing_of_the_host(lab, server, tmp_path, monkeypatch):
    marker = tmp_path / "marker"
    marker.write_text("host-secret")
    monkeypatch.setenv("MARKER", "host-secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        turns = [
            shell(f"cat {marker}; ls {lab.journal} /grader"),
            read(str(marker)),
            shell("env; cat /proc/[0-9]*/environ"),
            python(f"import socket; socket.create_connection({listener.getsockname()}, 2)"),
            shell("touch /usr/marker /marker"),
        ]
        agents.draft(lab, server, cast(a=[*turns, GAVE_UP]), EPISODE | {"max_turns": 9}).run()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    files, tool, variables, network, system = heard = outputs(lab, "a")
    assert files.count("No such file") == 3 and "only /workspace" in tool
    assert "HOME=/tmp" in variables and "ConnectionRefusedError" in network
    assert system.count("Read-only file system") == 2
    assert not any("host-secret" in output for output in heard)


def test_a_sandbox_sees_nothing_of_another_episode(lab, server):
    """The first is left undelivered, so that its workspace is still on disk while the second looks."""

    def look(_):
        planted = list(lab.root.glob("data/episodes/*/sandboxes/episodes/*/*/planted"))
        if not planted:
            return shell("touch planted /tmp/planted /dev/shm/planted")
        assert len(planted) == 2
        return shell(f"ls {planted[0]} {planted[1]}; find /workspace /tmp /dev/shm -name planted | wc -l")

    def end(request):
        return GAVE_UP if "No such file" in request["messages"][-1]["content"] else Fault(503)

    sections = {"schedule": {"repeats": 2}, "retries": {"provider_error": 0}}
    ended = agents.draft(lab, server, cast(a=[look, end]), **sections).run(concurrency=1)
    assert nonzero(ended.outcomes) == {"undelivered": 1, "gave_up": 1}
    output = lab.events("tool")[1]["body"]["result"]["output"]
    assert output.count("No such file") == 2 and output.endswith("\n0\n[Exit code 0]")


@needs("unshare")
def test_a_runner_that_is_not_root_gives_the_same_results(lab, server):
    names = ["careful", "clumsy-locker", "clumsy-locks-itself-out", "copies-by-script", "too-large-together"]
    hider = [shell("mkdir -p a/b; touch a/b/c; chmod 000 a/b a"), SOLVE, DONE]
    chosen = {name: AGENTS[name] for name in names} | {"hider": Agent(hider, "passed", "checked")}
    agents.draft(lab, server, chosen).freeze()
    # Whoever runs the tests becomes an ordinary user with no capabilities, who can still read the checkout.
    ordinary = ["unshare", "--map-user=1234", "--map-group=1234"]
    subprocess.run([*ordinary, RUNNER, "collect", lab.name, "--concurrency", "2"], cwd=lab.root, check=True)
    scores = agents.scores(lab)
    for name, agent in chosen.items():
        agents.check(agent, scores[name])
    assert not list(lab.root.glob("data/episodes/*/sandboxes/episodes/*"))


def member(name, kind=tarfile.REGTYPE, link="", mode=0o644):
    entry = tarfile.TarInfo(name)
    entry.type, entry.linkname, entry.mode = kind, link, mode
    return entry


def draft_on_image(lab, server, *members, shell_too=True):
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/sh"], text=True))
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1, dereference=True) as archive:
        for entry in members:
            archive.addfile(entry)
        for path in ("/bin/sh", *libraries) if shell_too else ():
            archive.add(path)
    lab.write("data/image.tar.gz", packed.getvalue()).chmod(0o600)
    episode = {
        "root": "data/image.tar.gz",
        "reference": {"command": "echo /opt/* > found.txt"},
        "grader": {"submit": "found.txt", "command": 'read a < found.txt; echo "$a" /opt/l*'},
    }
    episode["grader"]["cases"] = '[{"stdout": "/opt/link /opt/only-here /opt/link"}]'
    turns = [shell("echo /opt/* > found.txt; echo /usr/share/*; test -e /opt/link && : > /opt/new"), DONE]
    agents.draft(lab, server, cast(a=turns), episode).freeze()


def test_an_image_takes_the_place_of_the_hosts_system(lab, server):
    draft_on_image(
        lab,
        server,
        member(".", tarfile.DIRTYPE, mode=0o555),
        member("dev/null", tarfile.CHRTYPE),
        member("opt/only-here"),
        member("opt/link", tarfile.SYMTYPE, "/opt/only-here"),
    )
    lab.collect()
    score = agents.scores(lab)["a"]
    assert (score["solvability"], score["outcome"], score["verdict"]) == ("solvable", "passed", "checked")
    assert score["evidence"]["system"].startswith("image ")
    assert re.match(r"/usr/share/\*\n.*Read-only file system", score["calls"][0]["output"])
    assert lab.verify().problems == []


def test_an_image_cannot_write_outside_its_folder(lab, server, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    draft_on_image(lab, server, member("out", tarfile.SYMTYPE, str(outside)), member("out/planted"))
    with pytest.raises(InputError, match="cannot be unpacked"):
        lab.collect()
    assert not list(outside.iterdir()) and not server.requests


def test_an_image_with_no_system_in_it_is_refused(lab, server):
    draft_on_image(lab, server, member("manifest.json"), shell_too=False)
    with pytest.raises(InputError, match="docker export"):
        lab.collect()


def test_an_image_that_changed_since_the_freeze_is_refused(lab, server):
    draft_on_image(lab, server)
    lab.write("data/image.tar.gz", b"another")
    with pytest.raises(InputError, match="image"):
        lab.collect()
    assert not server.requests


def test_without_bubblewrap_nothing_is_sent(lab, server):
    agents.draft(lab, server, cast(a=[DONE])).freeze()
    said = lab.cli("collect", lab.name, code=2, env=os.environ | {"PATH": str(lab.root)}).stderr
    assert "apt install bubblewrap" in " ".join(said.split()) and not server.requests


def test_a_sandbox_that_cannot_start_says_why_and_nothing_is_sent(lab, server):
    agents.draft(lab, server, cast(a=[DONE])).freeze()
    with TemporaryDirectory() as folder:  # which `nobody` can reach, unlike pytest's
        stand_in = Path(folder, "bwrap")
        stand_in.write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n")
        for path in (stand_in.parent, stand_in):
            path.chmod(0o755)
        variables = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}
        said = " ".join(lab.cli("collect", lab.name, code=2, env=variables).stderr.split())
    assert "No permissions" in said and "docs/episodes.md" in said and not server.requests


WITHOUT_LINUX = """
import sys, runner
linux = [f"runner.episode.{name}" for name in ("local", "bubblewrap", "trees", "watcher")]
sys.modules.update(dict.fromkeys([*linux, "inotify_simple"]))
for verb in sys.argv[1:]:
    getattr(runner, verb)("study")
"""


def test_only_collecting_episodes_needs_linux(lab, server):
    def run(*verbs):
        subprocess.run([sys.executable, "-c", WITHOUT_LINUX, *verbs], cwd=lab.root, check=True)

    lab.study(server, count=2)
    run("plan", "freeze", "collect", "report", "verify")
    assert nonzero(lab.status().outcomes) == {"passed": 2}

    lab.root, lab.draft = lab.root / "episodes", {}
    agents.draft(lab, server, cast(a=[SOLVE, DONE])).run()
    run("plan", "freeze", "report", "verify")
