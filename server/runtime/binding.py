"""This module binds Python code to oRis signatures, with two calling conventions: raw and boxed."""

from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any, Final

from mypy_extensions import i64

from oris.server.interp.vm.code import Native
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.types import ELEMENT, FLOATS, INTS, KEY, VOID, Type
from oris.server.interp.vm.values import Array, Map
from oris.server.runtime.compiled_modules import is_in_compiled_module
from oris.server.runtime.environment import Environment

# These are the costs of boxing and of a short function, in micro-instructions.
_COMPILED_WORK: Final = 30
_PYTHON_WORK: Final = 150
_INTERPRETED: Final = FunctionType, MethodType, partial


class Raw(Native):
    """A raw native works directly on the registers. It is for the few in a model's inner loops.

    In `call`, `i`, `f` and `r` index the first int, float and reference argument. The result goes
    to the same place.
    """

    def __init__(self, env: Environment) -> None:
        self.env: Final = env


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
        self.env: Final = env
        self.function = function
        self.injected = injected  # The function takes these before its oRis arguments.
        self.parameters = parameters
        self.result = result
        is_slow = isinstance(function, _INTERPRETED) and not is_in_compiled_module(function)
        self.work: i64 = _PYTHON_WORK if is_slow else _COMPILED_WORK
        self.permission = permission  # A host-only native has the name for its error here.

    def call(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        self.env.state.spend(self.work)
        if self.permission:
            self.env.require_host(self.permission)
        arguments = self.injected.copy()
        next_int, next_float, next_ref = i, f, r
        for parameter in self.parameters:
            type = self._concrete(parameter, arguments)
            if type.file == INTS:
                arguments.append(flow.read(type, next_int))
                next_int += 1
            elif type.file == FLOATS:
                arguments.append(flow.read(type, next_float))
                next_float += type.width
            else:
                arguments.append(flow.refs[next_ref])
                next_ref += 1
        sampler = self.env.scheduler.meter.sampler
        if sampler is None:
            value = self.function(*arguments)
        else:
            value = sampler.call_native(flow, self.function, arguments)
        if self.result is not VOID:
            type = self._concrete(self.result, arguments)
            flow.write(type, i if type.file == INTS else f if type.file == FLOATS else r, value)

    def _concrete(self, type: Type, arguments: list[object]) -> Type:
        """Resolves `T` and `K` to the element and key types of the receiver."""
        if type is not ELEMENT and type is not KEY:
            return type
        receiver = arguments[len(self.injected)]
        assert isinstance(receiver, Array | Map)
        return receiver.type.element if type is ELEMENT else receiver.type.key
