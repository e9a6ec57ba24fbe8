"""A world that writes its course to a folder, and answers no edit until it is on disk."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from msgspec.structs import replace

from oris.common.errors import cause_of
from oris.protocol.events import HOST, Answer, Embodied, Event, Notice
from oris.protocol.intents import Alteration, Evaluate, SetScheduling, Submit, Undo, Uploaded
from oris.server.interp import FUEL
from oris.server.runtime.external import ExternalSource
from oris.server.store.folder import StateFolder
from oris.server.store.segment import FORMAT, JournalHeader, JournalWriter, StoreError
from oris.server.store.snapshots import BackgroundSnapshot, write_snapshot
from oris.server.world.journal import AnyInput, Record
from oris.server.world.simulation import Simulation
from oris.server.world.snapshot.envelope import SnapshotError
from oris.server.world.subsystems import Subsystems
from oris.server.world.world import SingleWorld

# A new snapshot is due after this much, which is what a restart has to play again.
SNAPSHOT_WORK_SECONDS = 5.0
MAX_JOURNAL_BYTES = 16 << 20
_CYCLES_BETWEEN_FRAMES = 10  # When nothing else is written.
_RETRY_SECONDS = 2.0


class Persistence(Simulation):
    """To be mixed into a kind of world."""

    forks = hasattr(os, "fork")  # To write a snapshot while the world goes on.
    _seconds_of_work = 0.0  # A restart would take this long to play the journal again.
    _record_count = 0
    _is_working = False  # A cycle or an input is under way.

    def keep_in(self, folder: StateFolder) -> None:
        """For a world that is at rest, and a folder that the caller has locked."""
        self.folder = folder
        self.disk_error = ""  # Why the disk cannot be written, while it cannot.
        self._records: list[Record] = []
        self._background: BackgroundSnapshot | None = None
        self._next_retry = 0.0
        self._write_failed = False  # Since the latest segment began.
        self._snapshots_fail = self._is_closed = False
        self._pending_edits: set[tuple[int, int]] = set()  # Each user and request not yet answered.
        self._pending_calls: list[
            Callable[[], None]
        ] = []  # Blocking calls, made since the last frame.
        self.set_journal(self._record)
        segment = folder.next_segment(self.clock)
        try:
            write_snapshot(segment, self)
            self._writer = JournalWriter(segment, JournalHeader(FORMAT, self.edit_count))
            folder.prune()
        except (OSError, SnapshotError) as error:
            raise StoreError(f"cannot save the world in {folder.path}: {cause_of(error)}") from None
        self._written_clock, self._seconds_of_work = self.clock, 0.0

    def post(self, user: int, input: AnyInput) -> None:
        if isinstance(input, Submit | Evaluate | Undo | Uploaded | Alteration | SetScheduling):
            if self.disk_error:
                denial = (
                    f"the server takes no code while it cannot save the world: {self.disk_error}"
                )
                self.send(user, Answer(input.request, denial=denial))
                return
            self._pending_edits.add((user, input.request))
        super().post(user, input)

    def advance(self, fuel: int) -> bool:
        return self._timed(super().advance, fuel)

    def _timed_inputs(self, settle: Callable[[int], bool], fuel: int) -> bool:
        """A paused world does all its work in `settle`. Its idle calls must not add up."""
        seconds, records, was_working = self._seconds_of_work, self._record_count, self._is_working
        is_done = self._timed(settle, fuel)
        if is_done and not was_working and records == self._record_count:
            self._seconds_of_work = seconds
        return is_done

    def _timed(self, work: Callable[[int], bool], fuel: int) -> bool:
        """The total is set and not added to, since one kind of work may call the other."""
        before, began = self._seconds_of_work, time.perf_counter()
        self._is_working = not work(fuel)
        self._seconds_of_work = before + time.perf_counter() - began
        return not self._is_working

    def sync(self) -> None:
        """Puts the cycles so far on disk, unless work is under way."""
        if not self._is_working:
            try:
                self._write(sync=True, always=self.clock != self._written_clock)
            except OSError as error:
                self._on_write_error(error)

    def _record(self, record: Record) -> None:
        self._records.append(record)
        self._record_count += 1

    def take_events(self) -> list[tuple[int, Event]]:
        self.run_to_boundary(FUEL)
        events = super().take_events()
        if self._is_closed:
            return events
        try:
            # A call starts once its cycle is on record, or a crash would have it made again.
            answers = any(isinstance(event, Answer | Embodied) for _, event in events)
            self._write(sync=answers, always=bool(self._pending_calls))
        except OSError as error:
            self._on_write_error(error)
        for start in self._pending_calls:
            start()
        self._pending_calls.clear()
        events = [(audience, self._mark_if_unsaved(audience, event)) for audience, event in events]
        self._poll_snapshots()
        return events

    def close(self) -> None:
        """Leaves a snapshot of the end, so that the next start has nothing to play again."""
        self.run_to_boundary(FUEL)
        try:
            if self._background:
                with suppress(OSError):  # The last one takes its place.
                    self._background.is_done(wait=True)
            self._start_segment(in_background=False)
            self.folder.prune()
        except (OSError, SnapshotError) as error:
            raise StoreError(
                f"cannot save the world's end in {self.folder.path}: {cause_of(error)}"
            ) from None
        finally:
            self._is_closed = True  # What runs from now on, `onRunEnd`, is not kept.
            self._writer.close()

    def _write(self, sync: bool, always: bool = False) -> None:
        records, self._records = self._records, []
        if self._write_failed:
            return  # Nothing may follow a gap but a snapshot.
        if always or records or self.clock >= self._written_clock + _CYCLES_BETWEEN_FRAMES:
            self._writer.append(self.clock, records)
            self._written_clock = self.clock
        if sync:
            self._writer.sync()

    def _mark_if_unsaved(self, user: int, event: Event) -> Event:
        """An edit that is not on disk is not acknowledged. What only reads is still answered."""
        if not isinstance(event, Answer) or (user, event.request) not in self._pending_edits:
            return event
        self._pending_edits.remove((user, event.request))
        if not self.disk_error or event.diagnostics or event.denial:
            return event
        return replace(
            event, denial=f"it took effect, but a crash would lose it: {self.disk_error}"
        )

    def _warn(self, text: str) -> None:
        self.send(HOST, Notice(text))

    def _on_write_error(self, error: Exception) -> None:
        if not self.disk_error:
            self.disk_error = cause_of(error)
            self._warn(
                f"cannot write to {self.folder.path} ({self.disk_error}): "
                "the world goes on, and takes no code until it can be saved"
            )
        self._next_retry = time.monotonic() + _RETRY_SECONDS
        self._write_failed = True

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

    def _on_snapshot_error(self, error: Exception) -> None:
        """While the journal is whole, nothing is at stake but the time that a restart takes."""
        if self.disk_error:
            self._on_write_error(error)
            return
        if not self._snapshots_fail:
            self._warn(f"cannot take a snapshot ({cause_of(error)}); the journal keeps every edit")
        self._snapshots_fail = True
        self._next_retry = time.monotonic() + _RETRY_SECONDS

    def _is_snapshot_due(self) -> bool:
        most_bytes = min(MAX_JOURNAL_BYTES, self.folder.retention // 8)
        is_long = self._has_much_to_replay() or self._writer.size >= most_bytes
        return (is_long or bool(self.disk_error)) and time.monotonic() >= self._next_retry

    def _has_much_to_replay(self) -> bool:
        return self._seconds_of_work >= SNAPSHOT_WORK_SECONDS

    def _start_segment(self, in_background: bool) -> None:
        try:
            self._write(sync=True, always=True)
        except OSError as error:
            self._on_write_error(error)
        last = self._writer
        if self.disk_error and not last.header.follows and not last.segment.snapshot.exists():
            # It is an earlier try at recovery, in which nothing was acknowledged.
            last.close()  # Windows cannot delete a file that is open.
            last.segment.delete()
        segment = self.folder.next_segment(self.clock)
        header = JournalHeader(FORMAT, self.edit_count, follows=not self.disk_error)
        self._writer = JournalWriter(segment, header)
        last.close()
        self._seconds_of_work, self._write_failed = 0.0, False
        if in_background:
            self._background = BackgroundSnapshot(segment, self)
        else:
            write_snapshot(segment, self)

    def _on_snapshot_saved(self) -> None:
        """A snapshot is safely on disk."""
        self._background, self._snapshots_fail = None, False
        self.folder.prune()
        if self.disk_error and not self._write_failed:
            self.disk_error = ""
            self._warn("the world is being saved again")


class PersistentWorld(Persistence, SingleWorld):
    def __init__(self, systems: Subsystems, folder: StateFolder) -> None:
        super().__init__(systems)
        self.keep_in(folder)
        systems.external.perform = self._pending_calls.append

    def apply_inputs(self, fuel: int) -> bool:
        return self._timed_inputs(super().apply_inputs, fuel)

    @classmethod
    def going_on_from(
        cls, played: SingleWorld, folder: StateFolder, external: ExternalSource
    ) -> Self:
        """From one that was just loaded, or played from a recording."""
        systems = played.systems
        systems.external.source, systems.content.assumes_header = external, False
        world = cls(systems, folder)
        world.abandon_calls()
        for user in world.present_users():
            world.send(user, world.embodiment(user))
        return world
