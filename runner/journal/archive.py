"""The journal's own copy of each protocol and its files, which lets it be checked alone."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from runner.errors import IntegrityError
from runner.journal.events import Body
from runner.journal.reader import Journal
from runner.journal.writer import Writer
from runner.protocol.protocol import Protocol

Places = dict[str, list[int]]
"""By digest, the half-open range of events that hold a file."""


class Move(NamedTuple):
    kind: Literal["withdrawn", "reopened"]
    body: Body
    protocol: str
    trial: str


@dataclass
class Standing:
    """Where the trials of earlier versions stand under a new one."""

    moves: list[Move] = field(default_factory=list)
    closed: list[list[int]] = field(default_factory=list)
    off_schedule: int = 0
    unjudged: int = 0
    remodelled: list[str] = field(default_factory=list)
    """Speakers whose entry changes, and whose overruns are forgotten."""


def archive(writer: Writer, protocol: Protocol, places: Places, standing: Standing) -> None:
    added: Places = {}
    for digest in protocol.blob_digests:
        if digest not in places:
            first = writer.seq + 1
            for part in protocol.parts(digest):
                writer.append("file", {"digest": digest, **_encoded(part)}, protocol.hash)
                # A file that no version names yet is harmless, so a large one need not wait in memory.
                if writer.seq - first > 8:
                    writer.commit()
            added[digest] = [first, writer.seq + 1]
    places.update(added)
    for move in standing.moves:
        writer.append(*move)
    body = {
        "manifest": protocol.manifest_bytes.decode(),
        "files": added,
        "size": len(protocol.schedule),
        "closed": standing.closed,
        "off_schedule": standing.off_schedule,
        "unjudged": standing.unjudged,
        "remodelled": standing.remodelled,
    }
    writer.append("protocol", body, protocol.hash)


def _encoded(part: bytes) -> Body:
    try:
        return {"text": part.decode()}
    except UnicodeDecodeError:
        return {"base64": b64encode(part).decode()}


def archived(journal: Journal) -> tuple[list[Protocol], Places]:
    places: Places = {}

    def read_parts(digest: str) -> Iterator[bytes]:
        with journal.damage_reported():
            for event in journal.at(range(*places[digest])):
                body = event.body
                yield b64decode(body["base64"]) if "base64" in body else body["text"].encode()

    protocols = []
    with journal.damage_reported():
        for event in journal.of_kind("protocol"):
            places.update(event.body["files"])
            label = f"{journal.label}, event {event.seq}"
            protocols.append(Protocol(event.body["manifest"].encode(), read_parts, label))
    if not protocols:
        raise IntegrityError(f"{journal.label} holds no protocol.")
    return protocols, places
