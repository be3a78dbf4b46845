"""What came back from one HTTP request."""

from dataclasses import dataclass
from typing import Literal

Failure = Literal["connect", "timeout", "dropped", "too_large"]

KEPT_HEADERS = ("x-generation-id", "retry-after", "x-ratelimit-reset", "x-openrouter-cache-status")


@dataclass(slots=True)
class Exchange:
    """Exactly what is journalled.

    `failure` is `connect` only if the request provably never left. After a failure, `body` holds
    the transport's own account of it.
    """

    status: int | None
    headers: dict[str, str]
    body: str
    failure: Failure | None = None
