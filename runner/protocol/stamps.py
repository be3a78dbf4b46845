"""A cache that says when a draft and its files are, byte for byte, those that gave a protocol."""

import contextlib
import json
from pathlib import Path

from runner.files import digest, file_digest, write_durably
from runner.workspace import StudyPaths


def stamp(path: Path) -> str:
    if path.is_dir():
        return digest(ascii(sorted(entry.relative_to(path).as_posix() for entry in path.rglob("*"))).encode())
    return file_digest(path)


def remember(paths: StudyPaths, protocol_hash: str, draft_digest: str, stamps: dict[str, str]) -> None:
    record = {"protocol": protocol_hash, "draft": draft_digest, "sources": stamps}
    with contextlib.suppress(OSError):
        write_durably(paths.cache, json.dumps(record).encode())


def untouched(paths: StudyPaths, protocol_hash: str) -> bool:
    """False only means that the draft must be read in full."""
    try:
        record = json.loads(paths.cache.read_bytes())
        return (record["protocol"], record["draft"]) == (protocol_hash, file_digest(paths.draft)) and all(
            stamp(paths.workspace.source(relative)) == known for relative, known in record["sources"].items()
        )
    except OSError, ValueError, KeyError, TypeError:
        return False
