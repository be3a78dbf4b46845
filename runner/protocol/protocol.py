"""One frozen version of a study. It reads nothing but its manifest and files that it knows by digest."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from runner.errors import InputError, IntegrityError
from runner.files import digest
from runner.protocol.expected import parse_expected
from runner.protocol.frozen_items import FrozenItems
from runner.protocol.items import Item
from runner.protocol.schedule import Cell, Schedule, Trial
from runner.protocol.schema.base import FROZEN
from runner.protocol.schema.model import Model
from runner.protocol.schema.spec import Spec
from runner.protocol.templates import Expression, Template, action_format

MANIFEST_FORMAT = 1
RULES = {"scheduling": 1, "scoring": 1}
ROLE_PREFIX = "role:"
PART_BYTES = 1_000_000
"""Frozen files are read and journalled in parts of this size."""


class FrozenFile(NamedTuple):
    digest: str
    executable: bool


class Protocol:
    def __init__(
        self, manifest_bytes: bytes, read_parts: Callable[[str], Iterable[bytes]], label: str
    ) -> None:
        self.manifest_bytes = manifest_bytes
        self.hash = digest(manifest_bytes)
        self._read_parts = read_parts
        self._label = label
        self._templates: dict[str, Template] = {}
        self._prompts: dict[str, Template] = {}
        self.derived: dict[Any, Any] = {}
        """What higher layers build once from this protocol."""
        try:
            self.manifest: dict[str, Any] = orjson.loads(manifest_bytes)
            self._refuse_newer()
            self.name: str = self.manifest["name"]
            self.version: int = self.manifest["version"]
            self.amendment: dict[str, Any] | None = self.manifest["amendment"]
            self.root_digest: str | None = self.manifest["root"]
            self.spec = Spec.model_validate(self.manifest["spec"], context=FROZEN)
            items = self.manifest["items"]
            self.items = FrozenItems(lambda: self.parts(items["digest"]), items["count"] if items else 0)
            self.blob_digests: list[str] = sorted(
                {
                    *self.manifest["files"].values(),
                    *(file[0] for folder in self.manifest["folders"].values() for file in folder.values()),
                    *([items["digest"]] if items else []),
                }
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = str(error).splitlines()[0]
            raise IntegrityError(f"{label} is not a manifest as `freeze` wrote it: {cause}") from None
        self._decimal_comma = bool(items and items["decimal_comma"])

    def _refuse_newer(self) -> None:
        rules = self.manifest.get("rules", {})
        if self.manifest["format"] > MANIFEST_FORMAT or any(
            rules[rule] > RULES.get(rule, 0) for rule in rules
        ):
            raise InputError(
                f"{self._label} was frozen in a newer format than this runner reads. Upgrade it."
            )

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self.spec, self.items, len(self.items))

    @property
    def cells(self) -> list[Cell]:
        return self.schedule.cells

    @cached_property
    def speakers(self) -> dict[str, Model]:
        """Every model that is paid, by the name that the ledger knows it by."""
        return self.spec.models | {ROLE_PREFIX + name: role.model for name, role in self.spec.roles.items()}

    def parts(self, wanted: str) -> Iterator[bytes]:
        """A frozen file. An edit is found only at its end, so use no part before then."""
        found = hashlib.sha256()
        for part in self._read_parts(wanted):
            found.update(part)
            yield part
        if found.hexdigest() != wanted:
            raise IntegrityError(f"{self._label}: its frozen file {wanted} has been edited.")

    def blob(self, wanted: str) -> bytes:
        whole = io.BytesIO()  # joining the parts would hold the file twice
        whole.writelines(self.parts(wanted))
        return whole.getvalue()

    def file(self, path: str) -> bytes:
        return self.blob(self.manifest["files"][path])

    def folder(self, path: str) -> dict[str, FrozenFile]:
        return {name: FrozenFile(*file) for name, file in self.manifest["folders"][path].items()}

    @cached_property
    def action_format(self) -> str:
        return action_format(self.spec.scorer.action, status=self.spec.scorer.status)

    def context(self, trial: Trial) -> dict[str, Any]:
        """What a trial's templates see."""
        return trial_context(self.spec, trial.cell, trial.item, trial.repeat, self.action_format)

    def render(self, source: str, label: str, context: Mapping[str, Any]) -> str:
        if source not in self._templates:
            self._templates[source] = Template(source, label)
        return self._templates[source].render(context)

    def prompt(self, path: str) -> Template:
        if path not in self._prompts:
            self._prompts[path] = Template(self.file(path).decode(), path)
        return self._prompts[path]

    @cached_property
    def pass_rule(self) -> Expression | None:
        source = self.spec.scorer.passed
        return None if source is None else Expression(source, "scorer.passed")

    def expected_text(self, trial: Trial, context: Mapping[str, Any]) -> str | None:
        source = self.spec.scorer.expected
        if source is None or (trial.item and trial.item.impossible):
            return None
        return self.render(source, "scorer.expected", context)

    def expected(self, trial: Trial, context: Mapping[str, Any]) -> str | list[str] | None:
        text = self.expected_text(trial, context)
        if text is None:
            return None
        return parse_expected(text, self.spec.scorer.match, decimal_comma=self._decimal_comma)


def trial_context(spec: Spec, cell: Cell, item: Item | None, repeat: int, instruction: str) -> dict[str, Any]:
    context = {
        "vars": cell.vars,
        "actions": [],
        "action_format": instruction,
        "_shuffle": f"{spec.schedule.seed}/{item.id if item else ''}/{repeat}",
    }
    if item:
        context["item"] = item.row
    return context
