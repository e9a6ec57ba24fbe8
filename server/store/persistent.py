"""This module makes a world durable, with a write-ahead log and periodic snapshots."""

import os
import time
from contextlib import suppress

from msgspec.structs import replace

from oris.common.errors import cause_of
from oris.protocol.client_message import Request
from oris.protocol.events import HOST, Answer, Embodied, Event, Notice
from oris.server.interp import FUEL
from oris.server.runtime.external import ExternalSource
from oris.server.store.folder import StateFolder
from oris.server.store.proxy import WorldProxy
from oris.server.store.segment import JournalHeader, JournalWriter, Segment, StoreError
from oris.server.store.snapshots import BackgroundSnapshot, write_snapshot
from oris.server.world.journal import AnyInput, Record
from oris.server.world.simulation import SideEffect, Simulation
from oris.server.world.snapshot import envelope
from oris.server.world.snapshot.envelope import SnapshotError

# A snapshot is due after this much work or journal, which bounds what a restart must play again.
SNAPSHOT_WORK_SECONDS = 5.0
MAX_JOURNAL_BYTES = 16 << 20
_WORK_PER_SNAPSHOT = 20  # A world that stops to save runs this many times as long in between.
_MAX_UNWRITTEN_CYCLES = 10  # After this many, a frame is written just to record the clock.
_RETRY_SECONDS = 2.0  # After a failed write, the next snapshot is tried this much later.


class PersistentWorld(WorldProxy):
    """A persistent world wraps a simulation, and answers no edit until the journal has it on disk.

    Records are written in batches, called frames. If a write fails, the journal has a gap: the
    world keeps running but refuses edits, until a new snapshot has been written.
    """

    def __init__(self, simulation: Simulation, folder: StateFolder, source: ExternalSource) -> None:
        """Takes a world that is between two cycles, and a folder that the caller has locked."""
        self.simulation, self.folder = simulation, folder
        self.forks = simulation.can_fork and hasattr(os, "fork")  # A child process saves it.
        self.disk_error = ""  # It says why the disk cannot be written, while it cannot.
        self._records: list[Record] = []  # These wait for the next frame.
        self._pending_calls: list[SideEffect] = []  # Blocking calls start after that frame.
        self._pending_edits: set[tuple[int, int]] = set()  # Unanswered, as (user, request).
        self._background: BackgroundSnapshot | None = None
        self._seconds_of_work = 0.0  # A restart would take this long to play the journal again.
        self._seconds_to_save = 0.0  # The last snapshot took this long, if the world cannot fork.
        self._next_retry = 0.0  # No snapshot is tried before this `time.monotonic()`.
        self._written_clock = simulation.clock  # The last frame has this clock.
        self._has_gap = self._last_snapshot_failed = False
        simulation.go_live(source)
        simulation.set_journal(self._records.append, self._pending_calls.append)
        segment = folder.next_segment(simulation.clock)
        header = JournalHeader(envelope.FORMAT, simulation.edit_count)
        try:
            self._write_snapshot(segment)
            self._writer = JournalWriter(segment, header)
            folder.prune()
        except (OSError, SnapshotError) as error:
            raise StoreError(f"cannot save the world in {folder.path}: {cause_of(error)}") from None
        for user in simulation.present_users():
            simulation.send(user, simulation.embodiment(user))

    @property
    def exit_status(self) -> int | None:
        return self.simulation.exit_status

    @property
    def last_user(self) -> int:
        return self.simulation.last_user

    def present_users(self) -> list[int]:
        return self.simulation.present_users()

    def continue_jobs(self) -> bool:
        return self.simulation.continue_jobs()

    def post(self, user: int, input: AnyInput) -> None:
        if isinstance(input, Request) and input.policy.durable:
            if error := self.disk_error:
                denial = f"the server takes no code while it cannot save the world: {error}"
                self.simulation.send(user, Answer(input.request, denial=denial))
                return
            self._pending_edits.add((user, input.request))
        self.simulation.post(user, input)

    def advance(self, fuel: int) -> bool:
        began = time.perf_counter()
        is_done = self.simulation.advance(fuel)
        self._seconds_of_work += time.perf_counter() - began
        return is_done

    def apply_inputs(self, fuel: int) -> bool:
        """Applies inputs. Idle calls do not count as work, since a paused world makes many."""
        was_idle, record_count = self.simulation.is_at_boundary, len(self._records)
        began = time.perf_counter()
        is_done = self.simulation.apply_inputs(fuel)
        if not (was_idle and is_done and record_count == len(self._records)):
            self._seconds_of_work += time.perf_counter() - began
        return is_done

    def take_events(self) -> list[tuple[int, Event]]:
        """Returns the events after writing the journal, which is synced if any is an answer."""
        self.simulation.run_to_boundary(FUEL)
        events = self.simulation.take_events()
        has_answers = any(isinstance(event, Answer | Embodied) for _, event in events)
        # A call starts only once its cycle is on record, or a crash would have it made again.
        self._write(sync=has_answers, always=bool(self._pending_calls))
        for start in self._pending_calls:
            start()
        self._pending_calls.clear()
        events = [(audience, self._mark_if_unsaved(audience, event)) for audience, event in events]
        self._poll_snapshots()
        return events

    def sync(self) -> None:
        """Puts the cycles so far on disk, unless a cycle or an input is under way."""
        if self.simulation.is_at_boundary:
            self._write(sync=True, always=self.simulation.clock != self._written_clock)

    def close(self) -> None:
        """Writes a last snapshot, so that the next start has nothing to play again."""
        self.simulation.run_to_boundary(FUEL)
        try:
            if self._background:
                with suppress(OSError):  # The last snapshot takes its place.
                    self._background.is_done(wait=True)
            self._start_segment(in_background=False)
            self.folder.prune()
        except (OSError, SnapshotError) as error:
            place, cause = self.folder.path, cause_of(error)
            raise StoreError(f"cannot save the world's end in {place}: {cause}") from None
        finally:
            self._writer.close()

    def _write(self, sync: bool, always: bool = False) -> None:
        """Appends a frame if there are records, if `always` is set, or if cycles have piled up."""
        clock, records = self.simulation.clock, self._records.copy()
        self._records.clear()
        if self._has_gap:
            return  # Only a snapshot may follow a gap in the journal.
        try:
            if always or records or clock >= self._written_clock + _MAX_UNWRITTEN_CYCLES:
                self._writer.append(clock, records)
                self._written_clock = clock
            if sync:
                self._writer.sync()
        except OSError as error:
            self._on_write_error(error)

    def _mark_if_unsaved(self, user: int, event: Event) -> Event:
        """Turns the answer to an edit into a denial, if that edit is not on disk."""
        if not isinstance(event, Answer) or (user, event.request) not in self._pending_edits:
            return event
        self._pending_edits.remove((user, event.request))
        if not (error := self.disk_error) or event.diagnostics or event.denial:
            return event
        return replace(event, denial=f"it took effect, but a crash would lose it: {error}")

    def _warn(self, text: str) -> None:
        self.simulation.send(HOST, Notice(text))

    def _on_write_error(self, error: Exception) -> None:
        if not self.disk_error:
            self.disk_error = cause_of(error)
            self._warn(
                f"cannot write to {self.folder.path} ({self.disk_error}): "
                "the world goes on, and takes no code until it can be saved"
            )
        self._next_retry = time.monotonic() + _RETRY_SECONDS
        self._has_gap = True

    def _poll_snapshots(self) -> None:
        try:
            if self._background is not None:
                if self._background.is_done():
                    self._on_snapshot_saved()
            elif self._is_snapshot_due():
                self._start_segment(in_background=self.forks)
                if self._background is None:
                    self._on_snapshot_saved()
        except (OSError, SnapshotError) as error:
            self._background = None
            self._on_snapshot_error(error)

    def _is_snapshot_due(self) -> bool:
        seconds = max(SNAPSHOT_WORK_SECONDS, _WORK_PER_SNAPSHOT * self._seconds_to_save)
        size = min(MAX_JOURNAL_BYTES, self.folder.retention // 8)  # Several segments must fit.
        is_long = self._seconds_of_work >= seconds or self._writer.size >= size
        return (is_long or bool(self.disk_error)) and time.monotonic() >= self._next_retry

    def _start_segment(self, in_background: bool) -> None:
        """Ends the current journal, and begins a new one with a snapshot."""
        self._write(sync=True, always=True)
        last = self._writer
        if self.disk_error and not last.header.follows and not last.segment.snapshot.exists():
            # The last segment is a failed try at recovery, in which nothing was acknowledged.
            last.close()  # Windows cannot delete a file that is open.
            last.segment.delete()
        segment = self.folder.next_segment(self.simulation.clock)
        header = replace(last.header, edits=self.simulation.edit_count, follows=not self.disk_error)
        self._writer = JournalWriter(segment, header)
        last.close()
        self._seconds_of_work, self._has_gap = 0.0, False
        if in_background:
            self._background = BackgroundSnapshot(segment, self.simulation)
        else:
            self._write_snapshot(segment)

    def _write_snapshot(self, segment: Segment) -> None:
        began = time.perf_counter()
        write_snapshot(segment, self.simulation)
        if not self.simulation.can_fork:
            self._seconds_to_save = time.perf_counter() - began

    def _on_snapshot_saved(self) -> None:
        self._background, self._last_snapshot_failed = None, False
        self.folder.prune()
        if self.disk_error and not self._has_gap:
            self.disk_error = ""
            self._warn("the world is being saved again")

    def _on_snapshot_error(self, error: Exception) -> None:
        """Warns once. While the journal is whole, only the speed of a restart is at stake."""
        if self.disk_error:
            self._on_write_error(error)
            return
        if not self._last_snapshot_failed:
            self._warn(f"cannot take a snapshot ({cause_of(error)}); the journal keeps every edit")
        self._last_snapshot_failed = True
        self._next_retry = time.monotonic() + _RETRY_SECONDS
