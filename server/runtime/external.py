"""This module defines the interface to all that a world learns from outside, but for its inputs."""

from collections.abc import Callable, Container, Coroutine
from typing import Any, Literal, Protocol, TypeAlias

from msgspec import Struct

from oris.server.interp.vm.code import Fault
from oris.server.runtime.handles import CallLost, HandleTable

# "time" asks for the wall clock's milliseconds.
# "slice" asks whether a preemptive turn is over, given its milliseconds and whether it just began.
# "overtime" asks how many micro-instructions to add, if a given number took too much real time.
# "file" asks for the bytes of a name in the world's folder, or a text that says why not.
Question: TypeAlias = Literal["time", "slice", "overtime", "file"]
BUNDLED = "@oris"  # Names under this folder stand for the files in oris's own `assets`.
MAX_NAME_LENGTH = 4096  # No file has a longer name.
MISSING = "no such file"  # This is the answer to "file" for a file that does not exist.
# A task is the call of an async native. It takes its handles at once, and returns a coroutine.
Task: TypeAlias = Callable[[HandleTable], Coroutine[Any, Any, Any]]


class Returned(Struct, frozen=True, tag="Returned"):
    """This input brings the result of a blocking call into the world."""

    flow: int  # This is the number of the flow that waits for it.
    value: Any = None
    error: str = ""
    lost: bool = False  # The call failed only because the world was restored from a snapshot.


def failed_call(flow: int, error: BaseException) -> Returned:
    cause = str(error) if isinstance(error, Fault | CallLost) else f"the call raised {error!r}"
    return Returned(flow, error=cause, lost=isinstance(error, CallLost))


class ExternalSource(Protocol):
    """A source gives a world the time, files and blocking calls, from the system or a journal."""

    def answer(self, number: int, question: Question, *arguments: Any) -> Any:
        """Answers a question. They are numbered, so that a replay finds each recorded answer."""

    def note_running(self) -> None:
        """Notes that oRis code is about to run, and is not to be charged for the time until now."""

    def start_call(self, flow: int, call: Callable[[], Any]) -> None:
        """Starts a blocking call in a thread, on behalf of the flow with that number."""

    def start_task(self, flow: int, task: Task) -> None:
        """Starts an async call on an event loop, on behalf of the flow with that number."""

    def wait_for(self, flow: int) -> Returned:
        """Blocks until a started call ends. Its result is no input, and is not journalled."""

    def cancel_tasks(self, but_for: Container[int]) -> None:
        """Cancels the async calls whose flows are not among these."""

    def release(self, serial: int) -> None:
        """Closes the handle of an instance that has gone."""

    def finished_calls(self) -> list[Returned]:
        """Removes and returns the results that have arrived."""
