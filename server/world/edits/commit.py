"""This module is the second stage of an edit: it compiles, installs and records a proposed edit.

Conflicts are found by optimistic concurrency control: an edit is refused if it would replace a
change that its author has not seen.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from oris.protocol.errors import CONFLICT_HINT, CodeError
from oris.server.interp.check.program import full_name
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.compiler import MAX_DIAGNOSTICS, CompilerFactory
from oris.server.interp.edit import Edit
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError, Span, whole_span
from oris.server.interp.unparse import is_rewritten
from oris.server.interp.vm.code import Source
from oris.server.runtime.content import ContentStore
from oris.server.runtime.edit_record import EditRecord, UndoRecord, positions_of
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.history import EditHistory
from oris.server.world.edits.definitions import AnyDefinition
from oris.server.world.edits.source_text import editable_text
from oris.server.world.subsystems import Subsystems


class EditConflict(CodeError):
    """A conflict refuses an edit, since others have changed those definitions meanwhile."""

    def __init__(self, unseen: dict[str, EditRecord], spans: dict[str, Span]) -> None:
        """Takes, by full name, each edit that the author has not seen, and where to report it."""
        self.names = list(unseen)
        diagnostics = []
        for name, other in list(unseen.items())[:MAX_DIAGNOSTICS]:
            message = f"{other.author} changed '{name}' in edit {other.number}, after you opened it"
            diagnostics.append(CompileError(spans[name], message, CONFLICT_HINT).diagnostic())
        super().__init__(diagnostics)


class ProposedEdit(NamedTuple):
    """A proposed edit is parsed and has changed nothing yet. It can be checked or committed."""

    user: int
    sources: list[Source]
    items: list[tree.Item]
    force: bool = False  # A forced edit may replace what its author has not seen.
    settings: Sequence[VariableSetting] = ()  # An undo restores those that the edit had ended.
    as_of: int | None = None  # Its author has seen the edits up to this one.
    compiler: CompilerFactory | None = None  # An undo has a compiler of its own.


def check_edit(systems: Subsystems, proposed: ProposedEdit) -> None:
    """Raises the `CodeError` that `commit_edit` would, and leaves the program as it is."""
    review = partial(_review, systems.history, proposed, _new_record(systems, proposed))
    with _reading_includes(systems.content, systems.history, keep=False):
        systems.installer.check([proposed.items], proposed.settings, review, proposed.compiler)


def commit_edit(systems: Subsystems, proposed: ProposedEdit) -> tuple[EditRecord, ApplyEditTask]:
    """Installs an edit and enters it in the history, or raises `CodeError`.

    Returns the record, and the task that runs the edit's initialisers and blocks, for the caller to
    queue.
    """
    entry = _new_record(systems, proposed)
    review = partial(_review, systems.history, proposed, entry)
    with _reading_includes(systems.content, systems.history, keep=True):
        task = systems.installer.install(
            [proposed.items], proposed.settings, review, entry, proposed.compiler
        )
    systems.history.add(entry)
    systems.events.forget_repeats()
    return entry, task


def _new_record(systems: Subsystems, proposed: ProposedEdit) -> EditRecord:
    """Returns the edit's record, without what it changes, which is filled in as it is compiled."""
    history, user, cycle = systems.history, proposed.user, systems.env.clock.cycle
    author = history.participant(user).name
    entry = EditRecord(history.count + 1, cycle, user, author, proposed.sources, [], {}, {})
    entry.undo_record = UndoRecord(withdrawn=systems.budgets.withdrawn())
    return entry


def _review(history: EditHistory, proposed: ProposedEdit, entry: EditRecord, edit: Edit) -> None:
    """Records what the edit replaces, and refuses to replace what its author has not seen.

    What the author has seen is given by `as_of`, or else by the stamp "// as of edit N" that heads
    a text which the server gave out.
    """
    source, spans = proposed.sources[0], {}
    for before, after in edit.replaced:
        definition = before or after
        assert definition is not None
        name = full_name(definition.key)
        entry.replaced[name] = entry.replaced.get(name, []) + positions_of(before)
        if is_rewritten(before, after):
            spans[name] = after.node.span if after else whole_span(source)
            old, new = entry.texts.get(name, ("", ""))
            entry.texts[name] = old + _shown(before), new + _shown(after)
    entry.changed = list(spans)
    # The world's own files may be an export of another world, whose stamps mean nothing here.
    stamp = None if source.path else history.stamp_of(source.text)
    stamp = stamp if proposed.as_of is None else proposed.as_of
    if not proposed.force and (unseen := history.unseen_changes(entry.user, entry.changed, stamp)):
        raise EditConflict(unseen, spans)


@contextmanager
def _reading_includes(content: ContentStore, history: EditHistory, keep: bool) -> Iterator[None]:
    """Forgets the files that the block reads, unless it succeeds and they are to be kept.

    The store reads each file only once, so a refused include could otherwise never be mended.
    """
    hashes, blobs, resolved = dict(content.hashes), dict(content.blobs), dict(content.resolved)
    try:
        yield
    except CodeError:
        history.refused_includes |= content.hashes.keys() - hashes.keys()
        keep = False
        raise
    finally:
        if not keep:
            content.hashes, content.blobs, content.resolved = hashes, blobs, resolved


def _shown(definition: AnyDefinition | None) -> str:
    return editable_text(definition) if definition else ""
