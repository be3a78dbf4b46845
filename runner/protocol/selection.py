"""From a draft's item files to the frozen items: sampled, salted and in schedule order."""

import heapq
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from runner.errors import InputError, suggestion
from runner.files import digest
from runner.protocol.draft import Draft
from runner.protocol.items import Item, read_items
from runner.protocol.schedule import draw, item_order
from runner.protocol.sources import Sources
from runner.protocol.tables import read_table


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
    items: Iterator[Item] | list[Item] = read_items(table, source.id)
    pool = None
    if source.sample:
        items, pool = _sample(draft, iter(items), source.sample)
    if source.salt or (spec.episode and spec.episode.twins):
        items = list(items)
        items += _impossible_items(draft, sources, items, wanted)
    ordered = []
    blanks: dict[str, list[str]] = defaultdict(list)
    for item in items:
        ordered.append((_order(draft, item), item.encode(), item.place))
        for column in () if item.impossible else columns:
            if item.row.get(column, 0) in ("", None):
                blanks[column].append(item.place)
    ordered.sort()
    findings = [
        f"{len(places):,} of {len(ordered):,} items have nothing in '{column}', which a template reads."
        f" The first is {places[0]}."
        for column, places in sorted(blanks.items())
    ]
    data = b"".join(line + b"\n" for _, line, _ in ordered)
    entry = {
        "digest": sources.keep(data),
        "count": len(ordered),
        "pool": pool,
        "decimal_comma": table.decimal_comma and bool(re.search(rb"\d[.,]\d", data)),
    }
    return Selection(entry, [place for _, _, place in ordered], findings)


def _sample(draft: Draft, items: Iterator[Item], size: int) -> tuple[list[Item], dict[str, Any]]:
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
