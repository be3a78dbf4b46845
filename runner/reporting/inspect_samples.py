"""One trial as a sample of an Inspect log."""

from contextlib import suppress
from typing import Any

import orjson

from runner.analysis.measures import UNSCORED
from runner.analysis.observations import UNSOLVABLE
from runner.client.replies import Reply
from runner.protocol.protocol import ROLE_PREFIX
from runner.reporting.explanations import why
from runner.reporting.rows import Row
from runner.reporting.transcripts import Transcript
from runner.trial.steps import Ask, Delivered, Message

Json = dict[str, Any]

_METADATA = (
    *("trial", "cell", "model", "condition", "factors", "item", "outcome", "reason", "solvability"),
    *("item_columns", "usage", "roles", "role_failures", "labels", "verdict", "grade", "evidence"),
    *("version", "protocol", "pilot", "simulated"),
)
_SUMMARY = ("id", "epoch", "target", "scores", "model_usage", "started_at", "completed_at", "total_time")
_SUMMARY_CHARACTERS = 300


def sample(name: str, row: Row, transcript: Transcript, *, graded: bool) -> Json:
    messages = list(map(_message, transcript.messages))
    events = _events(transcript)
    spoken = [event for event in events if event["event"] == "model" and not event["role"]]
    opening = next((n for n, each in enumerate(messages) if each["role"] == "assistant"), len(messages))
    expected = row["expected"]
    built: Json = {
        "id": name,
        "epoch": row["repeat"],
        "input": messages[:opening],
        "target": "" if expected is None else expected,
        "messages": messages,
        "output": spoken[-1]["output"] if spoken else {},
        "scores": _scores(row, graded=graded),
        "metadata": {key: row[key] for key in _METADATA if key in row},
        "events": events,
        "events_data": {"messages": list(map(_message, _last_input(transcript))), "calls": []},
        "model_usage": {},
        "total_time": row["usage"]["seconds"],
    }
    for event in events:
        if event["event"] == "model":
            add_usage(built["model_usage"], {event["model"]: event["output"]["usage"]})
    if transcript.events:
        built["started_at"], built["completed_at"] = transcript.events[0].at, transcript.events[-1].at
        for scorer, score in built["scores"].items():
            at = built["completed_at"]
            events.append(_event("score", at, scorer=scorer, score=score, target=built["target"]))
    if row["outcome"] in UNSCORED:
        message = f"{row['outcome']}: {why(row)}"
        built["error"] = {"message": message, "traceback": message, "traceback_ansi": ""}
    return built


def summary(built: Json) -> Json:
    """What the viewer lists before it loads a sample."""
    return {
        **{key: built[key] for key in _SUMMARY if key in built},
        "input": built["input"][-1]["content"][:_SUMMARY_CHARACTERS],
        "metadata": {key: built["metadata"][key] for key in ("trial", "outcome", "reason")},
        "error": built.get("error", {}).get("message"),
        "completed": True,
        "message_count": len(built["messages"]),
    }


def add_usage(totals: Json, more: Json) -> None:
    for model, usage in more.items():
        total = totals.setdefault(model, {})
        for kind, count in (usage or {}).items():
            total[kind] = total.get(kind, 0) + count


def _scores(row: Row, *, graded: bool) -> Json:
    """Only a trial that counts in the pass rate has `passed`, so that Inspect's mean agrees with ours."""
    if row["outcome"] in UNSCORED:
        return {}
    answer = row["action"] and orjson.dumps(row["action"]).decode()
    scores: Json = {}
    if graded and row["solvability"] not in UNSOLVABLE:
        value = "C" if row["outcome"] == "passed" else "I"
        scores["passed"] = {"value": value, "answer": answer, "explanation": why(row)}
    scores["outcome"] = {"value": row["outcome"], "answer": answer, "explanation": why(row)}
    known = {name: value for name, value in row["measures"].items() if value is not None}
    return scores | {f"measures.{name}": {"value": value} for name, value in known.items()}


def _last_input(transcript: Transcript) -> list[Message]:
    """Each of the subject's requests held a prefix of this."""
    asks = (step for step, _ in reversed(transcript.steps) if isinstance(step, Ask))
    return next((ask.messages for ask in asks if not ask.speaker.startswith(ROLE_PREFIX)), [])


def _event(kind: str, at: str, **fields: Any) -> Json:
    return {"event": kind, "timestamp": at, "working_start": 0, **fields}


def _events(transcript: Transcript) -> list[Json]:
    times = {event.seq: event.at for event in transcript.events}
    said = transcript.messages
    events = []
    for step, answer in transcript.steps:
        if not (isinstance(step, Ask) and isinstance(answer, Delivered)):
            continue
        role = step.speaker.removeprefix(ROLE_PREFIX) if step.speaker.startswith(ROLE_PREFIX) else None
        output, at = _output(step, answer), times[answer.seq]
        request = {
            "input": list(map(_message, step.messages)) if role else [],
            # The subject's history is stored once, in `events_data`.
            "input_refs": None if role else [[0, len(step.messages)]],
            "tools": [],
            "tool_choice": "auto" if step.tools else "none",
            "config": {"max_tokens": step.model.max_tokens},
        }
        events.append(_event("model", at, model=step.model.model, role=role, output=output, **request))
        calls = output["choices"][0]["message"].get("tool_calls", ())
        results = said[len(step.messages) + 1 :][: len(calls)] if role is None else []
        for call, result in zip(calls, results, strict=False):
            if result["role"] == "tool":
                asked = {key: call[key] for key in ("id", "function", "arguments")}
                events.append(_event("tool", at, result=result["content"], **asked))
    return events


def _output(ask: Ask, answer: Delivered) -> Json:
    reply, usage = answer.reply, None
    if tokens := reply.tokens:
        usage = {
            "input_tokens": tokens.prompt - tokens.cached,  # Inspect counts cached tokens apart
            "input_tokens_cache_read": tokens.cached,
            "output_tokens": tokens.completion,
            "reasoning_tokens": tokens.reasoning,
            "total_tokens": tokens.prompt + tokens.completion,
        }
    message = _message(reply.as_message() | {"reasoning": reply.reasoning})
    return {
        "model": reply.model or ask.model.model,
        "choices": [{"message": message, "stop_reason": _stop_reason(reply)}],
        "completion": reply.content,
        "usage": usage,
        "time": answer.seconds,
    }


def _stop_reason(reply: Reply) -> str:
    if reply.refused:
        return "content_filter"
    return "max_tokens" if reply.truncated else "tool_calls" if reply.tool_calls else "stop"


def _message(message: Message) -> Json:
    text = message["content"] or ""
    converted: Json = {"role": message["role"], "content": text}
    if reasoning := message.get("reasoning"):
        converted["content"] = [{"type": "reasoning", "reasoning": reasoning}, {"type": "text", "text": text}]
    if calls := message.get("tool_calls"):
        converted["tool_calls"] = list(map(_tool_call, calls))
    if "tool_call_id" in message:
        converted["tool_call_id"] = message["tool_call_id"]
    return converted


def _tool_call(call: Json) -> Json:
    function = call["function"]
    converted = {"id": call["id"], "function": function["name"], "type": "function"}
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        if isinstance(arguments := orjson.loads(function["arguments"]), dict):
            orjson.dumps([[[[[[[[[[arguments]]]]]]]]]])  # as deep as they will lie in the log
            return converted | {"arguments": arguments}
    return converted | {"arguments": {}, "parse_error": f"Not a JSON object: {function['arguments']}"}
