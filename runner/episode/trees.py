"""Trees of files that an agent may have shaped. Nothing here follows a link."""

import hashlib
import os
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, takewhile
from pathlib import Path

from runner.episode.sandboxes import Blobs, Stored, Tree

NOBODY = 65534
_BLOCK = 4096


@cache
def drops_root() -> bool:
    """Whether sandboxes run as `nobody`. Root would own the host's devices, and outrank the process limit."""
    ranges = (map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines())
    return os.geteuid() == 0 and any(first <= NOBODY < first + count for first, _, count in ranges)


def hand_to_sandbox(path: Path) -> None:
    if drops_root():
        os.chown(path, NOBODY, NOBODY, follow_symlinks=False)


def make_folder(path: Path) -> Path:
    missing = list(takewhile(lambda folder: not folder.is_dir(), chain([path], path.parents)))
    for folder in reversed(missing):
        folder.mkdir(exist_ok=True)
        hand_to_sandbox(folder)
    return path


def put_file(path: Path, data: bytes, mode: int = 0o644) -> None:
    make_folder(path.parent)
    path.write_bytes(data)
    path.chmod(mode)
    hand_to_sandbox(path)


def contents(file: Stored | str, blobs: Blobs) -> bytes:
    return file.encode() if isinstance(file, str) else blobs(file.digest)


def lay_out(folder: Path, tree: Tree, blobs: Blobs) -> Path:
    make_folder(folder)
    for path, file in tree.items():
        executable = file.startswith("#!") if isinstance(file, str) else file.executable
        put_file(folder / path, contents(file, blobs), 0o755 if executable else 0o644)
    return folder


def digest_of(file: Stored | str | Path) -> str:
    if isinstance(file, Path):
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    return hashlib.sha256(file.encode()).hexdigest() if isinstance(file, str) else file.digest


def walk(folder: Path, *, unlock: bool = False) -> Iterator[tuple[str, os.stat_result]]:
    """Everything under a folder, by relative path, parents first.

    `unlock` restores the owner's access to whatever the agent has closed, and is only for a tree at rest.
    Without it, what cannot be reached is passed over.
    """
    if unlock:
        _unlock(folder, folder.lstat())
    pending = [""]
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(f"{folder}/{prefix}") as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        status = entry.stat(follow_symlinks=False)
                        if unlock:
                            _unlock(entry.path, status)
                        if stat.S_ISDIR(status.st_mode):
                            pending.append(f"{prefix}{entry.name}/")
                        yield prefix + entry.name, status
        except OSError:
            if unlock:
                raise


def _unlock(path: str | Path, status: os.stat_result) -> None:
    needed = 0o500 if stat.S_ISDIR(status.st_mode) else 0o400 if stat.S_ISREG(status.st_mode) else 0
    if status.st_mode & needed != needed:
        Path(path).chmod(stat.S_IMODE(status.st_mode) | needed)


def outgrows(folders: Iterable[Path], limit: int, *, unlock: bool = False) -> bool:
    """A sparse file counts in full, and an empty one as a block, since both cost that much to hand over."""
    used = 0
    for folder in folders:
        for path, status in walk(folder, unlock=unlock):
            used += max(status.st_size, status.st_blocks * 512, _BLOCK)
            # Much deeper, and the host could no longer name the file.
            if used > limit or len(os.fsencode(path)) > 2000:
                return True
    return False


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # read-only folders, or a tree deeper than the limit on open files
        subprocess.run(["chmod", "-R", "u+rwX", "--", folder], capture_output=True, check=False)
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True, check=False)


def shown(paths: Iterable[str]) -> list[str]:
    """Paths in order, as valid text: a file's name can be any bytes."""
    return sorted(os.fsencode(path).decode(errors="replace") for path in paths)
