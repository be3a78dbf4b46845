"""Attempts of unknown cost, and the events that settle them."""

from dataclasses import dataclass

from sqlalchemy import func

from runner.client.books import Generation
from runner.errors import InputError
from runner.journal.database import events
from runner.journal.events import Body
from runner.journal.writer import Writer
from runner.money import to_usd
from runner.protocol.schema.model import Model
from runner.study.study import Study
from runner.trial.results import record_overrun

ALL = "all"


@dataclass(slots=True)
class Hold:
    seq: int
    """The `result` event that left the cost unknown."""
    protocol: str | None
    trial: str | None
    attempt: int | None
    body: Body
    model: Model

    @property
    def generation_id(self) -> str | None:
        """What it can be looked up by. Only OpenRouter keeps such books."""
        return self.body.get("generation_id") if self.model.api == "openrouter" else None


def open_holds(study: Study) -> list[Hold]:
    journal, ledger = study.journal, study.state.ledger
    if journal is None or ledger.unresolved == len(ledger.flying):
        return []
    holds = []
    with journal.damage_reported():
        settled = {event.body["event"] for event in journal.of_kind("settled")}
        unpriced = func.json_extract(events.c.body, "$.billed").is_(None)
        for event in journal.where(events.c.kind == "result", unpriced):
            if event.seq not in settled:
                event.body.pop("exchange", None)
                model = study.protocol(event.protocol).speakers[event.body["speaker"]]
                holds.append(Hold(event.seq, event.protocol, event.trial, event.attempt, event.body, model))
    return holds


def carried_over(result: Body) -> Body:
    """What a `settled` event repeats of its result, so that the ledger needs no other event."""
    return {name: result[name] for name in ("speaker", "result", "reserved", "worst_case") if name in result}


def settle_from_books(writer: Writer, hold: Hold, generation: Generation) -> None:
    found: Body = {"source": "generation", "generation_id": hold.generation_id, "billed": generation.billed}
    # A reply can give its tokens and not its cost, and those tokens are in the ledger already.
    if generation.tokens and "tokens" not in hold.body:
        found["tokens"] = list(generation.tokens)
    for name in ("own_key", "provider", "model"):
        if value := getattr(generation, name):
            found[name] = value
    _settle(writer, hold, found)


def settle_by_hand(writer: Writer, hold: Hold, billed: int, reason: str) -> None:
    _settle(writer, hold, {"source": "hand", "reason": reason, "billed": billed})


def _settle(writer: Writer, hold: Hold, found: Body) -> None:
    body = {**carried_over(hold.body), "event": hold.seq, **found}
    record_overrun(writer, writer.append("settled", body, hold.protocol, hold.trial, hold.attempt))


def choose(holds: list[Hold], trial: str, attempt: int | None, billed: int) -> list[Hold]:
    """The one hold that is named, or with `all` each that has nothing to be looked up by."""
    if trial == ALL:
        if not (chosen := [hold for hold in holds if not hold.generation_id]):
            raise InputError("--settle all is for holds that cannot be looked up, and there is none.")
        # A total that is taken for each attempt's cost could never be undone.
        if billed > (most := max(hold.body["reserved"] for hold in chosen)):
            raise InputError(
                f"--usd is what each attempt cost, and none holds more than ${to_usd(most)}."
                " To settle one for more, name its trial."
            )
        return chosen
    chosen = [hold for hold in holds if hold.trial == trial and attempt in (None, hold.attempt)]
    if not chosen:
        which = "" if attempt is None else f"attempt {attempt} of "
        raise InputError(f"Nothing is held for {which}'{trial}'. `account` without --settle lists the holds.")
    if len(chosen) > 1:
        numbers = ", ".join(str(hold.attempt) for hold in chosen)
        raise InputError(f"'{trial}' has holds on attempts {numbers}. Name one with --attempt.")
    return chosen
