"""Experiments on language models whose results a sceptic can trust.

Each verb loads when it is first used, so that importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from runner.errors import InputError, IntegrityError, JournalWriteError, RunnerError
from runner.version import __version__

__all__ = [
    "InputError",
    "IntegrityError",
    "JournalWriteError",
    "RunnerError",
    "__version__",
    "account",
    "amend",
    "annotate",
    "collect",
    "endpoints",
    "export",
    "frame",
    "freeze",
    "init",
    "plan",
    "rehearse",
    "report",
    "show",
    "status",
    "verify",
]

if TYPE_CHECKING:
    from runner.api.account import account
    from runner.api.amend import amend
    from runner.api.annotate import annotate
    from runner.api.collect import collect
    from runner.api.endpoints import endpoints
    from runner.api.export import export
    from runner.api.frame import frame
    from runner.api.freeze import freeze
    from runner.api.init import init
    from runner.api.plan import plan
    from runner.api.rehearse import rehearse
    from runner.api.report import report
    from runner.api.show import show
    from runner.api.status import status
    from runner.api.verify import verify
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'runner' has no attribute '{name}'")
        return getattr(import_module(f"runner.api.{name}"), name)

    def __dir__() -> list[str]:
        return __all__
