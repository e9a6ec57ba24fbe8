"""This module handles `Inquire`, which asks for the history, a definition's text or an export.

Unlike a query, an inquiry is an input, since the world remembers what each user has seen.
"""

from oris.protocol.errors import CodeError
from oris.protocol.events import Answer
from oris.protocol.exports import DATA_FILES
from oris.protocol.intents import Inquire
from oris.server.interp.vm.code import Fault
from oris.server.runtime.background_jobs import Work, run_to_end
from oris.server.world.edits.definitions import by_full_name
from oris.server.world.export.exporter import export_sources
from oris.server.world.export.files import data_files
from oris.server.world.input.handlers import LARGE_WORK, InputContext, handles
from oris.server.world.inspection.history import describe_edits
from oris.server.world.inspection.sources import check_out_definition
from oris.server.world.subsystems import Subsystems


@handles(Inquire, work=LARGE_WORK)
def inquire(context: InputContext, request: Inquire) -> None:
    if request.about == "export" and request.name != DATA_FILES:
        _export(context.systems, context.user, request.request)
    else:
        context.answer(value=answer_inquiry(context.systems, context.user, request))


def answer_inquiry(systems: Subsystems, user: int, request: Inquire) -> object:
    """Returns the value that answers an inquiry, at once. Raises `Denied` or `CodeError`."""
    if request.about == "history":
        return describe_edits(systems.history)
    if request.about == "export":
        if request.name != DATA_FILES:
            return run_to_end(export_sources(systems))
        return None if systems.env.state.region else data_files(systems.content)
    return check_out_definition(systems.env.program, systems.history, user, request.name)


def _export(systems: Subsystems, user: int, request: int) -> None:
    """Answers with an export. A server makes it in the background, as its trial may take long."""

    def job() -> Work[Answer]:
        try:
            return Answer(request, value=(yield from export_sources(systems)))
        except CodeError as error:
            return Answer(request, diagnostics=error.diagnostics)
        except Fault as fault:
            return Answer(request, denial=str(fault))

    systems.history.mark_seen(user, list(by_full_name(systems.env.program)))
    if systems.env.state.region:
        return  # The first region answers for all.
    if systems.env.state.limits.has_quotas():
        systems.jobs.add(user, job())
    else:
        systems.events.send(user, run_to_end(job()))
