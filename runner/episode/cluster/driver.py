"""The process that talks to Ray for one coordinator, whose socket is its standard input."""

import asyncio
import os
import socket
import sys

from runner.episode.cluster.channel import Channel
from runner.episode.cluster.placement import Placement


async def _serve() -> None:
    placement = Placement(lambda digest: channel.ask("blob", digest), lambda: channel.ask("stalled"))
    channel: Channel = await Channel.over(socket.socket(fileno=sys.stdin.fileno()), placement)
    await channel.listening
    # At once, even if a thread is waiting on Ray. Ray then ends this job's actors, and so their sandboxes.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_serve())
