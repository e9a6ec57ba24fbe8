"""Makes users' edits: enters each in the history, and guards others' work."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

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
    def __init__(self, unseen: dict[str, EditRecord], spans: dict[str, Span]) -> None:
        self.names = list(unseen)
        diagnostics = []
        for name, other in list(unseen.items())[:MAX_DIAGNOSTICS]:
            message = f"{other.author} changed '{name}' in edit {other.number}, after you opened it"
            diagnostics.append(CompileError(spans[name], message, CONFLICT_HINT).diagnostic())
        super().__init__(diagnostics)


def commit_edit(
    systems: Subsystems,
    user: int,
    sources: list[Source],
    items: list[tree.Item],
    force: bool,
    settings: Sequence[VariableSetting] = (),
    as_of: int | None = None,
    compiler: CompilerFactory | None = None,
) -> tuple[EditRecord, ApplyEditTask]:
    """Raises `CodeError`, also if it would replace what the user has not seen."""
    history = systems.history
    entry = EditRecord(
        history.count + 1,
        systems.env.clock.cycle,
        user,
        history.participant(user).name,
        sources,
        [],
        {},
        {},
    )
    entry.undo_record = UndoRecord(withdrawn=systems.budgets.withdrawn())

    def review(edit: Edit) -> None:
        spans = {}
        for before, after in edit.replaced:
            definition = before or after
            assert definition is not None
            name = full_name(definition.key)
            entry.replaced[name] = entry.replaced.get(name, []) + positions_of(before)
            if is_rewritten(before, after):
                spans[name] = after.node.span if after else whole_span(sources[0])
                old, new = entry.texts.get(name, ("", ""))
                entry.texts[name] = old + _shown(before), new + _shown(after)
        entry.changed = list(spans)
        # The world's own files may be an export of another world, whose stamps mean nothing here.
        stamp = None if sources[0].path else history.stamp_of(sources[0].text)
        stamp = stamp if as_of is None else as_of
        if not force and (unseen := history.unseen_changes(user, entry.changed, stamp)):
            raise EditConflict(unseen, spans)

    with _rolling_back_reads(systems.content, history):
        effects = systems.installer.install([items], settings, review, entry, compiler)
    history.add(entry)
    systems.events.forget_repeats()
    return entry, effects


@contextmanager
def _rolling_back_reads(content: ContentStore, history: EditHistory) -> Iterator[None]:
    """A file's first reading stands for good, so one included in vain could never be mended."""
    before = dict(content.hashes), dict(content.blobs), dict(content.resolved)
    try:
        yield
    except CodeError:
        history.refused_includes |= content.hashes.keys() - before[0].keys()
        content.hashes, content.blobs, content.resolved = before
        raise


def _shown(definition: AnyDefinition | None) -> str:
    return editable_text(definition) if definition else ""
