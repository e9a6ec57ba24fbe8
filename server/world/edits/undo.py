"""This module works out the edit that undoes an earlier one.

An undo is an edit too, so it is checked like one, and undoing it is a redo.
"""

from collections.abc import Callable, Container, Mapping
from functools import partial
from itertools import starmap
from typing import NamedTuple

from oris.protocol.errors import Denied
from oris.server.interp.check.program import Variable, demangle, full_name
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import whole_span
from oris.server.interp.undo import UndoCompiler, UndoTarget
from oris.server.interp.vm.code import Source
from oris.server.runtime.edit_record import EditRecord, SourcePosition, UndoRecord
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.environment import Environment
from oris.server.runtime.history import EditHistory
from oris.server.world.edits import definitions
from oris.server.world.edits.commit import ProposedEdit, commit_edit
from oris.server.world.edits.definitions import AnyDefinition, by_full_name
from oris.server.world.edits.undo_effects import UndoEffects, end_flows, owner_exists
from oris.server.world.lookup import find_edit
from oris.server.world.subsystems import Subsystems


class ProposedUndo(NamedTuple):
    """A proposed undo is an edit that can be checked, and the function that commits it."""

    edit: ProposedEdit
    # This returns the edit's task, and a function that gives the answer's text after the task.
    commit: Callable[[], tuple[ApplyEditTask, Callable[[], str]]]


def propose_undo(systems: Subsystems, user: int, number: int, force: bool) -> ProposedUndo:
    """Works out the undo of an edit, and changes nothing. Raises `Denied` or `CodeError`.

    A `number` of 0 means the user's own latest edit. With `force`, later edits to the same
    definitions are no obstacle.
    """
    env, history = systems.env, systems.history
    undone = _numbered_edit(history, number) if number else _own_latest(history, user)
    record, by_name = undone.undo_record or UndoRecord(), by_full_name(env.program)
    changed = _changed_by(undone)
    later = _changes_since(history, undone, _changed_by)
    removed_classes = {key for key, bases in record.bases.items() if bases is None}
    if not force:
        _require_unchanged(later, set(changed))
        _require_no_other_members(later, by_name, removed_classes)

    positions = {  # Where each name's definitions were written before the edit.
        name: each
        for name, each in (record.members | undone.replaced).items()
        if _class_of(name) not in removed_classes
        and (name in changed or _is_still_from(undone, by_name.get(name, [])))
    }
    kept = _not_reset(undone, by_name) - (later.keys() & changed)  # These keep their values.
    target = UndoTarget(record.bases, record.enums, kept, record.values)
    edit = _reverse_edit(env, history, user, undone, positions, target)

    def commit() -> tuple[ApplyEditTask, Callable[[], str]]:
        effects = UndoEffects(systems, undone, changed)
        entry, task = _commit_undo(systems, edit, undone)
        assert entry.undo_record is not None
        _restore_files(env, history, record, entry.undo_record)
        effects.apply(task, entry.undo_record)
        return task, lambda: "\n".join([_confirmation(entry), *effects.losses()])

    return ProposedUndo(edit, commit)


def propose_undo_format_1(systems: Subsystems, user: int, number: int, force: bool) -> ProposedUndo:
    """Works out a `Format1Undo`, as `propose_undo` does any other."""
    history = systems.history
    active = _active_edits(history)
    if number:
        undone = _numbered_edit(history, number)
    elif active:
        undone = next((each for each in active if history.is_by(each, user)), active[0])
    else:
        raise Denied("there is no edit to undo")
    if not force:
        _require_unchanged(_changes_since(history, undone, lambda e: e.changed), undone.replaced)
    edit = _reverse_edit(systems.env, history, user, undone, undone.replaced, None)

    def commit() -> tuple[ApplyEditTask, Callable[[], str]]:
        entry, task = _commit_undo(systems, edit, undone)
        end_flows(systems.env, lambda frame: frame.site.source in undone.sources)
        return task, lambda: _confirmation(entry)

    return ProposedUndo(edit, commit)


def _confirmation(entry: EditRecord) -> str:
    return f"edit {entry.undoes} is undone, by edit {entry.number}"


def _numbered_edit(history: EditHistory, number: int) -> EditRecord:
    entry = find_edit(history, number)
    if entry.undone:
        raise Denied(f"edit {number} is undone already")
    return entry


def _active_edits(history: EditHistory) -> list[EditRecord]:
    """Returns the edits that are neither undone nor undos, the latest first."""
    return [each for each in reversed(history.entries) if not each.undone and not each.undoes]


def _own_latest(history: EditHistory, user: int) -> EditRecord:
    active = _active_edits(history)
    if own := next((each for each in active if history.is_own(each, user)), None):
        return own
    if not active:
        raise Denied("there is no edit to undo")
    raise Denied(
        f"you have no edit to undo: the latest is edit {active[0].number}, "
        f"by {active[0].author}, and to undo that you must give its number"
    )


def _changed_by(entry: EditRecord) -> list[str]:
    """Returns the names of all the members and types that an edit changed."""
    record = entry.undo_record or UndoRecord()
    types = [f"class {demangle(key)}" for key in record.bases]
    types += [f"enum {name}" for name in record.enums]
    return [*entry.changed, *record.members, *types]


def _changes_since(
    history: EditHistory, undone: EditRecord, changed_by: Callable[[EditRecord], list[str]]
) -> dict[str, EditRecord]:
    """Returns, for each name changed since `undone`, the first such change that still stands.

    A later edit and its own undo cancel out, so neither counts.
    """
    found: dict[str, EditRecord] = {}
    for later in history.entries:
        if later.number > undone.number and not (later.undone or later.undoes > undone.number):
            for name in changed_by(later):
                found.setdefault(name, later)
    return found


def _require_unchanged(later: Mapping[str, EditRecord], names: Container[str]) -> None:
    for name, edit in later.items():
        if name in names:
            change = f"{edit.author} changed '{name}' again in edit {edit.number}"
            raise Denied(f"{change}: undo that first, or force this")


def _class_of(name: str) -> str:
    """Returns "Sheep" for `Sheep::graze` and for `Sheep.1::graze`, and "" for a global."""
    return name.rpartition("::")[0].partition(".")[0]


def _require_no_other_members(
    later: Mapping[str, EditRecord], defined: Container[str], removed_classes: set[str]
) -> None:
    """Refuses to remove a class to which later edits have added, since their work would go too."""
    for name, edit in later.items():
        if name in defined and _class_of(name) in removed_classes:
            raise Denied(
                f"{edit.author} defined '{name}' in edit {edit.number}, and it would go with "
                f"class {_class_of(name)}: undo that first, or force this"
            )


def _is_still_from(edit: EditRecord, current: list[AnyDefinition]) -> bool:
    """Returns whether all these definitions still come from the edit.

    If so, one that it sent again unchanged goes back to its earlier author.
    """
    return bool(current) and all(edit.has_source(e.node.span.source) for e in current)


def _not_reset(edit: EditRecord, by_name: Mapping[str, list[AnyDefinition]]) -> set[str]:
    """Returns the full names that an edit touched without resetting a variable's value.

    An edit of format 1 did not record that, so there they are the variables with no initialiser.
    """
    if edit.undo_record is not None:
        return {*edit.replaced, *edit.undo_record.members} - edit.undo_record.values.keys()
    current = (each for name in edit.replaced for each in by_name.get(name, []))
    return {full_name(e.key) for e in current if isinstance(e, Variable) and not e.node.spelling}


def _definition_order(history: EditHistory) -> Callable[[tree.Item], tuple[int, int]]:
    """Returns a key that sorts initialisers as they first ran, since one may read another."""
    edited = [s for each in history.entries for s in (*each.extra_sources, *each.sources)]
    sources = [*history.files.values(), *edited]
    ranks = {source: rank for rank, source in enumerate(sources)}
    return lambda item: (ranks.get(item.span.source, -1), item.span.start)


def _reverse_edit(
    env: Environment,
    history: EditHistory,
    user: int,
    undone: EditRecord,
    positions: Mapping[str, list[SourcePosition]],
    target: UndoTarget | None,
) -> ProposedEdit:
    """Returns the edit after which each full name has just the definitions at its positions.

    An undo of format 1 has no `target`, and so restores no types and does not sort its items.
    """
    program, item_at = env.program, definitions.item_finder()
    with compiling():
        restored = {
            name: [*starmap(item_at, each)]
            for name, each in positions.items()
            if owner_exists(env, name)
        }
        by_name = by_full_name(program)
        added = [
            each
            for name, items in restored.items()
            for each in _added(by_name.get(name, []), items, undone)
        ]
        trusted = history.participant(user).role == "host"
        text = definitions.removal_text(added)
        source = Source(f"<undo of edit {undone.number}>", text, author=user, trusted=trusted)
        items = [item for each in restored.values() for item in each]
        removals = definitions.removal_items(program, source, added, items)
        items = removals + (sorted(items, key=_definition_order(history)) if target else items)
    settings = [VariableSetting(*each, whole_span(source)) for each in undone.settings.items()]
    compiler = partial(UndoCompiler, target) if target else None
    return ProposedEdit(user, [source], items, force=True, settings=settings, compiler=compiler)


def _commit_undo(
    systems: Subsystems, edit: ProposedEdit, undone: EditRecord
) -> tuple[EditRecord, ApplyEditTask]:
    entry, task = commit_edit(systems, edit)
    entry.undoes = undone.number
    # Undoing an undo is a redo, so `undone` alternates back along the chain of undos.
    number, is_undone = undone.number, True
    for earlier in reversed(systems.history.entries):
        if earlier.number == number:
            earlier.undone = is_undone
            number, is_undone = earlier.undoes, not is_undone
    return entry, task


def _added(
    current: list[AnyDefinition], restored: list[tree.Item], edit: EditRecord
) -> list[AnyDefinition]:
    """Returns which of one name's definitions an edit added, given those that it replaced.

    A name may have both a function and a variable, so they are told apart by their kind.
    """
    kinds = set(map(type, restored))
    others = [each for each in current if type(each.node) not in kinds]
    if not restored and len(others) == 1:
        return others  # It is removed, whoever wrote it last.
    return [each for each in others if edit.has_source(each.node.span.source)]


def _restore_files(
    env: Environment, history: EditHistory, record: UndoRecord, redo: UndoRecord
) -> None:
    """Restores the set of included files, so that one which is dropped can be included again."""
    files, included = history.files, env.program.included
    for path, source in record.files.items():
        redo.files[path] = files.pop(path, None)
        included.pop(path, None)
        if source is not None:
            files[path], included[path] = source, True
