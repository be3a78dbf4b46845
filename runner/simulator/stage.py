"""The copy of a draft that a rehearsal runs, in a workspace of its own."""

import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from runner.errors import InputError
from runner.protocol.manifest import Compiled
from runner.protocol.protocol import ROLE_PREFIX, Protocol
from runner.simulator.script import PARAMETERS, Endpoint
from runner.workspace import Workspace

HANG_SECONDS = 1
_HEADING = "# SIMULATED. `runner rehearse` wrote this copy, and replaces the whole folder each time.\n"


def listings(protocol: Protocol) -> dict[str, list[Endpoint]]:
    """Each model is sold at its ceiling, with all that its entry asks for."""
    models, listed = protocol.speakers.values(), defaultdict(list)
    parameters = sorted({*PARAMETERS, *(name for model in models for name in model.params)})
    for model in sorted(models, key=lambda model: model.price.input + model.price.output, reverse=True):
        tag, price = model.provider or "simulated", model.price
        listed[model.model].append(Endpoint(tag, price.input, price.output, "Simulated", parameters))
    return dict(listed)


def set_stage(compiled: Compiled, base_url: str, *, hangs: bool) -> Path:
    """Replaces the study's last rehearsal, and returns the new one's workspace."""
    paths = compiled.paths
    place = paths.rehearsal
    sources = {relative: paths.workspace.source(relative) for relative in compiled.sources.stamps}
    for relative, source in sources.items():
        if source.is_relative_to(place.resolve()):
            raise InputError(f"{relative} lies in the folder that each rehearsal replaces. Move it out.")
    if place.exists():
        shutil.rmtree(place)
    (place / "protocols").mkdir(parents=True)

    for relative, source in sources.items():
        try:
            copy = Workspace(place).source(relative)
        except ValueError:
            raise InputError(
                f"{relative} leaves the workspace and comes back. Name it from within."
            ) from None
        (copy if source.is_dir() else copy.parent).mkdir(parents=True, exist_ok=True)
        if source.is_file():
            shutil.copyfile(source, copy)

    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = 10**9
    with (place / "protocols" / f"{paths.name}.yaml").open("w", encoding="utf-8") as stream:
        stream.write(_HEADING)
        yaml.dump(_redirected(compiled.draft.document.value, base_url, hangs), stream)
    return place


def _redirected(draft: dict[str, Any], base_url: str, hangs: bool) -> dict[str, Any]:
    """Sections are rebuilt, not changed in place, since YAML aliases may share them."""

    def entry(model: dict[str, Any], speaker: str) -> dict[str, Any]:
        return model | {"base_url": base_url, "params": model.get("params", {}) | {"user": speaker}}

    return draft | {
        "models": {name: entry(model, str(name)) for name, model in draft["models"].items()},
        "roles": {
            name: role | {"model": entry(role["model"], f"{ROLE_PREFIX}{name}")}
            for name, role in draft.get("roles", {}).items()
        },
        "schedule": draft.get("schedule", {}) | {"requests_per_minute": None},
        "stop": draft["stop"] | {"deadline": None},
        "timeouts": draft.get("timeouts", {}) | {"request": HANG_SECONDS if hangs else 300},
    }
