"""This module reads and writes the journal, which is the world's write-ahead log.

A journal is a series of frames, each a length, a CRC-32 and that many bytes of msgpack. The first
frame holds a `JournalHeader`. Each other holds the clock reached, and the records since the frame
before.
"""

import errno
import os
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from oris.common.atomic_write import sync_file, sync_folder
from oris.common.errors import OrisError, cause_of
from oris.protocol.intents import Undo
from oris.server.world.journal import Applied, Format1Undo, Record
from oris.server.world.snapshot import envelope

_PREFIX = struct.Struct(">II")  # The payload's length and its CRC-32.
_FRAME = msgspec.msgpack.Decoder(tuple[int, list[Record]])
# After damage, this finds the next payload by its first bytes: a msgpack pair of uint and array.
_FRAME_START = re.compile(
    rb"(?=\x92(?:[\0-\x7f]|\xcc.|\xcd..|\xce.{4}|\xcf.{8})[\x90-\x9f\xdc\xdd])", re.DOTALL
)


class StoreError(OrisError):
    """This error says that a state folder cannot be used, and what the host can do about it."""


class JournalHeader(Struct, frozen=True):
    """A header is a journal's first frame. It tells whether the journal before it is complete."""

    format: int
    edits: int = 0  # This many edits were made before the journal began.
    follows: bool = True  # It is false if the disk failed before this journal, and left a gap.


@dataclass
class JournalContents:
    """The contents are all that could be read from one journal, with notes on any damage."""

    header: JournalHeader | None  # It is None if even the header is torn.
    end: int  # This is the clock that the last whole frame had reached.
    records: list[Record] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    format: int = envelope.FORMAT

    @property
    def follows(self) -> bool:
        """Says whether this journal seems to take up where the one before it left off."""
        return self.header.follows if self.header else bool(self.records)


@dataclass(frozen=True)
class Segment:
    """A segment is a snapshot, and the journal of what followed it."""

    folder: Path
    number: int  # Segments count up from 1.
    clock: int  # The snapshot was taken after this cycle.

    @property
    def journal(self) -> Path:
        return self.folder / f"{self.number:08}-{self.clock}.journal"

    @property
    def snapshot(self) -> Path:
        return self.journal.with_suffix(".snapshot")

    @property
    def draft(self) -> Path:
        """Returns the path at which the snapshot is written, until it is whole."""
        return self.journal.with_suffix(".draft")

    def delete(self) -> None:
        self.snapshot.unlink(missing_ok=True)
        self.journal.unlink(missing_ok=True)

    def read(self) -> JournalContents:
        """Reads every whole frame, since one bad sector must not cost the edits that follow it."""
        contents, expected = JournalContents(None, self.clock), 0  # The next frame's offset.
        try:
            data = memoryview(self.journal.read_bytes())
        except FileNotFoundError:
            data = memoryview(b"")
        except OSError as error:
            raise StoreError(f"cannot read {self.journal}: {cause_of(error)}") from None
        for at, payload in _frames(data):
            if at > expected:
                contents.damage.append(
                    f"{self.journal} is damaged after cycle {contents.end}: what {at - expected:,} "
                    "bytes held is lost, later inputs are applied, and the file is kept as it is"
                )
            self._decode(contents, payload, is_header=at == 0)
            expected = at + _PREFIX.size + len(payload)
        if expected < len(data):
            contents.damage.append(
                f"{self.journal} is torn or damaged after cycle {contents.end}: its last "
                f"{len(data) - expected:,} bytes are passed over, and the file is kept as it is"
            )
        elif not data:
            contents.damage.append(f"{self.journal} is missing or empty: any edits in it are lost")
        contents.format = self._format(contents)
        if contents.format == 1:
            contents.records = [*map(_from_format_1, contents.records)]
        return contents

    def _format(self, contents: JournalContents) -> int:
        """Returns the journal's format, which is that of its snapshot if its header is torn."""
        if contents.header:
            return contents.header.format
        try:
            return envelope.format_of(self.snapshot.read_bytes())
        except (OSError, msgspec.DecodeError):
            return envelope.FORMAT

    def _decode(self, contents: JournalContents, payload: memoryview, is_header: bool) -> None:
        try:
            if is_header:
                contents.header = msgspec.msgpack.decode(payload, type=JournalHeader)
            else:
                contents.end, records = _FRAME.decode(payload)
                contents.records += records
        except msgspec.DecodeError as error:
            raise StoreError(f"{self.journal} is from a later oris ({error}): upgrade") from None
        if contents.header and contents.header.format > envelope.FORMAT:
            raise StoreError(f"{self.journal} has format {contents.header.format}: upgrade oris")


def _from_format_1(record: Record) -> Record:
    if isinstance(record, Applied) and isinstance(undo := record.input, Undo):
        return replace(record, input=Format1Undo(undo.request, undo.edit, undo.force))
    return record


def _frames(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yields the offset and the payload of each whole frame, and resynchronises after damage."""
    at = 0
    while True:
        if payload := _payload_at(data, at):
            yield at, payload
            at += _PREFIX.size + len(payload)
        elif start := _FRAME_START.search(data, at + _PREFIX.size + 1):
            at = start.start() - _PREFIX.size
        else:
            return


def _payload_at(data: memoryview, at: int) -> memoryview | None:
    if at + _PREFIX.size > len(data):
        return None
    length, checksum = _PREFIX.unpack_from(data, at)
    payload = data[at + _PREFIX.size :][:length]
    return payload if len(payload) == length and zlib.crc32(payload) == checksum else None


class JournalWriter:
    """A writer appends frames to a new journal, and raises `OSError` if it cannot.

    Nothing is buffered, so a killed process loses no frame that it wrote.
    """

    def __init__(self, segment: Segment, header: JournalHeader) -> None:
        self.segment, self.header, self.size = segment, header, 0
        self._file = segment.journal.open("xb", buffering=0)
        try:
            self._write(header)
            self.sync()
            sync_folder(segment.folder)
        except OSError:
            self.close()
            segment.journal.unlink()
            raise

    def append(self, clock: int, records: list[Record]) -> None:
        self._write((clock, records))

    def _write(self, value: object) -> None:
        payload = msgspec.msgpack.encode(value)
        rest = memoryview(_PREFIX.pack(len(payload), zlib.crc32(payload)) + payload)
        self.size += len(rest)
        while rest:
            rest = rest[self._file.write(rest) :]

    def sync(self) -> None:
        sync_file(self._file.fileno())
        if not os.fstat(self._file.fileno()).st_nlink:  # A deleted file takes writes silently.
            raise OSError(errno.ENOENT, "its journal has been deleted")

    def close(self) -> None:
        self._file.close()
