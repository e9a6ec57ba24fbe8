"""What the host asks of the server itself. None of it is an input of the world."""

from typing import TypeAlias

from msgspec import Struct

from oris.protocol.roles import Role


class Pause(Struct, frozen=True, tag=True):
    """Answered once the cycle under way has ended and been shown."""

    request: int


class Resume(Struct, frozen=True, tag=True):
    request: int


class Step(Struct, frozen=True, tag=True):
    """Pauses, and runs that many cycles at full speed. `Pause` or `Resume` cuts them short."""

    request: int
    cycles: int = 1


class SetSpeed(Struct, frozen=True, tag=True):
    request: int
    factor: float  # World seconds in a physical one.


class ListUsers(Struct, frozen=True, tag=True):
    """The one that any role may send."""

    request: int


class Kick(Struct, frozen=True, tag=True):
    request: int
    name: str  # Or "@" and the user's number, since names need not be unique.


class Renew(Struct, frozen=True, tag=True):
    """Answered with the role's new key."""

    request: int
    role: Role


Control: TypeAlias = Pause | Resume | Step | SetSpeed | ListUsers | Kick | Renew
