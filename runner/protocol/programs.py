"""The templates and expressions of a draft, parsed so that they can be checked before they are run."""

from collections.abc import Iterator

from runner.protocol.draft import Draft
from runner.protocol.draft_yaml import Key
from runner.protocol.forgotten_tags import refuse_forgotten_tags
from runner.protocol.mistaken_text import refuse_mistaken_text
from runner.protocol.protocol import Protocol
from runner.protocol.schema.spec import Spec
from runner.protocol.sources import Sources
from runner.protocol.templates import Expression, Template


class Programs:
    def __init__(self, draft: Draft, sources: Sources) -> None:
        spec = draft.spec
        texts = {path: sources.add_template(path, key) for key, path in _prompt_files(spec)}
        self._prompts = [Template(text, path) for path, text in texts.items()]
        expected = spec.scorer.expected
        self._expected = None if expected is None else Template(expected, draft.place(("scorer", "expected")))
        self._templates = [*self._prompts, self._expected] if self._expected else self._prompts
        self._expressions = [
            Expression(source, draft.place(key)) for key, source in _expressions(spec) if source is not None
        ]
        self.columns = {column for template in self._templates for column in template.columns}
        self.may_shuffle = any("shuffle" in text for text in (*texts.values(), spec.model_dump_json()))

    def check_against(self, protocol: Protocol) -> None:
        """Refuses what would run with no error on these items and variables, but not as it was meant."""
        if protocol.items:
            refuse_forgotten_tags(protocol.items[0].row, self._prompts, self._expected)
        refuse_mistaken_text(protocol, [*self._templates, *self._expressions])


def _prompt_files(spec: Spec) -> Iterator[tuple[Key, str]]:
    for name, condition in spec.conditions.items():
        if condition.system:
            yield ("conditions", name, "system"), condition.system
        for path in condition.user:
            yield ("conditions", name, "user"), path
    for name, role in spec.roles.items():
        yield ("roles", name, "prompt"), role.prompt


def _expressions(spec: Spec) -> Iterator[tuple[Key, str | None]]:
    yield ("scorer", "passed"), spec.scorer.passed
    for name, measure in spec.analysis.measures.items():
        yield ("analysis", "measures", name, "value"), measure.value
        yield ("analysis", "measures", name, "among"), measure.among
    for tool, rule in spec.episode.only_if.items() if spec.episode else ():
        yield ("episode", "only_if", tool), rule
