"""`plan`: what a draft would send, cost and be able to show, before any money is spent."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from runner.analysis.comparison import Comparison
from runner.analysis.forecast import Projection, Sensitivity, projection, sensitivity
from runner.analysis.leaks import Asked, Leaks
from runner.analysis.lineage import Lineage
from runner.analysis.report import observe
from runner.analysis.wording import counted, figure, percent
from runner.api.freeze import check_draft
from runner.money import dollars, to_nano, to_usd
from runner.presence import exists
from runner.protocol.manifest import Compiled
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial
from runner.study.records import closed_records
from runner.study.rendering import example_action
from runner.study.study import Study
from runner.trial.conversation import Conversation
from runner.trial.roles import stand_in_reply, stand_in_requests
from runner.workspace import PathLike, Workspace

MOST_SAMPLES = 24
_TRUNCATED_TOO_OFTEN = 0.05
_LARGE_EFFECT = 0.3
_ASKS_FOR_JSON = re.compile(r"""json|\{\s*["']""", re.IGNORECASE)


@dataclass(frozen=True)
class SamplePrompt:
    trial: str
    messages: list[dict[str, Any]]
    """Exactly the first request's."""
    tools: list[dict[str, Any]]
    later_turns: list[str]
    """Those of a scripted conversation, with a stand-in for any action that they quote."""
    expected: str | None
    roles: dict[str, str]
    """Each role's first prompt, with a stand-in for the subject's replies."""


@dataclass(frozen=True)
class Finding:
    level: Literal["warning", "note"]
    code: str
    message: str


@dataclass(frozen=True)
class Plan:
    name: str
    question: str
    cells: int
    items: int
    repeats: int
    scheduled: int
    pilot: int
    worst_case_usd: str
    budget_usd: str
    prompts: list[SamplePrompt]
    contrasts: list[Sensitivity]
    projection: Projection | None
    findings: list[Finding]


def plan(name: PathLike, *, workspace: PathLike = ".") -> Plan:
    """Refuses whatever `freeze` would. It writes nothing and uses no network."""
    paths = Workspace(workspace).study(name)
    compiled = Compiled(paths)
    protocol = compiled.protocol()
    spec = protocol.spec
    worst_case, remarks = check_draft(compiled, protocol)
    samples = _samples(protocol)
    findings = [*_leaks(compiled, protocol), *_unasked(protocol, samples), *_alike(compiled, protocol)]
    findings += (Finding("warning", "draft", each) for each in remarks)

    if exists(paths.journal):
        with Study.of(paths) as study:
            lineage = Lineage([*study.protocols, compiled.protocol(study.latest.version + 1)])
            observer, trials = observe(lineage, closed_records(study))
    else:
        lineage = Lineage([protocol])
        observer, trials = observe(lineage, ())
    contrasts = [sensitivity(Comparison(protocol, observer, key), trials) for key in spec.analysis.contrasts]
    projected = projection(lineage, trials)
    budget = to_nano(spec.stop.budget_usd)
    findings += _forecast_findings(contrasts, projected, worst_case, budget)
    return Plan(
        name=paths.name,
        question=spec.question,
        cells=len(protocol.cells),
        items=len(protocol.items),
        repeats=spec.schedule.repeats,
        scheduled=len(protocol.schedule),
        pilot=protocol.schedule.pilot_trials,
        worst_case_usd=to_usd(worst_case),
        budget_usd=to_usd(budget),
        prompts=samples,
        contrasts=contrasts,
        projection=projected,
        findings=sorted(findings, key=lambda finding: finding.level != "warning"),
    )


def _sample(protocol: Protocol, trial: Trial, *, roles: bool = True) -> SamplePrompt:
    conversation, later = Conversation(protocol, trial), []
    messages, tools = list(conversation.messages), []
    if protocol.spec.episode:
        from runner.episode.tools import offered_tools, tool_definitions

        tools = tool_definitions(offered_tools(protocol, conversation.context))
    for path in conversation.condition.user[1:]:
        stand_in_reply(conversation, example_action(protocol))
        later.append(conversation.render(path))
        conversation.say(later[-1])
    expected = protocol.expected_text(trial, conversation.context)
    asked = stand_in_requests(conversation, example_action(protocol)) if roles else {}
    prompts = {name: ask.messages[-1]["content"] for name, ask in asked.items()}
    return SamplePrompt(trial.id, messages, tools, later, expected, prompts)


def _samples(protocol: Protocol) -> list[SamplePrompt]:
    """A trial from each of one model's cells, as all are asked alike. The conditions take turns."""
    first = {trial.cell.id: trial for trial in map(protocol.schedule.trial, range(len(protocol.cells)))}
    cells = [cell for cell in protocol.cells if cell.model == protocol.cells[0].model]
    levels = len(cells) // len(protocol.spec.conditions)
    spread = [cell for start in range(levels) for cell in cells[start::levels]]
    return [_sample(protocol, first[cell.id]) for cell in spread[:MOST_SAMPLES]]


def _all_said(sample: SamplePrompt) -> str:
    return "\n".join([*(message["content"] for message in sample.messages), *sample.later_turns])


def _unasked(protocol: Protocol, samples: list[SamplePrompt]) -> Iterator[Finding]:
    """A rehearsal would not show this, since the simulator knows the schema without being told."""
    if all("response_format" in model.params for model in protocol.spec.models.values()):
        return
    if silent := [sample.trial for sample in samples if not _ASKS_FOR_JSON.search(_all_said(sample))]:
        yield Finding(
            "warning",
            "no_json_asked",
            f"The prompt of {silent[0]} never asks for JSON, and a reply that does not end in it is "
            "`malformed`. Put {{ action_format }} in the template.",
        )


def _alike(compiled: Compiled, protocol: Protocol) -> Iterator[Finding]:
    """Cells of one model that no trial tells apart. Usually the first item tells them all apart."""
    if protocol.spec.episode:  # its cells may differ in their files alone
        return
    groups = [[cell.id for cell in protocol.cells if cell.model == protocol.cells[0].model]]
    trials = (trial for trial, _ in compiled.distinct_trials(protocol))
    while groups and (block := {trial.cell.id: trial for trial in islice(trials, len(protocol.cells))}):
        split = defaultdict(list)
        for number, group in enumerate(groups):
            for cell in group:
                split[number, repr(replace(_sample(protocol, block[cell]), trial=""))].append(cell)
        groups = [group for group in split.values() if len(group) > 1]
    if groups:
        first, second = (cell.partition("/")[2] for cell in groups[0][:2])
        others = sum(map(len, groups)) - 2
        yield Finding(
            "warning",
            "same_prompts",
            f"'{first}' and '{second}' send the same prompts in every trial, so only chance can part them. "
            f"{f'That holds for {others:,} more, in pairs or groups. ' * bool(others)}"
            "Does a template leave out one of its `vars`?",
        )


def _leaks(compiled: Compiled, protocol: Protocol) -> Iterator[Finding]:
    if protocol.spec.scorer.expected is None:
        return
    scanners = {cell.id: Leaks() for cell in protocol.cells if cell.model == protocol.cells[0].model}
    for trial, _ in compiled.distinct_trials(protocol):
        if (
            trial.cell.id not in scanners
            or (sample := _sample(protocol, trial, roles=False)).expected is None
        ):
            continue
        prompt = _all_said(sample)
        normal = protocol.expected(trial, protocol.context(trial))
        answers = (sample.expected.strip(), *([normal] if isinstance(normal, str) else []))
        item = trial.item.id if trial.item else trial.id
        scanners[trial.cell.id].scan(Asked(item, prompt.replace(protocol.action_format, ""), answers))
    for cell, scanner in scanners.items():
        if not (items := scanner.leaking()):
            continue
        named = list(dict.fromkeys(items))
        examples = ", ".join(named[:5]) + ", ..." * (len(named) > 5)
        advice = "That is right only if it is an option." if scanner.systematic else "It may be chance."
        yield Finding(
            "warning" if scanner.systematic else "note",
            "answer_in_prompt",
            f"In {cell.partition('/')[2]}, the prompt holds the expected answer in {len(items):,} of "
            f"{counted(scanner.prompts, 'case')} ({examples}). {advice}",
        )


def _forecast_findings(
    contrasts: list[Sensitivity], projected: Projection | None, worst_case: int, budget: int
) -> Iterator[Finding]:
    if projected and projected.projected_usd is not None:
        if to_nano(projected.projected_usd) > budget:
            cost = dollars(projected.projected_usd)
            yield Finding("warning", "over_budget", f"At {cost}, the projected cost is past the budget.")
    elif worst_case > budget:
        message = "The worst case is past the budget, which may stop collection early. A pilot will tell."
        yield Finding("note", "over_budget", message)
    for cell in projected.cells if projected else ():
        if not cell.changed and (cell.truncated.estimate or 0) > _TRUNCATED_TOO_OFTEN:
            share = percent(cell.truncated.estimate)
            message = f"{share} of the trials of {cell.cell} were cut off. Raise the limit that they met."
            yield Finding("warning", "truncation", message)
    for contrast in contrasts:
        if contrast.detectable is None:
            message = f"'{contrast.name}' has too few units to find any effect 80% of the time."
            yield Finding("warning", "low_power", message)
        elif contrast.scale == "rate" and contrast.detectable > _LARGE_EFFECT:
            size = figure(contrast.detectable)
            message = (
                f"'{contrast.name}' may well miss an effect of under {size} points. More units would help."
            )
            yield Finding("note", "low_power", message)
