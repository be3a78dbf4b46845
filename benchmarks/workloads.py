"""What is asked of a contestant, and how the server behaves meanwhile."""

import heapq
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, repeat
from pathlib import Path
from typing import Self

import orjson

MODEL = "bench/subject"
JUDGE = "bench/judge"
MAX_TOKENS = 256
INSTRUCTION = 'End your reply with a JSON object such as {"answer": 7}.'

TAIL_INDEX = 1.5  # Pareto: a finite mean and no finite variance
LONGEST_DELAY = 25  # times the mean


@dataclass(frozen=True)
class Behaviour:
    delay: float = 0
    heavy_tail: bool = False
    reply_bytes: int = 400
    limit: int | None = None  # requests a second; the rest get 429
    turns: int = 1  # of an episode: every reply but the last calls a tool

    def delays(self) -> Iterator[float]:
        """Seconds to wait before each reply, in order of arrival."""
        if not self.heavy_tail:
            yield from repeat(self.delay)
        draw = random.Random(1)
        shortest = self.delay * (TAIL_INDEX - 1) / TAIL_INDEX
        while True:
            yield min(shortest * draw.paretovariate(TAIL_INDEX), self.delay * LONGEST_DELAY)


@dataclass(frozen=True)
class Workload:
    name: str
    items: int
    concurrency: int = 64
    server: Behaviour = field(default_factory=Behaviour)
    cells: int = 1
    question_bytes: int = 240
    system_bytes: int = 0
    judged: bool = False

    @property
    def trials(self) -> int:
        return self.items * self.cells

    @property
    def requests(self) -> int:
        return self.trials * (self.server.turns + self.judged)

    @property
    def ideal_seconds(self) -> float:
        """The time taken by a client that costs nothing and never leaves a slot empty."""
        free_at = [0.0] * self.concurrency
        for delay in islice(self.server.delays(), self.requests):
            heapq.heapreplace(free_at, free_at[0] + delay)
        return max(free_at)

    def scaled(self, scale: float, *, least: int = 1) -> Self:
        return replace(self, items=max(least, round(self.items * scale)) if self.items > 1 else 1)

    def write_items(self, path: Path) -> None:
        with path.open("wb") as file:
            for number in range(self.items):
                story = prose(self.question_bytes, seed=number)
                question = f"Problem {number}. {story} What is {number} plus one? {INSTRUCTION}"
                item = {"id": f"p{number}", "question": question, "answer": str(number + 1)}
                file.write(orjson.dumps(item, option=orjson.OPT_APPEND_NEWLINE))


SINGLE = Workload("single", 1, concurrency=1)
BURST = Workload("burst", 2_000)
STEADY = Workload("steady", 5_000, concurrency=256, server=Behaviour(delay=0.2))
LARGE = Workload("large", 30_000)
WIDE = Workload("wide", 10_000, concurrency=1_000, server=Behaviour(delay=1))
WORKLOADS = {workload.name: workload for workload in (SINGLE, BURST, STEADY, LARGE, WIDE)}


@cache
def _words() -> str:
    draw = random.Random(1)
    vocabulary = ["".join(draw.choices("etaoinshrdlucmfw", k=draw.randint(2, 8))) for _ in range(5_000)]
    # A line at a time, since a list of every word would add to each child's peak memory.
    return " ".join(" ".join(draw.choices(vocabulary, k=1_000)) for _ in range(350))


def prose(size: int, *, seed: int) -> str:
    """Up to 2 MB of text that differs by seed, so that no store can keep it once for all."""
    words = _words()
    start = seed * 7_919 % (len(words) - size)
    return words[start : start + size].strip()
