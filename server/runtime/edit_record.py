"""This module defines the record of one edit in the history, and its stored form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from oris.server.interp.check.program import Function, Variable
from oris.server.interp.unparse import nodes_of
from oris.server.interp.vm.code import Source

SourceNumbering = Callable[[Source], int]  # A snapshot stores each text once, under a number.
SourcePosition = tuple[Source, int]  # A definition starts at this character of this text.
Positions = dict[str, list[SourcePosition]]  # The keys are full names.
PlainValue = bool | int | float | str | tuple[float, ...]


def positions_of(definition: Function | Variable | None) -> list[SourcePosition]:
    """Returns where each piece of text that makes up a definition starts."""
    nodes = nodes_of(definition) if definition else []
    return [(node.span.source, node.span.start) for node in nodes]


@dataclass
class UndoRecord:
    """An undo record has the earlier state of what an edit changed besides its own definitions.

    It covers changes by the edit's text and by its calls of `parse`. `bases` has each changed
    class's earlier base classes, and `enums` each changed enum's earlier values. None stands for a
    type or a file that the world did not have.
    """

    members: Positions = field(default_factory=dict)  # These were changed through `parse`.
    # These variables were reset, by full name. A global of a plain type has its old value.
    values: dict[str, PlainValue | None] = field(default_factory=dict)
    bases: dict[str, tuple[str, ...] | None] = field(default_factory=dict)  # The keys are classes.
    enums: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    files: dict[str, Source | None] = field(default_factory=dict)  # These paths were included.
    withdrawn: list[str] = field(default_factory=list)  # These functions were withdrawn before.
    has_blocks: bool = False  # The edit had top-level blocks, whose effects no undo reverses.
    # These classes were removed with their instances.
    emptied: list[str] = field(default_factory=list)


@dataclass
class EditRecord:
    """An edit record is one numbered change to the program: who made it, and what it replaced."""

    number: int
    clock: int  # It was made in this cycle.
    user: int
    author: str  # This is the user's name.
    sources: list[Source]
    changed: list[str]  # These are the full names of the definitions whose text it changed.
    # Each name that it defined or removed has the positions of its earlier definitions.
    replaced: Positions
    settings: dict[str, str]  # It overrode these `--set` values, by variable, which undo restores.
    undoes: int = 0  # If it is an undo, this is the number of the edit that it took back.
    undone: bool = False
    # Each name in `changed` has its text before and after.
    texts: dict[str, Sequence[str]] = field(default_factory=dict)
    undo_record: UndoRecord | None = None  # An edit that format 1 stored has none.
    # The edit included or parsed these texts.
    extra_sources: list[Source] = field(default_factory=list)

    def size(self) -> int:
        """Returns about how many characters the record keeps in memory."""
        sent = sum(len(source.text) for source in (*self.sources, *self.extra_sources))
        values = self.undo_record.values.values() if self.undo_record else ()
        kept = sum(len(value) for value in values if isinstance(value, str))
        return sent + kept + sum(len(before) for before, _ in self.texts.values())

    def has_source(self, source: Source) -> bool:
        return source in self.sources or source in self.extra_sources

    def has_changed(self, name: str) -> bool:
        """Tells whether the edit changed a definition, by its text or through `parse`."""
        parsed = self.undo_record.members if self.undo_record else ()
        return name in self.changed or name in parsed


class StoredPosition(Struct):
    """This record is a `SourcePosition` in a snapshot."""

    source: int
    start: int


StoredPositions = dict[str, list[StoredPosition]]


class StoredChange(Struct):
    """This record is a definition's text before and after an edit."""

    before: str
    after: str


class StoredUndoRecord(Struct):
    """This record is an `UndoRecord` in a snapshot, with numbers for its sources."""

    members: StoredPositions
    values: dict[str, PlainValue | None]
    bases: dict[str, tuple[str, ...] | None]
    enums: dict[str, tuple[str, ...] | None]
    files: dict[str, int | None]
    withdrawn: list[str]
    has_blocks: bool
    emptied: list[str]


class StoredEdit(Struct):
    """This record is an `EditRecord` in a snapshot, with numbers for its sources."""

    number: int
    clock: int
    user: int
    author: str
    sources: list[int]
    changed: list[str]
    replaced: StoredPositions
    settings: dict[str, str]
    undoes: int
    undone: bool
    texts: dict[str, StoredChange]
    undo_record: StoredUndoRecord | None = msgspec.field(default=None, name="reversal")
    extra_sources: list[int] = msgspec.field(default_factory=list, name="brought")


def save_edit(entry: EditRecord, number: SourceNumbering) -> StoredEdit:
    """Copies a record's fields, and then replaces each source in them by its number."""
    stored = StoredEdit(**vars(entry))
    stored.sources = [*map(number, entry.sources)]
    stored.replaced = _save_positions(entry.replaced, number)
    stored.texts = {name: StoredChange(*texts) for name, texts in entry.texts.items()}
    if record := entry.undo_record:
        stored.undo_record = undo = StoredUndoRecord(**vars(record))
        undo.members = _save_positions(record.members, number)
        undo.files = {path: number(each) if each else None for path, each in record.files.items()}
    stored.extra_sources = [*map(number, entry.extra_sources)]
    return stored


def _save_positions(places: Positions, number: SourceNumbering) -> StoredPositions:
    return {
        name: [StoredPosition(number(source), start) for source, start in each]
        for name, each in places.items()
    }


def restore_edit(stored: StoredEdit, sources: list[Source]) -> EditRecord:
    entry = EditRecord(**asdict(stored))
    entry.sources = [sources[at] for at in stored.sources]
    entry.replaced = _restore_positions(stored.replaced, sources)
    entry.texts = {name: (change.before, change.after) for name, change in stored.texts.items()}
    if undo := stored.undo_record:
        entry.undo_record = record = UndoRecord(**asdict(undo))
        record.members = _restore_positions(undo.members, sources)
        record.files = {path: None if n is None else sources[n] for path, n in undo.files.items()}
    entry.extra_sources = [sources[at] for at in stored.extra_sources]
    return entry


def _restore_positions(stored: StoredPositions, sources: list[Source]) -> Positions:
    return {
        name: [(sources[place.source], place.start) for place in each]
        for name, each in stored.items()
    }
