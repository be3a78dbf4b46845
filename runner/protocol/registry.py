"""The folder of frozen versions that people commit, with the id and head of each journal."""

import json
from collections.abc import Iterator, Mapping
from itertools import count, pairwise, takewhile
from pathlib import Path
from typing import TypedDict

from runner.errors import IntegrityError
from runner.files import write_durably
from runner.presence import exists, is_file
from runner.protocol.protocol import PART_BYTES, Protocol
from runner.workspace import StudyPaths


class JournalEntry(TypedDict):
    id: str
    seq: int
    head: str


class Registry:
    def __init__(self, paths: StudyPaths) -> None:
        self.folder = paths.registry
        self._label = paths.workspace.label
        self._journals = self.folder / "journals.json"

    def manifest_path(self, version: int) -> Path:
        return self.folder / f"{version}.json"

    def protocols(self) -> list[Protocol]:
        paths = takewhile(is_file, map(self.manifest_path, count(1)))
        protocols = [Protocol(path.read_bytes(), self._parts, self._label(path)) for path in paths]
        # A journal begun from a broken line of versions would be paid for, and could never be verified.
        for version, (parent, child) in enumerate(pairwise(protocols), 1):
            if child.amendment and child.amendment.get("parent") != parent.hash:
                raise IntegrityError(
                    f"{self._label(self.manifest_path(version))} is not the version that"
                    f" {version + 1}.json amends. Restore both from version control."
                )
        return protocols

    def _parts(self, digest: str) -> Iterator[bytes]:
        path = self.folder / "files" / Path(digest).name
        if not is_file(path):
            raise IntegrityError(f"{self._label(path)} is missing. Restore it from version control.")
        with path.open("rb") as stream:
            while part := stream.read(PART_BYTES):
                yield part

    def add(self, protocol: Protocol) -> None:
        """The manifest goes last, so a version is either whole or absent."""
        # Git would otherwise rewrite line ends on Windows, and with them the digests.
        write_durably(self.folder / ".gitattributes", b"* -text\n")
        for digest in protocol.blob_digests:
            if not exists(path := self.folder / "files" / digest):
                write_durably(path, protocol.blob(digest))
        write_durably(self.manifest_path(protocol.version), protocol.manifest_bytes)

    def journals(self) -> list[JournalEntry]:
        if not exists(self._journals):
            return []
        try:
            return [_entry(entry) for entry in json.loads(self._journals.read_bytes())]
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            label = self._label(self._journals)
            raise IntegrityError(f"{label} is damaged ({error}). Restore it from version control.") from None

    def record_head(self, journal_id: str, seq: int, head: str) -> None:
        entries = {entry["id"]: entry for entry in self.journals()}
        latest = JournalEntry(id=journal_id, seq=seq, head=head)
        if entries.get(journal_id) != latest:
            entries[journal_id] = latest
            write_durably(self._journals, f"{json.dumps(list(entries.values()), indent=2)}\n".encode())


def _entry(entry: Mapping[str, str]) -> JournalEntry:
    return JournalEntry(id=str(entry["id"]), seq=int(entry["seq"]), head=str(entry["head"]))
