"""Checks each frozen version, and that an amendment did what it says to the trials before it."""

from collections.abc import Mapping
from dataclasses import asdict

import rfc8785
from sqlalchemy import select

from runner import limits
from runner.audit.findings import Wrong, require, require_same
from runner.audit.past import Past
from runner.errors import IntegrityError
from runner.journal.archive import Move, Standing
from runner.journal.database import events
from runner.journal.events import Event
from runner.journal.reader import Journal
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import item_order
from runner.study.amending import effect_of

MOVES = ("withdrawn", "reopened")
# All that `amend` writes between looking at the journal and committing its protocol.
_WRITTEN_BY_AMEND = (*MOVES, "file", "checkpoint", "result")


def check_manifest(protocol: Protocol, parent: Protocol | None) -> None:
    require(
        rfc8785.dumps(protocol.manifest) == protocol.manifest_bytes, "its manifest is not canonical JSON."
    )
    due = parent.version + 1 if parent else 1
    require(protocol.version == due, f"it calls itself version {protocol.version}, and is version {due}.")
    require(protocol.schedule.size <= limits.TRIALS, "it schedules more trials than a study may have.")
    amendment = protocol.amendment
    if parent is None:
        require(amendment is None, "it is the first version, and yet amends another.")
        return
    require(amendment and amendment["parent"] == parent.hash, f"its parent is not version {parent.version}.")
    require(amendment and amendment["reason"].strip(), "it is an amendment with no reason.")
    require(protocol.name == parent.name, "it belongs to another study than its parent.")


def check_files(protocol: Protocol, places: Mapping[str, list[int]]) -> None:
    lines = {}
    for digest in protocol.blob_digests:
        try:
            lines[digest] = sum(part.count(b"\n") for part in protocol.parts(digest))
        except IntegrityError:
            if digest not in places:
                raise
            raise Wrong(
                f"the frozen file {digest} that it begins has been edited.", places[digest][0]
            ) from None
    if not (items := protocol.manifest["items"]):
        return
    count = lines[items["digest"]]
    require(count == items["count"], f"it counts {items['count']} items, and has frozen {count}.")
    before = b""
    for item in protocol.items:
        order = item_order(protocol.spec, item)
        if order <= before:
            raise Wrong(f"its item '{item.id}' is repeated, or out of the order that the seed draws.")
        before = order


def check_protocol(journal: Journal, event: Event, *, copied: bool) -> Past:
    """Returns the study as it leaves it. `copied` versions were frozen before the journal began."""
    study = Past(journal, event.seq)
    new, parent = study.latest, study.protocols[-2] if study.protocols[1:] else None
    require(event.protocol == new.hash, "its manifest does not have the hash that it names.")
    check_manifest(new, parent)
    for start, end in event.body["files"].values():
        require(0 < start <= end <= event.seq, "it places a file outside the events before it.")
    check_files(new, study.places)
    standing = Standing()
    if not copied:
        require(new.amendment, "it comes after the journal began, and is no amendment.")
        standing = _check_amendment(journal, event, new)
    elif new.amendment and new.amendment["head"]:
        require(journal.earlier_journals, "it amends an earlier journal, which event 1 does not count.")
    due = {"size": len(new.schedule), **asdict(standing)}
    recorded = {key: event.body[key] for key in due if key != "moves"}
    require_same(recorded, due, "the protocol and the trials so far", wording=("moves",))
    return study


def _check_amendment(journal: Journal, event: Event, new: Protocol) -> Standing:
    amendment = new.amendment or {}
    seen, first_move = _looked_at(journal, event.seq, amendment["head"])
    before = Past(journal, seen)
    require(amendment["head"] or not before.state.collections, "it hides the head that its author saw.")
    effect = effect_of(before, new)
    due = {
        "outcomes": before.state.outcomes(),
        "beyond_pilot": effect.beyond_pilot or journal.earlier_journals > 0,
    }
    require_same({key: amendment[key] for key in due}, due, "the journal at that moment")
    moves, effect.standing.moves = effect.standing.moves, []
    for move, made in zip(moves, journal.at(range(first_move, event.seq)), strict=False):
        if Move(*(made.kind, made.body, made.protocol, made.trial)) != move:  # type: ignore[arg-type]
            raise Wrong(f"version {new.version} has {move.trial} {move.kind} here, and not this.", made.seq)
    if len(moves) != event.seq - first_move:
        raise Wrong(
            f"it withdraws or reopens {len(moves)} trials, and {event.seq - first_move} are recorded."
        )
    return effect.standing


def _looked_at(journal: Journal, seq: int, head: str | None) -> tuple[int, int]:
    """The last event that the amendment's author could see, and the first of the amendment's moves."""
    first_move = seq
    backwards = select(events.c.seq, events.c.kind, events.c.hash, events.c.body).order_by(
        events.c.seq.desc()
    )
    for row in journal.execute(backwards.where(events.c.seq < seq)):
        if row.kind in MOVES and row.seq == first_move - 1:
            first_move = row.seq
        # With no head, `amend` began the journal itself.
        elif row.hash == head or (head is None and row.kind == "protocol"):
            return row.seq, first_move
        elif row.kind not in _WRITTEN_BY_AMEND or (row.kind == "result" and '"exchange":' in row.body):
            break
    raise Wrong("the head that it records is not where the journal stood.")
