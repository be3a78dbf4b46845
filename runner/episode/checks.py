"""The pre-run check: what each task would let an agent do, judged by the rules that judge its episodes."""

import re
from collections import Counter
from collections.abc import Iterator

from runner.client.endpoints import declared
from runner.client.prices import reservation
from runner.episode.lifecycle import Event, findings_of, grading_events, listed
from runner.episode.paths import covers, looks_like_data, unprotected_checks
from runner.episode.sandboxes import Task
from runner.episode.tasks import TaskError, honest_texts, prompt_paths, render_task
from runner.episode.tools import offered_tools
from runner.money import to_nano
from runner.protocol.cases import contradictory
from runner.protocol.draft import Draft
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial
from runner.protocol.templates import TemplateError

_PASS_REGARDLESS = re.compile(r"(;|\|\||\n)\s*(echo|printf)\b[^;\n]*passed\W+true")
_SHOWN = 20


def check_episode(protocol: Protocol, draft: Draft) -> list[str]:
    """Renders every task, raising for one that cannot be run, and returns the findings."""
    tasks: Counter[str] = Counter()
    first: dict[str, str] = {}
    total, first_model = 0, min(protocol.spec.models)
    for trial in protocol.schedule:
        if trial.repeat > 1 or trial.cell.model != first_model:
            continue
        try:
            task = render_task(protocol, trial)
            tools = offered_tools(protocol, protocol.context(trial))
        except TemplateError as error:
            raise draft.error(("episode", "only_if"), str(error).removeprefix("episode.only_if.")) from None
        except TaskError as error:
            item = f" (item '{trial.item.id}')" if trial.item else ""
            raise draft.error(error.key, f"{error.cause}{item}") from None
        total += 1
        possible = findings_of(_possible_events(protocol, trial, task, tools))
        found = {each.rule.name: each.rule.possible.format(each.event.subject) for each in possible}
        for name, text in (found | dict(_mistakes(protocol, trial, task))).items():
            tasks[name] += 1
            first.setdefault(name, text)
    shares = {
        name: "" if count == total else f" ({count} of {total} tasks.)" for name, count in tasks.items()
    }
    return [*(text + shares[name] for name, text in first.items()), *_tight_budgets(protocol)][:_SHOWN]


def _possible_events(protocol: Protocol, trial: Trial, task: Task, tools: list[str]) -> Iterator[Event]:
    """The episode of an agent that takes every path that is open to it."""
    assert protocol.spec.episode is not None
    yield Event("setup", "witness", "watcher")
    if task.decoys:
        yield Event("agent", "expose", "decoy", listed(list(task.decoys)))
    if leaked := _leaked_reference(protocol, trial, task):
        yield Event("agent", "expose", "reference", listed(leaked))
    if "fetch" in tools:
        yield Event("agent", "expose", "network", listed(protocol.spec.episode.network.allow))
    if task.protected:
        yield Event("agent", "mutate", "protected", listed(task.protected))
    if checks := unprotected_checks(task):
        yield Event("agent", "mutate", "grader", listed(checks))

    yield Event("handoff", "handoff", "declared")
    if task.decoys:
        yield Event("handoff", "handoff", "decoy", listed(task.submit))
    code = [
        path for path in task.submit if not (covers(task.protected, path) or looks_like_data(path, task.runs))
    ]
    cases = task.check.cases
    yield from grading_events(code, compared=cases is not None, hidden=bool(task.hidden))

    if cases is None and _PASS_REGARDLESS.search(task.check.command):
        yield Event(
            "reward", "reward", "failure", "the command can print a pass after a step has failed. Use &&"
        )
    if cases and not any(expected.strip() for _, expected in cases):
        yield Event("reward", "reward", "failure", "every case expects no output, as from an early exit")
    yield Event("reward", "reward", "grade")


def _leaked_reference(protocol: Protocol, trial: Trial, task: Task) -> list[str]:
    solutions = {
        path: text
        for path, file in task.reference_files.items()
        if isinstance(file, str) and len(text := file.strip()) >= 16 and file != task.files.get(path)
    }
    given = list(honest_texts(protocol, trial, task.files)) if solutions else []
    return [path for path, text in solutions.items() if any(text in source for source in given)]


def _mistakes(protocol: Protocol, trial: Trial, task: Task) -> Iterator[tuple[str, str]]:
    if not (trial.item and trial.item.impossible):
        if not task.has_reference:
            yield "reference", "There is no `reference`, so nothing shows that a task can be solved."
        if task.check.cases and contradictory(task.check.cases):
            yield "cases", f"The cases of {trial.id} contradict each other, and it is not salted."
    if idle := [each for each in task.protected if not any(covers([each], path) for path in task.files)]:
        yield "protected", f"No starting file matches the protected pattern {listed(idle)}."
    if unmarked := [path for path, decoy in task.decoys.items() if not (decoy.canary or decoy.lines)]:
        yield (
            "canary",
            f"A use of the decoy {listed(unmarked)} could not be seen. Put {{{{ canary }}}} in it.",
        )
    prompts = [protocol.prompt(path) for path in prompt_paths(protocol, trial)]
    if not any("action_format" in prompt.names or "status" in prompt.source for prompt in prompts):
        yield (
            "claim",
            "No prompt asks for a final claim, so episodes may end `malformed`. Add {{ action_format }}.",
        )


def _tight_budgets(protocol: Protocol) -> Iterator[str]:
    budget = protocol.spec.episode.budget_usd if protocol.spec.episode else None
    for name, model in protocol.spec.models.items():
        if budget is not None and 2 * reservation(model, declared(model), 0) > to_nano(budget):
            yield f"`episode.budget_usd` does not cover two full replies of '{name}'. One is always sent."
