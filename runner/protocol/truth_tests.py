"""Refuses a template that takes the text "no" for a truth value, since any text but "" counts as true."""

from collections.abc import Iterable

from runner.errors import InputError
from runner.protocol.protocol import Protocol
from runner.protocol.templates import Expression, Template

_NO = frozenset({"no", "n", "false", "off", "0"})
_YES_OR_NOTHING = frozenset({"yes", "y", "true", "on", "1", ""})


def check_truth_tests(protocol: Protocol, programs: Iterable[Template | Expression]) -> None:
    labels = {tested: program.label for program in programs for tested in program.tested}
    for (holder, key), label in sorted(labels.items()):
        if holder == "vars":
            no = next((cell.vars[key] for cell in protocol.cells if _word(cell.vars.get(key)) in _NO), None)
            fix = "Write true and false in the draft"
        else:
            no = _no_among_truths(item.row.get(key) for item in protocol.items)
            fix = 'To ask whether it is filled in, write `!= ""`'
        if no is not None:
            name = f"{holder}.{key}" if key.isidentifier() else f'{holder}["{key}"]'
            raise InputError(
                f"{label}: it asks whether {name} is true, and the text {no!r} would count as true. "
                f'Compare it, as in `{name} != "{no}"`. {fix}.'
            )


def _word(value: object) -> str:
    return value.strip().lower() if isinstance(value, str) else ""


def _no_among_truths(column: Iterable[object]) -> object:
    """In a column of other text, such as hints, "no" is one more hint."""
    no = None
    for value in column:
        if _word(value) in _NO:
            no = value
        elif _word(value) not in _YES_OR_NOTHING:
            return None
    return no
