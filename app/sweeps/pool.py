"""This module does a sweep's runs on this machine, each in a process that is killed if it hangs."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

from msgspec.structs import replace

from oris.common.errors import OrisError, cause_of
from oris.engine_code import link_engine
from oris.sweeps.grid import SweepJob
from oris.sweeps.inputs import InputRecorder
from oris.sweeps.jobs import Experiment, JobOutcome, TimeLimit, run_job
from oris.system.signals import hangup_signals, ignore_closed_terminal, signal_handler

TICK_SECONDS = 0.25  # The pool polls its runs, and each run sends a heartbeat, this often.
_HEARTBEAT = None  # A run sends this message to show that its cycles still end.
_MAX_WORKERS_ON_WINDOWS = 61  # A wait there takes at most 63 handles; see `concurrent.futures`.

# A task is given a recorder, and a function to call after each cycle.
JobTask = Callable[[InputRecorder, Callable[[], None]], JobOutcome]


def core_count() -> int:
    """Counts the cores that this process may use, which under a job scheduler are not all."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class LocalPool:
    """A local pool is the `JobRunner` that keeps up to `size` job processes going."""

    def __init__(self, size: int) -> None:
        self._size = min(size, _MAX_WORKERS_ON_WINDOWS) if sys.platform == "win32" else size

    def __call__(
        self, experiment: Experiment, jobs: Iterable[SweepJob], limit: TimeLimit
    ) -> Generator[list[JobOutcome], None, None]:
        waiting = iter(jobs)
        workers: list[JobProcess] = []
        try:
            stopwatch = Stopwatch()
            while True:
                for job in islice(waiting, self._size - len(workers)):
                    # A process is listed before it starts, so that Ctrl+C cannot orphan it.
                    workers.append(JobProcess(partial(run_job, experiment, job), job.number, limit))
                    workers[-1].start()
                if not workers:
                    return
                wait([worker.pipe for worker in workers], TICK_SECONDS)
                passed = stopwatch.lap()
                outcomes = {each: found for each in workers if (found := each.poll(passed))}
                for worker in outcomes:
                    workers.remove(worker)
                    worker.close()
                yield list(outcomes.values())
        finally:
            for worker in workers:
                worker.close()


class Stopwatch:
    """A stopwatch measures the time between polls, without any time spent suspended."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def lap(self) -> float:
        """Returns the time since the last lap.

        It is capped, since a long gap means that the whole sweep was suspended, as by Ctrl+Z.
        """
        last, self._last = self._last, time.monotonic()
        return min(self._last - last, 4 * TICK_SECONDS)


class JobProcess:
    """A job process does one run, and reports its inputs, heartbeats and outcome through a pipe."""

    def __init__(self, task: JobTask, number: int, limit: TimeLimit) -> None:
        self._number, self._limit = number, limit
        self._inputs: dict[tuple[str, str], None] = {}  # This is an ordered set of (name, hash).
        self._seconds: float | None = None  # The time charged; None until a first heartbeat.
        with _starting():
            self.pipe, self._child_pipe = _context().Pipe(duplex=False)
        arguments = task, number, self._child_pipe, gc.get_threshold()
        self._process = _context().Process(target=_work, args=arguments)

    def start(self) -> None:
        with _starting(), self._child_pipe:
            self._process.start()

    def poll(self, passed: float) -> JobOutcome | None:
        """Charges the run for the seconds that have passed, and returns any outcome."""
        if self._seconds is not None:
            self._seconds += passed
        outcome = self._receive()
        if outcome is None and (self._seconds or 0) > self._limit.seconds:
            outcome = JobOutcome(self._number, "hung", str(self._limit))
        return outcome and replace(outcome, inputs=list(self._inputs))

    def _receive(self) -> JobOutcome | None:
        try:
            while self.pipe.poll():
                message = self.pipe.recv()
                if isinstance(message, JobOutcome):
                    return message
                if message is not _HEARTBEAT:
                    self._inputs[message] = None
                elif self._seconds is None or self._limit.is_for_each_cycle:
                    self._seconds = 0.0
        except (EOFError, OSError):
            self._process.join(timeout=5)
            status = self._process.exitcode or 0
            how = signal.strsignal(-status) if status < 0 else f"status {status}"
            return JobOutcome(self._number, "crashed", f"its process ended: {how}")
        return None

    def close(self) -> None:
        if self._process.is_alive():
            self._process.kill()
            self._process.join()
        self._process.close()
        self.pipe.close()


@contextmanager
def _starting() -> Iterator[None]:
    """Hides `__main__` while a child starts, since the child would run that script again."""
    launcher, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    except (OSError, EOFError) as error:
        raise OrisError(f"cannot start a run ({cause_of(error)}): try fewer --jobs") from None
    finally:
        sys.modules["__main__"] = launcher


@cache
def _context() -> Any:
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload(["oris.sweeps.preload"])
    # Ctrl+C and a hangup reach every process of the command. The children inherit these handlers,
    # and so leave both signals to the parent.
    with signal_handler([signal.SIGINT, *hangup_signals()], signal.SIG_IGN):
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def _work(task: JobTask, number: int, pipe: Connection, thresholds: tuple[int, ...]) -> None:
    """Runs in the child, and sends each input's name and hash, heartbeats, and then the outcome."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ignore_closed_terminal()
    gc.set_threshold(*thresholds)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    link_engine()  # A child of the fork server has done so already.
    due, lock = 0.0, threading.Lock()

    def send(message: object) -> None:
        with lock:  # Bridges name their files from other threads.
            pipe.send(message)

    def on_progress() -> None:
        nonlocal due
        if time.monotonic() >= due:
            send(_HEARTBEAT)
            due = time.monotonic() + TICK_SECONDS

    with suppress(BrokenPipeError):
        on_progress()  # This first heartbeat starts the time limit.
        try:
            outcome = task(lambda name, file_hash: send((name, file_hash)), on_progress)
        except Exception as error:  # After a MemoryError, say, the other runs may well succeed.
            outcome = JobOutcome(number, "crashed", f"{type(error).__name__}: {error}")
        sys.stdout.flush()
        send(outcome)


def _exit_with_parent() -> None:
    """Waits for the parent to end, since a sweep that is killed outright cannot end its runs."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
