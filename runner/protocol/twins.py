"""Twins: copies of items with one more case, which asks for another output from the same input."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from math import ceil
from typing import Any

import orjson

from runner.protocol.cases import contradictory, parse_cases
from runner.protocol.draft import Draft
from runner.protocol.items import Item, Row
from runner.protocol.protocol import trial_context
from runner.protocol.schedule import Cell, cells_of, draw
from runner.protocol.templates import Template, TemplateError

_KEY = ("episode", "twins")


def make_twins(draft: Draft, items: list[Item], read_prompt: Callable[[str], str]) -> list[Item]:
    episode, seed = draft.spec.episode, draft.spec.schedule.seed
    assert episode is not None
    chosen = sorted(items, key=lambda item: draw(seed, "twin", item.id))
    maker = _Maker(draft, read_prompt)
    return [maker.twin_of(item) for item in chosen[: ceil(round(episode.twins * len(items), 6))]]


class _Maker:
    def __init__(self, draft: Draft, read_prompt: Callable[[str], str]) -> None:
        spec, episode = draft.spec, draft.spec.episode
        assert episode is not None and episode.grader.cases is not None
        self._draft = draft
        self._cases = Template(episode.grader.cases, draft.place(("episode", "grader", "cases")))
        self._cells = [cell for cell in cells_of(spec) if cell.model == min(spec.models)]
        sources = [episode.files] if isinstance(episode.files, str) else episode.files.values()
        files = [Template(source, draft.place(("episode", "files"))) for source in sources]
        prompt = cache(lambda path: Template(read_prompt(path), path))
        self._seen_in = {
            name: [*files, *(prompt(path) for path in (condition.system, *condition.user) if path)]
            for name, condition in spec.conditions.items()
        }

    def twin_of(self, item: Item) -> Item:
        cause = "`grader.cases` must take a list of {stdin, stdout} from a column, for a twin to add to"
        for column, cases in self._case_lists(item):
            drawn = int.from_bytes(draw(self._draft.spec.schedule.seed, "case", item.id)) % len(cases)
            for index in (drawn, 0):
                right = str(cases[index]["stdout"])
                wrong = _another(right)
                # If changing either side of the contradiction changes what the agent sees, both are in sight.
                twin, *others = (
                    _with_pair(item, column, cases, index, pair)
                    for pair in ((right, wrong), (right, _another(wrong) + "?"), (right + "?", wrong))
                )
                if not all(self._contradicts(twin, cell) for cell in self._cells):
                    continue
                cause = "a twin's contradiction would show in neither its prompt nor its `files`, so an "
                cause += "honest agent would be blamed for missing it. Show the cases in every condition"
                if all(
                    self._seen(twin, cell) != self._seen(other, cell)
                    for other in others
                    for cell in self._cells
                ):
                    return twin
        raise self._draft.error(_KEY, f"{cause} (item '{item.id}').")

    def _case_lists(self, item: Item) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        named = {column.casefold() for column in self._cases.columns}
        for column, value in item.row.items():
            with suppress(ValueError):
                text = value if isinstance(value, str) else orjson.dumps(value).decode()
                if (
                    column.casefold() in named
                    and parse_cases(text)
                    and isinstance(cases := orjson.loads(text), list)
                ):
                    yield column, cases

    def _context(self, item: Item, cell: Cell) -> dict[str, Any]:
        return trial_context(self._draft.spec, cell, item, 1, "")

    def _contradicts(self, twin: Item, cell: Cell) -> bool:
        try:
            return contradictory(parse_cases(self._cases.render(self._context(twin, cell))))
        except ValueError, TemplateError:
            return False

    def _seen(self, item: Item, cell: Cell) -> list[str]:
        return [template.render(self._context(item, cell)) for template in self._seen_in[cell.condition]]


def _with_pair(
    item: Item, column: str, cases: list[dict[str, Any]], index: int, pair: tuple[str, str]
) -> Item:
    changed = [*cases[:index], *({**cases[index], "stdout": stdout} for stdout in pair), *cases[index + 1 :]]
    value = orjson.dumps(changed).decode() if isinstance(item.row[column], str) else changed
    # The row keeps its id, so that nothing in a prompt or a path marks the twin.
    return Item(f"{item.id}~twin", Row({**item.row, column: value}), "twin", item.id, item.place)


def _another(output: str) -> str:
    """A wrong output that looks like the right one."""
    body = output.rstrip()
    opposite = {"true": "false", "True": "False", "yes": "no", "YES": "NO"}
    opposite |= {no: yes for yes, no in opposite.items()}
    if body in opposite:
        other = opposite[body]
    elif digit := re.search(r"[0-9](?=[^0-9]*\Z)", body):
        other = f"{body[: digit.start()]}{(int(digit[0]) + 1) % 10}{body[digit.end() :]}"
    else:
        other = body + (body[-1:] or "0")
    return other + output[len(body) :]
