"""This module defines the interface to all that a world learns from outside, but for its inputs."""

from collections.abc import Callable, Container, Coroutine
from typing import Any, Literal, Protocol, TypeAlias

from msgspec import Struct

from oris.server.interp.vm.code import Fault
from oris.server.runtime.handles import CallLost, HandleTable

# "time" asks for the wall clock's milliseconds.
# "slice" asks whether a timed turn is over, given its ms and whether it has just begun.
# "overtime" asks how many micro-instructions to add for the real time that this many just took.
# "file" asks for the bytes of a name in the world's folder, or a text that says why not.
Question: TypeAlias = Literal["time", "slice", "overtime", "file"]
BUNDLED = "@oris"  # This folder stands for the package's own assets.
MISSING = "no such file"
# A task is the call of an async native. It takes its handles at once, and returns a coroutine.
Task: TypeAlias = Callable[[HandleTable], Coroutine[Any, Any, Any]]


class Returned(Struct, frozen=True, tag="Returned"):
    """This input brings the result of a blocking call into the world."""

    flow: int
    value: Any = None
    error: str = ""
    lost: bool = False  # The world was saved and restored meanwhile.


def failed_call(flow: int, error: BaseException) -> Returned:
    cause = str(error) if isinstance(error, Fault | CallLost) else f"the call raised {error!r}"
    return Returned(flow, error=cause, lost=isinstance(error, CallLost))


class ExternalSource(Protocol):
    """A source gives a world the time, files and blocking calls, from the system or a journal."""

    def answer(self, number: int, question: Question, *arguments: Any) -> Any:
        """Answers a question. They are numbered, so that a replay finds each recorded answer."""

    def note_running(self) -> None:
        """Notes that oRis code is about to run, and is not to be charged for the time until now."""

    def start_call(self, flow: int, call: Callable[[], Any]) -> None: ...

    def start_task(self, flow: int, task: Task) -> None: ...

    def wait_for(self, flow: int) -> Returned:
        """Blocks until a started call ends. Its result is no input, and is not journalled."""

    def cancel_tasks(self, but_for: Container[int]) -> None:
        """Cancels the async calls whose flows are not among these."""

    def release(self, serial: int) -> None:
        """Closes the handle of an instance that has gone."""

    def finished_calls(self) -> list[Returned]: ...
