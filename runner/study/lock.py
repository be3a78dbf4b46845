"""One writer to a study, held by a lock that dies with its process."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from runner.errors import InputError
from runner.workspace import StudyPaths

# Long enough to outlast a `status` that is only looking.
_PATIENCE_SECONDS = 0.2


@contextmanager
def locked(paths: StudyPaths) -> Iterator[None]:
    paths.lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(paths.lock).acquire(timeout=_PATIENCE_SECONDS, poll_interval=0.01)
    except Timeout:
        raise InputError(
            f"Another runner is writing to '{paths.name}', most likely a collection."
            f" Let it end, or watch it with: runner status {paths.name}"
        ) from None
    with held:
        yield


def is_locked(paths: StudyPaths) -> bool:
    try:
        with FileLock(paths.lock).acquire(blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy, to which nobody can be writing
        return False
