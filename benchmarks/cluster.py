"""The cost of a Ray cluster: `python -m benchmarks.cluster` prints the figures of docs/ray.md."""

import asyncio
import json
import os
import sys
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.process import STDOUT, Failure, measure
from benchmarks.tables import print_table
from runner import limits
from runner.episode.cluster import RaySandboxes
from runner.episode.local import LocalSandboxes
from runner.episode.sandboxes import Bounds, Check, Task
from runner.simulator import Simulator
from tests.cluster.nodes import ADDRESS, Cluster, is_isolated, isolated
from tests.episode import agents
from tests.support import RUNNER, Lab

CALLS = 300
FEW, MANY = 16, 216
CALLS_AN_EPISODE = 10
EPISODES_A_WORKER = 16 * 8
TOOLS = {"shell": {"command": "true"}, "read_file": {"path": "note"}}
TASK = Task(
    files={"note": "x" * 1000},
    decoys={},
    protected=[],
    submit=["note"],
    runs=[],
    hidden={},
    check=Check("true", None),
    public=None,
    reference_files={},
    reference_command=None,
    root=None,
    bounds=Bounds(seconds=60, memory_bytes=10**9, processes=256, disk_bytes=10**8, output_bytes=16_000),
)


async def time_calls(folder: Path) -> None:
    """Calls alternate between the two places, so that both meet the same load."""
    began = time.monotonic()
    async with RaySandboxes(ADDRESS, folder, {}.__getitem__, {}) as remote:
        print(f"- Joining the cluster and checking its workers: {time.monotonic() - began:.1f} s\n")
        async with LocalSandboxes(folder, {}.__getitem__, {}) as local:
            rows = []
            for tool, arguments in TOOLS.items():
                times = {local: [], remote: []}
                for place in times:
                    await place.open(tool, TASK)
                for step in range(1, CALLS + 1):
                    for place, taken in times.items():
                        began = time.monotonic()
                        await place.call(tool, step, tool, arguments, 60)
                        taken.append(1000 * (time.monotonic() - began))
                here, there = map(median, times.values())
                rows.append([f"`{tool}`", *(f"{ms:.1f}" for ms in (here, there, there - here))])
    print_table(f"A tool call, median of {CALLS}, in ms", ["tool", "local", "remote", "difference"], rows)


def cpu_seconds(pids: list[int]) -> float:
    ticks = 0
    for pid in pids:
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    return ticks / os.sysconf("SC_CLK_TCK")


def collect(cluster: Cluster, folder: Path, episodes: int) -> tuple[float, float]:
    """The processor time of `collect` with its driver, and of Ray's head."""
    turns = [*[agents.shell("seq 250")] * (CALLS_AN_EPISODE - 1), agents.SOLVE, agents.DONE]
    episode = agents.EPISODE | {"max_turns": len(turns)}
    lab = Lab(folder / str(episodes))
    with Simulator(keep_requests=False) as server:
        cast = {"agent": agents.Agent(turns, "passed", "checked")}
        agents.draft(lab, server, cast, episode, schedule={"repeats": episodes}, timeouts=None).freeze()
        head = cpu_seconds(cluster.processes("head"))
        timing = measure([RUNNER, "collect", lab.name, "--ray", ADDRESS, "--json"], lab.root, os.environ)
    if (outcomes := json.loads((lab.root / STDOUT).read_text())["outcomes"])["passed"] != episodes:
        raise Failure(f"not every episode passed: {outcomes}")
    return timing.cpu_seconds, cpu_seconds(cluster.processes("head")) - head


def time_episodes(cluster: Cluster, folder: Path) -> None:
    few, many = (collect(cluster, folder, episodes) for episodes in (FEW, MANY))
    coordinator, head = ((more - less) / (MANY - FEW) for less, more in zip(few, many, strict=True))
    rows = [["coordinator and driver", f"{1000 * coordinator:.0f}"], ["Ray's head", f"{1000 * head:.0f}"]]
    print_table(f"CPU for an episode of {CALLS_AN_EPISODE} tool calls", ["process", "ms"], rows)
    rows = []
    for seconds in (10, 60, 300):
        at_once = min(seconds / coordinator, limits.CONCURRENCY)
        rows.append([f"{seconds} s", f"{at_once:,.0f}", f"{at_once / EPISODES_A_WORKER:.0f}"])
    header = ["an episode lasts", "episodes at once", "workers of 16 CPUs"]
    print_table("Projection, not a measurement: what one core of coordinator can feed", header, rows)


def main() -> None:
    if not is_isolated():
        command = isolated([sys.executable, "-m", "benchmarks.cluster"])
        os.execvp(command[0], command)
    print(
        f"- Ray {version('ray')}, {os.process_cpu_count()} cores; load {os.getloadavg()[0]:.1f} at the start"
    )
    with Cluster(cpus=2) as cluster, TemporaryDirectory() as folder:
        cluster.have("head", "a", "b")
        asyncio.run(time_calls(Path(folder)))
        time_episodes(cluster, Path(folder))


if __name__ == "__main__":
    main()
