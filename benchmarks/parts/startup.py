"""The commands that should be instant."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.process import STDERR, measure, typical
from benchmarks.study import RUNNER
from benchmarks.tables import Goal

HEAVY = {"aiohttp", "httpx", "pyqwest", "sqlalchemy", "sqlite3", "numpy", "scipy", "pandas"}
RUNS = 9


def startup(bench: Bench) -> Iterator[Goal]:
    """`--help` and `--version`"""
    for flag in ("--help", "--version"):
        with bench.trying(flag), bench.folder() as folder:
            measure([RUNNER, flag], folder, bench.environment | {"PYTHONPROFILEIMPORTTIME": "1"})
            loaded = {line.rpartition("|")[2].strip() for line in (folder / STDERR).read_text().splitlines()}
            timing = typical([measure([RUNNER, flag], folder, bench.environment) for _ in range(RUNS)])
            yield Goal(f"`{flag}`", timing.seconds, "under", 0.15, "{:.3f} s")
            yield Goal(
                f"`{flag}`: HTTP, SQL or statistics libraries", len(loaded & HEAVY), "at most", 0, "{}"
            )
