"""Room for many connections. A usual soft limit is 1,024 open files, and 256 on macOS."""

import sys
from contextlib import suppress

OTHER_FILES = 256


def allow_connections(connections: int) -> None:
    """Raises the soft limit as far as is needed and allowed."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = connections + OTHER_FILES
        if soft != resource.RLIM_INFINITY and soft < wanted:
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            with suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
