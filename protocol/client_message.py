"""This module has the base classes and the policy with which every client message is declared.

A message is a tagged subclass of `ClientMessage`. An untagged subclass only groups messages.
The declaration says how the server decodes, validates, authorises, routes and journals it.
"""

import operator
from collections.abc import Callable, Iterable
from functools import cache, reduce
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeAlias, get_args

from msgspec import Struct, structs

from oris.protocol.roles import Ability, Role, why_not
from oris.protocol.validation import check_request_number

# Where a message is handled. A world that is not split into regions ignores the differences.
Routing: TypeAlias = Literal[
    "server",  # In the network layer. It never reaches the world.
    "avatar",  # In the region that holds the sender's avatar.
    "aimed",  # Only for a gesture: in the region that holds the object at which the avatar aims it.
    "owner",  # In the region that has its `target`, `owner` or `flow` field's value, or the first.
    "all",  # In every region. `SplitWorld.answer_query` must say how to merge a query's results.
    "edit",  # In every region, once all have checked it, beginning with the one that "owner" means.
]


class Policy(NamedTuple):
    """A policy says who may send a message, where it is handled, and how safely it is stored."""

    needs: Ability | None  # None means that no client may send it.
    routing: Routing
    durable: bool  # It is refused while the disk fails, and acknowledged only once it is on disk.
    silent: bool = False  # It makes no news, such as speech, so regions may batch it with others.


class ClientMessage(Struct, frozen=True):
    """A client message is sent by a client, or is made by the server on a client's behalf."""

    policy: ClassVar[Policy] = Policy(needs=None, routing="server", durable=False)

    def validate(self) -> None:
        """Runs the validators in the fields' annotations, which raise `ProtocolError`.

        A message whose fields must agree with each other extends this method.
        """
        for name, validator in _validators_of(type(self)):
            if (value := getattr(self, name)) is not None:
                validator(value)


class Request(ClientMessage, frozen=True):
    """A request is a message that gets exactly one `Answer`, which has the same number."""

    request: Annotated[int, check_request_number]  # Its number, which the client counts up.


def why_denied(role: Role, message: ClientMessage) -> str:
    """Returns why a user in this role may not send the message, or "" if they may."""
    needs = message.policy.needs
    return why_not(role, needs) if needs else f"no role may send {type(message).__name__}"


def messages_among(values: Iterable[object]) -> list[type[ClientMessage]]:
    """Returns the message classes among a module's values, in the order of their declaration."""
    kinds = [each for each in values if isinstance(each, type) and issubclass(each, ClientMessage)]
    return [each for each in kinds if each.__struct_config__.tag is not None]


def union_of(classes: Iterable[type]) -> Any:
    """Returns the tagged union with which msgspec decodes any of these classes."""
    return reduce(operator.or_, classes)


@cache
def _validators_of(kind: type[Struct]) -> list[tuple[str, Callable[[Any], None]]]:
    return [
        (field.name, validator)
        for field in structs.fields(kind)
        for annotation in (field.type, *get_args(field.type))  # As in `Position | None`.
        for validator in getattr(annotation, "__metadata__", ())
        if callable(validator)
    ]
