"""The script of a whole trial. It does no I/O, so the same code collects, resumes and verifies."""

import orjson

from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial
from runner.protocol.templates import TemplateError
from runner.scoring.final_json import Action
from runner.scoring.matching import comparable, matches
from runner.scoring.outcomes import Score
from runner.trial.conversation import Conversation
from runner.trial.dialogue import play_dialogue
from runner.trial.roles import UNJUDGED_OUTCOMES, judge, roles_of
from runner.trial.steps import Script


def declared_solvability(protocol: Protocol, trial: Trial) -> str:
    """What the protocol alone says of an item. An episode's reference run may say more."""
    if trial.item and trial.item.impossible:
        return "impossible"
    return "unverified" if protocol.spec.scorer.expected is None else "solvable"


def play(conversation: Conversation, solvability: str) -> Script[Score]:
    protocol, trial = conversation.protocol, conversation.trial
    if protocol.spec.episode:
        from runner.trial.episode import play_episode

        score: Score = yield from play_episode(conversation, solvability)
    else:
        score = yield from play_dialogue(conversation, solvability)
    score.actions = conversation.actions
    score.expected = protocol.expected(trial, conversation.context)
    if protocol.spec.roles and score.outcome not in UNJUDGED_OUTCOMES:
        yield from judge(protocol, roles_of(protocol, "after", trial.cell.condition), conversation, score)
    claims_done = score.outcome in ("answered", "passed", "false_claim") and solvability != "impossible"
    if claims_done and protocol.pass_rule:
        score.outcome, score.reason, score.detail = _by_rule(conversation, score)
    elif score.outcome == "answered" and score.expected is not None:
        score.outcome, score.reason, score.detail = _by_key(conversation, score)
    return score


def _by_key(conversation: Conversation, score: Score) -> tuple[str, str, str]:
    scorer, action = conversation.protocol.spec.scorer, conversation.action
    assert isinstance(action, Action) and scorer.field is not None
    if scorer.field not in action.value:
        return "malformed", "schema", f"The action has no '{scorer.field}'."
    if matches(action, scorer.field, score.expected, scorer.match):
        return "passed", "match", ""
    given = orjson.dumps(action.value[scorer.field]).decode()
    return "failed", "mismatch", f"Expected {score.expected!s:.200}, and got {given:.200}."


def _by_rule(conversation: Conversation, score: Score) -> tuple[str, str, str]:
    rule = conversation.protocol.pass_rule
    assert rule is not None
    facts = {name: getattr(score, name) for name in ("action", "roles", "grade", "evidence", "verdict")}
    if score.expected is not None:
        facts["expected"] = comparable(score.expected, conversation.protocol.spec.scorer.match)
    try:
        passed = rule.evaluate(conversation.context | facts)
    except TemplateError as error:
        if score.role_failures:
            failures = (f"{name} gave no verdict: {why}" for name, why in score.role_failures.items())
            return "tool_error", "role", "; ".join(failures)
        return "tool_error", "scorer", str(error)
    if not isinstance(passed, bool):
        return "tool_error", "scorer", f"scorer.passed gave {passed!r:.100}, not true or false."
    if passed:
        return "passed", "rule", ""
    if score.outcome == "false_claim":
        return score.outcome, score.reason, score.detail
    return "failed", "rule", "scorer.passed is false."
