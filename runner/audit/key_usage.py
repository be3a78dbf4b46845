"""Compares the ledger with what the provider says that the key has spent."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from sqlalchemy import select

from runner.journal.database import events
from runner.journal.events import Body
from runner.money import to_usd
from runner.study.study import Study

Verdict = Literal["agrees", "within_holds", "more", "less", "unknown"]

_MEANINGS = {
    "agrees": "The key's usage agrees with the ledger.",
    "within_holds": "The key spent more than is billed here, and what is held covers the difference.",
    "more": "The key spent more than the ledger explains. Its usage counts everyone who shares it.",
    "less": "The key shows less than the ledger. Its usage can lag, so ask again later.",
}


@dataclass(frozen=True)
class KeyUsage:
    base_url: str
    verdict: Verdict
    message: str
    ledger_usd: str | None = None
    during_usd: str | None = None
    """How much the key's usage grew between readings that have this study's requests between them."""
    between_usd: str | None = None
    """How much it grew at other times: this study's late bills, or other work."""
    difference_usd: str | None = None
    """The key less the ledger, once as much of `between_usd` as is needed has been taken for lag."""


def hosts_of(study: Study) -> list[str]:
    models = (model for protocol in study.protocols for model in protocol.speakers.values())
    return sorted({model.base_url for model in models if model.api == "openrouter"})


def _total(usage: Body) -> int:
    total: int = usage["usage"] + usage["byok_usage"]
    return total


class Readings:
    """The `key` events of one host, beside what the ledger has for it."""

    def __init__(self, study: Study, base_url: str) -> None:
        assert study.journal is not None
        self._journal, self._base_url = study.journal, base_url
        with self._journal.damage_reported():
            self._readings = [
                (event.seq, _total(event.body))
                for event in self._journal.of_kind("key")
                if event.body["base_url"] == base_url
            ]
        self._during = self._between = self._billed = self._held = 0
        for (start, before), (end, after) in pairwise(self._readings):
            growth = max(after - before, 0)  # it falls when the key is changed
            if self._sent(start, end):
                self._during += growth
            else:
                self._between += growth
        self._moved = False
        ledger = study.state.ledger
        for speaker, rows in ledger.rows.items():
            models = [each.speakers[speaker] for each in study.protocols if speaker in each.speakers]
            here = {(model.api, model.base_url) == ("openrouter", base_url) for model in models}
            self._moved |= len(here) > 1
            if True in here:
                self._billed += sum(row.billed for row in rows.values())
                self._held += sum(row.held for row in rows.values())
        self._begun = bool(self._readings) and not self._sent(0, self._readings[0][0])
        self._ended = self._begun and not self._sent(self._readings[-1][0], self._journal.seq + 1)

    def _sent(self, start: int, end: int) -> bool:
        query = select(events.c.seq).where(events.c.kind == "reserved", events.c.seq.between(start, end - 1))
        return bool(list(self._journal.execute(query.limit(1))))

    @property
    def behind(self) -> bool:
        """Whether a further reading could tell more. Once the key has caught up, growth is other work."""
        short = self._during + self._between < self._billed
        return self._begun and not self._moved and (short or not self._ended)

    def adds(self, usage: Body) -> bool:
        return not self._ended or _total(usage) > self._readings[-1][1]

    def comparison(self) -> KeyUsage:
        for unknown, why in (
            (not self._begun, "The key's usage was not read before the first request."),
            (self._moved, "An amendment moved a model to or from this host, so the totals do not compare."),
            (not self._ended, "The key's usage has not been read since the last request."),
        ):
            if unknown:
                return KeyUsage(self._base_url, "unknown", why)
        late = min(max(self._billed - self._during, 0), self._between)
        difference = self._during + late - self._billed
        verdict: Verdict = "agrees" if difference == 0 else "less" if difference < 0 else "more"
        if 0 < difference <= self._held:
            verdict = "within_holds"
        amounts = (self._billed, self._during, self._between, difference)
        return KeyUsage(self._base_url, verdict, _MEANINGS[verdict], *map(to_usd, amounts))
