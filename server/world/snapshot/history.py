"""The history of edits as it is stored. A source is named by its number in the snapshot."""

from msgspec import Struct

from oris.protocol.roles import Role
from oris.server.interp.vm.code import Source
from oris.server.runtime.history import (
    EditHistory,
    EditRecord,
    Participant,
    PlainValue,
    SourcePosition,
    UndoRecord,
)
from oris.server.world.snapshot.definitions import SourceTable


class StoredPlace(Struct):
    source: int
    start: int


class StoredChange(Struct):
    before: str
    after: str


class StoredReversal(Struct):
    members: dict[str, list[StoredPlace]]
    values: dict[str, PlainValue | None]
    bases: dict[str, tuple[str, ...] | None]
    enums: dict[str, tuple[str, ...] | None]
    files: dict[str, int | None]
    withdrawn: list[str]
    has_blocks: bool
    emptied: list[str]


class StoredEdit(Struct):
    number: int
    clock: int
    user: int
    author: str
    sources: list[int]
    changed: list[str]
    replaced: dict[str, list[StoredPlace]]
    settings: dict[str, str]
    undoes: int
    undone: bool
    texts: dict[str, StoredChange]
    reversal: StoredReversal | None = None
    brought: list[int] = []


class StoredPerson(Struct):
    user: int
    name: str
    role: Role
    seen: dict[str, int]
    arrived: int = 0


class StoredHistory(Struct):
    edits: list[StoredEdit]
    count: int
    last_user: int
    people: list[StoredPerson]
    absent: dict[str, dict[str, int]]
    files: list[int]
    failed_starts: dict[str, int] = {}


def history_data(history: EditHistory, sources: SourceTable) -> StoredHistory:
    return StoredHistory(
        edits=[_stored_edit(entry, sources) for entry in history.entries],
        count=history.count,
        last_user=history.last_user,
        people=[
            StoredPerson(user, each.name, each.role, each.seen, each.joined_at)
            for user, each in history.participants.items()
        ],
        absent=history.absent,
        files=[*map(sources.number, history.files.values())],
        failed_starts=history.failed_starts,
    )


def _stored_edit(entry: EditRecord, sources: SourceTable) -> StoredEdit:
    return StoredEdit(
        number=entry.number,
        clock=entry.clock,
        user=entry.user,
        author=entry.author,
        sources=[*map(sources.number, entry.sources)],
        changed=entry.changed,
        replaced=_stored_places(entry.replaced, sources),
        settings=entry.settings,
        undoes=entry.undoes,
        undone=entry.undone,
        texts={name: StoredChange(*texts) for name, texts in entry.texts.items()},
        reversal=_stored_reversal(entry.undo_record, sources) if entry.undo_record else None,
        brought=[*map(sources.number, entry.extra_sources)],
    )


def _stored_reversal(reversal: UndoRecord, sources: SourceTable) -> StoredReversal:
    return StoredReversal(
        members=_stored_places(reversal.members, sources),
        values=reversal.values,
        bases=reversal.bases,
        enums=reversal.enums,
        files={
            path: sources.number(each) if each else None for path, each in reversal.files.items()
        },
        withdrawn=reversal.withdrawn,
        has_blocks=reversal.has_blocks,
        emptied=reversal.emptied,
    )


def _stored_places(
    places: dict[str, list[SourcePosition]], sources: SourceTable
) -> dict[str, list[StoredPlace]]:
    return {
        name: [StoredPlace(sources.number(source), start) for source, start in each]
        for name, each in places.items()
    }


def restore_history(history: EditHistory, stored: StoredHistory, sources: list[Source]) -> None:
    history.entries.extend(_entry(edit, sources) for edit in stored.edits)
    history.count, history.last_user = stored.count, stored.last_user
    history.participants = {
        each.user: Participant(each.name, each.role, each.seen, each.arrived)
        for each in stored.people
    }
    history.absent = stored.absent
    history.files = {sources[number].path: sources[number] for number in stored.files}
    history.failed_starts = stored.failed_starts


def _entry(edit: StoredEdit, sources: list[Source]) -> EditRecord:
    return EditRecord(
        number=edit.number,
        clock=edit.clock,
        user=edit.user,
        author=edit.author,
        sources=[sources[number] for number in edit.sources],
        changed=edit.changed,
        replaced=_places(edit.replaced, sources),
        settings=edit.settings,
        undoes=edit.undoes,
        undone=edit.undone,
        texts={name: (change.before, change.after) for name, change in edit.texts.items()},
        undo_record=_reversal(edit.reversal, sources) if edit.reversal else None,
        extra_sources=[sources[number] for number in edit.brought],
    )


def _reversal(stored: StoredReversal, sources: list[Source]) -> UndoRecord:
    return UndoRecord(
        members=_places(stored.members, sources),
        values=stored.values,
        bases=stored.bases,
        enums=stored.enums,
        files={path: None if at is None else sources[at] for path, at in stored.files.items()},
        withdrawn=stored.withdrawn,
        has_blocks=stored.has_blocks,
        emptied=stored.emptied,
    )


def _places(
    stored: dict[str, list[StoredPlace]], sources: list[Source]
) -> dict[str, list[SourcePosition]]:
    return {
        name: [(sources[place.source], place.start) for place in each]
        for name, each in stored.items()
    }
