"""This module declares the controls: requests to the server itself, which no journal records."""

from typing import Annotated

from oris.protocol.client_message import Policy, Request
from oris.protocol.errors import ProtocolError
from oris.protocol.limits import MAX_SPEED, MIN_SPEED
from oris.protocol.roles import Role
from oris.protocol.validation import UserName, at_least


class Control(Request, frozen=True):
    """A control is a request about the server's pace, users or keys."""


class Pause(Control, frozen=True, tag=True):
    """The host sends `Pause` to stop the clock. It is answered once the last cycle is shown."""

    policy = Policy(needs="control", routing="server", durable=False)


class Resume(Control, frozen=True, tag=True):
    """The host sends `Resume` to start the clock again. The answer is empty."""

    policy = Policy(needs="control", routing="server", durable=False)


class Step(Control, frozen=True, tag=True):
    """The host sends `Step` to pause and run some cycles at full speed.

    It is answered once they have been shown. `Pause` or `Resume` cuts them short.
    """

    policy = Policy(needs="control", routing="server", durable=False)
    cycles: Annotated[int, at_least(1, "the number of cycles")] = 1


def _check_speed(factor: float) -> None:
    if not MIN_SPEED <= factor <= MAX_SPEED:
        raise ProtocolError(f"a speed is from {MIN_SPEED:g} to {MAX_SPEED:g}")


class SetSpeed(Control, frozen=True, tag=True):
    """The host sends `SetSpeed` to run the world faster or slower. The answer is empty."""

    policy = Policy(needs="control", routing="server", durable=False)
    factor: Annotated[float, _check_speed]  # World seconds in a physical one.


class ListUsers(Control, frozen=True, tag=True):
    """Any user sends `ListUsers` to learn who is here. The answer has a dict for each user."""

    policy = Policy(needs="watch", routing="server", durable=False)


class Kick(Control, frozen=True, tag=True):
    """The host sends `Kick` to remove a user from the world. The answer is empty."""

    policy = Policy(needs="control", routing="server", durable=False)
    name: UserName  # It may be "@" and the user's number, since names need not be unique.


class Renew(Control, frozen=True, tag=True):
    """The host sends `Renew` to revoke a role's key. The answer is the new key."""

    policy = Policy(needs="control", routing="server", durable=False)
    role: Role
