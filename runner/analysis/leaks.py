"""Finds prompts that hold the answer that they are scored against."""

from typing import NamedTuple


class Asked(NamedTuple):
    item: str
    prompt: str
    answers: tuple[str, ...]  # the spellings of its expected value


def _joined(text: str, edge: int, step: int) -> bool:
    """Whether the character beside a match makes it part of a longer word or number."""
    neighbour, beyond = (text[at : at + 1] if at >= 0 else "" for at in (edge, edge + step))
    return neighbour.isalnum() or (
        neighbour in (".", ",") and beyond.isdigit() and text[edge - step].isdigit()
    )


def occurrences(answer: str, text: str) -> int:
    if len(answer) > 2:
        answer, text = answer.casefold(), text.casefold()
    count, start = 0, text.find(answer) if answer else -1
    while start >= 0:
        end = start + len(answer)
        count += not (_joined(text, start - 1, -1) or _joined(text, end, 1))
        start = text.find(answer, end)
    return count


class Leaks:
    """A prompt leaks if it holds its answer more often than a prompt with another answer does.

    So option letters and worked examples, which every prompt holds, are no leak.
    """

    def __init__(self) -> None:
        self.prompts = 0
        self._controls: dict[tuple[str, ...], str] = {}
        self._suspects: list[tuple[str, tuple[str, ...], list[int]]] = []

    def scan(self, asked: Asked) -> None:
        self.prompts += 1
        if len(self._controls) < 2:
            self._controls.setdefault(asked.answers, asked.prompt)
        if any(counts := [occurrences(answer, asked.prompt) for answer in asked.answers]):
            self._suspects.append((asked.item, asked.answers, counts))

    def _found(self) -> list[tuple[str, str]]:
        found = []
        for item, answers, counts in self._suspects:
            control = next((prompt for theirs, prompt in self._controls.items() if theirs != answers), "")
            if any(own > occurrences(answer, control) for answer, own in zip(answers, counts, strict=True)):
                found.append((item, answers[0]))
        return found

    @property
    def systematic(self) -> bool:
        return 2 * len(self._found()) > self.prompts

    def leaking(self) -> list[str]:
        """A single character turns up by chance, so it counts only if most prompts have theirs."""
        systematic = self.systematic
        return [item for item, answer in self._found() if systematic or len(answer) > 1]
