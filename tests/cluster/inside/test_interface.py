import asyncio
import re
import subprocess
import sys
import tarfile
from collections import Counter
from dataclasses import replace

import pytest

from runner.episode.cluster import RaySandboxes
from runner.episode.local import LocalSandboxes
from runner.episode.sandboxes import Bounds, Check, SandboxLost, Stored, Task
from runner.errors import InputError, RunnerError
from runner.files import digest, file_digest
from tests.cluster.nodes import ADDRESS, wait_until

SCRIPT, LARGE = b"#!/bin/sh\necho 42\n", bytes(9_000_000)
BLOBS = {digest(data): data for data in (SCRIPT, LARGE)}
TASK = Task(
    files={"run": Stored(digest(SCRIPT), True), "large": Stored(digest(LARGE), False), "note": "rendered"},
    decoys={},
    protected=["run"],
    submit=["answer"],
    runs=[],
    hidden={},
    check=Check("read word <answer; echo $word", [("", "42")]),
    public=None,
    reference_files={},
    reference_command="./run >answer",
    root=None,
    # A worker has room for two.
    bounds=Bounds(seconds=60, memory_bytes=15 * 10**9, processes=16, disk_bytes=10**8, output_bytes=1000),
)
BARE = replace(TASK, files={})


def untimed(result):
    if not isinstance(result, dict):
        return result
    return {name: untimed(value) for name, value in result.items() if name != "seconds"}


async def solve(sandboxes, key, task):
    node = (await sandboxes.open(key, task))["node"]
    shell = await sandboxes.call(key, 1, "shell", {"command": "./run >answer"}, 60)
    read = await sandboxes.call(key, 2, "read_file", {"path": "note"}, 60)
    return node, [untimed(result) for result in (shell, read, await sandboxes.grade(key))]


async def sleeping(cluster, sandboxes, key):
    call = asyncio.create_task(sandboxes.call(key, 3, "shell", {"command": "sleep 600"}, 600))
    await asyncio.to_thread(wait_until, lambda: cluster.running("sleep 600"))
    return call


def test_workers_do_as_this_machine_does_and_get_each_file_once(cluster, tmp_path):
    sent = Counter()

    def blob(name):
        sent[name] += 1
        return BLOBS[name]

    async def play():
        async with LocalSandboxes(tmp_path / "local", BLOBS.get, {}) as local:
            _, expected = await solve(local, "0", TASK)
            preflight = untimed(await local.preflight(TASK))
        assert expected[2]["grade"]["passed"] and preflight["reference"]["grade"]["passed"]

        async with RaySandboxes(ADDRESS, tmp_path, blob, {}) as remote:
            solved = await asyncio.gather(*(solve(remote, str(n), TASK) for n in range(3)))
            assert [results for _, results in solved] == [expected] * 3
            assert untimed(await remote.preflight(TASK)) == preflight
            assert cluster.running("ray::Node") == ["a", "b"]

            (await sleeping(cluster, remote, "0")).cancel()
            await asyncio.to_thread(wait_until, lambda: not cluster.running("sleep 600"))
            left_running = await sleeping(cluster, remote, "1")
        assert not cluster.running("sleep 600")
        await asyncio.gather(left_running, return_exceptions=True)

        nodes = [node for node, _ in solved]
        assert len(set(nodes)) == 2
        folders = cluster.folder / f"runner-{(tmp_path / 'cluster-id').read_text()}"
        async with RaySandboxes(ADDRESS, tmp_path, blob, {}) as remote:
            for key, node in enumerate(nodes[1:], 1):
                await remote.reopen(str(key), TASK, node)
                assert (await remote.grade(str(key)))["grade"]["passed"]
            with pytest.raises(SandboxLost, match="no longer in the cluster"):
                await remote.reopen("0", TASK, "elsewhere/00000000")
            assert len(list(folders.glob("*/sandboxes/episodes/*"))) == 3
            for key in range(3):
                await remote.discard(str(key))
        assert not list(folders.glob("*/sandboxes/episodes/*"))

    asyncio.run(play())
    assert sent == dict.fromkeys(BLOBS, 2)
    assert "ray" not in sys.modules


def test_an_episode_waits_for_room_but_not_for_room_that_can_never_be(cluster, tmp_path):
    def taking(gigabytes):
        return replace(BARE, bounds=BARE.bounds._replace(memory_bytes=8 * gigabytes * 10**9))

    async def play():
        async with RaySandboxes(ADDRESS, tmp_path, BLOBS.get, {}) as remote:
            first, second = [await remote.open(key, taking(3)) for key in "ab"]
            assert first["node"] != second["node"]
            dropped, third = (asyncio.create_task(remote.open(key, taking(3))) for key in "cd")
            with pytest.raises(RunnerError, match="No worker offers the 5000 MB"):
                await remote.open("e", taking(5))
            assert not third.done()
            dropped.cancel()
            await remote.release("b")
            assert (await asyncio.wait_for(third, 60))["node"] == second["node"]

    asyncio.run(play())


def test_an_image_reaches_each_worker_once(cluster, tmp_path):
    image = tmp_path / "image.tar"
    (tmp_path / "padding").write_bytes(LARGE)
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/sh"], text=True))
    with tarfile.open(image, "w", dereference=True) as archive:
        archive.add(tmp_path / "padding", "opt/only-here")
        for path in ("/bin/sh", *libraries):
            archive.add(path)
    task = replace(BARE, root=file_digest(image))

    async def look(root):
        async with RaySandboxes(ADDRESS, tmp_path, BLOBS.get, {root: image}) as remote:
            assert root in (await remote.open("a", task))["system"]
            return (await remote.call("a", 1, "shell", {"command": "echo /opt/*"}, 60))["output"]

    assert asyncio.run(look(task.root)).startswith("/opt/only-here\n")
    with pytest.raises(InputError, match="is not the image that was frozen"):
        asyncio.run(look(digest(b"another")))
    image.unlink()
    assert asyncio.run(look(task.root)).startswith("/opt/only-here\n")
