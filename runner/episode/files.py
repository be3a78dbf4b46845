"""The file tools. They run between commands, when no process is alive to swap a link under them."""

import errno
import os
import stat
from pathlib import Path

from runner.episode import trees

_LINKS = 40


def resolve(workspace: Path, path: str) -> Path:
    """Where a path leads as the sandbox would see it. Raises OSError if that is outside /workspace."""
    names = ["workspace"]
    pending, links = [path], 0
    while pending:
        part = pending.pop()
        if "/" in part:
            names = [] if part.startswith("/") else names
            pending += reversed(part.split("/"))
        elif part == "..":
            names = names[:-1]
        elif part not in ("", "."):
            names.append(part)
            if names[0] != "workspace":
                break
            if len(names) > 1 and (here := workspace.joinpath(*names[1:])).is_symlink():
                if (links := links + 1) > _LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                names.pop()
                pending.append(str(here.readlink()))
    if names[:1] != ["workspace"]:
        raise OSError(errno.EACCES, "The file tools reach only /workspace")
    return workspace.joinpath(*names[1:])


def _require_file(target: Path, permission: int) -> os.stat_result:
    status = target.lstat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(
            errno.EINVAL, "Is a directory" if stat.S_ISDIR(status.st_mode) else "Not a regular file"
        )
    if not status.st_mode & permission:  # as it would be for a runner that is not root
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return status


def page(data: bytes, offset: int, size: int, total: int | None) -> str:
    """`data` starts at `offset`. If it runs past `size`, the text says how to read on."""
    if len(data) <= size:
        return data.decode(errors="replace")
    end = size
    while end > size - 3 and data[end] & 0xC0 == 0x80:  # not through a character
        end -= 1
    whole = "" if total is None else f" of {total} bytes"
    return f"{data[:end].decode(errors='replace')}\n[Cut short. Read on with offset {offset + end}{whole}.]"


def read_file(workspace: Path, path: str, offset: int, size: int) -> str:
    target = resolve(workspace, path)
    total = _require_file(target, stat.S_IRUSR).st_size
    with target.open("rb") as stream:
        stream.seek(min(offset, total))
        return page(stream.read(size + 1), offset, size, total) or "[Nothing to read.]"


def write_file(workspace: Path, path: str, content: str) -> str:
    target, data = resolve(workspace, path), content.encode()
    mode = _require_file(target, stat.S_IWUSR).st_mode & 0o777 if target.exists() else 0o644
    if len(target.relative_to(workspace).parts) > 100:
        raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
    trees.put_file(target, data, mode)
    return f"Wrote {len(data)} bytes to {path}."
