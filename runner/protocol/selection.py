"""From a draft's item files to the frozen items: sampled, salted and in schedule order."""

import heapq
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import Any

from runner import limits
from runner.errors import InputError, suggestion
from runner.files import digest
from runner.protocol.draft import Draft
from runner.protocol.items import Item, read_items
from runner.protocol.schedule import draw, item_order
from runner.protocol.sources import Sources
from runner.protocol.tables import read_table

_UNSPOOLED_BYTES = 10 * limits.MEGABYTE


@dataclass
class Selection:
    entry: dict[str, Any]
    """What the manifest says of the items."""
    places: list[str]
    """Where each frozen item was read."""
    findings: list[str]


def select_items(draft: Draft, sources: Sources, columns: Collection[str]) -> Selection:
    spec, source = draft.spec, draft.spec.items
    assert source is not None
    wanted = {*columns, source.id or "id"}
    table = read_table(sources.locate(source.file, ("items", "file")), source.file, wanted=wanted)
    items: Iterable[Item] = read_items(table, source.id)
    pool = None
    if source.sample:
        items, pool = _sample(draft, items, source.sample)
    if source.salt or (spec.episode and spec.episode.twins):
        items = list(items)
        items += _impossible_items(draft, sources, items, wanted)
    blanks: dict[str, list[str]] = defaultdict(list)
    data, places = _in_schedule_order(draft, _noting_blanks(items, columns, blanks))
    findings = [
        f"{len(blank):,} of {len(places):,} items have nothing in '{column}', which a template reads."
        f" The first is {blank[0]}."
        for column, blank in sorted(blanks.items())
    ]
    entry = {
        "digest": sources.keep(data),
        "count": len(places),
        "pool": pool,
        "decimal_comma": table.decimal_comma and bool(re.search(rb"\d[.,]\d", data)),
    }
    return Selection(entry, places, findings)


def _noting_blanks(
    items: Iterable[Item], columns: Collection[str], blanks: dict[str, list[str]]
) -> Iterator[Item]:
    for item in items:
        for column in () if item.impossible else columns:
            if item.row.get(column, 0) in ("", None):
                blanks[column].append(item.place)
        yield item


def _in_schedule_order(draft: Draft, items: Iterable[Item]) -> tuple[bytes, list[str]]:
    """The items, one to a line, and where each was read. The spool keeps them from being held twice."""
    lines, ordered = [], BytesIO()
    with SpooledTemporaryFile(_UNSPOOLED_BYTES) as spool:
        for item in items:
            lines.append((_order(draft, item), spool.tell(), spool.write(item.encode() + b"\n"), item.place))
        lines.sort()
        for _, start, size, _ in lines:
            spool.seek(start)
            ordered.write(spool.read(size))
    return ordered.getvalue(), [place for *_, place in lines]


def _sample(draft: Draft, items: Iterable[Item], size: int) -> tuple[list[Item], dict[str, Any]]:
    """Only the sample is frozen, with a digest of the ids that it was drawn from."""
    ids: list[str] = []

    def lot(item: Item) -> bytes:
        ids.append(item.id)
        return draw(draft.spec.schedule.seed, "sample", item.id)

    sample = heapq.nsmallest(size, items, key=lot)
    if len(sample) < size:
        raise draft.error(("items", "sample"), f"the file has only {len(sample):,} items.")
    return sample, {"count": len(ids), "ids": digest("\n".join(sorted(ids)).encode())}


def _impossible_items(
    draft: Draft, sources: Sources, items: list[Item], wanted: Collection[str]
) -> list[Item]:
    source, episode = draft.spec.items, draft.spec.episode
    assert source is not None
    added: list[Item] = []
    if source.salt:
        table = read_table(sources.locate(source.salt, ("items", "salt")), source.salt, wanted=wanted)
        added += read_items(table, source.id, impossible="salted")
    if episode and episode.twins:
        from runner.protocol.twins import make_twins

        added += make_twins(draft, items, lambda path: sources.add_template(path, ("conditions",)))
    places = {item.id: item.place for item in items}
    for item in added:
        if item.id in places:
            raise InputError(f"{item.place}: duplicate id '{item.id}', first used in {places[item.id]}")
        places[item.id] = item.place
    return added


def _order(draft: Draft, item: Item) -> bytes:
    for part in draft.spec.analysis.unit:
        if part.startswith("item.") and (column := part.removeprefix("item.")) not in item.row:
            cause = f"{item.place} has no column '{column}'. {suggestion(column, item.row)}"
            raise draft.error(("analysis", "unit"), cause)
    return item_order(draft.spec, item)
