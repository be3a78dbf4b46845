"""A real Ray cluster on this machine. Ray calls out whatever it is told, so it only runs with no network."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

ADDRESS = "127.0.0.1:6379"

_RAY = str(Path(sys.executable).with_name("ray"))
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # A node that refuses connections is given up in two seconds. One that is only slow has 30 for each check.
    "RAY_health_check_timeout_ms": "30000",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_failure_threshold": "4",
    "RAY_enable_worker_prestart": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # or other programs' use of memory would end our workers
}
_SMALL = (
    *("--object-store-memory=100000000", "--include-log-monitor=false"),
    *("--min-worker-port=0", "--max-worker-port=0"),
)


def isolated(command):
    """The command, in namespaces that have only loopback and whose processes all end with it."""
    user = ["--map-root-user"] if os.geteuid() else []
    enter = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "$@"; exit', "sh"]
    return ["unshare", *user, "-npf", "--kill-child", "--mount-proc", *enter, *command]


def is_isolated():
    if sys.platform != "linux" or os.getppid() != 1:
        return False
    # Some kernels give every namespace tunnel devices, which are down and have no route.
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    routes += Path("/proc/net/ipv6_route").read_text().splitlines()
    return all("lo" in route.split() for route in routes)


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)
    return result


def family(pid):
    """A process and all that it started."""
    found = [pid]
    for parent in found:
        with suppress(OSError):  # a process or a thread may end at any moment
            for thread in list(Path(f"/proc/{parent}/task").iterdir()):
                with suppress(OSError):
                    found += map(int, (thread / "children").read_text().split())
    return found


def command_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
    return ""


class Cluster:
    """A head that offers no CPUs, and the workers `a` and `b`, which share a temporary folder.

    Each node looks first in `folder/NAME/python` for modules, and has only `folder/NAME/bin` for programs.
    """

    def __init__(self, cpus=1):
        self._cpus, self._nodes = cpus, {}

    def __enter__(self):
        assert is_isolated()
        self.folder = Path(tempfile.mkdtemp(prefix="ray-"))  # short, since it holds sockets
        self._token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        os.environ.update(self._token)  # for the coordinators that this process starts
        return self

    def __exit__(self, *_):
        self.end(*self._nodes)
        shutil.rmtree(self.folder, ignore_errors=True)

    def have(self, *names):
        """Starts and ends nodes until just these are running."""
        self.end(*self._nodes.keys() - names)
        for name in names:  # in turn, or they would choose the same names for their sockets
            if name not in self._nodes:
                self._launch(name)
        return self

    def _launch(self, name):
        home = self.folder / name
        if not home.exists():
            (home / "python").mkdir(parents=True)
            (home / "bin").mkdir()
            for program in ("bash", "bwrap", "chmod", "mount", "rm", "setpriv", "sh", "unshare"):
                (home / "bin" / program).symlink_to(shutil.which(program))
        role = [f"--address={ADDRESS}", f"--num-cpus={self._cpus}", "--memory=4000000000"]
        if name == "head":
            role = [
                "--head",
                "--num-cpus=0",
                "--include-dashboard=false",
                "--no-monitor",
                "--disable-usage-stats",
            ]
        paths = {"PATH": home / "bin", "PYTHONPATH": home / "python", "TMPDIR": self.folder, "HOME": home}
        log = home / "log"
        with log.open("w") as stream:
            node = self._nodes[name] = subprocess.Popen(
                [_RAY, "start", "--block", "--node-ip-address=127.0.0.1", *role, *_SMALL],
                env={**_SETTINGS, **self._token, **paths, "PYTHONUNBUFFERED": "1"},
                cwd=home,
                stdout=stream,
                stderr=stream,
            )
        wait_until(lambda: "runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()

    def processes(self, name):
        return family(self._nodes[name].pid)

    def running(self, text):
        """The node of each process whose command begins with this text."""
        return sorted(
            name for name in self._nodes for pid in self.processes(name) if command_of(pid).startswith(text)
        )

    def end(self, *names):
        """As if the power were cut."""
        for name in names:
            for pid in self.processes(name):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._nodes.pop(name).wait()
