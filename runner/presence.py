"""Whether a path is there. `Path`'s own checks say no when they may not look, and these raise instead.

A journal that is only out of reach must never be called missing: the way out of that is to pay for another.
"""

import stat
from pathlib import Path


def exists(path: Path) -> bool:
    return _mode(path) != 0


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))


def is_folder(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path))


def entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if is_folder(folder) else []


def _mode(path: Path) -> int:
    try:
        return path.stat().st_mode
    except FileNotFoundError, NotADirectoryError, ValueError:
        return 0
