"""The read-only system that a sandbox stands on: the host's, or an exported container image."""

import asyncio
import os
import platform
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from runner.episode.bubblewrap import Sandbox
from runner.episode.trees import digest_of, hand_to_sandbox, make_folder, put_file, remove
from runner.errors import InputError

_HOST_FOLDERS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
# The rest of /etc describes the host, and may hold its secrets.
_HOST_SETTINGS = ("alternatives", "ld.so.cache", "java-*", "python3*", "perl", "R", "fonts")
_OWN_SETTINGS = {
    "passwd": "agent:x:1000:1000::/tmp:/bin/sh\n",
    "group": "agent:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}
_MOUNTED = frozenset({"proc", "dev", "sys", "tmp", "workspace", "grader", "before"})
# A sandbox cannot make devices, and has its own. A folder must be writable to be moved.
_UNPACK = "tar -xf /tmp/image --anchored --exclude='dev/*' --exclude='./dev/*' && chmod u+rwx ."

Mounts = list[str | Path]


def host_system(base: Path, private: Iterable[Path]) -> Mounts:
    """`private` folders are covered over if they lie inside the system, as /usr/src/app does."""
    mounts: Mounts = []
    folders = [path for name in _HOST_FOLDERS if (path := Path("/", name)).exists()]
    for path in folders:
        mounts += ["--symlink", str(path.readlink())] if path.is_symlink() else ["--ro-bind", str(path)]
        mounts.append(str(path))
    for pattern in _HOST_SETTINGS:
        for path in Path("/etc").glob(pattern):
            mounts += ["--ro-bind-try", str(path), str(path)]
    for name, text in _OWN_SETTINGS.items():
        put_file(base / "etc" / name, text.encode())
        mounts += ["--ro-bind", base / "etc" / name, f"/etc/{name}"]
    inside = {path for path in map(Path.resolve, private) if any(top in path.parents for top in folders)}
    for path in inside:
        if not inside.intersection(path.parents):
            mounts += ["--tmpfs", str(path), "--remount-ro", str(path)]
    return mounts


def image_system(folder: Path) -> Mounts:
    mounts: Mounts = []
    for path in sorted(folder.iterdir()):
        if path.name not in _MOUNTED:
            mounts += ["--symlink", str(path.readlink())] if path.is_symlink() else ["--ro-bind", path]
            mounts.append(f"/{path.name}")
    return mounts


async def unpack_image(image: Path, digest: str, folder: Path, sandbox: Sandbox) -> None:
    """Unpacks it in an empty sandbox, where no path or link in it can lead to the host.

    The folder appears whole or not at all.
    """
    copy = sandbox.tmp / "image"
    try:
        await asyncio.to_thread(shutil.copyfile, image, copy)
        hand_to_sandbox(copy)
        if await asyncio.to_thread(digest_of, copy) != digest:
            raise InputError(f"{image} is not the image that was frozen: its SHA-256 was {digest}")
        finished = await sandbox.run(_UNPACK, sandbox.bounds.seconds)
        if not finished.succeeded:
            raise InputError(f"{image} cannot be unpacked as a container image: tar {finished.ending}")
        if not os.path.lexists(sandbox.workspace / "bin"):
            raise InputError(f"{image} has no /bin. Make it with `docker export`, not `docker save`.")
        make_folder(folder.parent)
        sandbox.workspace.rename(folder)
    except OSError as error:
        raise InputError(f"{image} cannot be unpacked as a container image: {error.strerror}") from None
    finally:
        await asyncio.to_thread(remove, sandbox.workspace.parent)


def describe(root: str | None) -> str:
    name = "Linux"
    with suppress(OSError):
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{f'image {root}' if root else name}, Linux {platform.release()}, {platform.machine()}"
