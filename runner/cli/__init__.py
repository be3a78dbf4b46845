"""The command line. It parses, calls a verb and prints; nothing else prints."""

import atexit
import gc
import os
import signal
import sys

from runner.errors import RunnerError, described


def main() -> None:
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # httpx's own CLI is slow to load
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # finding them reads every installed package
    # Start-up makes many objects and no garbage, and exit need not look through them again.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]

    from runner.cli.app import app
    from runner.cli.common import plain

    try:
        try:
            app(prog_name="runner")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except RunnerError as error:
        print(f"Error: {plain(error)}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"Error: {plain(described(error))}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
