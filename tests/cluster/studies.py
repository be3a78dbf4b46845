"""Small studies of episodes, so large in memory that a test's worker has room for just two."""

import asyncio
from collections import Counter
from contextlib import contextmanager

from tests.cluster.nodes import ADDRESS
from tests.episode import agents


def draft(lab, server, count, *turns):
    cast = {f"a{n}": agents.Agent(turns, "", "") for n in range(count)}
    episode = agents.EPISODE | {"limits": {"memory_mb": 15_000}}
    agents.draft(lab, server, cast, episode, timeouts={"tool": 600}).freeze()


@contextmanager
def collecting(lab, *options, **settings):
    with lab.spawn("collect", lab.name, "--ray", ADDRESS, "--json", *options, **settings) as process:
        try:
            yield process
        finally:
            process.kill()


def held(released):
    """A turn that solves the task, once the test has put something in `released`."""

    async def turn(_):
        while not released:
            await asyncio.sleep(0.02)
        return agents.SOLVE

    return turn


def nodes_of(lab):
    return {event["trial"].split("/")[2]: event["body"]["result"]["node"] for event in lab.events("sandbox")}


def assert_sound(lab, server):
    """`verify` passes, and no reply was bought twice."""
    assert lab.verify().problems == []
    assert max(Counter(request.raw for request in server.requests).values()) == 1
