"""All that a world learns from beyond itself, other than its users' input."""

from collections.abc import Callable, Container, Coroutine
from typing import Any, Literal, Protocol, TypeAlias

from msgspec import Struct

from oris.server.interp.vm.code import Fault
from oris.server.runtime.handles import CallLost, HandleTable

# "time": physical ms.
# "slice": whether a timed turn is over, given its ms and whether it has just begun.
# "overtime": the micro-instructions to add for the real time that this many have just taken.
# "file": the bytes of a name in the world's folder, or the text of why they cannot be had.
Question: TypeAlias = Literal["time", "slice", "overtime", "file"]
BUNDLED = "@oris"  # The folder that stands for the package's own assets.
MISSING = "no such file"
# The call of an async native. It takes its handles at once, and gives the rest to be awaited.
Task: TypeAlias = Callable[[HandleTable], Coroutine[Any, Any, Any]]


class Returned(Struct, frozen=True, tag="Returned"):
    """The end of a blocking call. It enters the world as an input does."""

    flow: int
    value: Any = None
    error: str = ""
    lost: bool = False  # The world was saved and restored meanwhile.


def failed_call(flow: int, error: BaseException) -> Returned:
    cause = str(error) if isinstance(error, Fault | CallLost) else f"the call raised {error!r}"
    return Returned(flow, error=cause, lost=isinstance(error, CallLost))


class ExternalSource(Protocol):
    def answer(self, number: int, question: Question, *arguments: Any) -> Any:
        """Questions are numbered, so that a replay can give each its recorded answer."""

    def note_running(self) -> None:
        """oRis code is about to run: the time until now is not its doing."""

    def start_call(self, flow: int, call: Callable[[], Any]) -> None: ...

    def start_task(self, flow: int, task: Task) -> None: ...

    def wait_for(self, flow: int) -> Returned:
        """The end of a call that has been started. It is no input, and is not journalled."""

    def cancel_tasks(self, but_for: Container[int]) -> None:
        """Those whose flows are not among these."""

    def release(self, serial: int) -> None:
        """Closes the handle of an instance that has gone."""

    def finished_calls(self) -> list[Returned]: ...
