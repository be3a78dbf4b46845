"""Refuses a column that is named without {{ }}, which would make the same text for every item."""

import re
from collections.abc import Sequence

from runner.errors import InputError
from runner.protocol.items import Row
from runner.protocol.templates import Template
from runner.protocol.templates.references import Reference

_PLACEHOLDER = re.compile(r"(?<!\{)\{ ?(?:item\.)?([^{}\n]{1,100}?) ?\}")


def refuse_forgotten_tags(row: Row, prompts: Sequence[Template], expected: Template | None) -> None:
    if not any("item" in prompt.names for prompt in prompts):
        for prompt in prompts:
            for found in _PLACEHOLDER.finditer(prompt.source):
                if found[1] in row:
                    line = prompt.source.count("\n", 0, found.start()) + 1
                    fix = _tag(found[1])
                    raise InputError(f"{prompt.label}, line {line}: {found[0]} is sent as it is. Write {fix}")
    if expected and not expected.names:
        column = expected.source.strip("{} \n").removeprefix("item.")
        if column in row:
            raise InputError(
                f"{expected.label}: every answer would be compared with the text {expected.source!r}. "
                f"Write '{_tag(column)}', or \"{{{{ {column!r} }}}}\" if that text is meant."
            )


def _tag(column: str) -> str:
    return f"{{{{ {Reference('item', column)} }}}}"
