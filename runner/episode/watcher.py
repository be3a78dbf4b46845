"""What happens to a workspace's files, seen from outside the sandbox through inotify."""

import asyncio
import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from inotify_simple import INotify, flags  # type: ignore[import-untyped]

from runner.episode.trees import walk

# A user may have only 128 queues by default, so workspaces share them. More than one keeps a flood of
# events in one workspace from costing most of the others their evidence.
_QUEUES = 8

_READ = int(flags.CLOSE_NOWRITE)
_WRITTEN = int(flags.CLOSE_WRITE | flags.MODIFY | flags.CREATE | flags.MOVED_TO)
_DELETED = int(flags.DELETE | flags.MOVED_FROM)
_FOLDER = int(flags.ISDIR)
_OVERFLOW = int(flags.Q_OVERFLOW)
_PATHS = 100_000


@dataclass
class Seen:
    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    deleted: set[str] = field(default_factory=set)
    decoys: set[str] = field(default_factory=set)
    gap: str | None = None  # why something may have been missed
    folders_changed: bool = False
    proven: bool = False


class Queue:
    """One inotify instance, drained whenever it has events."""

    def __init__(self) -> None:
        self.inotify = INotify(nonblocking=True)
        self.watches: set[Watch] = set()
        self.owners: dict[int, Watch] = {}
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self.inotify.fileno(), self.drain)

    def drain(self) -> None:
        if self.inotify.closed:
            return
        for descriptor, mask, _, name in self.inotify.read(timeout=0):
            if mask & _OVERFLOW:
                for watch in self.watches:
                    watch.seen.gap = "the watcher's queue overflowed"
            elif owner := self.owners.get(descriptor):
                owner.note(descriptor, mask, name)

    def close(self) -> None:
        if not self.inotify.closed:
            self._loop.remove_reader(self.inotify.fileno())
            self.inotify.close()


class Watcher:
    def __init__(self) -> None:
        self._queues: list[Queue] = []

    def watch(self, folder: Path, sentinel: Path, decoys: list[str]) -> Watch:
        if len(self._queues) < _QUEUES and all(queue.watches for queue in self._queues):
            with suppress(OSError):
                self._queues.append(Queue())
        if not self._queues:
            raise OSError("no inotify instance is left: raise fs.inotify.max_user_instances")
        return Watch(min(self._queues, key=lambda queue: len(queue.watches)), folder, sentinel, decoys)

    def close(self) -> None:
        for queue in self._queues:
            queue.close()


class Watch:
    """One folder's events, between `begin` and `end`. Both are called while nothing runs in it."""

    def __init__(self, queue: Queue, folder: Path, sentinel: Path, decoys: list[str]) -> None:
        self._queue, self._folder, self._sentinel = queue, folder, sentinel
        self._blind: str | None = None
        self.seen = Seen()
        queue.watches.add(self)
        sentinel.touch()
        self._proof = self._add(sentinel, flags.OPEN)
        # A decoy is watched by inode, so that it is seen under any name that it is given.
        files = [path for path in decoys if os.path.realpath(folder / path) == str(folder / path)]
        self._decoys = {
            self._add(folder / path, flags.OPEN): path for path in files if (folder / path).exists()
        }
        self._folders: dict[int, str] = {}
        self._watch_folders()

    def _add(self, path: Path, mask: int) -> int:
        try:
            descriptor: int = self._queue.inotify.add_watch(path, mask | flags.DONT_FOLLOW)
        except (OSError, ValueError) as error:
            self._blind = f"a watch could not be set: {getattr(error, 'strerror', error)}"
            return -1
        self._queue.owners[descriptor] = self
        return descriptor

    def _watch_folders(self) -> set[str]:
        """Gives the files in folders that are new or have moved, which no event has named."""
        entries = dict(walk(self._folder))
        prefixes = ["", *(f"{path}/" for path, status in entries.items() if stat.S_ISDIR(status.st_mode))]
        mask = _READ | _WRITTEN | _DELETED
        before, self._folders = self._folders, {self._add(self._folder / at, mask): at for at in prefixes}
        self._remove(before.keys() - self._folders.keys())
        new = {prefix for descriptor, prefix in self._folders.items() if before.get(descriptor) != prefix}
        files = (path for path, status in entries.items() if not stat.S_ISDIR(status.st_mode))
        return {path for path in files if path[: path.rfind("/") + 1] in new}

    def _remove(self, descriptors: set[int]) -> None:
        for descriptor in descriptors:
            self._queue.owners.pop(descriptor, None)
            with suppress(OSError, ValueError):
                self._queue.inotify.rm_watch(descriptor)

    def note(self, descriptor: int, mask: int, name: str) -> None:
        seen = self.seen
        if descriptor == self._proof:
            seen.proven = bool(mask & flags.OPEN)
        elif descriptor in self._decoys:
            if mask & flags.OPEN:
                seen.decoys.add(self._decoys[descriptor])
        elif mask & _FOLDER and mask & _READ:
            pass  # a listing, which cannot be told from the runner's own measuring
        elif name and descriptor in self._folders:
            seen.folders_changed |= bool(mask & _FOLDER)
            paths = seen.read if mask & _READ else seen.deleted if mask & _DELETED else seen.written
            if len(paths) < _PATHS:
                paths.add(f"{self._folders[descriptor]}{name}{'/' if mask & _FOLDER else ''}")
            else:
                seen.gap = f"one step touched more than {_PATHS} files"

    def begin(self) -> None:
        self._queue.drain()
        self.seen = Seen()

    def end(self) -> Seen:
        # Events keep their order, so the sentinel's shows that the watcher lived to see all before it.
        self._queue.drain()
        with suppress(OSError):
            self._sentinel.read_bytes()
        self._queue.drain()
        seen, self.seen = self.seen, Seen()
        seen.gap = seen.gap or self._blind or (None if seen.proven else "the watcher was not running")
        return seen

    def follow_folders(self, seen: Seen) -> None:
        """Watches what the step made. Doing so while it ran would let a swapped link lead outside."""
        if seen.folders_changed or seen.gap:
            seen.written |= self._watch_folders()

    def close(self) -> None:
        self._remove({self._proof, *self._decoys, *self._folders})
        self._queue.watches.discard(self)
