"""This module plays a state folder's journals, for crash recovery and for replay alike."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

from oris.common.errors import cause_of
from oris.protocol.errors import check_answer
from oris.protocol.events import HOST, Answer
from oris.protocol.intents import Inquire
from oris.server.interp import FUEL
from oris.server.library.plugins.registry import Plugins
from oris.server.regions.region import ReadFile
from oris.server.regions.split_world import SplitWorld
from oris.server.regions.workers import LocalWorkers, WorkerFactory
from oris.server.runtime.content import ContentStore
from oris.server.runtime.external import MISSING
from oris.server.store.folder import StateFolder
from oris.server.store.segment import JournalContents, JournalHeader, Segment, StoreError
from oris.server.store.snapshots import open_snapshot, summarise
from oris.server.world.journal import Answered, RecordedSource
from oris.server.world.simulation import Simulation
from oris.server.world.snapshot.envelope import SnapshotError

LATEST = 1 << 62  # This is past every clock, so as `near` it picks the last snapshot.
_MAX_CAUSES = 3  # An error lists only this many, since every snapshot may fail alike.


class JournalPlayer:
    """A player opens a snapshot, and applies the journalled inputs at their cycles.

    It checks the world against the digest of each later snapshot that it passes, and switches to
    that snapshot if they differ. It changes no file, so a server may be using the folder.

    `_is_exact` says that this version of the engine made the recording. Only then must the replay
    match it.
    """

    def __init__(
        self,
        folder: StateFolder,
        plugins: Plugins,
        near: int | None = None,
        make_workers: WorkerFactory = LocalWorkers,
        read_file: ReadFile = lambda name: MISSING,
    ) -> None:
        """Opens the last good snapshot at or before the cycle `near`, or else the first good one.

        `read_file` is the last resort for a file that a split world's old journal does not hold.
        """
        self.notes: list[str] = []  # Each tells of something that was damaged, or was not kept.
        self._plugins, self._make_workers, self._read_file = plugins, make_workers, read_file
        self._recording = RecordedSource(())
        self._journalled_files: set[str] = set()  # The current journal holds these.
        self._later_content: ContentStore | None = None  # The next snapshot's files.
        segments = folder.segments()
        if not segments:
            raise StoreError(f"{folder.path} holds no world")
        before = [each for each in segments if near is not None and each.clock <= near]
        for first in dict.fromkeys([*reversed(before), *segments]):
            if world := self._open(first):
                self.world = world
                break
        else:
            causes = self.notes[:_MAX_CAUSES]
            raise StoreError("\n".join([f"no snapshot in {folder.path} can be opened", *causes]))
        self._segments = segments[segments.index(first) :]  # These have yet to be played.

    @classmethod
    def at_end(cls, folder: StateFolder, plugins: Plugins, **options: Any) -> Self:
        """Recovers the latest state, and drops what the past printed."""
        player = cls(folder, plugins, LATEST, **options)
        for _ in player.play():
            player.world.take_events()
        return player

    def play(self) -> Iterator[bool]:
        """Plays all the journals, a slice of fuel at a time.

        It yields True at each cycle's end, with that cycle's inputs applied, and False in between.
        """
        first = self._segments[0]
        while self._segments:
            segment = self._segments.pop(0)
            contents = segment.read()
            self.notes += contents.damage
            try:
                is_playable = segment is first or self._cross_to(segment, contents)
            except StoreError:
                yield True  # `oris replay --fork` may still take the world as it is.
                raise
            if is_playable:
                yield from self._play_journal(contents)
        yield True

    def inquire(self, request: Inquire) -> Any:
        """Asks the world about its code, as it is at the point that has been reached."""
        self.world.reopen()
        self.world.post(HOST, request)
        while not self.world.apply_inputs(FUEL) or self.world.continue_jobs():
            pass
        events = self.world.take_events()
        answers = [event for user, event in events if user == HOST and isinstance(event, Answer)]
        return check_answer({each.request: each for each in answers}[request.request]).value

    def _play_journal(self, contents: JournalContents) -> Iterator[bool]:
        world, records = self.world, contents.records
        self._recording.add(records)
        self._journalled_files = {each.file for each in records if isinstance(each, Answered)}
        self._later_content = None
        world.content.assumes_header = contents.format == 1
        while True:
            for applied in self._recording.take_inputs(world.clock):
                world.post(applied.user, applied.input)
            while not world.apply_inputs(FUEL):
                yield False
            if world.clock >= contents.end or world.exit_status is not None:
                return
            yield True
            while not world.advance(FUEL):
                yield False

    def _open(self, segment: Segment) -> Simulation | None:
        try:
            data = segment.snapshot.read_bytes()
            world, notes, self._is_exact = open_snapshot(
                data, self._recording, self._plugins, self._make_workers
            )
        except FileNotFoundError:
            return None
        except (OSError, SnapshotError) as error:
            self.notes.append(f"{segment.snapshot} is passed over: {cause_of(error)}")
            return None
        self.notes += notes
        world.inputs.is_throttled = False
        if isinstance(world, SplitWorld):
            world.read_file = self._read_for_regions
        return world

    def _read_for_regions(self, name: str) -> bytes | str:
        """Returns a file for a split world, from the journal or else from the next snapshot.

        Before format 3, regions journalled no file, and took a snapshot after each new one instead.
        Their questions all have the number 0.
        """
        if name in self._journalled_files:
            answer: bytes | str = self._recording.answer(0, "file", name)
            return answer
        if self._later_content is None and self._segments:
            with suppress(OSError, SnapshotError):
                data = self._segments[0].snapshot.read_bytes()
                later = open_snapshot(data, RecordedSource(()), self._plugins, LocalWorkers)[0]
                self._later_content = later.content
        if (content := self._later_content) is None:
            return self._read_file(name)
        return content.bytes_of(name) if name in content.hashes else MISSING

    def _cross_to(self, segment: Segment, contents: JournalContents) -> bool:
        """Brings the world to the start of the next segment, by opening its snapshot if need be.

        Returns whether its journal is to be played. Raises `StoreError` if nothing leads there.
        """
        world, header = self.world, contents.header
        arrives = (header is None or contents.follows) and self._arrives_at(segment, header)
        # Another engine's recording may play differently here, so its snapshots are preferred.
        if not (arrives and self._is_exact) and (reopened := self._open(segment)):
            if not arrives:
                self.notes.append(
                    f"the course is broken between cycles {world.clock} and {segment.clock}, "
                    "and goes on from a snapshot"
                )
            world.close()
            self.world = reopened
            return True
        if arrives:
            return True
        if not (contents.follows or segment.snapshot.exists()):
            return False  # The segment was never completed, so nothing in it was acknowledged.
        remedy = (
            f"`oris replay {segment.folder.parent} --to {world.clock} --fork NEW_DIR` goes on from "
            "what is left, and `oris serve --fresh` starts anew"
        )
        lost = f"what led up to {segment.journal} is lost"
        raise StoreError("\n".join([lost, *self.notes, remedy]))

    def _arrives_at(self, segment: Segment, header: JournalHeader | None) -> bool:
        """Says whether the world is as it was when that segment began, as far as can be told."""
        lacks_edits = self._is_exact and header and header.edits != self.world.edit_count
        if self.world.clock != segment.clock or lacks_edits:
            return False
        if not self._is_exact:
            return True
        try:
            stored = summarise(segment.snapshot.read_bytes())
        except (OSError, SnapshotError):
            return True  # The journal alone will do.
        self._is_exact = stored.engine.is_current
        if self._is_exact and stored.digest != self.world.digest():
            self.notes.append(f"at cycle {segment.clock} the replay differs from what was recorded")
            return False
        return True
