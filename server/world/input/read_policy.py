"""This module records the file names that the host types in a request.

A served world may read only the files that its host has named, either there or in a source file.
"""

from msgspec.structs import replace

from oris.protocol import intents
from oris.protocol.errors import CodeError
from oris.server.interp.vm.code import Source
from oris.server.runtime.content import ContentStore
from oris.server.runtime.history import EditHistory
from oris.server.runtime.host_file_names import names_in_code, names_in_values
from oris.server.world.edits.source_text import normalise_text
from oris.server.world.journal import AnyInput

MAX_TYPED_NAMES = 1000  # Older ones are dropped, since a host's bot may send new strings for ever.


def record_typed_names(
    content: ContentStore, history: EditHistory, user: int, input: AnyInput
) -> None:
    """Adds the file names in one of the host's inputs to those that the world may read."""
    if content.metadata.policy is None or not (names := _names_by_host(history, user, input)):
        return
    earlier = dict.fromkeys(content.metadata.typed)  # It is an ordered set, with the oldest first.
    for name in names:
        earlier.pop(name, None)
    typed = (*earlier, *names)[-max(MAX_TYPED_NAMES, len(names)) :]
    if typed != content.metadata.typed:
        content.metadata = replace(content.metadata, typed=typed)


def _names_by_host(history: EditHistory, user: int, input: AnyInput) -> list[str]:
    if history.participant(user).role != "host":
        return []
    match input:
        case intents.Submit() | intents.Evaluate():
            try:
                return names_in_code(Source("", normalise_text(input.text)))
            except CodeError:
                return []
        case intents.Assign():
            return names_in_values([input.value])
        case intents.AddAgents():
            return names_in_values([*input.values.values(), *input.arguments.values()])
        case intents.AddModel():
            return [input.file]
    return []
