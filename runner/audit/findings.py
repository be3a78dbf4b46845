"""How a check says that an event is wrong."""

from collections.abc import Collection
from typing import Any, NamedTuple

import orjson

from runner.errors import RunnerError
from runner.journal.events import Body


class Finding(NamedTuple):
    seq: int
    message: str


class Wrong(Exception):
    """Its text goes on from "Event N: ". `seq` is given when the fault lies in another than the present."""

    def __init__(self, what: str, seq: int | None = None) -> None:
        super().__init__(what)
        self.seq = seq


def describe(error: Exception) -> str:
    """A damaged journal can hold anything anywhere, so any error while checking an event is a finding."""
    if isinstance(error, Wrong | RunnerError):
        return str(error).removesuffix(" `runner verify` names it.")
    return f"it is not as `runner` writes it ({type(error).__name__}: {error!s:.200})."


def require(holds: object, what: str) -> None:
    if not holds:
        raise Wrong(what)


def require_same(recorded: Body, expected: Body, source: str, *, wording: Collection[str] = ()) -> None:
    """Compares as JSON, in which 1 is not true. Keys in `wording` are prose, which a release may reword."""
    if orjson.dumps(recorded) == orjson.dumps(expected):
        return
    for key in {**expected, **recorded}:
        if key not in wording:
            _compare(key, recorded.get(key, ...), expected.get(key, ...), source)


def _compare(path: str, recorded: Any, expected: Any, source: str) -> None:
    if isinstance(recorded, dict) and isinstance(expected, dict):
        for key in {**expected, **recorded}:
            _compare(f"{path}.{key}", recorded.get(key, ...), expected.get(key, ...), source)
    elif (found := _shown(recorded)) != (due := _shown(expected)):
        raise Wrong(f"its {path} is {found:.200}, but from {source} it is {due:.200}.")


def _shown(value: Any) -> str:
    return "absent" if value is ... else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
