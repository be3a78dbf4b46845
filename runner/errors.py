"""The errors that a caller may catch. Each carries the exit code that the command line gives it."""

from collections.abc import Iterable
from difflib import get_close_matches


class RunnerError(Exception):
    """A failed check or a fault, with a message that is fit to show as it is."""

    exit_code = 1


class InputError(RunnerError):
    """Bad usage or input. Nothing was changed."""

    exit_code = 2


class IntegrityError(RunnerError):
    """A registry or journal is not what it claims to be."""


class JournalWriteError(RunnerError):
    """The journal could not be written, so nothing more may be sent."""


def suggestion(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest valid name, or else lists some."""
    names = {str(choice).casefold(): str(choice) for choice in choices}
    if nearest := get_close_matches(str(name).casefold(), names, n=1):
        return f"Did you mean '{names[nearest[0]]}'?"
    if not names:
        return "There are none to choose from."
    shown = ", ".join(list(names.values())[:12])
    return f"Choose from: {shown}{', ...' if len(names) > 12 else '.'}"


def described(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}"
