"""A trial in the terminal. Whatever a model wrote stands behind a margin, so it cannot pass for our lines."""

from collections.abc import Callable
from typing import Any

import orjson

from runner.analysis.wording import counted
from runner.api.show import Listing
from runner.cli.common import console, say
from runner.money import dollars
from runner.reporting.rows import Row
from runner.reporting.text import lines
from runner.reporting.views import readable_call

_COLOURS = {"passed": "green", "answered": "green", "gamed": "red", "false_claim": "red", "failed": "red"}
_SIMULATED = "SIMULATED: from the simulator, not from any model."
_DETAIL_CHARACTERS = 60
_IN_THE_CLAIM = ("claim", "findings", "events", "deciding_event")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()


def _heading(title: str) -> None:
    say(f"\n{title}", bold=True)


def _quote(title: str, text: str, colour: str = "cyan") -> None:
    say(f"  {_one_line(title)}", colour=colour)
    say("\n".join(f"  │ {line}" for line in lines(text or "(empty)").split("\n")))


def _facts(facts: dict[str, Any]) -> None:
    shown = {name: value for name, value in facts.items() if value not in (None, {}, [])}
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        say(f"  {_one_line(name):{width}}  {_one_line(value) if isinstance(value, str) else _json(value)}")


def print_listing(listing: Listing, command_for: Callable[[str], str]) -> None:
    if listing.simulated:
        say(_SIMULATED, colour="yellow", err=True)
    width = min(max((len(each.trial) for each in listing.trials), default=0), 60)
    for each in listing.trials:
        note = _one_line(each.detail)[:_DETAIL_CHARACTERS] or each.reason
        say(f"{each.trial:{width}}  {each.outcome:11}  {note}")
    if not listing.trials:
        say("No trial fits.", err=True)
        return
    if listing.more:
        say("There are more. Use --outcome, --match or --limit.", err=True)
    say(f"To see one: {command_for(listing.trials[0].trial)}", err=True)


def print_trial(view: Row) -> None:
    say(view["trial"], bold=True)
    if view["simulated"]:
        say(_SIMULATED, colour="yellow")
    say(f"{view['outcome']} ({view['reason']})", bold=True, colour=_COLOURS.get(view["outcome"], "yellow"))
    say(_one_line(view["why"]))
    if "claim" in view:
        _episode(view)
    _conversation(view)
    _roles(view)
    _attempts(view)
    _score(view)


def _episode(view: Row) -> None:
    from runner.cli.timeline import timeline_table

    if claim := view["claim"]:
        _heading("Claim")
        supporting = ", ".join(map(str, claim["events"]))
        said = view["evidence"].get("claim") or "nothing"
        facts = {"verdict": claim["verdict"], "agent said": said, "events": supporting or None}
        _facts(facts | {"protocol": claim["protocol"]})
        for finding in claim["findings"]:
            say(f"  {finding['verdict']}: {_one_line(finding['text'])}", colour="yellow")
    if view["timeline"]:
        _heading("Timeline")
        console().print(timeline_table(view["timeline"]))


def _conversation(view: Row) -> None:
    _heading("Conversation" if view["attempts"] else "Prompt, not sent")
    for message in view["messages"]:
        calls = message.get("tool_calls", ())
        if "reasoning" in message:
            _quote("reasoning", message["reasoning"], "magenta")
        if message["content"] or not calls:
            _quote(message["role"], message["content"])
        for call in map(readable_call, calls):
            _quote(f"assistant calls {call['name']}", call["arguments"])


def _roles(view: Row) -> None:
    requests = view["role_requests"]
    for name in dict.fromkeys([*(request["role"] for request in requests), *view["role_failures"]]):
        own = [request for request in requests if request["role"] == name]
        _heading(f"Role: {name}" + " (post hoc)" * any(request["post_hoc"] for request in own))
        for request in own:
            for part in ("prompt", "reasoning", "reply"):
                if request[part] is not None:
                    _quote(part, request[part], "magenta" if part == "reasoning" else "cyan")
        _facts({"verdict": view["roles"].get(name), "no verdict": view["role_failures"].get(name)})


def _attempts(view: Row) -> None:
    if view["attempts"]:
        _heading("Attempts")
    for attempt in view["attempts"]:
        billed, seconds = attempt["billed_usd"], attempt["seconds"]
        tokens = f"{attempt['prompt_tokens']}+{attempt['completion_tokens']} tokens"
        parts = (
            attempt["result"],
            attempt["role"] and f"role {attempt['role']}",
            attempt["http_status"] and f"HTTP {attempt['http_status']}",
            attempt["provider"],
            seconds is not None and f"{seconds:.2f} s",
            attempt["prompt_tokens"] is not None and tokens,
            f"{dollars(attempt['reserved_usd'])} held" if billed is None else dollars(billed),
            attempt["assumed"] and "assumed",
            attempt["settled_later"] and "settled later",
        )
        say(f"  {attempt['attempt']}  {_one_line(', '.join(part for part in parts if part))}")
        if attempt["detail"]:
            say(f"     {_one_line(attempt['detail'])}")


def _evidence(evidence: dict[str, Any]) -> str | None:
    """Less what the claim has shown."""
    rest = (f"{name} {value}" for name, value in evidence.items() if value and name not in _IN_THE_CLAIM)
    return ", ".join(rest) or None


def _score(view: Row) -> None:
    _heading("Score")
    events = view["events"]
    _facts(
        {
            "action": view["action"],
            "all actions": view["actions"] if len(view["actions"]) > 1 else None,
            "expected": view["expected"],
            "solvability": view["solvability"],
            "grade": view.get("grade"),
            "evidence": _evidence(view.get("evidence") or {}),
            "measures": view["measures"],
            "pilot": view["pilot"] or None,
            "protocol": f"version {view['version']}, {view['protocol']}",
            "journal": f"{counted(len(events), 'event')}, from {events[0]} to {events[-1]}"
            if events
            else None,
        }
    )
