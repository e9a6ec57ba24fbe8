"""This module has `parse`, the native with which a program edits itself while it runs."""

from functools import partial

from oris.protocol.errors import CodeError
from oris.protocol.events import Rejection
from oris.server.interp.vm.code import Fault, Source
from oris.server.runtime import undo_log
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.history import EditHistory
from oris.server.runtime.host_file_names import PARSE_SOURCE_NAME
from oris.server.runtime.installer import Installer, compile_work, too_long_message
from oris.server.runtime.regions import InRegion
from oris.server.runtime.topic import Topic

topic = Topic("edit", "Live change")

_BYTES_PER_CHARACTER = 200  # Compiled code keeps about this much memory for each of its text.


@topic.native(
    "bool parse(string text)",
    "Checks a text, and takes all of it or none. If it is refused, its author is told why.",
    in_region=InRegion("an edit must reach all regions at once, so send it as a user"),
)
def parse(
    env: Environment, installer: Installer, history: EditHistory, events: EventQueue, text: str
) -> bool:
    author = env.author()
    env.scheduler.check_task_depth()
    if len(text) > env.state.limits.text:
        raise Fault(too_long_message(env, text))
    env.state.charge(_BYTES_PER_CHARACTER * len(text))
    env.state.spend(compile_work(text))
    source = Source(PARSE_SOURCE_NAME, text, "", author.author, author.trusted)
    entry = undo_log.running_edit(env, history)
    review = partial(undo_log.record_parse, env, entry, source) if entry else None
    try:
        env.scheduler.add_task(installer.install([source], review=review, entry=entry))
    except CodeError as error:
        events.send(author.author, Rejection(error.diagnostics))
        return False
    return True
