"""This module defines the Ray actor that runs a sweep's jobs, one after another, on one core."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait

from msgspec import Struct

from oris.cluster.provisioning import NodeEnvironment, PluginBundle, RemoteFiles
from oris.server.world.loading.spec import WorldSpec
from oris.sweeps.inputs import InputRecorder, record_read
from oris.sweeps.jobs import JobOutcome, TimeLimit, run_world
from oris.sweeps.pool import TICK_SECONDS, JobProcess, Stopwatch
from oris.system.external import SystemSource
from oris.system.gc_tuning import infrequent_gc

_MAX_CACHED_BYTES = 256 << 20


class JobRequest(Struct, frozen=True):
    """A request has all that a node needs to start one job."""

    number: int  # This is the job's number in its sweep.
    spec: WorldSpec
    cycles: int | None
    limit: TimeLimit


class SweepActor:
    """This actor runs each job in a fresh process, which may hang or crash, as a local sweep does.

    `start_job` and `send_file` return the job's outcome, or the name of a file that it waits for.
    Files are cached for the jobs that follow.
    """

    _process: JobProcess

    def __init__(self, bundle: PluginBundle) -> None:
        self._bundle = bundle
        self._files: dict[str, bytes | str] = {}  # Each has its bytes, or why it is unreadable.

    def set_up(self) -> NodeEnvironment:
        return self._bundle.install_and_describe()

    def start_job(self, request: JobRequest) -> JobOutcome | str:
        self._file_pipe, child_pipe = multiprocessing.Pipe()
        with child_pipe, infrequent_gc():
            task = partial(_run_job, self._bundle, request, child_pipe)
            self._process = JobProcess(task, request.number, request.limit)
            self._process.start()
        return self._wait()

    def send_file(self, name: str, contents: bytes | str) -> JobOutcome | str:
        if sum(map(len, self._files.values())) > _MAX_CACHED_BYTES:
            self._files.clear()
        self._files[name] = contents
        with suppress(OSError):  # The process has died, which the next poll reports.
            self._file_pipe.send(contents)
        return self._wait()

    def _wait(self) -> JobOutcome | str:
        stopwatch = Stopwatch()  # It starts anew, so that a wait for a file does not count.
        while not (outcome := self._process.poll(stopwatch.lap())):
            if self._file_pipe in wait([self._process.pipe, self._file_pipe], TICK_SECONDS):
                with suppress(EOFError, OSError):
                    name: str = self._file_pipe.recv()
                    if name not in self._files:
                        return name
                    self._file_pipe.send(self._files[name])
        self._process.close()
        self._file_pipe.close()
        return outcome


def _run_job(
    bundle: PluginBundle,
    request: JobRequest,
    file_pipe: Connection,
    record_input: InputRecorder,
    on_progress: Callable[[], None],
) -> JobOutcome:
    """Runs a job in its own process, which asks the actor for each file through the pipe."""

    def fetch(name: str) -> bytes | str:
        file_pipe.send(name)
        contents: bytes | str = file_pipe.recv()
        record_read(record_input, name, contents)
        return contents

    def prepare() -> tuple[WorldSpec, SystemSource]:
        bundle.install()
        return request.spec, RemoteFiles(fetch)

    return run_world(request.number, prepare, request.cycles, (), on_progress)
