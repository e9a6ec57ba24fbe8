"""This module routes a world's reads and blocking calls to its external source, for the journal."""

from collections.abc import Callable, Container
from typing import Any

from oris.server.interp.portable.type_data import TypeData, decode_type, encode_type
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.types import Type
from oris.server.runtime.external import ExternalSource, Question
from oris.server.runtime.subsystems import Subsystem

StoredCalls = list[tuple[int, str, TypeData]]  # Each call has a flow, a name and a result type.


class ExternalIO(Subsystem):
    """This subsystem numbers a world's questions, and tracks its blocking calls."""

    def __init__(self, source: ExternalSource) -> None:
        self.source = source
        self.questions = 0  # This many have been asked, so it is the last one's number.
        # Each waiting flow's number has the name and the result type of the native that it called.
        self.calls: dict[int, tuple[str, Type]] = {}
        self.final_flow: Flow | None = None  # The flow of `onRunEnd` makes its calls synchronously.
        self.on_answer: Callable[[int, Any, str], None] = lambda number, answer, file: None
        # This starts a side effect. A persistent world defers that until its journal is written.
        self.perform: Callable[[Callable[[], None]], None] = lambda start: start()

    def ask(self, question: Question, *arguments: object) -> Any:
        """Returns the source's answer, and passes it to `on_answer` for the journal.

        False is the usual answer to "slice" and "overtime". It is not journalled, since a replay
        assumes it.
        """
        self.questions += 1
        answer = self.source.answer(self.questions, question, *arguments)
        if answer is not False:
            self.on_answer(self.questions, answer, str(arguments[0]) if question == "file" else "")
        return answer

    def cancel_orphaned_calls(self, flows: Container[int]) -> None:
        """Cancels the async calls whose flows are not among these."""
        if self.calls:
            self.source.cancel_tasks(but_for=flows)

    def save(self) -> StoredCalls:
        return [(flow, name, encode_type(type)) for flow, (name, type) in self.calls.items()]

    def restore(self, calls: StoredCalls, questions: int) -> None:
        self.calls = {flow: (name, decode_type(type)) for flow, name, type in calls}
        self.questions = questions
