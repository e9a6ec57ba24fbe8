"""This module reloads a saved file that still holds definitions which an undo has removed."""

import re
from collections.abc import Callable
from typing import TypeVar

from oris.protocol.errors import CodeError
from oris.server.interp.check.program import demangle
from oris.server.interp.syntax import tree
from oris.server.runtime.environment import Environment
from oris.server.runtime.history import EditHistory
from oris.server.world.edits.commit import EditConflict, ProposedEdit
from oris.server.world.edits.definitions import full_name_of
from oris.server.world.edits.dependencies import reachable
from oris.server.world.subsystems import Subsystems

T = TypeVar("T")
_Submit = Callable[[Subsystems, ProposedEdit], T]

_ANY_WORD = ""  # The key of undone includes. Every text has this word, so any may need them.


def submit_save(
    systems: Subsystems, edit: ProposedEdit, saved: list[tree.Item], submit: _Submit[T]
) -> T:
    """Passes the edit of a save's changes to `submit`, which is `check_edit` or `commit_edit`.

    `saved` has all the files' items. What was undone stays undone, unless the changes fail to
    compile without it: then a second try brings back all that their words may refer to.
    """
    undone, changes = _undone(systems.env, systems.history, saved), edit.items
    # A class that is missing from the world never comes back without its members.
    classes = [each.name for each in changes if isinstance(each, tree.ClassDefinition)]
    minimal = _merged(changes, [item for name in classes for item in undone.get(name, [])], saved)
    try:
        return submit(systems, edit._replace(items=minimal))
    except CodeError as error:
        words = reachable(_words_in(minimal), lambda word: _words_in(undone.get(word, [])))
        needed = _merged(minimal, [item for word in words for item in undone.get(word, [])], saved)
        if isinstance(error, EditConflict) or len(needed) == len(minimal):
            raise
    return submit(systems, edit._replace(items=needed))


def _undone(
    env: Environment, history: EditHistory, saved: list[tree.Item]
) -> dict[str, list[tree.Item]]:
    """Returns the saved items that were undone, by the name that other code would use for them."""
    names, has_lost_files = set[str](), False
    for edit in history.entries:
        if edit.undone and edit.sources[0].path and (record := edit.undo_record):
            names.update(edit.changed)
            names.update(f"type {demangle(key)}" for key in (*record.bases, *record.enums))
            has_lost_files |= bool(record.files)
    found: dict[str, list[tree.Item]] = {}
    for item in saved:
        full_name = full_name_of(item)
        owner, _, name = full_name.removeprefix("type ").rpartition("::")
        if isinstance(item, tree.Include) and has_lost_files:
            found.setdefault(_ANY_WORD, []).append(item)
        elif f"type {owner}" in names and not env.program.class_key(owner, in_library=False):
            found.setdefault(owner, []).append(item)
        elif full_name in names:
            found.setdefault(name, []).append(item)
    return found


def _words_in(items: list[tree.Item]) -> set[str]:
    texts = [f"{full_name_of(each)} {_text_of(each)}" for each in items]
    return {_ANY_WORD, *re.findall(r"\w+", " ".join(texts))}


def _text_of(item: tree.Item) -> str:
    match item:
        case tree.FunctionDefinition():
            return f"{item.result.span.text} {item.span.to(item.extent).text}"
        case tree.VariableDefinition(variable=tree.Declarator(type=type)):
            return f"{type.span.text if type else ''} {item.initialiser_text}"
        case tree.ClassDefinition():
            return " ".join(base.name for base in item.bases)
        case tree.TopBlock():
            return item.span.to(item.body.closing).text
    return ""


def _merged(
    items: list[tree.Item], more: list[tree.Item], saved: list[tree.Item]
) -> list[tree.Item]:
    """Merges two lists of items: the removals first, and then the rest in the files' order."""
    wanted, in_files = set(map(id, items + more)), set(map(id, saved))
    removals = [each for each in items if id(each) not in in_files]
    return removals + [each for each in saved if id(each) in wanted]
