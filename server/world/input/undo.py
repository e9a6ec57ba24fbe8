"""This module handles `Undo`, which `edits.undo` turns into an edit."""

from oris.protocol.intents import Undo
from oris.server.world.edits.commit import check_edit
from oris.server.world.edits.undo import propose_undo, propose_undo_format_1
from oris.server.world.input.code_requests import run_and_answer
from oris.server.world.input.handlers import LARGE_WORK, InputContext, handles
from oris.server.world.journal import Format1Undo


@handles(Undo, Format1Undo, work=LARGE_WORK, is_edit=True)
def undo(context: InputContext, request: Undo) -> None:
    propose = propose_undo_format_1 if isinstance(request, Format1Undo) else propose_undo
    proposed = propose(context.systems, context.user, request.edit, request.force)
    if context.check_only:
        check_edit(context.systems, proposed.edit)
    else:
        run_and_answer(context, *proposed.commit())
