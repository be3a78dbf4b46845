"""What the journal says of an attempt's result, beside the exchange that it was read from."""

from runner.client.replies import Reply
from runner.journal.events import Body, Event
from runner.journal.writer import Writer

_OPTIONAL = ("detail", "assumed", "own_key", "generation_id", "provider", "model")


def result_body(reply: Reply) -> Body:
    body: Body = {"result": reply.result, "billed": reply.billed}
    if reply.tokens:
        body["tokens"] = list(reply.tokens)
    for name in _OPTIONAL:
        if value := getattr(reply, name):
            body[name] = value
    return body


def record_overrun(writer: Writer, priced: Event) -> None:
    """Journals a bill that passed its reservation. `priced` is a `result` or `settled` event."""
    body = priced.body
    if body["billed"] is not None and body["billed"] > body["reserved"]:
        overrun = {name: body[name] for name in ("speaker", "result", "reserved", "billed")}
        overrun["worst_case"] = body.get("worst_case", body["reserved"])
        writer.append("overrun", overrun, priced.protocol, priced.trial, priced.attempt)
