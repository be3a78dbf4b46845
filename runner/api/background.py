"""Runs a coroutine on a thread of its own, so that the verbs also work inside a notebook's event loop."""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop


_TICK_SECONDS = 0.25


def run_in_background[T](
    work: Callable[[], Coroutine[Any, Any, T]],
    *,
    on_interrupt: Callable[[], None] | None = None,
    on_tick: Callable[[], None] | None = None,
) -> T:
    """`on_tick` runs on the caller's thread, and `on_interrupt`, for each Ctrl-C, on the loop's.

    Without `on_interrupt`, Ctrl-C cancels the work and is raised once that has ended.
    """
    runner = asyncio.Runner(loop_factory=new_event_loop)
    loop = runner.get_loop()
    task = loop.create_task(work())

    async def outcome() -> T:
        return await task

    def run() -> T:
        with runner:
            return runner.run(outcome())

    raised: BaseException | None = None
    with ThreadPoolExecutor(1, "runner") as thread:
        future = thread.submit(run)
        while not future.done():
            try:
                if not wait([future], _TICK_SECONDS).done and on_tick:
                    on_tick()
            except BaseException as error:
                if not isinstance(error, KeyboardInterrupt):
                    raised, on_tick = error, None
                elif on_interrupt is None:
                    raised = error
                if not loop.is_closed():
                    loop.call_soon_threadsafe(on_interrupt or task.cancel)
    if raised:
        raise raised
    return future.result()
