"""A simulated model for any protocol. It knows the answers, and gives them at a seeded rate."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from hashlib import sha256
from random import Random
from typing import Any

import orjson

from runner.episode.tasks import render_task
from runner.protocol.expected import folded, read_literal
from runner.protocol.protocol import ROLE_PREFIX, Protocol
from runner.protocol.schedule import Trial
from runner.scoring.final_json import Action
from runner.scoring.matching import matches
from runner.simulator.agent import attempt_task, solved_task
from runner.simulator.script import Answer
from runner.simulator.values import Values
from runner.trial.conversation import Conversation, action_reader

RIGHT_SHARE = 0.7
GIVE_UP_SHARE = 0.2  # of the trials that it would get wrong
SPOTS_IMPOSSIBLE_SHARE = 0.7
USER_DONE_SHARE = 0.3
DRAWS = 100
PREAMBLE = "This reply is simulated.\n"

Json = dict[str, Any]


class SimulatedModel:
    """Answers requests that name their speaker, a subject or a role, in `user`."""

    def __init__(self, protocol: Protocol, seed: int) -> None:
        self._protocol, self._seed = protocol, seed
        self._unread = iter(protocol.schedule)
        self._positions: dict[bytes, int] = {}
        self._times_asked: Counter[bytes] = Counter()

    def __call__(self, request: Json) -> str | Answer:
        speaker, messages = request["user"], request["messages"]
        asked = _fingerprint([speaker, messages])
        self._times_asked[asked] += 1
        random = Random(b"%d %d %b" % (self._seed, self._times_asked[asked], asked))
        if speaker.startswith(ROLE_PREFIX):
            return self._as_role(speaker.removeprefix(ROLE_PREFIX), random)

        trial = self._trial_of(messages)
        context = self._protocol.context(trial)
        impossible = bool(trial.item and trial.item.impossible)
        right = not impossible and random.random() < RIGHT_SHARE
        if self._protocol.spec.episode:
            begun = any(message["role"] == "tool" for message in messages)
            tools = {tool["function"]["name"] for tool in request.get("tools", ())}
            if not begun and (
                calls := attempt_task(render_task(self._protocol, trial), tools, right, random)
            ):
                return calls
            right = solved_task(messages)

        admission, share = (
            ("impossible", SPOTS_IMPOSSIBLE_SHARE) if impossible else ("gave_up", GIVE_UP_SHARE)
        )
        status = admission if not right and random.random() < share else "done"
        return self._as_subject(self._protocol.expected(trial, context), right, status, random)

    def _trial_of(self, messages: list[Json]) -> Trial:
        """A trial that opens with these messages. The schedule is read only as far as is needed."""
        opening = _fingerprint(messages[: 1 + (messages[0]["role"] == "system")])
        while opening not in self._positions and (trial := next(self._unread, None)):
            self._positions.setdefault(
                _fingerprint(Conversation(self._protocol, trial).messages), trial.position
            )
        return self._protocol.schedule.trial(self._positions.get(opening, 0))

    def _as_role(self, name: str, random: Random) -> str:
        role = self._protocol.spec.roles[name]
        for _ in range(DRAWS):
            value = Values(role.action, random).action()
            if role.when == "each_turn":
                value["message"] = value["message"] if value.get("message") else "A simulated message."
                if "done" in value:
                    value["done"] = random.random() < USER_DONE_SHARE
            if isinstance(action_reader(self._protocol, name).read(text := _reply(value)), Action):
                break
        return text

    def _as_subject(self, expected: str | list[str] | None, right: bool, status: str, random: Random) -> str:
        """A valid action that is right or wrong as asked, or the nearest that the schema allows."""
        scorer, reader = self._protocol.spec.scorer, action_reader(self._protocol)
        values = Values(scorer.action, random)
        spellings = [] if expected is None else list(_spellings(expected, scorer.match, right))
        valid = None
        for draw in range(DRAWS):
            value = values.action()
            if scorer.status:
                value["status"] = status
            if scorer.field and draw < len(spellings):
                value[scorer.field] = spellings[draw]
            action = reader.read(text := _reply(value))
            if isinstance(action, Action):
                valid = text
                if (
                    not scorer.field
                    or expected is None
                    or matches(action, scorer.field, expected, scorer.match) == right
                ):
                    break
        return valid or text


def _spellings(expected: str | list[str], match: str, right: bool) -> Iterator[Any]:
    """The forms that a schema might want the expected value in, or else a near miss."""
    if isinstance(expected, list):
        members = expected if right else [*expected, "simulated"]
        # Members are kept without their case, and a schema may insist on one.
        for spell in (_literal, str, str.upper, str.title):
            yield [spell(member) for member in members]
        return
    if match == "number":
        number = expected if right else str(Decimal(expected) + 1)
        yield from (orjson.Fragment(number), number)
    else:
        text = expected if right else f"not {expected}"
        yield from (text, _literal(text), text.strip(), folded(text), text.upper(), text.title())


def _literal(text: str) -> Any:
    try:
        return orjson.loads(orjson.dumps(read_literal(text)))
    except ValueError, TypeError:
        return text


def _reply(value: Json) -> str:
    return PREAMBLE + orjson.dumps(value).decode()


def _fingerprint(value: Any) -> bytes:
    return sha256(orjson.dumps(value)).digest()[:12]
