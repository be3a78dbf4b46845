"""What an error means: whose fault it is, and whether asking again can help."""

import re
from typing import Any, Literal, NamedTuple

from runner.client.exchange import Exchange
from runner.client.fields import count, mapping, number, text
from runner.limits import MEGABYTE, REPLY_BYTES

Result = Literal["delivered", "timeout", "rate_limited", "provider_error", "rejected", "off_pin"]
Pause = Literal["key", "credit", "quota", "endpoint"]

DETAIL_CHARACTERS = 500
LONGEST_WAIT_SECONDS = 86_400
BLOCK_REASONS = ("PROHIBITED_CONTENT", "SAFETY", "BLOCKLIST", "SPII", "RECITATION")

_BLOCK_REASON = re.compile(rf"\b({'|'.join(BLOCK_REASONS)})\b")
_REFUSAL_TYPES = {"content_policy_violation", "content_filter", "refusal"}
_SPENT = re.compile("key limit exceeded|budget|credit", re.IGNORECASE)
_TRANSPORT_FAILURES = {
    "connect": "no connection could be made",
    "timeout": "no complete reply before the deadline",
    "dropped": "the connection dropped after the request left",
    "too_large": f"the reply is over the limit of {REPLY_BYTES // MEGABYTE} MB",
}


class Diagnosis(NamedTuple):
    """A result of `delivered` is a provider's refusal of this one item, with its words in `detail`."""

    result: Result
    detail: str
    pause: Pause | None = None
    retry_after: float | None = None


def diagnose(exchange: Exchange, document: dict[str, Any], error: Any, now: float) -> Diagnosis:
    """`error` is the error that the body holds, if any."""
    if exchange.failure:
        detail = ": ".join(filter(None, (_TRANSPORT_FAILURES[exchange.failure], _brief(exchange.body))))
        return Diagnosis("timeout" if exchange.failure == "timeout" else "provider_error", detail)

    error = {"message": error} if isinstance(error, str) else mapping(error)
    metadata = mapping(error.get("metadata"))
    message = text(error.get("message")) or text(document.get("message")) or text(document.get("detail"))
    message = ": ".join(filter(None, (message, text(metadata.get("raw"))))) or exchange.body
    code = exchange.status
    if code == 200:
        code = count(number(error.get("code"))) or count(error.get("http_status"))
    result, pause = _classify(code or 500, error, message)

    if result == "delivered":
        return Diagnosis(result, message)
    place = f"HTTP {code}" if exchange.status != 200 else f"error {code or 'with no code'} inside a 200"
    detail = ": ".join(filter(None, (place, _brief(message))))
    return Diagnosis(result, detail, pause, _retry_after(exchange.headers, error, now))


def _classify(code: int, error: dict[str, Any], message: str) -> tuple[Result, Pause | None]:
    metadata = mapping(error.get("metadata"))
    markers = {text(error.get(key)) for key in ("code", "type", "error_type")}
    markers |= {text(metadata.get(key)) for key in ("error_type", "reason", "limit_source")}
    retryable = mapping(error.get("availability")).get("retryable")

    moderated = code == 403 and any(metadata.get(key) for key in ("reasons", "flagged_input", "patterns"))
    blocked = code in (400, 403) and (_BLOCK_REASON.search(message) or message.startswith("Request blocked"))
    if markers & _REFUSAL_TYPES or moderated or blocked:
        return "delivered", None
    if markers & {"in_flight_budget_exhausted", "openrouter_in_flight_budget"}:
        return "rate_limited", None
    if "insufficient_quota" in markers:
        return "rejected", "credit"
    if code == 429:
        if "openrouter_free_tier_daily" in markers or "free-models-per-day" in message:
            return "rate_limited", "quota"
        return "rejected" if retryable is False else "rate_limited", None
    if retryable is True:
        return "provider_error", None
    if code == 402 or (code == 403 and _SPENT.search(message)):
        return "rejected", "credit"
    if code in (401, 403):
        return "rejected", "key"
    if code in (404, 405, 407, 410) or 300 <= code < 400:
        return "rejected", "endpoint"
    if retryable is False or (400 <= code < 500 and code != 408):
        return "rejected", None
    return "provider_error", None


def _retry_after(headers: dict[str, str], error: dict[str, Any], now: float) -> float | None:
    repeated = mapping(mapping(error.get("metadata")).get("headers"))
    headers = {name.lower(): value for name, value in repeated.items()} | headers
    wait = number(headers.get("retry-after"))
    if wait is None and "retry-after" in headers:
        wait = _seconds_until(text(headers["retry-after"]), now)
    if wait is None:
        wait = number(mapping(error.get("availability")).get("retry_after"))
    if wait is None and (reset := number(headers.get("x-ratelimit-reset"))) and reset / 1000 > now:
        wait = reset / 1000 - now
    return None if wait is None else min(max(wait, 0.0), LONGEST_WAIT_SECONDS)


def _seconds_until(date: str, now: float) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        return parsedate_to_datetime(date).timestamp() - now
    except ValueError, OverflowError:
        return None


def _brief(message: str) -> str:
    return " ".join(message.strip()[:DETAIL_CHARACTERS].split())
