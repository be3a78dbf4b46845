"""When two spellings name one column."""

from functools import lru_cache

from runner.protocol.expected import folded


@lru_cache(maxsize=4096)
def column_name(heading: str) -> str:
    return folded(heading.replace("\ufeff", ""))
