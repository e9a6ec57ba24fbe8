"""This module binds plain Python functions to oRis signatures."""

from collections.abc import Callable
from typing import Any, Final

from oris.server.interp.vm.code import Native
from oris.server.interp.vm.types import ELEMENT, KEY, VOID, Type
from oris.server.interp.vm.words import WORD_BYTES, read_value, write_value
from oris.server.runtime.environment import Environment

# This is the cost of calling Python and of a short function there, in micro-instructions.
PYTHON_WORK: Final = 150


class Boxed(Native):
    """A boxed native is a plain function of Python values. Vectors are tuples, and enums ints."""

    def __init__(
        self,
        env: Environment,
        function: Callable[..., Any],
        parameters: list[Type],
        result: Type,
        permission: str,
        injected: list[object],
    ) -> None:
        self.env = env
        self.function = function
        self.injected = injected  # The function takes these before its oRis arguments.
        self.parameters = parameters
        self.result = result
        self.permission = permission  # A host-only native has the name for its error here.

    def call(self, ints: int, floats: int, refs: int) -> None:
        env, memory = self.env, self.env.memory
        env.state.spend_little(PYTHON_WORK)
        if self.permission:
            env.require_host(self.permission)
        arguments, window = self.injected.copy(), [ints, floats, refs]
        for type in self.parameters:
            if type.kind == "variable":
                type = self._concrete(type, arguments)
            arguments.append(read_value(memory, type, window[type.file]))
            window[type.file] += WORD_BYTES * type.width
        sampler = env.scheduler.meter.sampler
        if sampler is None:
            value = self.function(*arguments)
        else:
            value = sampler.call_native(env.flow, self.function, arguments)
        if self.result is not VOID:
            type = self._concrete(self.result, arguments)
            write_value(memory, type, (ints, floats, refs)[type.file], value)

    def _concrete(self, type: Type, arguments: list[Any]) -> Type:
        """Resolves `T` and `K` to the element and key types of the receiver."""
        if type is not ELEMENT and type is not KEY:
            return type
        receiver: Type = arguments[len(self.injected)].type
        return receiver.element if type is ELEMENT else receiver.key


class _Refs:
    def __init__(self, memory: Any) -> None:
        self.memory = memory

    def __getitem__(self, at: int) -> Any:
        return read_value(self.memory, ELEMENT, 8 * at)

    def __setitem__(self, at: int, value: Any) -> None:
        write_value(self.memory, ELEMENT, 8 * at, value)


class Raw(Native):
    """TEMPORARY: runs the natives that are not yet in the kernel. It goes with the last of them."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.ints, self.floats = env.memory.arrays["q"], env.memory.arrays["d"]
        self.refs = _Refs(env.memory)

    def call(self, ints: int, floats: int, refs: int) -> None:
        self.raw(self, ints >> 3, floats >> 3, refs >> 3)  # type: ignore[attr-defined]


def as_array(value: Any) -> Any:
    return value


as_instance = as_array
