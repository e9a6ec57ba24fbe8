"""This module has what a native uses to declare how it behaves in a world with regions.

A native declares nothing unless a border can affect it. By default it runs as it does in a single
world, and calling it as a method of an instance in another region is a run-time error.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Final, Literal, NamedTuple

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.runtime.subsystems import Subsystem


class InRegion(NamedTuple):
    """This record is the part of a native's entry that applies only inside a region.

    At most one of `refusal` and `implementation` is given. The function takes subsystems and oRis
    arguments as any native does, and runs as Python. A kernel native that must stay compiled in a
    region tests `state.regions` instead.
    """

    refusal: str = ""  # Any call is a run-time error, which gives this reason.
    implementation: Callable[..., Any] | None = None  # It runs in place of the native.
    uses: tuple[type, ...] = ()  # A lambda, having no annotations, gets these.
    # A method's `this` may be only a local instance, a ghost as well, or any remote instance.
    receiver: Literal["local", "ghost", "remote"] = "local"


# A method may be called on a ghost if it only reads attributes, pose, motion or shape.
ON_GHOSTS: Final = InRegion(receiver="ghost")
ON_REMOTE: Final = InRegion(receiver="remote")  # It needs no more than its receiver's identity.
WHILE_LOADING: Final = InRegion("all regions must agree on it, so call it while the world loads")
NEEDS_REAL_TIME: Final = InRegion("a result must not depend on how fast each region runs")


class RemoteOutbox(Subsystem, ABC):
    """A region's outbox takes the messages that other regions deliver in the next cycle.

    A single world has none, so no native may ask for it. A region gives it to the `MessageBus`.
    """

    @abstractmethod
    def send(self, recipient: Instance, message: Instance) -> None: ...

    @abstractmethod
    def broadcast(self, message: Instance, served: list[Instance]) -> None:
        """Sends a message to all its subscribers but those in this region, who have it already."""


class RemoteFlows(Subsystem):
    """This set has the numbers of the flows in other regions, as the last cycle left them.

    Regions exchange them only if the program calls a native whose `InRegion.uses` has this class.
    """

    def __init__(self) -> None:
        self.numbers: set[int] | None = None  # It is None unless the regions exchange them.

    def has(self, number: int) -> bool:
        if self.numbers is None:
            raise Fault(f"flow {number} is not in this region: ask at its owner's prompt")
        return number in self.numbers
