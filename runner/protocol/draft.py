"""A draft: the YAML that people edit, checked against the schema."""

import re
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from runner import limits
from runner.errors import InputError, suggestion
from runner.protocol.draft_yaml import Document, Key, read_yaml
from runner.protocol.schema.model import Model
from runner.protocol.schema.spec import Spec
from runner.protocol.text import check_size, decode_text

_MOST_FAULTS_SHOWN = 10
_EXPECTED: Key = ("scorer", "expected")
_KINDS = {
    "model": "keys and values, indented under it",
    "dict": "keys and values, indented under it",
    "list": "a list, such as [a, b]",
    "tuple": "a list, such as [a, b]",
    "string": "text",
    "int": "a whole number",
    "float": "a number, with a decimal point and no unit",
    "decimal": "a number, with a decimal point and no unit",
    "bool": "true or false",
    "datetime": "a date and time, such as 2027-03-01T00:00:00Z",
}


@dataclass(frozen=True)
class Draft:
    spec: Spec
    document: Document

    @property
    def label(self) -> str:
        return self.document.label

    def place(self, key: Key) -> str:
        """Such as "protocols/x.yaml, line 12, models.mini.price". An absent key has its parent's line."""
        return self.document.place(key)

    def error(self, key: Key, cause: str) -> InputError:
        return self.document.error(key, cause)


def parse_draft(data: bytes, label: str) -> Draft:
    check_size(len(data), limits.DRAFT_BYTES, label)
    document = read_yaml(decode_text(data, label), label)
    if not isinstance(document.value, dict):
        found = "it is empty" if document.value is None else "it has no keys"
        raise InputError(f"{label}: {found}. A draft gives `conditions`, `models`, `scorer` and `stop`")
    if typed := document.typed.get(_EXPECTED):
        if typed not in ("null", "~"):
            document.value["scorer"]["expected"] = typed  # 1.10 is not the text 1.1
    elif typed is not None:
        raise document.error(_EXPECTED, "it has no value. Leave the key out if there is no right answer")
    while True:
        try:
            return Draft(Spec.model_validate(document.value), document)
        except ValidationError as error:
            faults = error.errors(include_url=False)
        if not sum(_read_as_meant(document, fault) for fault in faults):
            raise InputError(_described(document, faults))


def _key_of(document: Document, fault: ErrorDetails) -> Key:
    """A fault's location, less the names that pydantic adds for the members of a union."""
    key: Key = ()
    for part in fault["loc"]:
        if (*key, part) in document.lines:
            key = (*key, part)
    return (*key, fault["loc"][-1]) if fault["type"] == "missing" else key


def _read_as_meant(document: Document, fault: ErrorDetails) -> bool:
    """The schema settles what YAML guessed: 2024 as text, "3" as a number, nothing as a section."""
    key = _key_of(document, fault)
    if key not in document.typed:
        return False
    meant: Any
    if fault["input"] is None and fault["type"] in ("model_type", "dict_type"):
        meant = {}
    elif fault["type"] == "string_type" and isinstance(fault["input"], int | float):
        meant = document.typed[key]
    elif fault["type"] == "int_type" and re.fullmatch(r"-?[0-9]{1,18}", document.typed[key]):
        meant = int(document.typed[key])
    else:
        return False
    holder = document.value
    for part in key[:-1]:
        holder = holder[part]
    holder[key[-1]] = meant
    del document.typed[key]
    return True


def _sections(annotation: Any) -> list[tuple[type[BaseModel], bool]]:
    """The sections inside a type, each with whether it stands under a name that the user chooses."""
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [(annotation, False)]
    return [
        (section, named or get_origin(annotation) is dict)
        for argument in get_args(annotation)
        for section, named in _sections(argument)
    ]


def _section_at(key: Key, section: type[BaseModel] = Spec) -> type[BaseModel]:
    if not key:
        return section
    inner, named = _sections(section.model_fields[str(key[0])].annotation)[0]
    return _section_at(key[1 + named :], inner)


def _homes(name: object, section: type[BaseModel] = Spec, path: str = "") -> list[str]:
    """Where a key of this name does belong."""
    found = [f"under `{path[1:]}`" if path else "at the top level"] if name in section.model_fields else []
    for key, field in section.model_fields.items():
        for inner, named in _sections(field.annotation):
            found += _homes(name, inner, f"{path}.{key}{'.NAME' * named}")
    return found


def _cause(fault: ErrorDetails, key: Key) -> str:
    kind, given = fault["type"], fault["input"]
    if kind == "extra_forbidden":
        section = _section_at(key[:-1])
        hint = suggestion(str(key[-1])[:100], section.model_fields)
        if section is Model and not hint.startswith("Did you mean"):
            hint = f"Fields of the request, such as `temperature`, go under `params`. {hint}"
        if homes := _homes(key[-1]):
            hint = f"It belongs {' or '.join(homes[:2])}."
        return f"unknown key. {'Put a space after the colon.' if ':' in str(key[-1]) else hint}"
    if kind == "missing":
        if isinstance(key[-1], int):
            return "a value is missing from this list"
        return f"this key is required. {_section_at(key[:-1]).model_fields[key[-1]].description}"
    if kind == "value_error":
        return str(fault["ctx"]["error"])
    if kind == "literal_error":
        choices = re.findall("'([^']*)'", fault["ctx"]["expected"])
        return f"{given!r:.60} is not valid here. {suggestion(str(given)[:100], choices)}"
    if kind == "model_type" and isinstance(given, str):
        required = [name for name, field in _section_at(key).model_fields.items() if field.is_required()]
        if len(required) == 1:
            return f"give {_KINDS['model']}, such as `{required[0]}: {given:.60}`"
    if kind.endswith(("_type", "_parsing")) and (wanted := _KINDS.get(kind.partition("_")[0])):
        return f"it has no value. Give {wanted}" if given is None else f"give {wanted}, not {given!r:.60}"
    if kind in ("too_short", "string_too_short"):
        return "it cannot be empty"
    return fault["msg"].replace("Input should", "it should", 1)


def _described(document: Document, faults: list[ErrorDetails]) -> str:
    keyed = [(_key_of(document, fault), fault) for fault in faults[:1000]]
    # A misspelt key is also a missing one, and a value that fits no member of a union fails once for each.
    misspelt_in = {key[:-1] for key, fault in keyed if fault["type"] == "extra_forbidden"}
    holders = {key[:length] for key, _ in keyed for length in range(len(key))}
    chosen = {
        key: fault
        for key, fault in keyed
        if key not in holders and not (fault["type"] == "missing" and key[:-1] in misspelt_in)
    }
    keys = sorted(chosen, key=lambda key: document.lines.get(key, limits.DRAFT_BYTES))
    lines = [f"{document.place(key)}: {_cause(chosen[key], key)}" for key in keys[:_MOST_FAULTS_SHOWN]]
    return "\n".join([*lines, "There are more."] if len(keys) > len(lines) else lines)
