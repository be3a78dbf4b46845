"""Refuses a template that takes text for a truth value or a number, which Jinja would do with no error.

"no" counts as true, "3" == 3 is false, "2" + "3" is "23", and a spreadsheet's cells are all text.
"""

from collections.abc import Collection, Iterator

from runner.errors import InputError
from runner.protocol.expected import read_number
from runner.protocol.protocol import Protocol
from runner.protocol.templates import Expression, Template
from runner.protocol.templates.references import Reference

_NO = frozenset({"no", "n", "false", "off", "0"})
_TRUTHS = _NO | {"yes", "y", "true", "on", "1"}


def refuse_mistaken_text(protocol: Protocol, programs: Collection[Template | Expression]) -> None:
    tested = {reference: program.label for program in programs for reference in program.tested}
    for reference, label in sorted(tested.items()):
        if no := _spelt_no(protocol, reference):
            fix = 'To ask whether it is filled in, write `!= ""`'
            raise InputError(
                f"{label}: it asks whether {reference} is true, and the text {no!r} would count as true. "
                f'Compare it, as in `{reference} != "{no}"`. '
                f"{fix if reference.holder == 'item' else 'Or write true and false in the draft'}."
            )
    reckoned = {operands: program.label for program in programs for operands in program.reckoned}
    for operands, label in sorted(reckoned.items()):
        fields = [operand.key for operand in operands if operand.holder == "action"]
        given = [operand for operand in operands if operand.holder != "action"]
        if not all(_is_typed(protocol, field) for field in fields):
            continue
        if all(texts := [_spelt_value(protocol, reference) for reference in given]):
            name, text = given[0], texts[0]
            fix = f"`{name} | float`" if read_number(text) is not None else f'`({name} == "{text}")`'
            raise InputError(
                f"{label}: it takes {name} for a number or a truth value, but that holds text, "
                f"such as {text!r}. Write {fix}."
            )


def _values(protocol: Protocol, reference: Reference) -> Iterator[object]:
    holders = (
        (item.row for item in protocol.items)
        if reference.holder == "item"
        else (cell.vars for cell in protocol.cells)
    )
    return (value for holder in holders if (value := holder.get(reference.key)) not in (None, ""))


def _word(value: object) -> str:
    return value.strip().lower() if isinstance(value, str) else ""


def _spelt_no(protocol: Protocol, reference: Reference) -> str:
    """In a column of other text, such as hints, "no" is one more hint."""
    no = ""
    for value in _values(protocol, reference):
        if _word(value) in _NO:
            no = str(value)
        elif reference.holder == "item" and _word(value) not in {*_TRUTHS, ""}:
            return ""
    return no


def _spelt_value(protocol: Protocol, reference: Reference) -> str:
    """One of its values, if all are text that spells a number or a truth value."""
    example = ""
    for value in _values(protocol, reference):
        if _word(value) not in _TRUTHS and read_number(_word(value).replace(",", ".")) is None:
            return ""
        example = example or str(value)
    return example


def _is_typed(protocol: Protocol, field: str) -> bool:
    schema = protocol.spec.scorer.action.get("properties", {}).get(field)
    return isinstance(schema, dict) and schema.get("type") in ("number", "integer", "boolean")
