"""Every client message declares its policy and its validators, and one that does not is denied."""

import importlib
import pkgutil
from pathlib import Path
from typing import get_args

import pytest
from msgspec import structs

import oris.protocol
from oris.protocol.client_message import Request, messages_among, why_denied
from oris.protocol.intents import Gesture, Input, Intent, Join, Leave, Uploaded
from oris.protocol.queries import Query
from oris.protocol.roles import Role
from oris.protocol.validation import FlowNumber, ObjectName
from oris.protocol.wire import CLIENT_MESSAGES

MODULES = [
    importlib.import_module(each.name)
    for each in pkgutil.walk_packages(oris.protocol.__path__, "oris.protocol.")
]
DECLARED = sorted(
    {kind for module in MODULES for kind in messages_among(vars(module).values())},
    key=lambda kind: kind.__name__,
)
MANUAL = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text("utf-8")
# These may hold any character, and only the size of a message bounds them.
FREE_TEXTS = {
    *("Submit.text", "Evaluate.text", "Complete.text", "Check.text", "Assign.value"),
    *("Hello.key", "Hello.ticket"),
}


class Undeclared(Request, frozen=True, tag=True):
    pass


@pytest.mark.parametrize("kind", DECLARED)
def test_every_message_declares_a_policy_that_suits_its_kind(kind):
    policy = vars(kind)["policy"]
    if issubclass(kind, Gesture):
        assert policy.routing in ("avatar", "aimed", "owner")
    elif issubclass(kind, Intent):
        assert policy.routing in ("owner", "all", "edit")
    elif issubclass(kind, Query):
        assert policy.routing in ("owner", "all")
    else:
        assert policy.routing == "server"
    if policy.durable:  # Only an input is journalled, and only a request is acknowledged.
        assert issubclass(kind, Intent)
        assert issubclass(kind, Request)
    if policy.needs in ("change", "schedule"):
        assert policy.durable


@pytest.mark.parametrize("kind", [each for each in DECLARED if each.policy.routing == "owner"])
def test_a_message_for_an_owner_names_it_in_a_field_that_routing_reads(kind):
    names = {each.name for each in structs.fields(kind) if each.type in (ObjectName, FlowNumber)}
    assert not names or names & {"target", "owner", "flow"}


def test_the_wire_and_the_journal_decode_what_is_declared():
    assert set(CLIENT_MESSAGES) == set(DECLARED) - {Join, Leave, Uploaded}
    assert set(get_args(Input)) == {kind for kind in DECLARED if issubclass(kind, Intent)}


def test_every_message_is_in_the_manual():
    assert [each.__name__ for each in CLIENT_MESSAGES if f"`{each.__name__}`" not in MANUAL] == []


def test_every_name_in_a_message_has_a_validator():
    unchecked = {
        f"{kind.__name__}.{field.name}"
        for kind in CLIENT_MESSAGES
        for field in structs.fields(kind)
        if field.type is str
    }
    assert unchecked == FREE_TEXTS


def test_spectators_may_send_only_the_listed_messages():
    assert {kind.__name__ for kind in CLIENT_MESSAGES if kind.policy.needs == "watch"} == {
        *("Hello", "Fetch", "Look", "ListUsers"),
        *("GetOverview", "ListClasses", "ListInstances", "Inspect"),
    }


@pytest.mark.parametrize("role", get_args(Role))
@pytest.mark.parametrize(
    "message", [Undeclared(1), Join("eve", "host"), Leave(), Uploaded(1, (), True)]
)
def test_a_message_that_names_no_ability_is_denied(role, message):
    assert why_denied(role, message) == f"no role may send {type(message).__name__}"
