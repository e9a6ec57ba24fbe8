"""Plays a world's course again from its folder. It touches no clock, and changes no file."""

from collections.abc import Iterator
from typing import Self

from oris.common.errors import cause_of
from oris.server.interp import FUEL
from oris.server.library.plugins.registry import Plugins
from oris.server.store.folder import StateFolder
from oris.server.store.segment import JournalContents, JournalHeader, Segment, StoreError
from oris.server.world.journal import RecordedSource
from oris.server.world.snapshot.engine import read_summary
from oris.server.world.snapshot.envelope import SnapshotError
from oris.server.world.snapshot.restore import restore_world
from oris.server.world.snapshot.save import world_digest
from oris.server.world.world import SingleWorld

LATEST = 1 << 62  # Past every clock.
_MAX_CAUSES = 3  # A missing plug-in is the same cause for each of a thousand snapshots.


class JournalPlayer:
    def __init__(self, folder: StateFolder, plugins: Plugins, near: int | None = None) -> None:
        """Starts from the last snapshot that opens at or before `near`, or else from the first."""
        self.notes: list[str] = []  # What was damaged, or could not be kept.
        self._plugins = plugins
        self._recording = RecordedSource(())
        segments = folder.segments()
        if not segments:
            raise StoreError(f"{folder.path} holds no world")
        before = [each for each in segments if near is not None and each.clock <= near]
        for first in dict.fromkeys([*reversed(before), *segments]):
            if first.snapshot.exists() and (world := self._open(first)):
                self.world = world
                break
        else:
            raise StoreError(
                "\n".join(
                    [f"no snapshot in {folder.path} can be opened", *self.notes[:_MAX_CAUSES]]
                )
            )
        self._segments = segments[segments.index(first) :]

    @classmethod
    def at_end(cls, folder: StateFolder, plugins: Plugins) -> Self:
        """What the past printed stays unsaid."""
        player = cls(folder, plugins, LATEST)
        for _ in player.play():
            player.world.take_events()
        player.world.systems.events.forget_failures()
        return player

    def _open(self, segment: Segment) -> SingleWorld | None:
        try:
            data = segment.snapshot.read_bytes()
            systems, notes, self._is_exact = restore_world(data, self._recording, self._plugins)
        except (OSError, SnapshotError) as error:
            self.notes.append(f"{segment.snapshot} is passed over: {cause_of(error)}")
            return None
        self.notes += notes
        world = SingleWorld(systems)
        world.paces_inputs = False
        return world

    def play(self) -> Iterator[bool]:
        """Yields True once at each clock, with its inputs applied, and False between slices of
        work.
        """
        for segment in self._segments:
            contents = segment.read()
            self.notes += contents.damage
            try:
                if segment is not self._segments[0] and not self._cross_to(segment, contents):
                    continue
            except StoreError:
                yield True  # A fork may still take what there is.
                raise
            self._recording.add(contents.records)
            world = self.world
            world.content.assumes_header = contents.format == 1
            while True:
                for applied in self._recording.take_inputs(world.clock):
                    world.post(applied.user, applied.input)
                while not world.apply_inputs(FUEL):
                    yield False
                if world.clock >= contents.end or world.exit_status is not None:
                    break
                yield True
                while not world.advance(FUEL):
                    yield False
        yield True

    def _cross_to(self, segment: Segment, contents: JournalContents) -> bool:
        """Says whether its journal can be played."""
        world = self.world
        arrives = (contents.header is None or contents.follows) and self._arrives_at(
            segment, contents.header
        )
        # What another engine recorded may go otherwise here, so its snapshots have the last word.
        is_sure = arrives and self._is_exact
        if not is_sure and segment.snapshot.exists() and (reopened := self._open(segment)):
            if not arrives:
                self.notes.append(
                    f"the course is broken between cycles {world.clock} and {segment.clock}, "
                    "and goes on from a snapshot"
                )
            self.world = reopened
            return True
        if arrives:
            return True
        if not (contents.follows or segment.snapshot.exists()):
            return False  # It was never completed, so nothing in it was acknowledged.
        way_out = (
            f"`oris replay {segment.folder.parent} --to {world.clock} --fork NEW_DIR` goes on from "
            "what is left, and `oris serve --fresh` starts anew"
        )
        lost = f"what led up to {segment.journal} is lost"
        raise StoreError("\n".join([lost, *self.notes, way_out]))

    def _arrives_at(self, segment: Segment, header: JournalHeader | None) -> bool:
        systems = self.world.systems
        lacks_edits = self._is_exact and header and header.edits != systems.history.count
        if self.world.clock != segment.clock or lacks_edits:
            return False
        if not self._is_exact:
            return True
        try:
            stored = read_summary(segment.snapshot.read_bytes())
        except (OSError, SnapshotError):
            return True  # The journal alone will do.
        self._is_exact = stored.engine.is_current
        if self._is_exact and stored.digest != world_digest(systems):
            self.notes.append(f"at cycle {segment.clock} the replay differs from what was recorded")
            return False
        return True
