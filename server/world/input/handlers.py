"""This module is the registry of input handlers, with the context that each handler is given.

To handle a new kind of input, write a function in one of the modules that `dispatch` lists:

    @handles(intents.Restart)
    def restart(context: InputContext, request: intents.Restart) -> None:
        ...
        context.answer()

A request's handler must answer, at once or from a task. To refuse, it raises `Denied`, `Fault` or
`CodeError`, and `dispatch` answers for it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from oris.protocol.client_message import Request
from oris.protocol.errors import Denied
from oris.protocol.events import Answer
from oris.protocol.intents import Command
from oris.server.interp.vm.code import Source
from oris.server.interp.vm.heap import Instance
from oris.server.runtime.installer import WORK_PER_TEXT
from oris.server.world.subsystems import Subsystems

SMALL_WORK = 2000  # Work is in micro-instructions.
LARGE_WORK = 2_500_000  # This is for an input that may go through the whole program, or big files.

F = TypeVar("F", bound=Callable[..., None])


class InputContext:
    """An input's context is the world, the user who sent the input, and the way to answer them."""

    def __init__(self, systems: Subsystems, user: int, input: object, check_only: bool) -> None:
        self.systems, self.env, self.user = systems, systems.env, user
        self.check_only = check_only  # An edit is then checked, but neither committed nor answered.
        self.is_refused = False
        self._input = input

    def answer(self, **fields: Any) -> None:
        """Sends the user an `Answer` with these fields, if the input is a request."""
        if isinstance(self._input, Request):
            self.systems.events.send(self.user, Answer(self._input.request, **fields))

    def avatar(self) -> Instance:
        """Returns the user's avatar, or raises `Denied`."""
        if (avatar := self.systems.users.avatars.get(self.user)) is None:
            raise Denied("you have no avatar")
        return avatar

    def source(self, name: str, text: str = "") -> Source:
        """Returns a source that has the user as its author, and is trusted if they are the host."""
        is_host = self.systems.history.participant(self.user).role == "host"
        return Source(name, text, author=self.user, trusted=is_host)


class Handler(NamedTuple):
    """A handler applies one kind of input. `handles` explains its fields."""

    apply: Callable[[InputContext, Any], None]
    work: int | Callable[[Any], int]
    is_edit: bool


HANDLERS: dict[type, Handler] = {}


def handles(
    *kinds: type, work: int | Callable[[Any], int] = 0, is_edit: bool = False
) -> Callable[[F], F]:
    """Registers a function as the handler of these kinds of input.

    `work` estimates an input's cost, apart from any tasks that it queues, and so paces its user.
    Without it, a command costs `WORK_PER_TEXT`, and any other input `SMALL_WORK`.
    `is_edit` promises that the handler honours `InputContext.check_only`.
    """

    def register(function: F) -> F:
        for kind in kinds:
            usual = WORK_PER_TEXT if issubclass(kind, Command) else SMALL_WORK
            HANDLERS[kind] = Handler(function, work or usual, is_edit)
        return function

    return register
