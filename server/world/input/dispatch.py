"""Sends each kind of input to the code that applies it."""

from contextlib import suppress

from msgspec.structs import replace

from oris.protocol import intents
from oris.server.interp.vm.code import Fault
from oris.server.library.plugins.calls import PluginCalls
from oris.server.runtime.external import Returned
from oris.server.runtime.file_metadata import ReadPolicy
from oris.server.runtime.installer import WORK_PER_CHARACTER, WORK_PER_TEXT
from oris.server.world.budgets import Budgets
from oris.server.world.hot_reload.data_files import FilesChanged, reload_data_files
from oris.server.world.hot_reload.sources import Reloaded, reload_sources
from oris.server.world.input import avatars, requests
from oris.server.world.input.read_policy import record_typed_names
from oris.server.world.journal import AnyInput
from oris.server.world.subsystems import Subsystems
from oris.server.world.tasks import FlowSequenceTask

_SMALL_WORK = 2000  # In micro-instructions, as are the other costs.
_LARGE_WORK = 2_500_000


def check_input(systems: Subsystems, user: int, input: AnyInput) -> bool:
    """Returns whether `apply_input` would accept an edit. If not, its author is told why."""
    record_typed_names(systems.content, systems.history, user, input)
    if isinstance(input, Reloaded):
        return reload_sources(systems, input, check_only=True)
    if isinstance(input, intents.Submit | intents.Evaluate):
        systems.budgets.audit_memory()
    return not isinstance(input, intents.Command) or requests.check_request(systems, user, input)


def apply_input(systems: Subsystems, user: int, input: AnyInput) -> int:
    """Says about how much work that was, apart from the chores that it leaves."""
    env = systems.env
    record_typed_names(systems.content, systems.history, user, input)
    match input:
        case intents.Submit() | intents.Evaluate():
            systems.budgets.audit_memory()
            requests.handle_request(systems, user, input)
            return WORK_PER_TEXT + WORK_PER_CHARACTER * len(input.text)
        case intents.Inquire() | intents.Undo() | intents.Promote() | intents.Uploaded():
            requests.handle_request(systems, user, input)
            return _LARGE_WORK
        case intents.Join():
            systems.history.join(user, input.name, input.role)
            env.scheduler.add_task(FlowSequenceTask(avatars.join(systems, user, input)))
        case intents.Leave():
            systems.history.leave(user)
            systems.jobs.cancel(user)
            env.scheduler.add_task(FlowSequenceTask(avatars.leave(systems, user)))
        case Returned():
            systems[PluginCalls].finish(input)
        case Reloaded():
            reload_sources(systems, input)
        case FilesChanged():
            reload_data_files(env, systems.content, systems.events, input)
        case ReadPolicy():
            systems.content.metadata = replace(systems.content.metadata, policy=input)
        case Budgets():
            input.apply(env.state, systems.events)
        case _ if isinstance(input, intents.Command | intents.Operate):
            requests.handle_request(systems, user, input)
            return WORK_PER_TEXT
        case intents.Gesture():
            with suppress(Fault):  # When memory is full, a gesture has no effect.
                avatars.act(systems, user, input)
    return _SMALL_WORK
