"""What the parts share: the options, the server's process and a scratch folder."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import orjson

from benchmarks.process import Failure
from benchmarks.server import Counts
from benchmarks.workloads import Behaviour, Workload

ROOT = Path(__file__).parent.parent
CACHE = ROOT / ".bench_cache"


@dataclass(frozen=True)
class Options:
    scale: float
    runs: int
    thorough: bool
    peers: list[str]
    workloads: list[str]


@dataclass(frozen=True)
class Server:
    port: int
    tls_port: int
    authority: Path

    def url(self, *, tls: bool = False) -> str:
        return f"https://127.0.0.1:{self.tls_port}/v1" if tls else f"http://127.0.0.1:{self.port}/v1"

    def behave(self, behaviour: Behaviour) -> None:
        self._ask("PUT", "/behaviour", orjson.dumps(behaviour))

    def counts(self) -> Counts:
        return Counts(**self._ask("GET", "/counts"))

    def check_work(self, workload: Workload) -> Counts:
        counts = self.counts()
        if (counts.served, counts.problems) != (workload.requests, workload.items):
            raise Failure(
                f"the server answered {counts.served:,} requests about {counts.problems:,} items, "
                f"not {workload.requests:,} about {workload.items:,}"
            )
        return counts

    def _ask(self, method: str, path: str, body: bytes | None = None) -> Any:
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path, body)
            return orjson.loads(connection.getresponse().read())


@dataclass
class Bench:
    options: Options
    server: Server
    scratch: Path
    failures: list[str] = field(default_factory=list)

    @property
    def environment(self) -> dict[str, str]:
        """For every contestant: none of the user's keys, proxies, settings or caches."""
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.scratch),
            "TMPDIR": str(self.scratch),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "DO_NOT_TRACK": "1",
        }

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            yield Path(name)

    @contextmanager
    def trying(self, what: str, *, quietly: bool = False) -> Iterator[None]:
        """One failure costs its own figures, not the whole run's."""
        if not quietly:
            print(what, file=sys.stderr)
        try:
            yield
        except Failure as failure:
            self.failures.append(what)
            print(f"FAILED {what}: {failure}", file=sys.stderr)


@contextmanager
def open_bench(options: Options) -> Iterator[Bench]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
    CACHE.mkdir(exist_ok=True)
    # Not the system's temporary folder, which may be in memory, where a sync is free.
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=CACHE) as scratch:
        authority = Path(scratch, "authority.pem")
        command = [sys.executable, "-m", "benchmarks.server", authority]
        with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            port, tls_port = map(int, process.stdout.readline().split())
            yield Bench(options, Server(port, tls_port, authority), Path(scratch))
