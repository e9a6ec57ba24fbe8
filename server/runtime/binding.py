"""This module binds plain Python functions to oRis signatures."""

from collections.abc import Callable, Sequence
from typing import Any, Final

from oris.server.interp.vm.code import Native
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import BOOL, ELEMENT, INTS, KEY, OBJECT, REFS, STRING, VOID, Type
from oris.server.interp.vm.words import WORD_BYTES, read_value, referent, write_value
from oris.server.kernel.memory import Memory
from oris.server.kernel.records import fields_of
from oris.server.runtime.subsystems import SubsystemRegistry

# This is the cost of calling Python and of a short function there, in micro-instructions.
PYTHON_WORK: Final = 500
# This is the index of `state.work` among a memory's words, which is quicker than its property.
_WORK: Final = VmState.ADDRESS + fields_of(VmState)["work"].offset >> 3

# These take the addresses of a call's first int, float and reference.
_Window = tuple[int, int, int]
_Reader = Callable[[_Window], Any]


class PythonNative(Native):
    """A Python native is a plain function of Python values. Vectors are tuples, and enums ints."""

    def __init__(
        self, function: Callable[..., Any], uses: Sequence[type] = (), permission: str = ""
    ) -> None:
        self.function = function
        self.uses = uses  # The function takes these subsystems before its oRis arguments.
        self.permission = permission  # A host-only native has the name for its error here.


class Boxed:
    """A boxed native is a Python native as one world calls it."""

    def __init__(
        self, systems: SubsystemRegistry, native: PythonNative, parameters: list[Type], result: Type
    ) -> None:
        self.env = env = systems.env
        self.function, self.permission = native.function, native.permission
        self.injected: list[object] = [systems[each] for each in native.uses]
        self.parameters = parameters
        self.result = result
        self._meter, self._memory = env.scheduler.meter, env.memory
        self._words = env.memory.arrays["q"]
        self._is_generic = any(each in (ELEMENT, KEY) for each in (*parameters, result))
        self._forms: dict[Type | None, tuple[list[_Reader], Type]] = {}  # By the receiver's type.

    def call(self, ints: int, floats: int, refs: int) -> None:
        self._words[_WORK] += PYTHON_WORK
        if self.permission:
            self.env.require_host(self.permission)
        window = ints, floats, refs
        receiver = read_value(self._memory, OBJECT, refs).type if self._is_generic else None
        readers, result = self._forms.get(receiver) or self._add_form(receiver)
        arguments = self.injected.copy()
        for read in readers:
            arguments.append(read(window))
        if self._meter.sampler is None:
            value = self.function(*arguments)
        else:
            value = self._meter.sampler.call_native(self.env.flow, self.function, arguments)
        if result is not VOID:
            write_value(self._memory, result, window[result.file], value)

    def _add_form(self, receiver: Type | None) -> tuple[list[_Reader], Type]:
        """Returns the readers of the arguments and the result's type, with `T` and `K` resolved."""
        known = {ELEMENT: receiver.element, KEY: receiver.key} if receiver else {}
        readers, offsets = [], [0, 0, 0]
        for parameter in self.parameters:
            type = known.get(parameter, parameter)
            readers.append(_reader(self._memory, type, offsets[type.file]))
            offsets[type.file] += WORD_BYTES * type.width
        form = self._forms[receiver] = readers, known.get(self.result, self.result)
        return form


def _reader(memory: Memory, type: Type, offset: int) -> _Reader:
    """Returns a function that reads one argument. The common types are spared a second call."""
    file = type.file
    addresses, words = memory.arrays["I"], memory.arrays["q"]

    def read_string(window: _Window) -> Any:
        string = referent(memory, addresses[window[REFS] + offset >> 2])
        words[_WORK] += len(string) >> 1  # Python copies it, and most natives then search it.
        return string

    if type is STRING:
        return read_string
    if file == REFS:
        return lambda window: referent(memory, addresses[window[REFS] + offset >> 2])
    if type.width == 1 and type is not BOOL:
        numbers = words if file == INTS else memory.arrays["d"]
        return lambda window: numbers[window[file] + offset >> 3]
    return lambda window: read_value(memory, type, window[file] + offset)
