"""Undoes an edit. An undo is an edit too, so it is checked like one and can be undone."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

from oris.protocol.errors import Denied
from oris.server.interp.check.program import Variable, demangle, full_name
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.compiler import CompilerFactory, compiling
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import whole_span
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.undo import UndoCompiler, UndoTarget
from oris.server.interp.vm.code import Source
from oris.server.runtime.edit_record import EditRecord, SourcePosition, UndoRecord
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.environment import Environment
from oris.server.runtime.history import EditHistory
from oris.server.world.edits.commit import ProposedEdit, commit_edit
from oris.server.world.edits.definitions import (
    AnyDefinition,
    by_full_name,
    removal_items,
    removal_text,
)
from oris.server.world.edits.undo_effects import UndoEffects, end_flows, owner_exists
from oris.server.world.subsystems import Subsystems


class ProposedUndo(NamedTuple):
    """A proposed undo is an edit that can be checked, and the function that commits it."""

    edit: ProposedEdit
    # This returns the effects, and a function that words the answer once they are done.
    commit: Callable[[], tuple[ApplyEditTask, Callable[[], str]]]


def propose_undo(systems: Subsystems, user: int, number: int, force: bool) -> ProposedUndo:
    """Works out the undo of an edit, and changes nothing. Raises `Denied` or `CodeError`."""
    program, history = systems.env.program, systems.history
    undone = _numbered_edit(history, number) if number else _own_latest(history, user)
    reversal, namesakes = undone.undo_record or UndoRecord(), by_full_name(program)
    changed = _changed_by(undone)
    changed_again = _changes_since(history, undone, changed, _changed_by)
    gone = {key for key, bases in reversal.bases.items() if bases is None}
    if not force:
        _require_unchanged(changed_again)
        _require_no_other_members(history, undone, namesakes, gone)

    places = {
        name: each
        for name, each in (reversal.members | undone.replaced).items()
        if _class_of(name) not in gone
        and (name in changed or _is_still_from(undone, namesakes.get(name, [])))
    }
    kept = _not_reset(undone, namesakes) - changed_again.keys()
    target = UndoTarget(reversal.bases, reversal.enums, kept, reversal.values)
    edit = _reverse_edit(
        systems, user, undone, places, _by_age(history), partial(UndoCompiler, target)
    )

    def commit() -> tuple[ApplyEditTask, Callable[[], str]]:
        consequences = UndoEffects(systems, undone, changed)
        entry, effects = _commit_undo(systems, edit, undone)
        assert entry.undo_record is not None
        _restore_files(systems.env, history, reversal, entry.undo_record)
        consequences.apply(effects, entry.undo_record)
        return effects, lambda: "\n".join([_confirmation(entry), *consequences.losses()])

    return ProposedUndo(edit, commit)


def propose_undo_format_1(systems: Subsystems, user: int, number: int, force: bool) -> ProposedUndo:
    """Works out a `Format1Undo`, as `propose_undo` does any other."""
    history = systems.history
    standing = _active_edits(history)
    if number:
        undone = _numbered_edit(history, number)
    elif standing:
        undone = next((each for each in standing if history.is_by(each, user)), standing[0])
    else:
        raise Denied("there is no edit to undo")
    if not force:
        _require_unchanged(
            _changes_since(history, undone, [*undone.replaced], lambda each: each.changed)
        )
    edit = _reverse_edit(systems, user, undone, undone.replaced)

    def commit() -> tuple[ApplyEditTask, Callable[[], str]]:
        entry, effects = _commit_undo(systems, edit, undone)
        end_flows(systems.env, lambda frame: frame.site.source in undone.sources)
        return effects, lambda: _confirmation(entry)

    return ProposedUndo(edit, commit)


def _confirmation(entry: EditRecord) -> str:
    return f"edit {entry.undoes} is undone, by edit {entry.number}"


def _numbered_edit(history: EditHistory, number: int) -> EditRecord:
    entry = history.entry(number)
    if entry is None:
        raise Denied(f"there is no edit {number} in the history")
    if entry.undone:
        raise Denied(f"edit {number} is undone already")
    return entry


def _active_edits(history: EditHistory) -> list[EditRecord]:
    """Those that are neither undone nor undos, the latest first."""
    return [each for each in reversed(history.entries) if not each.undone and not each.undoes]


def _own_latest(history: EditHistory, user: int) -> EditRecord:
    standing = _active_edits(history)
    if own := next((each for each in standing if history.is_own(each, user)), None):
        return own
    if not standing:
        raise Denied("there is no edit to undo")
    raise Denied(
        f"you have no edit to undo: the latest is edit {standing[0].number}, "
        f"by {standing[0].author}, and to undo that you must give its number"
    )


def _changed_by(entry: EditRecord) -> list[str]:
    reversal = entry.undo_record or UndoRecord()
    types = [f"class {demangle(key)}" for key in reversal.bases]
    types += [f"enum {name}" for name in reversal.enums]
    return [*entry.changed, *reversal.members, *types]


def _changes_since(
    history: EditHistory,
    undone: EditRecord,
    names: list[str],
    changed_by: Callable[[EditRecord], list[str]],
) -> dict[str, EditRecord]:
    """For each of these names that a later edit has changed, the first such edit that stands."""
    wanted, found = set(names), dict[str, EditRecord]()
    for later in history.entries:
        if later.number > undone.number and not (later.undone or later.undoes > undone.number):
            for name in filter(wanted.__contains__, changed_by(later)):
                found.setdefault(name, later)
    return found


def _require_unchanged(changed_again: dict[str, EditRecord]) -> None:
    for name, later in changed_again.items():
        raise Denied(
            f"{later.author} changed '{name}' again in edit {later.number}: "
            "undo that first, or force this"
        )


def _class_of(name: str) -> str:
    return name.rpartition("::")[0].partition(".")[0]


def _require_no_other_members(
    history: EditHistory,
    undone: EditRecord,
    namesakes: Mapping[str, list[AnyDefinition]],
    gone: set[str],
) -> None:
    """A class takes all its members with it, and so it would take the work of later edits."""
    others = [name for name in namesakes if _class_of(name) in gone]
    for name, later in _changes_since(history, undone, others, _changed_by).items():
        raise Denied(
            f"{later.author} defined '{name}' in edit {later.number}, and it would go with "
            f"class {_class_of(name)}: undo that first, or force this"
        )


def _is_still_from(edit: EditRecord, definitions: list[AnyDefinition]) -> bool:
    """What an edit sent again unchanged goes back to its earlier author, unless it has a later."""
    return bool(definitions) and all(edit.has_source(e.node.span.source) for e in definitions)


def _not_reset(edit: EditRecord, namesakes: Mapping[str, list[AnyDefinition]]) -> set[str]:
    """The titles under which an edit left any variable's value alone."""
    if edit.undo_record is not None:
        return {*edit.replaced, *edit.undo_record.members} - edit.undo_record.values.keys()
    current = (each for name in edit.replaced for each in namesakes.get(name, []))
    return {full_name(e.key) for e in current if isinstance(e, Variable) and not e.node.spelling}


def _by_age(history: EditHistory) -> Callable[[tree.Item], tuple[int, int]]:
    """Initialisers run again in the order in which they first ran, since one may read another."""
    sources = [*history.files.values()]
    sources += [
        source for each in history.entries for source in (*each.extra_sources, *each.sources)
    ]
    ranks = {source: rank for rank, source in enumerate(sources)}
    return lambda item: (ranks.get(item.span.source, -1), item.span.start)


def _reverse_edit(
    systems: Subsystems,
    user: int,
    undone: EditRecord,
    places: Mapping[str, list[SourcePosition]],
    order: Callable[[tree.Item], tuple[int, int]] | None = None,
    compiler: CompilerFactory | None = None,
) -> ProposedEdit:
    """Returns the edit after which each of these titles has just the definitions at its places."""
    program, history = systems.env.program, systems.history
    with compiling():
        parsed = cache(lambda origin: {item.span.start: item for item in parse_items(origin)})
        restored = {
            name: [parsed(origin)[start] for origin, start in each]
            for name, each in places.items()
            if owner_exists(systems.env, name)
        }
        namesakes = by_full_name(program)
        added = [
            each
            for name, items in restored.items()
            for each in _added(namesakes.get(name, []), items, undone)
        ]
        trusted = history.participant(user).role == "host"
        source = Source(f"<undo of edit {undone.number}>", removal_text(added), "", user, trusted)
        items = [item for each in restored.values() for item in each]
        items = removal_items(program, source, added, items) + (
            sorted(items, key=order) if order else items
        )
    settings = [
        VariableSetting(name, text, whole_span(source)) for name, text in undone.settings.items()
    ]
    return ProposedEdit(user, [source], items, True, settings, compiler=compiler)


def _commit_undo(
    systems: Subsystems, edit: ProposedEdit, undone: EditRecord
) -> tuple[EditRecord, ApplyEditTask]:
    entry, effects = commit_edit(systems, edit)
    entry.undoes = undone.number
    _mark_undone(systems.history, undone)
    return entry, effects


def _added(
    current: list[AnyDefinition], restored: list[tree.Item], edit: EditRecord
) -> list[AnyDefinition]:
    """Which of one title's definitions an edit added, given what it replaced under that title."""
    kinds = set(map(type, restored))
    others = [each for each in current if type(each.node) not in kinds]
    if not restored and len(others) == 1:
        return others  # Whoever wrote it last.
    return [each for each in others if edit.has_source(each.node.span.source)]


def _mark_undone(history: EditHistory, undone: EditRecord) -> None:
    """To undo an undo is to redo, and so on down the chain."""
    number, is_undone = undone.number, True
    for entry in reversed(history.entries):
        if entry.number == number:
            entry.undone = is_undone
            number, is_undone = entry.undoes, not is_undone


def _restore_files(
    env: Environment, history: EditHistory, reversal: UndoRecord, redo: UndoRecord
) -> None:
    """A file that is no longer included can be included again."""
    files, included = history.files, env.program.included
    for path, source in reversal.files.items():
        redo.files[path] = files.pop(path, None)
        included.pop(path, None)
        if source is not None:
            files[path], included[path] = source, True
