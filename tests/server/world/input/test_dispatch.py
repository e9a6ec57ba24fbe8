"""Every input and every query reaches a handler."""

from contextlib import suppress
from typing import get_args

import pytest
from msgspec import NODEFAULT, structs

from oris.protocol import intents, queries
from oris.protocol.client_message import messages_among
from oris.protocol.errors import Denied
from oris.protocol.events import Call
from oris.server.world.input.dispatch import find_handler
from oris.server.world.journal import AnyInput


def test_every_input_has_a_handler():
    kinds = get_args(AnyInput)
    assert intents.Submit in kinds
    assert all(callable(find_handler(kind).apply) for kind in kinds)


def test_an_input_with_no_handler_is_an_error_that_names_it():
    class Wave(intents.Gesture, frozen=True):
        pass

    with pytest.raises(NotImplementedError, match="Wave has no handler"):
        find_handler(Wave)


@pytest.mark.parametrize("kind", messages_among(vars(queries).values()))
def test_every_query_is_answered_or_denied(sheep_world, kind):
    samples = {"request": 1, "edit": 1, "flow": 1, "call": Call("main", "none.ors", 1)}
    required = [each.name for each in structs.fields(kind) if each.default is NODEFAULT]
    query, finding = kind(**{name: samples.get(name, "Sheep") for name in required}), "denied"
    with suppress(Denied):
        finding = sheep_world.world.answer_query("host", query)
    assert finding is not None
