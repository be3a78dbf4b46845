"""What amendments mean for the analysis: which versions may be pooled, and what is post hoc."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from runner.analysis.reading import might_read, names_read
from runner.analysis.results import Amendment
from runner.analysis.selectors import picks_cell
from runner.protocol.differences import differences
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Cell
from runner.protocol.schema.analysis import Contrast, Measure


class Era(NamedTuple):
    """Equal for versions that treat a cell alike. Each part numbers the forms that it has taken."""

    model: int
    condition: int
    scoring: int


def _model(protocol: Protocol, name: str) -> Any:
    return protocol.spec.models[name].model_dump(mode="json", exclude={"price"})


def _role(protocol: Protocol, name: str) -> Any:
    if (role := protocol.spec.roles.get(name)) is None:
        return None
    entry = role.model_dump(mode="json", exclude={"prompt": True, "conditions": True, "model": {"price"}})
    return entry, protocol.manifest["files"][role.prompt]


def _condition(protocol: Protocol, name: str) -> Any:
    """All that the subject is told, with prompts known by their contents and not their paths."""
    spec, condition = protocol.spec, protocol.spec.conditions[name]
    prompts = [path and protocol.manifest["files"][path] for path in (condition.system, *condition.user)]
    users = [key for key, role in spec.roles.items() if role.when == "each_turn" and role.joins(name)]
    return prompts, condition.vars, [_role(protocol, user) for user in users]


def _scoring(protocol: Protocol) -> Any:
    spec, episode = protocol.spec, protocol.spec.episode
    judges = [name for name in spec.roles if might_read(spec.scorer.passed or "0", "roles", name)]
    shared_folders = [episode.folder, episode.grader.folder] if episode else []
    return (
        spec.scorer.model_dump(mode="json"),
        [_role(protocol, judge) for judge in judges],
        episode,
        protocol.root_digest,
        [protocol.manifest["folders"].get(path) for path in shared_folders],
    )


def _design(protocol: Protocol) -> Any:
    """What every contrast rests on."""
    spec, items = protocol.spec, protocol.manifest["items"]
    schedule = (spec.schedule.seed, spec.schedule.repeats, spec.schedule.pilot)
    tasks = items and items["digest"], protocol.manifest["folders"]
    return tasks, schedule, spec.analysis.alpha, spec.analysis.unit, _scoring(protocol)


def _sources(measure: Measure) -> list[str]:
    return [source for source in (measure.value, measure.among) if source is not None]


def roles_read(protocol: Protocol, name: str) -> list[str]:
    """The roles whose verdicts a measure might read."""
    measure = protocol.spec.analysis.measures.get(name)
    sources = _sources(measure) if measure else []
    return [role for role in protocol.spec.roles if any(might_read(each, "roles", role) for each in sources)]


def _measure(protocol: Protocol, name: str) -> Any:
    if (measure := protocol.spec.analysis.measures.get(name)) is None:
        return None
    roles = roles_read(protocol, name)
    return measure, [(_role(protocol, role), protocol.spec.roles[role].conditions) for role in roles]


class Lineage:
    def __init__(self, protocols: Sequence[Protocol]) -> None:
        self.protocols = protocols
        self.latest = protocols[-1]
        self._forms: dict[tuple[str, str], list[Any]] = {}
        self._eras: dict[tuple[int, str, str], Era] = {}
        for protocol in protocols:
            self._number_eras(protocol)
        informed = [
            (old, new) for old, new in pairwise(protocols) if (new.amendment or {}).get("beyond_pilot")
        ]
        # The last version whose author can have seen nothing but the pilot.
        self.registered = informed[0][0] if informed else self.latest
        analysis = self.latest.spec.analysis
        self.post_hoc_measures = {
            name
            for name, measure in analysis.measures.items()
            if any("labels" in names_read(source) for source in _sources(measure))
            or any(_measure(old, name) != _measure(new, name) for old, new in informed)
        }
        self.post_hoc_contrasts = {
            name
            for name, contrast in analysis.contrasts.items()
            if contrast.measure in self.post_hoc_measures
            or any(self._contrast(old, name) != self._contrast(new, name) for old, new in informed)
        }

    def era(self, protocol: Protocol, cell: Cell) -> Era:
        key = (protocol.version, cell.model, cell.condition)
        if key not in self._eras:
            self._number_eras(protocol)
        return self._eras[key]

    def _number_eras(self, protocol: Protocol) -> None:
        def number(part: str, name: str, form: Any) -> int:
            forms = self._forms.setdefault((part, name), [])
            if form not in forms:
                forms.append(form)
            return forms.index(form)

        scoring = number("scoring", "", _scoring(protocol))
        models = {name: number("model", name, _model(protocol, name)) for name in protocol.spec.models}
        for condition in protocol.spec.conditions:
            form = number("condition", condition, _condition(protocol, condition))
            for name, model in models.items():
                self._eras[protocol.version, name, condition] = Era(model, form, scoring)

    def _contrast(self, protocol: Protocol, name: str) -> Any:
        if (contrast := protocol.spec.analysis.contrasts.get(name)) is None:
            return None
        return (
            contrast,
            _design(protocol),
            _measure(protocol, contrast.measure),
            self._arms(protocol, contrast),
        )

    def _arms(self, protocol: Protocol, contrast: Contrast) -> list[dict[str, Era]]:
        return [
            {cell.id: self.era(protocol, cell) for cell in protocol.cells if picks_cell(side, cell)}
            for side in (contrast.a, contrast.b)
            if isinstance(side, dict)
        ]

    def dropped_contrasts(self) -> list[str]:
        return [
            n for n in self.registered.spec.analysis.contrasts if n not in self.latest.spec.analysis.contrasts
        ]

    def amendments(self) -> list[Amendment]:
        disclosed = ("parent", "reason", "head", "outcomes", "beyond_pilot")
        return [
            Amendment(
                version=new.version,
                hash=new.hash,
                changed=[line.partition(":\n")[0] for line in differences(old, new)],
                **{key: (new.amendment or {})[key] for key in disclosed},
            )
            for old, new in pairwise(self.protocols)
        ]
