"""Opens a lane for each speaker, checking its pin against the provider's listing first."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, replace

from runner.client.books import key_usage
from runner.client.buckets import Buckets
from runner.client.endpoints import Unavailable, check_pin, declared
from runner.client.http import Http
from runner.client.pace import Pace
from runner.collection.health import Health
from runner.collection.lane import Lane, Pause
from runner.journal.writer import Writer
from runner.protocol.protocol import Protocol
from runner.study.study import Study
from runner.trial.history import History

Lanes = dict[tuple[str, str], Lane]
"""By protocol hash and speaker."""


def speakers_in_play(study: Study) -> list[tuple[Protocol, str]]:
    """Those of the latest version, and of any that still governs a conversation on a pin that is kept."""
    latest, journal = study.latest, study.journal
    governing = {latest.hash: latest}
    if journal and len(study.protocols) > 1:
        for seqs in study.state.open.values():
            if reply := History(journal.at(seqs)).first_reply:
                governing[reply.protocol or ""] = study.protocol(reply.protocol)
    kept = {model.pin for model in latest.speakers.values()}
    return [
        (protocol, speaker)
        for protocol in governing.values()
        for speaker, model in protocol.speakers.items()
        if model.pin in kept
    ]


def make_lanes(speakers: Iterable[tuple[Protocol, str]], buckets: Buckets) -> Lanes:
    paces: dict[str, Pace] = defaultdict(Pace)
    lanes = {}
    for protocol, speaker in speakers:
        model = protocol.speakers[speaker]
        lane = Lane(protocol, speaker, model, declared(model), paces[model.pin], buckets.of(model.base_url))
        lanes[protocol.hash, speaker] = lane
    return lanes


async def check_pins(lanes: Lanes, http: Http, writer: Writer, health: Health) -> None:
    async def check(lane: Lane) -> None:
        try:
            lane.served = await check_pin(
                http, lane.model, tools=lane.subject and bool(lane.protocol.spec.episode)
            )
        except Unavailable as error:
            health.pause(lane, Pause(error.cause, error.message))
            return
        if name := writer.state.named.get(lane.model.pin):
            lane.served = replace(lane.served, model_names=[name])
        body = {"speaker": lane.speaker, "pin": lane.model.pin, "served": asdict(lane.served)}
        writer.append("served", body, lane.protocol.hash)

    await asyncio.gather(*map(check, lanes.values()))


def drop_outdated(lanes: Lanes, latest: Protocol) -> None:
    """Where an endpoint is there, but no longer on the terms that an earlier version froze."""
    usable = {lane.model.pin for lane in lanes.values() if lane.protocol is latest and not lane.paused}
    for key, lane in list(lanes.items()):
        refused = lane.paused and lane.paused.cause == "endpoint"
        if refused and lane.protocol is not latest and lane.model.pin in usable:
            del lanes[key]


async def record_key_usage(lanes: Lanes, http: Http, writer: Writer) -> None:
    """The key's own total before and after a collection, which `account` compares with the ledger."""
    for base_url in sorted(
        {lane.model.base_url for lane in lanes.values() if lane.model.api == "openrouter"}
    ):
        if usage := await key_usage(http, base_url):
            writer.append("key", {"base_url": base_url, **usage})
