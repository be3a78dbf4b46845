"""Writes the protocol reference and the command reference from the code."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer.main import get_command

from runner.cli.app import app
from runner.protocol.schema.spec import Spec

DOCS = Path(__file__).parent.parent / "docs"
NOTICE = "<!-- Written by `make docs`. Edit the code, not this page. -->"

PROTOCOL_OPENING = """\
A study is named after its draft, `protocols/NAME.yaml`. An unknown key is an error. Paths are relative
to the workspace and stay inside it. The [tutorial](tutorial.md) has a whole draft, and
[inputs](inputs.md) covers templates and item files.

`freeze` writes `protocols/frozen/NAME/1.json`, the manifest, with a copy of each file under `files/`.
The protocol's hash is the SHA-256 of that manifest: canonical JSON (RFC 8785) with every default
written out, and no time or machine path. Comments, key order, line ends and the order of rows change
nothing. Key order does count in an `action` schema and in `params`, since the model sees it."""

COMMANDS_OPENING = """\
NAME is a study's name or its draft's path. Commands that only read also take a journal's path. With
`--json` a command writes one JSON document to standard output, and progress goes to standard error.
Every command that acts on a study takes `--workspace DIR`, by default the current folder. `runner
--install-completion` sets up shell completion, and `NO_COLOR` is honoured.

| Exit code | Meaning |
|---:|---|
| 0 | done, which includes a decisive stop, a finished pilot and a reached `--limit` |
| 1 | a failed check, or a fault |
| 2 | bad usage or input; nothing was changed |
| 3 | stopped or paused with trials left |
| 130 | interrupted |"""


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from _parts(argument)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, "", [], {}):
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def _sections(title: str, section: type[BaseModel], titles: dict[type, str]) -> Iterator[str]:
    titles[section] = title
    rows, nested = ["| Key | Default | Meaning |", "|---|---|---|"], []
    for key, field in section.model_fields.items():
        meaning, parts = field.description or "", list(_parts(field.annotation))
        choices = [choice for part in parts if get_origin(part) is Literal for choice in get_args(part)]
        if 0 < len(choices) < 10:
            meaning += f" Values: {', '.join(f'`{choice}`' for choice in choices)}."
        for part in parts:
            if isinstance(part, type) and issubclass(part, BaseModel):
                if part in titles:
                    meaning += f" Its keys are those of `{titles[part]}`."
                else:
                    named = ".NAME" if get_origin(field.annotation) is dict else ""
                    nested += _sections(f"{title}.{key}{named}".lstrip("."), part, titles)
        rows.append(_row(f"`{key}`", _default(field), meaning))
    yield f"## {f'`{title}`' if title else 'Top level'}\n\n" + "\n".join(rows)
    yield from nested


def _shown_default(parameter: Any) -> str:
    if isinstance(parameter.show_default, str):
        return f" Default: {parameter.show_default}."
    if not parameter.default or parameter.default is True:
        return ""
    return f" Default: `{getattr(parameter.default, 'value', parameter.default)}`."


def _commands() -> Iterator[str]:
    for name, command in get_command(app).commands.items():
        usage, rows = [f"runner {name}"], []
        for parameter in command.params:
            if parameter.name in ("workspace", "as_json"):
                usage += ["[--json]"] * (parameter.name == "as_json")
                continue
            label = parameter.metavar or parameter.name.upper()
            if parameter.param_type_name == "option":
                label = " / ".join(parameter.opts[:1] + parameter.secondary_opts) + f" {label}" * (
                    not parameter.is_flag
                )
            else:
                usage.append(label if parameter.required or label[0] == "[" else f"[{label}]")
            if parameter.name != "name":
                rows.append(_row(f"`{label}`", f"{parameter.help or ''}{_shown_default(parameter)}"))
        table = ["| Argument or option | Meaning |\n|---|---|\n" + "\n".join(rows)] if rows else []
        yield "\n\n".join([f"## `{' '.join(usage)}`", " ".join(command.help.split()), *table])


def pages() -> dict[Path, str]:
    texts = {
        "protocol.md": ["# Protocol reference", NOTICE, PROTOCOL_OPENING, *_sections("", Spec, {})],
        "commands.md": ["# Command reference", NOTICE, COMMANDS_OPENING, *_commands()],
    }
    return {DOCS / name: "\n\n".join(parts) + "\n" for name, parts in texts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
