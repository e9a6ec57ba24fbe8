"""This module hot-reloads the world's own source files, by diffing each against its last version.

Only what changed becomes an edit, so the blocks and initialisers that ran at loading do not run
again.
"""

from collections import defaultdict
from collections.abc import Container
from difflib import SequenceMatcher

from msgspec import Struct
from msgspec.structs import replace

from oris.protocol.errors import CodeError
from oris.protocol.events import HOST, Notice, Rejection
from oris.server.interp.check.program import Program
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.runtime.content import ContentStore
from oris.server.runtime.file_metadata import FileStamp, RefusedSave
from oris.server.world.edits import definitions
from oris.server.world.edits.commit import EditConflict, ProposedEdit, check_edit, commit_edit
from oris.server.world.edits.definitions import full_name_of
from oris.server.world.hot_reload.undone import submit_save
from oris.server.world.subsystems import Subsystems

_MAX_NAMES_SHOWN = 8


class Reloaded(Struct, frozen=True, tag="Reloaded"):
    """This input has the path and the new text of each source file that has changed."""

    files: tuple[tuple[str, str], ...]
    # The modification time and size of those files, and of any that an earlier refusal involved.
    stamps: dict[str, FileStamp] = {}
    # If set, a stamp may have changed without a save, so an earlier conflict is reported again.
    may_be_unsaved: bool = False


def reload_sources(systems: Subsystems, reloaded: Reloaded, check_only: bool = False) -> bool:
    """Applies or checks the saved files, and returns whether they are accepted.

    All the files are one edit, since a change in one may need that in another.
    """
    history, events, content = systems.history, systems.events, systems.content
    offered = [path for path, _ in reloaded.files]
    earlier = [history.files.get(path) or Source(path, "", path) for path in offered]
    sources = [
        Source(old.name, text, old.path)
        for old, (_, text) in zip(earlier, reloaded.files, strict=True)
    ]
    try:
        with compiling():
            old = [item for each in earlier for item in parse_items(each)]
            new = [item for each in sources for item in parse_items(each)]
            added_blocks, changed_blocks = _diff_blocks(old, new)
            items = _changed(old, new, added_blocks)
            items = _removals(systems.env.program, old, new, items) + items
        # Unless the host has seen a later version, they last saw these definitions at loading.
        seen = history.participant(HOST).seen
        for name in map(full_name_of, old):
            seen.setdefault(name, 0)
        if reloaded.may_be_unsaved:
            seen.update({name: 0 for name in map(full_name_of, old + new) if name in seen})
        if check_only:
            if items:
                submit_save(systems, ProposedEdit(HOST, sources, items), new, check_edit)
            return True
        if items:
            entry, task = submit_save(systems, ProposedEdit(HOST, sources, items), new, commit_edit)
            systems.env.scheduler.add_task(task)
            names = ", ".join(entry.changed[:_MAX_NAMES_SHOWN]) or "no definition"
            notice = f"{sources[0].name} is edit {entry.number}, which changes {names}"
            events.send(HOST, Notice(notice))
    except EditConflict as conflict:
        history.mark_seen(HOST, conflict.names)
        paths = {n.span.source.path for n in old + new if full_name_of(n) in conflict.names}
        # If no saved file has the conflict, it lies in a file that the edit includes.
        included = () if paths else sorted(history.refused_includes)
        _record_refusals(content, reloaded, [*offered, *included], in_conflict=paths)
        hint = "save the file again to replace theirs"
        events.send(HOST, Rejection(tuple(replace(d, hint=hint) for d in conflict.diagnostics)))
    except CodeError as error:
        # The error may lie in a file that the edit includes, so a save of that counts too.
        _record_refusals(content, reloaded, [*offered, *sorted(history.refused_includes)])
        events.send(HOST, Rejection(error.diagnostics))
    else:
        _record_refusals(content, reloaded, [])
        history.files.update({each.path: each for each in sources})
        systems.env.program.included.update({each.path: True for each in sources})
        for block in changed_blocks:
            events.send(HOST, Notice(f"{block.span}: this block has changed, and is not run again"))
        return True
    return False


def _record_refusals(
    content: ContentStore, reloaded: Reloaded, paths: list[str], in_conflict: Container[str] = ()
) -> None:
    """Records the paths whose saves are refused, in the world, so that a restart knows them.

    An earlier conflict stays on record until its file is saved again.
    """
    offered = dict(reloaded.files)
    refused = {
        path: save
        for path, save in content.metadata.refused.items()
        if save.is_conflict and path not in offered and reloaded.stamps.get(path) == save.stamp
    }
    for path in paths:
        refused.setdefault(path, RefusedSave(reloaded.stamps.get(path), path in in_conflict))
    content.metadata = replace(content.metadata, refused=refused)


def _comparison_key(item: tree.Item) -> object:
    """Returns what must stay equal for an item to count as unchanged."""
    match item:
        case tree.FunctionDefinition():
            return item.extent.text
        case tree.VariableDefinition(variable=variable):
            type = variable.type and variable.type.span.text
            return type, variable.const, item.static, item.spelling
        case tree.ClassDefinition():
            return tuple(base.name for base in item.bases)
        case tree.EnumDefinition():
            return tuple(value.name for value in item.values)
        case tree.TopBlock():
            return (item.instance or item).span.to(item.body.closing).text
    return None


def _comparison_keys(items: list[tree.Item]) -> dict[str, list[object]]:
    """Groups the keys by full name.

    A prototype and its body must be sent together, since the prototype alone would withdraw the
    function.
    """
    keys: dict[str, list[object]] = {}
    for item in items:
        keys.setdefault(full_name_of(item), []).append(_comparison_key(item))
    return keys


def _changed(
    old: list[tree.Item], new: list[tree.Item], added_blocks: list[tree.Item]
) -> list[tree.Item]:
    before, after = _comparison_keys(old), _comparison_keys(new)
    added = set(map(id, added_blocks))

    def is_changed(item: tree.Item) -> bool:
        if isinstance(item, tree.TopBlock):
            return id(item) in added
        return before.get(full_name_of(item)) != after[full_name_of(item)]

    return [*filter(is_changed, new)]


def _diff_blocks(
    old: list[tree.Item], new: list[tree.Item]
) -> tuple[list[tree.Item], list[tree.Item]]:
    """Returns the top-level blocks that are new, and those that replace an old one."""
    old_keys = [_comparison_key(each) for each in old if isinstance(each, tree.TopBlock)]
    blocks = [each for each in new if isinstance(each, tree.TopBlock)]
    matcher = SequenceMatcher(None, old_keys, [*map(_comparison_key, blocks)], autojunk=False)
    found: dict[str, list[tree.Item]] = defaultdict(list)
    for change, _, _, start, end in matcher.get_opcodes():
        found[change] += [b for b in blocks[start:end] if _comparison_key(b) not in old_keys]
    return found["insert"], found["replace"]


def _removals(
    program: Program, old: list[tree.Item], new: list[tree.Item], changed: list[tree.Item]
) -> list[tree.Item]:
    """Returns items that remove what was cut from the files, unless someone has redefined it."""
    kept = {(full_name_of(item), type(item)) for item in new}
    paths = {(full_name_of(item), type(item)): item.span.source.path for item in old}
    cut = [
        each
        for name, same_name in definitions.by_full_name(program).items()
        for each in same_name
        if (name, type(each.node)) not in kept
        and each.node.span.source.path == paths.get((name, type(each.node)))
    ]
    source = Source("<cut from the file>", definitions.removal_text(cut))
    return definitions.removal_items(program, source, cut, changed)
