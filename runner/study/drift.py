"""Refuses to go on when a draft no longer says what was frozen."""

from textwrap import indent
from typing import TYPE_CHECKING

from runner.errors import InputError
from runner.protocol.protocol import Protocol
from runner.protocol.stamps import untouched
from runner.workspace import StudyPaths

if TYPE_CHECKING:
    from runner.protocol.manifest import Compiled

_SHOWN = 20


def check_draft_unchanged(paths: StudyPaths, latest: Protocol) -> None:
    """With no draft there is nothing to be mistaken about: the frozen bytes are all that is sent."""
    if paths.draft.is_file() and not untouched(paths, latest.hash):
        from runner.protocol.manifest import Compiled

        compiled = Compiled(paths)
        refuse_drift(compiled, latest)
        compiled.remember_as(latest)


def refuse_drift(compiled: Compiled, latest: Protocol) -> None:
    from runner.protocol.differences import differences

    if changes := differences(latest, compiled.protocol()):
        shown = [*changes[:_SHOWN], *([f"and {len(changes) - _SHOWN} more"] if changes[_SHOWN:] else [])]
        listing = indent("\n".join(shown), "  ")
        raise InputError(
            f"{compiled.draft.label} differs from frozen version {latest.version}:\n{listing}\n"
            f'Undo the change, or record it: runner amend {compiled.paths.name} --reason "..."'
        )
