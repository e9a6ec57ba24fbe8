"""The table of roles lists every message, and denies any that it does not list."""

from typing import get_args

import pytest
from msgspec import Struct

from oris.protocol import wire
from oris.protocol.intents import Join, Leave, Uploaded
from oris.protocol.messages import ClientMessage
from oris.protocol.roles import Role


class Unheard(Struct):
    request: int


@pytest.mark.parametrize("kind", get_args(ClientMessage))
def test_every_message_of_a_client_is_listed(kind):
    assert any(issubclass(kind, kinds) for kinds, _ in wire._NEEDS)


@pytest.mark.parametrize("role", get_args(Role))
@pytest.mark.parametrize(
    "message", [Unheard(1), Join("eve", "host"), Leave(), Uploaded(1, (), True)]
)
def test_a_message_that_is_not_listed_is_denied(role, message):
    assert wire.denial(role, message) == f"no role may send {type(message).__name__}"
