"""This module runs one world's async natives, on an event loop in a thread of its own."""

import asyncio
import threading
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from typing import Any

from oris.server.runtime.external import Returned, Task, failed_call
from oris.server.runtime.handles import HandleTable

_SHUTDOWN_SECONDS = 10.0  # Closing waits this long for the tasks that are left.


class AsyncCalls:
    """An AsyncCalls owns the event loop and the tasks of one world's async natives.

    Its public methods are called from the world's thread, and take effect in the order of the
    calls.
    """

    def __init__(self, handles: HandleTable, on_result: Callable[[Returned], None]) -> None:
        self._handles = handles
        self._on_result = on_result
        self._loop = asyncio.new_event_loop()
        self._running: dict[int, asyncio.Task[Any]] = {}  # By flow; only the loop's thread uses it.
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="oris natives", daemon=True)
        self._thread.start()

    def start(self, flow: int, task: Task) -> None:
        self._loop.call_soon_threadsafe(self._start, flow, task)

    def release(self, serial: int) -> None:
        """Closes the handle of the deleted instance that had this serial."""
        self._after_first_steps(partial(self._handles.release, serial))

    def cancel(self, flows: Container[int]) -> None:
        self._after_first_steps(partial(self._cancel, flows))

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        if threading.current_thread() is not self._thread:  # A finalizer may run in any thread.
            self._thread.join(2 * _SHUTDOWN_SECONDS)

    def _after_first_steps(self, action: Callable[[], None]) -> None:
        """Runs the action two loop iterations later, when each task started so far has begun."""
        self._loop.call_soon_threadsafe(self._loop.call_soon, action)

    def _run(self) -> None:
        self._loop.run_until_complete(self._serve())
        self._loop.close()

    async def _serve(self) -> None:
        await self._closing.wait()
        self._cancel(self._running)
        self._handles.release_all()
        # Closing a handle may leave work, such as waiting for a process that was killed.
        own = asyncio.current_task()
        with suppress(TimeoutError):
            async with asyncio.timeout(_SHUTDOWN_SECONDS):
                while others := asyncio.all_tasks() - {own}:
                    await asyncio.wait(others)

    def _start(self, flow: int, task: Task) -> None:
        self._running[flow] = self._loop.create_task(task(self._handles))
        self._running[flow].add_done_callback(partial(self._done, flow))

    def _cancel(self, flows: Container[int]) -> None:
        for flow, running in self._running.items():
            if flow in flows:
                running.cancel()

    def _done(self, flow: int, running: asyncio.Task[Any]) -> None:
        del self._running[flow]
        try:
            self._on_result(Returned(flow, running.result()))
        except asyncio.CancelledError:
            self._on_result(Returned(flow, error="the call was cancelled"))
        except BaseException as error:  # Whatever it was, the flow must not wait for ever.
            self._on_result(failed_call(flow, error))
