"""The read-only system that a sandbox stands on: the host's, or an exported container image."""

import os
import platform
import tarfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from runner.episode.trees import digest_of, hand_to_sandbox, make_folder, remove, walk, write_file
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
        write_file(base / "etc" / name, text.encode())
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


def unpack_image(image: Path, digest: str, folder: Path) -> None:
    """Unpacks it once. The folder appears whole or not at all."""
    if folder.exists():
        return
    partial = Path(mkdtemp(dir=make_folder(folder.parent)))
    try:
        if digest_of(image) != digest:
            raise InputError(f"{image} is not the image that was frozen: its SHA-256 was {digest}")
        with tarfile.open(image) as archive:
            archive.extractall(partial, filter=_image_member)
        if not os.path.lexists(partial / "bin"):
            raise InputError(f"{image} has no /bin. Make it with `docker export`, not `docker save`.")
        for path in ("", *(path for path, _ in walk(partial))):
            hand_to_sandbox(partial / path)
        partial.rename(folder)
    except (OSError, EOFError, KeyError, tarfile.TarError) as error:
        raise InputError(f"{image} cannot be unpacked as a container image: {error}") from None
    finally:
        remove(partial)


def _image_member(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    if member.isdev():
        return None
    # An image's links are often absolute. They are only ever followed inside the sandbox.
    return (tarfile.tar_filter if member.issym() else tarfile.data_filter)(member, folder)


def describe(root: str | None) -> str:
    name = "Linux"
    with suppress(OSError):
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{f'image {root}' if root else name}, Linux {platform.release()}, {platform.machine()}"
