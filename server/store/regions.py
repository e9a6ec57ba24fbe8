"""A world of regions in a state folder: one snapshot for them all, and one journal of inputs."""

import time
from typing import Self

from oris.common.errors import cause_of
from oris.server.interp import FUEL
from oris.server.regions import SplitWorld, WorkerFactory
from oris.server.store.folder import StateFolder
from oris.server.store.persistent import SNAPSHOT_WORK_SECONDS, Persistence
from oris.server.store.segment import JournalContents, StoreError
from oris.server.world.journal import RecordedSource
from oris.server.world.snapshot.envelope import SnapshotError

_WORK_PER_SNAPSHOT = 20  # The world waits for a snapshot, so it works this many times as long.


class PersistentRegions(Persistence, SplitWorld):
    forks = False  # The regions may be in other processes.

    @classmethod
    def at_end(cls, folder: StateFolder, make_workers: WorkerFactory) -> tuple[Self, list[str]]:
        """With what was damaged. What the past printed stays unsaid."""
        segments, notes = folder.segments(), list[str]()
        for first in reversed(segments):
            try:
                world = cls.restore(first.snapshot.read_bytes(), make_workers)
                break
            except FileNotFoundError:
                continue
            except (OSError, SnapshotError) as error:
                notes.append(f"{first.snapshot} is passed over: {cause_of(error)}")
        else:
            raise StoreError("\n".join([f"no snapshot in {folder.path} can be opened", *notes[:3]]))
        notes += world.info.notes
        world.paces_inputs = False
        for segment in segments[segments.index(first) :]:
            contents = segment.read()
            notes += contents.damage
            if segment is first or (contents.follows and segment.clock == world.clock):
                world._play(contents)
            elif contents.records:
                world.release()
                lost = f"what led up to {segment.journal} is lost: `oris serve --fresh` starts anew"
                raise StoreError("\n".join([lost, *notes]))
        world.paces_inputs = True
        return world, notes

    def _play(self, contents: JournalContents) -> None:
        recording = RecordedSource(contents.records)
        while True:
            for applied in recording.take_inputs(self.clock):
                SplitWorld.post(self, applied.user, applied.input)
            while not self.apply_inputs(FUEL):
                pass
            if self.clock >= contents.end or self.exit_status is not None:
                SplitWorld.take_events(self)
                return
            while not SplitWorld.advance(self, FUEL):
                pass
            SplitWorld.take_events(self)

    def apply_inputs(self, fuel: int) -> bool:
        return self._timed_inputs(super().apply_inputs, fuel)

    def keep_in(self, folder: StateFolder) -> None:
        super().keep_in(folder)
        for user in self.present_users():
            self.send(user, self.embodiment(user))

    def save(self) -> bytes:
        began = time.perf_counter()
        data = super().save()
        spent = time.perf_counter() - began
        self._work_between_snapshots = max(SNAPSHOT_WORK_SECONDS, _WORK_PER_SNAPSHOT * spent)
        self._files_saved = len(self.content.hashes)
        return data

    def _has_much_to_replay(self) -> bool:
        """No journal holds what a region reads, and a file may change, so that is saved at once."""
        has_read = len(self.content.hashes) != self._files_saved
        return has_read or self._seconds_of_work >= self._work_between_snapshots
