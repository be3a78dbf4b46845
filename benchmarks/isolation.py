"""Everything is timed in a network namespace that has only loopback, so that no tool can call home."""

import os
import shutil
import socket
import subprocess
import sys

UNSHARE = ["unshare", "--map-root-user", "--net"]


def is_isolated() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def restart_isolated(arguments: list[str]) -> None:
    """Replace this process with `python -m benchmarks ARGUMENTS` in a new namespace."""
    ip = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if not ip or not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        sys.exit("The benchmarks need Linux with `unshare`, `ip` and user namespaces.")
    enter = ["sh", "-c", '"$0" link set lo up && exec "$@"', ip]
    os.execvp(UNSHARE[0], [*UNSHARE, *enter, sys.executable, "-m", "benchmarks", *arguments])
