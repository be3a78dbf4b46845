"""The versions of the software that a collection ran on."""

import sqlite3
import sys

from runner.version import __version__

_LIBRARIES = ("httpx", "jinja2", "orjson", "pydantic", "sqlalchemy")


def software_versions() -> dict[str, str]:
    return {
        "runner": __version__,
        "python": ".".join(map(str, sys.version_info[:3])),
        "system": sys.platform,
        "sqlite": sqlite3.sqlite_version,
        **{name: sys.modules[name].__version__ for name in _LIBRARIES},
    }
