"""This module connects a world to the real clock and files, and runs its blocking calls."""

import math
import os
import queue
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oris.common.errors import cause_of
from oris.server.runtime.external import BUNDLED, MISSING, Question, Returned, Task, failed_call
from oris.server.runtime.file_metadata import ReadRule
from oris.server.runtime.handles import HandleTable, NoteFile
from oris.system.protected_paths import PROTECTED, is_protected

if TYPE_CHECKING:
    from oris.system.async_calls import AsyncCalls

SLOWEST_INSTRUCTION_NS = 8  # This rate converts between real time and micro-instructions.
# Windows counts a thread's time in ticks of 15.625 ms. Several may fall close together by chance.
_COARSE_CLOCK_SLACK = 4 * 15_625_000 // SLOWEST_INSTRUCTION_NS  # In micro-instructions.
MAX_FILE_BYTES = 512 << 20
MAX_THREADS = 32  # So many blocking calls run at once, and others wait.
_TASK_WAIT_SECONDS = 1 / 30  # A cycle of a served world lasts this long.
_STALE_TASK_SECONDS = 5.0  # An older task may never end, so cycles no longer wait for it.


@cache
def bundled_folder() -> Path:
    return Path(str(files("oris.assets")))


def _resolve(path: Path) -> Path:
    """Follows symbolic links, except among the bundled files, which an editable install links."""
    plain = Path(os.path.normpath(path))
    return plain if plain.is_relative_to(bundled_folder()) else path.resolve()


class SystemSource:
    """A SystemSource is the `ExternalSource` of a live world.

    It reads only the world's folder, the `readable` folders and the bundled files. Blocking natives
    run in a pool of threads, and async natives as tasks on an event loop.

    A blocking call waits in `_calls` for a thread. Its result, like a task's, comes back through
    the thread-safe `_finished`, and waits in `_arrived` until the world takes it. Calls go by the
    number of the flow that made them.
    """

    def __init__(self, folder: Path | None, readable: Sequence[Path] = ()) -> None:
        """Takes None as the folder of a world that may read only bundled files."""
        self.folder = folder
        self.readable = [_resolve(each) for each in (folder, *readable) if each is not None]
        self._slice_began = 0.0  # The current preemptive turn began at this time.
        self._running_since = 0  # This was the thread's CPU time at the last reading, in ns.
        self._slack = 0  # The clock's error can explain this many micro-instructions.
        self._excess = 0  # Recent work has used this much of the slack.
        self._calls: deque[tuple[int, Callable[[], Any]]] = deque()
        self._finished: queue.SimpleQueue[Returned] = queue.SimpleQueue()
        self._threads = 0
        self._lock = threading.Lock()  # It guards `_calls` and `_threads`.
        self._arrived: list[Returned] = []
        self._in_threads: set[int] = set()  # These flows wait for a blocking call.
        self._in_tasks: dict[int, float] = {}  # By flow, when each task began, oldest first.
        self._cancelled: set[int] = set()  # These flows' tasks have been told to stop.
        self._tasks: AsyncCalls | None = None
        self.allowed: dict[str, list[str]] = {}  # It says what each guarded library may do.
        self.note_file: NoteFile = lambda name, use: None  # A sweep tracks files through it.
        self.hidden = ""  # The programs that bridges run are kept out of this folder.
        self.read_rule: Callable[[], ReadRule] | None = None  # A server sets it, to limit bridges.

    def answer(self, number: int, question: Question, *arguments: Any) -> Any:
        if question == "time":
            return time.time() * 1000
        if question == "overtime":
            return self._overtime(*arguments)
        if question == "file":
            return self.read(*arguments)
        milliseconds, has_just_begun = arguments  # The question is "slice": is a timed turn over?
        if has_just_begun:
            self._slice_began = time.perf_counter()
        return (
            not has_just_begun and (time.perf_counter() - self._slice_began) * 1000 >= milliseconds
        )

    def note_running(self) -> None:
        self._running_since = time.thread_time_ns()

    def _overtime(self, work: int) -> int | bool:
        """Returns how many micro-instructions to add to `work` for the time since the last reading.

        It returns False unless that time is worth over twice `work`. It goes by this thread's CPU
        time, so that a busy machine costs nobody their turn.
        """
        began = self._running_since
        self.note_running()
        if self._running_since == began:  # Only a coarse clock stands still through real work.
            self._slack = _COARSE_CLOCK_SLACK
        worth = (self._running_since - began) // SLOWEST_INSTRUCTION_NS
        # A coarse clock's tick includes the readings that showed no time, so totals are compared.
        excess = max(self._excess + worth - 2 * work, 0)
        self._excess = min(excess, self._slack)
        return excess - self._slack + work if excess > self._slack else False

    def read(self, name: str) -> bytes | str:
        """Returns the file's bytes, or a text that says why it cannot be read."""
        try:
            is_bundled = name.startswith(f"{BUNDLED}/")
            folder = bundled_folder() if is_bundled else self.folder
            if folder is None:
                return MISSING
            path = _resolve(folder / name.removeprefix(f"{BUNDLED}/"))
            # Nothing outside is opened, and the answer does not say whether it exists.
            if not any(map(path.is_relative_to, [folder] if is_bundled else self.readable)):
                return f"it is outside the world's folder: add --allow-read {path.parent}"
            if is_protected(path, folder):
                return PROTECTED
            if not path.is_file():
                return "it is not a file" if path.exists() else MISSING
            if path.stat().st_size > MAX_FILE_BYTES:
                return f"it is larger than {MAX_FILE_BYTES >> 20} MiB"
            return path.read_bytes()
        except (OSError, ValueError, RuntimeError) as error:
            return cause_of(error)

    def start_call(self, flow: int, call: Callable[[], Any]) -> None:
        self._in_threads.add(flow)
        with self._lock:
            self._calls.append((flow, call))
            if self._threads < MAX_THREADS:
                self._threads += 1
                # An executor's threads would keep the process alive while a call blocks.
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        """Runs calls until none is waiting, so that a discarded world leaves no thread behind."""
        while True:
            with self._lock:
                if not self._calls:
                    self._threads -= 1
                    return
                flow, call = self._calls.popleft()
            try:
                self._finished.put(Returned(flow, call()))
            except BaseException as error:  # Whatever it was, the flow must not wait for ever.
                self._finished.put(failed_call(flow, error))

    def start_task(self, flow: int, task: Task) -> None:
        if self._tasks is None:
            from oris.system.async_calls import AsyncCalls  # asyncio is slow to import.

            folder = str((self.folder or Path()).absolute())
            self._handles = HandleTable(folder, self.allowed, self.note_file, self.hidden)
            self._tasks = AsyncCalls(self._handles, self._finished.put)
            self._close_tasks = weakref.finalize(self, self._tasks.close)
        self._handles.read_rule = self.read_rule and self.read_rule()
        self._in_tasks[flow] = time.monotonic()
        self._tasks.start(flow, task)

    def cancel_tasks(self, but_for: Container[int]) -> None:
        if self._tasks is not None:
            ended = {flow for flow in self._in_tasks if flow not in but_for} - self._cancelled
            if ended:
                self._cancelled |= ended
                self._tasks.cancel(ended)

    def release(self, serial: int) -> None:
        if self._tasks is not None:
            self._tasks.release(serial)

    def close(self) -> None:
        """Cancels the async calls, and closes every handle."""
        if self._tasks is not None:
            self._tasks = None
            self._close_tasks()

    @property
    def pending_calls(self) -> int:
        return len(self._in_threads) + len(self._in_tasks) + len(self._arrived)

    def wait_for_calls(self, *, is_idle: bool, lockstep: bool) -> None:
        """Gives the pending calls time to finish, in a world whose cycles would otherwise race by.

        In lockstep it waits for all of them, in an idle world for one, and otherwise briefly for
        recent async calls.
        """
        while (self._in_threads or self._in_tasks) and (
            lockstep or (is_idle and not self._arrived)
        ):
            self._arrive(self._finished.get())
        deadline = time.monotonic() + _TASK_WAIT_SECONDS
        with suppress(queue.Empty):
            while not is_idle and self._has_recent_task():
                self._arrive(self._finished.get(timeout=max(deadline - time.monotonic(), 0)))

    def _has_recent_task(self) -> bool:
        latest = next(reversed(self._in_tasks.values()), -math.inf)
        return time.monotonic() - latest < _STALE_TASK_SECONDS

    def wait_for(self, flow: int) -> Returned:
        while (returned := self._finished.get()).flow != flow:
            self._arrive(returned)
        self._arrive(returned)
        return self._arrived.pop()

    def _arrive(self, returned: Returned) -> None:
        self._arrived.append(returned)
        self._in_tasks.pop(returned.flow, None)
        for flows in (self._in_threads, self._cancelled):
            flows.discard(returned.flow)

    def finished_calls(self) -> list[Returned]:
        for _ in range(self._finished.qsize()):
            self._arrive(self._finished.get())
        arrived, self._arrived = self._arrived, []
        return sorted(arrived, key=lambda each: each.flow)  # They arrive in no fixed order.
