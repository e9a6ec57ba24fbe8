"""Sends each kind of input to the code that applies it."""

from contextlib import suppress

from msgspec.structs import replace

from oris.protocol import intents
from oris.server.interp.vm.code import Fault
from oris.server.library.plugins import registry
from oris.server.runtime.environment import Environment
from oris.server.runtime.external import Returned
from oris.server.runtime.file_metadata import ReadPolicy
from oris.server.runtime.installer import WORK_PER_CHARACTER, WORK_PER_TEXT
from oris.server.world.budgets import Budgets
from oris.server.world.hot_reload.data_files import FilesChanged, reload_data_files
from oris.server.world.hot_reload.sources import Reloaded, reload_sources
from oris.server.world.input import avatars, requests
from oris.server.world.input.read_policy import record_typed_names
from oris.server.world.journal import AnyInput
from oris.server.world.tasks import FlowSequenceTask

_SMALL_WORK = 2000  # In micro-instructions, as are the other costs.
_LARGE_WORK = 2_500_000


def apply_input(env: Environment, user: int, input: AnyInput) -> int:
    """Says about how much work that was, apart from the chores that it leaves."""
    services = env.services
    record_typed_names(services, user, input)
    match input:
        case intents.Submit() | intents.Evaluate():
            services.warden.audit_memory()
            requests.handle_request(env, user, input)
            return WORK_PER_TEXT + WORK_PER_CHARACTER * len(input.text)
        case intents.Inquire() | intents.Undo() | intents.Promote() | intents.Uploaded():
            requests.handle_request(env, user, input)
            return _LARGE_WORK
        case intents.Join():
            services.history.join(user, input.name, input.role)
            env.scheduler.add_task(FlowSequenceTask(avatars.join(env, user, input)))
        case intents.Leave():
            services.history.leave(user)
            services.jobs.cancel(user)
            env.scheduler.add_task(FlowSequenceTask(avatars.leave(env, user)))
        case Returned():
            registry.finish_call(env, input)
        case Reloaded():
            reload_sources(env, input)
        case FilesChanged():
            reload_data_files(env, input)
        case ReadPolicy():
            services.content.metadata = replace(services.content.metadata, policy=input)
        case Budgets():
            input.apply(services)
        case _ if isinstance(input, intents.Command | intents.Operate):
            requests.handle_request(env, user, input)
            return WORK_PER_TEXT
        case _:
            with suppress(Fault):  # When memory is full, a gesture has no effect.
                avatars.act(env, user, input)
    return _SMALL_WORK
