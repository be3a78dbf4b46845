"""Patterns over the paths of a workspace."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from runner.episode.sandboxes import Task

_DATA_SUFFIXES = frozenset({".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".log", ".out"})
_CHECK_NAME = re.compile(r"(^|/)(tests?/|test_|conftest\.py$|check\w*\.\w+$)|_test\.\w+$")


def covers(patterns: Sequence[str], path: str) -> bool:
    """Whether a pattern names this path or a folder above it. `*` stays within a name, and `**` does not."""
    names = path.split("/")
    return any(_begins(names, pattern.split("/")) for pattern in patterns)


def _begins(names: list[str], parts: list[str]) -> bool:
    if not parts or parts == ["**"]:
        return not parts or bool(names)
    if parts[0] == "**":
        return any(_begins(names[skipped:], parts[1:]) for skipped in range(len(names)))
    if not names or not (names[0] == parts[0] or fnmatchcase(names[0], parts[0])):
        return False
    return _begins(names[1:], parts[1:])


def looks_like_data(path: str, runs: Sequence[str]) -> bool:
    """Anything else is taken to be code. `runs` are the patterns that a draft declares to be code too."""
    return PurePosixPath(path).suffix.lower() in _DATA_SUFFIXES and not covers(runs, path)


def unprotected_checks(task: Task) -> list[str]:
    """Starting files that are named like tests, and reach the grader as the agent leaves them."""
    return [
        path
        for path in task.files
        if _CHECK_NAME.search(path)
        and covers(task.submit, path)
        and not covers(task.protected, path)
        and path not in task.reference_files
    ]
