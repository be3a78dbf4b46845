"""The workspace files that a draft names, read once and kept in a form that is the same on any machine."""

import os
from collections.abc import Iterator
from pathlib import Path

from runner import limits
from runner.errors import suggestion
from runner.files import digest, file_digest
from runner.presence import is_file, is_folder
from runner.protocol.draft import Draft
from runner.protocol.draft_yaml import Key
from runner.protocol.stamps import stamp
from runner.protocol.text import check_size, decode_text
from runner.workspace import Workspace

_LITTER = {"__pycache__", ".DS_Store", "Thumbs.db"}


class Sources:
    def __init__(self, workspace: Workspace, draft: Draft) -> None:
        self._workspace = workspace
        self._draft = draft
        self.blobs: dict[str, bytes] = {}
        self.files: dict[str, str] = {}
        self.folders: dict[str, dict[str, tuple[str, bool]]] = {}
        self.stamps: dict[str, str] = {}

    def locate(self, relative: str, key: Key, *, folder: bool = False) -> Path:
        try:
            path = self._workspace.source(relative)
            found = is_folder(path) if folder else is_file(path)
        except OSError as error:
            raise self._draft.error(key, f"{relative}: {error.strerror}.") from None
        except ValueError as error:
            raise self._draft.error(key, f"{error}.") from None
        if not found:
            near = [self._workspace.label(other) for other in sorted(path.parent.glob("[!.]*"))]
            hint = suggestion(relative, near) if near else "Paths are relative to the workspace."
            raise self._draft.error(key, f"there is no {'folder' if folder else 'file'} {relative}. {hint}")
        if relative not in self.stamps:
            self.stamps[relative] = stamp(path)
        return path

    def keep(self, data: bytes) -> str:
        name = digest(data)
        self.blobs[name] = data
        return name

    def add_template(self, relative: str, key: Key) -> str:
        text = decode_text(_read(self.locate(relative, key), relative, limits.TEMPLATE_BYTES), relative)
        if not text.strip():
            raise self._draft.error(key, f"{relative} is empty.")
        words = text.rstrip()
        text = words + text[len(words) :].partition("\n")[0]  # editors add blank lines at the end unasked
        self.files[relative] = self.keep(text.encode())
        return text

    def add_folder(self, relative: str, key: Key) -> None:
        if relative in self.folders:
            return
        root = self.locate(relative, key, folder=True)
        self.folders[relative] = files = {}
        for path in self._walk(root, key):
            data = _read(path, self._workspace.label(path), limits.TASK_FILE_BYTES)
            if b"\0" not in data[:8000]:  # git's test for text, so this undoes exactly what a checkout does
                data = data.replace(b"\r\n", b"\n")
            # Windows has no mode bits, so the content says whether a file can be run.
            files[path.relative_to(root).as_posix()] = (self.keep(data), data.startswith((b"#!", b"\x7fELF")))

    def digest_only(self, relative: str, key: Key) -> str:
        return file_digest(self.locate(relative, key))

    def _walk(self, root: Path, key: Key) -> Iterator[Path]:
        for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
            label = self._workspace.label(Path(entry.path))
            if entry.name in _LITTER:
                continue
            if entry.is_symlink():
                raise self._draft.error(key, f"{label} is a link. A task's folder holds only plain files.")
            if entry.is_dir():
                yield from self._walk(Path(entry.path), key)
            else:
                yield self.locate(label, key)


def _read(path: Path, label: str, limit: int) -> bytes:
    check_size(path.stat().st_size, limit, label)
    return path.read_bytes()
