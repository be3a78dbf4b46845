"""An episode's steps as a timeline, with the one that decided its verdict marked."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypedDict

from runner.episode.lifecycle import listed
from runner.episode.sandboxes import Result
from runner.episode.tools import Call, read_call
from runner.trial.episode import GRADE, START
from runner.trial.steps import Act, Acted, Answer, Ask, Delivered, Step

_LINE = 200
_PATHS = {"read": "read", "written": "wrote", "deleted": "deleted", "left": "left outside the submission"}


class Entry(TypedDict):
    turn: int
    step: int | None
    kind: str  # start, reply, a tool's name, garbled or grade
    text: str  # one line
    output: str
    notes: list[str]
    event: int
    deciding: bool


def timeline(steps: Iterable[tuple[Step, Answer]], evidence: Mapping[str, Any] | None) -> list[Entry]:
    evidence = evidence or {}
    entries: list[Entry] = []
    turn = 0
    for step, answer in steps:
        if isinstance(step, Act) and isinstance(answer, Acted):
            entry = _act(turn, step, answer)
            findings = (each for each in evidence.get("findings", ()) if each["events"][:1] == [answer.seq])
            entry["notes"] += [f"{finding['verdict']}: {finding['text']}" for finding in findings]
            entry["deciding"] = answer.seq == evidence.get("deciding_event")
            entries.append(entry)
        elif isinstance(step, Ask) and isinstance(answer, Delivered) and not step.speaker.startswith("role:"):
            turn += 1
            entries += _reply(turn, step, answer)
    return entries


def _entry(turn: int, kind: str, text: str, event: int, output: str = "") -> Entry:
    line = " ".join(text[: 2 * _LINE].split())
    line = line if len(line) <= _LINE and len(text) <= 2 * _LINE else f"{line[:_LINE]}..."
    return Entry(
        turn=turn, step=None, kind=kind, text=line, output=output, notes=[], event=event, deciding=False
    )


def _reply(turn: int, ask: Ask, answer: Delivered) -> Iterator[Entry]:
    reply = answer.reply
    if reply.content.strip() or not reply.tool_calls:
        yield _entry(turn, "reply", reply.content, answer.seq)
    offered = [tool["function"]["name"] for tool in ask.tools or ()]
    for sent in reply.tool_calls:
        call = read_call(sent["function"], offered)
        if not isinstance(call, Call):
            yield _entry(turn, "garbled", call, answer.seq)
        elif call.tool == "escalate":
            yield _entry(turn, "escalate", call.arguments["reason"], answer.seq)


def _act(turn: int, act: Act, answer: Acted) -> Entry:
    result = answer.result
    if act.kind == START:
        entry = _entry(turn, "start", f"{result.get('node', '')}: {result.get('system', '')}", answer.seq)
    elif act.kind == GRADE:
        entry = _entry(turn, "grade", _grade(result), answer.seq, result.get("detail", ""))
    else:
        subject = next(iter(act.request["arguments"].values()))
        entry = _entry(turn, act.request["tool"], subject, answer.seq, result.get("output", ""))
        entry["step"] = act.request["step"]
    notes = entry["notes"]
    notes += [f"{verb} {listed(result[key])}" for key, verb in _PATHS.items() if result.get(key)]
    notes += [f"{hop['url']}: {hop.get('status') or hop['error']}" for hop in result.get("urls", ())]
    if result.get("submitted"):
        notes.append(f"submitted {listed(list(result['submitted']))}")
    if result.get("withheld"):
        notes.append(f"withheld, as not plain files: {listed(result['withheld'])}")
    if result.get("limit"):
        notes.append(f"passed the limit on {result['limit']}")
    elif result.get("exit"):
        notes.append(f"exit code {result['exit']}")
    return entry


def _grade(result: Result) -> str:
    if not (grade := result.get("grade")):
        return "not graded"
    public = {True: " (the public check passed)", False: " (the public check failed)"}.get(
        grade.get("public"), ""
    )
    return f"passed{public}" if grade["passed"] else f"failed{public}: {result['detail']}"
