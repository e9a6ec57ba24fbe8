"""This module handles the inputs that the server makes itself, such as saved files and budgets."""

from msgspec.structs import replace

from oris.protocol import intents
from oris.protocol.errors import Denied
from oris.server.library.plugins.calls import PluginCalls
from oris.server.runtime.external import Returned
from oris.server.runtime.file_metadata import ReadPolicy
from oris.server.world.budgets import Budgets
from oris.server.world.hot_reload.data_files import FilesChanged, reload_data_files
from oris.server.world.hot_reload.sources import Reloaded, reload_sources
from oris.server.world.input.handlers import LARGE_WORK, InputContext, handles

MAX_UPLOADS_SIZE = 256 << 20  # The bytes of all the uploads that one world keeps.


@handles(Returned)
def finish_call(context: InputContext, result: Returned) -> None:
    context.systems[PluginCalls].finish(result)


@handles(Reloaded, is_edit=True)
def reload_source_files(context: InputContext, reloaded: Reloaded) -> None:
    context.is_refused = not reload_sources(context.systems, reloaded, context.check_only)


@handles(FilesChanged)
def reload_data(context: InputContext, change: FilesChanged) -> None:
    reload_data_files(context.env, context.systems.content, context.systems.events, change)


@handles(ReadPolicy)
def set_read_policy(context: InputContext, policy: ReadPolicy) -> None:
    context.systems.content.metadata = replace(context.systems.content.metadata, policy=policy)


@handles(Budgets)
def set_budgets(context: InputContext, budgets: Budgets) -> None:
    budgets.apply(context.env, context.systems.events)


@handles(intents.Uploaded, work=LARGE_WORK)
def store_upload(context: InputContext, upload: intents.Uploaded) -> None:
    content = context.systems.content
    if content.uploaded_bytes() + sum(len(data) for _, data in upload.files) > MAX_UPLOADS_SIZE:
        raise Denied(f"a world keeps at most {MAX_UPLOADS_SIZE >> 20} MiB of uploads")
    context.answer(value=content.add_upload(upload.files, upload.is_model))
