"""Renders every prompt and expected value of a draft, so that mistakes surface before money is spent."""

import orjson

from runner.protocol.examples import example_of
from runner.protocol.manifest import Compiled
from runner.protocol.protocol import Protocol
from runner.protocol.templates import Template, TemplateError
from runner.scoring.final_json import Action
from runner.trial.conversation import Conversation
from runner.trial.worst_case import walk_through


def example_action(protocol: Protocol) -> Action:
    scorer = protocol.spec.scorer
    value = example_of({"type": "object", **scorer.action})
    value = (value if isinstance(value, dict) else {}) | ({"status": "done"} if scorer.status else {})
    return Action(value, orjson.dumps(value).decode())


def render_all(compiled: Compiled, protocol: Protocol) -> int:
    """Returns the worst-case cost of the whole schedule, in nano-dollars."""
    example, total = example_action(protocol), 0
    source, checked = protocol.spec.scorer.expected, None
    by_cell = source is not None and "vars" in Template(source, "scorer.expected").names
    for trial, repeats in compiled.distinct_trials(protocol):
        try:
            conversation = Conversation(protocol, trial)
            if not conversation.messages[-1]["content"].strip():
                raise TemplateError(f"{conversation.condition.user[0]}: the prompt comes out empty.")
            block = trial.position // len(protocol.cells)
            if by_cell or block != checked:
                _check_expected(compiled, conversation)
                checked = block
            total += repeats * walk_through(conversation, example)
        except TemplateError as error:
            raise compiled.item_error(protocol, trial, error) from None
    return total


def _check_expected(compiled: Compiled, conversation: Conversation) -> None:
    protocol, trial = conversation.protocol, conversation.trial
    try:
        protocol.expected(trial, conversation.context)
    except TemplateError as error:
        place = compiled.draft.place(("scorer", "expected"))
        raise TemplateError(str(error).replace("scorer.expected", place, 1)) from None
    except ValueError as error:
        cause = compiled.draft.error(("scorer", "expected"), str(error))
        raise compiled.item_error(protocol, trial, cause) from None
