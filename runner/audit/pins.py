"""What each reply was held to, from the `served` events."""

from dataclasses import replace

from runner.audit.findings import require
from runner.audit.past import Past
from runner.client.endpoints import Served, declared, served_by, tag_matches
from runner.journal.events import Event
from runner.protocol.protocol import Protocol


class Pins:
    def __init__(self, study: Past) -> None:
        self._study = study
        self._served: dict[tuple[str | None, str], Served] = {}

    def of(self, protocol: Protocol, speaker: str) -> Served:
        served = self._served.get((protocol.hash, speaker))
        require(served, f"the pin of {speaker} had not been checked in this collection.")
        assert served is not None
        return served

    def check(self, event: Event) -> None:
        body, model = event.body, self._study.protocol(event.protocol).speakers[event.body["speaker"]]
        require(body["pin"] == model.pin, f"its pin is not the protocol's, {model.pin}.")
        if "named" in body:
            return
        served = Served(**body["served"])
        due = declared(model)
        if model.api == "openrouter":
            pinned = (tag_matches(model.provider or "", endpoint["tag"]) for endpoint in served.listing)
            require(served.listing and all(pinned), f"it lists an endpoint other than {model.provider}.")
            # The listing's own id for the model, which differs for an alias, is not kept apart.
            dated = [str(each.get("name") or "").partition("|")[2].strip() for each in served.listing]
            due = served_by(model, served.listing, [model.model, *served.model_names[1:2], *dated])
        if name := self._study.state.named.get(model.pin):
            due = replace(due, model_names=[name])
        require(served == due, "the names or prices that it allows do not follow from its listing.")

    def take(self, event: Event) -> None:
        body = event.body
        if "served" in body:
            self._served[event.protocol, body["speaker"]] = Served(**body["served"])
            return
        for (protocol, speaker), served in self._served.items():
            if self._study.protocol(protocol).speakers[speaker].pin == body["pin"]:
                self._served[protocol, speaker] = replace(served, model_names=[body["named"]])
