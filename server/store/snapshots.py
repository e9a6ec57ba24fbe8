"""This module opens and writes snapshot files, in a forked process if the world must not wait."""

import errno
import gc
import os
import signal
import warnings
from pathlib import Path
from typing import IO

from oris.common.atomic_write import sync_file, sync_folder
from oris.server.library.plugins.registry import Plugins
from oris.server.regions.split_world import SplitWorld, read_split_summary
from oris.server.regions.workers import WorkerFactory
from oris.server.runtime.external import ExternalSource
from oris.server.store.segment import Segment
from oris.server.world.simulation import Simulation
from oris.server.world.snapshot.engine import SnapshotSummary, read_summary
from oris.server.world.snapshot.envelope import SnapshotError, is_split
from oris.server.world.snapshot.restore import restore_world
from oris.server.world.world import SingleWorld

_NOT_PLAIN = 255  # A child's exit code after a `SnapshotError`. Other failures give an errno.
_MAX_DESCRIPTORS = 1 << 20  # This is Linux's usual ceiling.


def open_snapshot(
    data: bytes, source: ExternalSource, plugins: Plugins, make_workers: WorkerFactory
) -> tuple[Simulation, list[str], bool]:
    """Restores a single or a split world, or raises `SnapshotError`.

    It also returns a note on each thing that was not kept, and whether this version of the engine
    saved it.
    """
    if is_split(data):
        is_exact = read_split_summary(data).engine.is_current
        world = SplitWorld.restore(data, source, plugins, make_workers)
        return world, world.info.notes, is_exact
    systems, notes, is_exact = restore_world(data, source, plugins)
    return SingleWorld(systems), notes, is_exact


def summarise(data: bytes) -> SnapshotSummary:
    """Returns the digest and the engine of a single or a split world, without restoring it."""
    return read_split_summary(data) if is_split(data) else read_summary(data)


def write_snapshot(segment: Segment, world: Simulation) -> None:
    """Writes the snapshot while the caller waits. Raises `OSError` or `SnapshotError`."""
    try:
        with segment.draft.open("wb") as file:
            _write(file, world)
        _publish(segment)
    finally:
        segment.draft.unlink(missing_ok=True)


def _write(file: IO[bytes], world: Simulation) -> None:
    file.write(world.save())
    file.flush()
    sync_file(file.fileno())


def _publish(segment: Segment) -> None:
    segment.draft.replace(segment.snapshot)
    sync_folder(segment.folder)


class BackgroundSnapshot:
    """A background snapshot is written by a forked child, from its copy-on-write world.

    Only the parent gives the file its name, so a child that outlives a crash changes nothing.
    """

    def __init__(self, segment: Segment, world: Simulation) -> None:
        self.segment = segment
        with segment.draft.open("wb") as file, warnings.catch_warnings():
            # The child takes no lock that another thread could hold: it encodes, writes and exits.
            warnings.simplefilter("ignore", DeprecationWarning)
            self._child = os.fork()
            if self._child == 0:
                os._exit(_run_child(file, world))

    def is_done(self, wait: bool = False) -> bool:
        """Says whether the snapshot is now in place. Raises `OSError` if the child failed."""
        child, status = os.waitpid(self._child, 0 if wait else os.WNOHANG)
        if child == 0:  # It is still running.
            return False
        code = os.waitstatus_to_exitcode(status)  # It is negative if a signal ended the child.
        if code:
            self.segment.draft.unlink(missing_ok=True)
            known = {_NOT_PLAIN: "a native object's attributes are not plain data"}
            raise OSError(code, known.get(code, os.strerror(code if code > 0 else errno.EINTR)))
        _publish(self.segment)
        return True


def _run_child(file: IO[bytes], world: Simulation) -> int:
    """Writes the snapshot in the forked child, and returns its exit code."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server waits for it after Ctrl-C.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        gc.disable()  # A collection would touch, and so copy, every page.
        # The child must not keep the server's port and lock from the next server.
        os.closerange(0, file.fileno())
        os.closerange(file.fileno() + 1, _descriptor_bound())
        os.nice(10)  # The running world has priority.
        _write(file, world)
    except OSError as error:
        return error.errno or errno.EIO
    except BaseException as error:
        return _NOT_PLAIN if isinstance(error, SnapshotError) else errno.EIO
    return 0


def _descriptor_bound() -> int:
    """Returns a number above every open descriptor. Closing up to `ulimit -n` may take long."""
    try:
        return max(int(each.name) for each in Path("/dev/fd").iterdir()) + 1
    except OSError:  # Linux has no such list where /proc is not mounted.
        return _MAX_DESCRIPTORS
