"""How one protocol differs from another, in lines that a person can read."""

import json
from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice
from typing import Any

from runner.protocol.protocol import Protocol

_ABSENT = object()
_DIFF_LINES = 20


def differences(old: Protocol, new: Protocol) -> list[str]:
    """Both are read through today's schema, so a key that a later release adds is no difference."""
    specs = (protocol.spec.model_dump(mode="json") for protocol in (old, new))
    lines = list(_changed_keys("", *specs))
    for path, name in new.manifest["files"].items():
        if old.manifest["files"].get(path, name) != name:
            before, after = (protocol.file(path).decode().split("\n") for protocol in (old, new))
            diff = islice(unified_diff(before, after, n=0, lineterm=""), 2, None)
            shown = islice((f"  {line[:200]}" for line in diff if line[0] != "@"), _DIFF_LINES)
            lines.append("\n".join([f"{path} changed:", *shown]))
    for path, files in new.manifest["folders"].items():
        was = old.manifest["folders"].get(path, files)
        lines += [
            f"{path}/{name} changed" for name in sorted({*was, *files}) if was.get(name) != files.get(name)
        ]
    if old.root_digest and new.root_digest and old.root_digest != new.root_digest:
        lines.append("episode.root: the image changed")
    if old.manifest["items"] != new.manifest["items"]:
        lines += _changed_items(old, new, quiet=bool(lines))
    return lines


def _changed_keys(key: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in sorted({*old, *new}):
            yield from _changed_keys(
                f"{key}.{name}" if key else name, old.get(name, _ABSENT), new.get(name, _ABSENT)
            )
    elif old is _ABSENT or new is _ABSENT:
        yield f"{key}: {'added' if old is _ABSENT else 'removed'}"
    elif (before := _shown(old)) != (after := _shown(new)):
        yield f"{key}: {before[:300]} → {after[:300]}"


def _shown(value: Any) -> str:
    return (
        value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False, sort_keys=True)
    )


def changed_item_ids(old: Protocol, new: Protocol) -> tuple[list[str], list[str], list[str]]:
    """The ids that were added, removed and edited."""
    before = {item.id: hash(item.encode()) for item in old.items}
    added, edited = [], []
    for item in new.items:
        if (known := before.pop(item.id, None)) is None:
            added.append(item.id)
        elif known != hash(item.encode()):
            edited.append(item.id)
    return added, list(before), edited


def _changed_items(old: Protocol, new: Protocol, *, quiet: bool) -> list[str]:
    lines = [
        f"items: {len(ids):,} {verb} ({', '.join(sorted(ids)[:5])}{', ...' if len(ids) > 5 else ''})"
        for verb, ids in zip(("added", "removed", "edited"), changed_item_ids(old, new), strict=True)
        if ids
    ]
    return lines or ([] if quiet else ["items: the rows outside the sample, or the decimal mark, changed"])
