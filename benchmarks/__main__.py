"""Time `runner`, and print its figures and goals as Markdown."""

import argparse
import os
import platform
import signal
import sqlite3
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.bench import ROOT, Options, open_bench
from benchmarks.isolation import restart_isolated
from benchmarks.parts.commands import SWEEPS
from benchmarks.parts.million import million
from benchmarks.parts.race import PATIENCE_SECONDS, race
from benchmarks.parts.startup import startup
from benchmarks.parts.variants import limit, tails, variants
from benchmarks.peers import PEERS
from benchmarks.tables import print_table
from benchmarks.workloads import WORKLOADS

PARTS = {part.__name__: part for part in (race, variants, limit, startup, million, tails)} | SWEEPS
GROUPS = {
    "default": ["race", "variants", "limit", "startup"],
    "sweeps": list(SWEEPS),
    "all": list(PARTS),
    "install": [],
}


def parse_arguments() -> argparse.Namespace:
    described = {name: part.__doc__ for name, part in PARTS.items()}
    described |= {name: ", ".join(parts) or "only install the peers" for name, parts in GROUPS.items()}
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:10} {text}" for name, text in described.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", default="default", choices=described, metavar="PART", help="see below")
    add("--scale", type=float, default=1, help="multiply the number of items in every workload")
    add("--runs", type=int, default=3, help=f"median of this many, or of those begun in {PATIENCE_SECONDS} s")
    add("--thorough", action="store_true", help="make every run, and give the slow peers every workload")
    add("--runner-only", action="store_true", help="neither install nor run the peers")
    add("--peer", action="append", choices=PEERS, help="race only this peer; may be repeated")
    add("--workload", action="append", choices=WORKLOADS, help="race only on this; may be repeated")
    add("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.scale <= 0 or arguments.runs < 1:
        parser.error("--scale and --runs must be positive")
    if arguments.parts == "default":
        arguments.parts = ["default"]
    return arguments


def print_setting(options: Options) -> None:
    processors = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in processors if line.startswith("model name")]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    git = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, text=True)
    software = [
        f"runner {version('protocol-runner')} {git.stdout}".strip(),
        *(PEERS[name].packages[0] for name in options.peers),
        f"Python {platform.python_version()}",
        f"SQLite {sqlite3.sqlite_version}",
    ]
    command = " ".join(argument for argument in sys.argv[1:] if argument != "--isolated")
    print(f"- Command: `{f'python -m benchmarks {command}'.strip()}`")
    print(f"- Software: {', '.join(software)}")
    print(
        f"- Hardware: {os.process_cpu_count()} cores ({models[0] if models else platform.machine()}), "
        f"{memory:.0f} GiB, Linux {platform.release()}; load {os.getloadavg()[0]:.1f} at the start\n",
        flush=True,
    )


def main() -> int:
    arguments = parse_arguments()
    parts = dict.fromkeys(part for name in arguments.parts for part in GROUPS.get(name, [name]))
    with_peers = ("race" in parts or "install" in arguments.parts) and not arguments.runner_only
    options = Options(
        scale=arguments.scale,
        runs=arguments.runs,
        thorough=arguments.thorough,
        peers=(arguments.peer or list(PEERS)) if with_peers else [],
        workloads=arguments.workload or list(WORKLOADS),
    )
    if not arguments.isolated:
        for name in options.peers:
            PEERS[name].install()
        if not parts:
            return 0
        restart_isolated([*sys.argv[1:], "--isolated"])

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are deleted then too
    print_setting(options)
    with open_bench(options) as bench:
        goals = [goal for name in parts for goal in PARTS[name](bench)]
    print_table("Goals", ["", "measured", "goal", "met"], [goal.row() for goal in goals])
    if bench.failures:
        print(f"No figure, because it failed: {'; '.join(bench.failures)}.")
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())
