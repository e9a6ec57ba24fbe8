"""This module defines the record of one edit in the history, and its stored form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from oris.server.interp.check.program import Function, Variable
from oris.server.interp.unparse import nodes_of
from oris.server.interp.vm.code import Source

SourceNumbering = Callable[[Source], int]  # A snapshot stores each text once, under a number.
SourcePosition = tuple[Source, int]  # It is where a definition starts.


PlainValue = bool | int | float | str | tuple[float, ...]


def positions_of(definition: Function | Variable | None) -> list[SourcePosition]:
    nodes = nodes_of(definition) if definition else []
    return [(node.span.source, node.span.start) for node in nodes]


@dataclass
class UndoRecord:
    """An undo record has the earlier state of what an edit changed besides its own definitions.

    It covers changes by the edit's text and by its calls of `parse`. None stands for a type or a
    file that the world did not have.
    """

    # These definitions were changed through `parse`.
    members: dict[str, list[SourcePosition]] = field(default_factory=dict)
    # These variables were reset, by full name. A global of a plain type has its old value.
    values: dict[str, PlainValue | None] = field(default_factory=dict)
    bases: dict[str, tuple[str, ...] | None] = field(default_factory=dict)  # The keys are classes.
    enums: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    # These files were included, by path.
    files: dict[str, Source | None] = field(default_factory=dict)
    withdrawn: list[str] = field(default_factory=list)  # This code was withdrawn before the edit.
    has_blocks: bool = False
    # These classes were removed with their instances.
    emptied: list[str] = field(default_factory=list)


@dataclass
class EditRecord:
    """An edit record is one numbered change to the program: who made it, and what it replaced."""

    number: int
    clock: int
    user: int
    author: str
    sources: list[Source]
    changed: list[str]  # These are the full names of the definitions whose text it changed.
    # Each name that it defined or removed has the positions of its earlier definitions.
    replaced: dict[str, list[SourcePosition]]
    settings: dict[str, str]  # The edit ended these settings.
    undoes: int = 0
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
        return name in self.changed or (
            self.undo_record is not None and name in self.undo_record.members
        )


class StoredPosition(Struct):
    """This record is a `SourcePosition` in a snapshot."""

    source: int
    start: int


class StoredChange(Struct):
    """This record is a definition's text before and after an edit."""

    before: str
    after: str


class StoredUndoRecord(Struct):
    """This record is an `UndoRecord` in a snapshot, with numbers for its sources."""

    members: dict[str, list[StoredPosition]]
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
    replaced: dict[str, list[StoredPosition]]
    settings: dict[str, str]
    undoes: int
    undone: bool
    texts: dict[str, StoredChange]
    reversal: StoredUndoRecord | None = None
    brought: list[int] = []


def save_edit(entry: EditRecord, number: SourceNumbering) -> StoredEdit:
    return StoredEdit(
        number=entry.number,
        clock=entry.clock,
        user=entry.user,
        author=entry.author,
        sources=[*map(number, entry.sources)],
        changed=entry.changed,
        replaced=_save_positions(entry.replaced, number),
        settings=entry.settings,
        undoes=entry.undoes,
        undone=entry.undone,
        texts={name: StoredChange(*texts) for name, texts in entry.texts.items()},
        reversal=_save_undo_record(entry.undo_record, number) if entry.undo_record else None,
        brought=[*map(number, entry.extra_sources)],
    )


def _save_undo_record(reversal: UndoRecord, number: SourceNumbering) -> StoredUndoRecord:
    return StoredUndoRecord(
        members=_save_positions(reversal.members, number),
        values=reversal.values,
        bases=reversal.bases,
        enums=reversal.enums,
        files={path: number(each) if each else None for path, each in reversal.files.items()},
        withdrawn=reversal.withdrawn,
        has_blocks=reversal.has_blocks,
        emptied=reversal.emptied,
    )


def _save_positions(
    places: dict[str, list[SourcePosition]], number: SourceNumbering
) -> dict[str, list[StoredPosition]]:
    return {
        name: [StoredPosition(number(source), start) for source, start in each]
        for name, each in places.items()
    }


def restore_edit(edit: StoredEdit, sources: list[Source]) -> EditRecord:
    return EditRecord(
        number=edit.number,
        clock=edit.clock,
        user=edit.user,
        author=edit.author,
        sources=[sources[number] for number in edit.sources],
        changed=edit.changed,
        replaced=_restore_positions(edit.replaced, sources),
        settings=edit.settings,
        undoes=edit.undoes,
        undone=edit.undone,
        texts={name: (change.before, change.after) for name, change in edit.texts.items()},
        undo_record=_restore_undo_record(edit.reversal, sources) if edit.reversal else None,
        extra_sources=[sources[number] for number in edit.brought],
    )


def _restore_undo_record(stored: StoredUndoRecord, sources: list[Source]) -> UndoRecord:
    return UndoRecord(
        members=_restore_positions(stored.members, sources),
        values=stored.values,
        bases=stored.bases,
        enums=stored.enums,
        files={path: None if at is None else sources[at] for path, at in stored.files.items()},
        withdrawn=stored.withdrawn,
        has_blocks=stored.has_blocks,
        emptied=stored.emptied,
    )


def _restore_positions(
    stored: dict[str, list[StoredPosition]], sources: list[Source]
) -> dict[str, list[SourcePosition]]:
    return {
        name: [(sources[place.source], place.start) for place in each]
        for name, each in stored.items()
    }
