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
    env, history = context.env, context.systems.history
    if request.about == "history":
        context.answer(value=describe_edits(history))
    elif request.about != "export":
        context.answer(value=check_out_definition(env.program, history, context.user, request.name))
    elif request.name == DATA_FILES:  # In a split world, region 0 answers for all.
        context.answer(value=None if env.state.region else data_files(context.systems.content))
    else:
        _export(context.systems, context.user, request.request)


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
        return  # In a split world, region 0 answers for all.
    if systems.env.state.limits.has_quotas():  # Only a served world has quotas.
        systems.jobs.add(user, job())
    else:
        systems.events.send(user, run_to_end(job()))
