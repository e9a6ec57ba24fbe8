"""The actor that does a sweep's runs on one core of a node, one after another."""

import multiprocessing
import socket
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
    number: int
    plan: WorldSpec
    cycles: int | None
    limit: TimeLimit


class SweepActor:
    """Each run has a process of its own, as on one machine, which may hang or crash.

    `begin` and `lend` give the run's outcome, or the name of a file that it is waiting for.
    """

    _worker: JobProcess

    def __init__(self, bundle: PluginBundle) -> None:
        self._kit = bundle
        self._files: dict[str, bytes | str] = {}

    def fittings(self) -> NodeEnvironment:
        return self._kit.install_and_describe(socket.gethostname())

    def begin(self, order: JobRequest) -> JobOutcome | str:
        self._file_pipe, far = multiprocessing.Pipe()
        with far, infrequent_gc():
            task = partial(_run_job, self._kit, order, far)
            self._worker = JobProcess(task, order.number, order.limit)
            self._worker.start()
        return self._wait()

    def lend(self, name: str, contents: bytes | str) -> JobOutcome | str:
        if sum(map(len, self._files.values())) > _MAX_CACHED_BYTES:
            self._files.clear()
        self._files[name] = contents
        with suppress(OSError):  # It has died, which its worker is about to say.
            self._file_pipe.send(contents)
        return self._wait()

    def _wait(self) -> JobOutcome | str:
        stopwatch = Stopwatch()  # The wait for a file is not the run's doing.
        while not (outcome := self._worker.poll(stopwatch.lap())):
            if self._file_pipe in wait([self._worker.pipe, self._file_pipe], TICK_SECONDS):
                with suppress(EOFError, OSError):
                    name: str = self._file_pipe.recv()
                    if name not in self._files:
                        return name
                    self._file_pipe.send(self._files[name])
        self._worker.close()
        self._file_pipe.close()
        return outcome


def _run_job(
    bundle: PluginBundle,
    order: JobRequest,
    file_pipe: Connection,
    record_input: InputRecorder,
    after_cycle: Callable[[], None],
) -> JobOutcome:
    def borrow(name: str) -> bytes | str:
        file_pipe.send(name)
        contents: bytes | str = file_pipe.recv()
        record_read(record_input, name, contents)
        return contents

    def prepare() -> tuple[WorldSpec, SystemSource]:
        bundle.install()
        return order.plan, RemoteFiles(borrow)

    return run_world(order.number, prepare, order.cycles, (), after_cycle)
