"""This module lowers whole functions, and every function that they call.

A function is lowered once for each list of argument types, as a C++ template is. Its annotations
give those types, except where they name a type variable, a class or a string. So one `List` serves
all elements, and an argument such as a class costs nothing at run time.
"""

import ast
import inspect
import typing
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Final, TypeVar

from oris.server.kernel.callbacks import CALL_PYTHON, Callback
from oris.server.kernel.directives import directives_of, full_name
from oris.server.kernel.ir import FAILURE, HOST_EFFECT, Builder, Function, Value
from oris.server.kernel.lowering import values
from oris.server.kernel.lowering.statements import StatementLowering
from oris.server.kernel.lowering.values import concrete, convert
from oris.server.kernel.memory import EXCHANGE, OWNER_OFFSET
from oris.server.kernel.records import Record, bindings_of, type_of
from oris.server.kernel.sources import source_of
from oris.server.kernel.types import (
    BOOL,
    FLOAT,
    INT,
    VOID,
    FixedPointer,
    KernelError,
    Pointer,
    Static,
    Tuple,
    Type,
    in_registers,
)

_EXCHANGED: Final[dict[str, Type]] = {"i64": INT, "double": FLOAT, "i1": BOOL}


class Signature(typing.NamedTuple):
    """A signature has the types of one use of a function, and of its type variables."""

    parameters: tuple[Type, ...]
    result: Type
    bindings: dict[Any, Type]


class Compiler:
    """A compiler collects the functions and callbacks of one unit, by name."""

    def __init__(self, is_checked: bool) -> None:
        self.is_checked = is_checked
        self.functions: dict[str, Function] = {}
        self.callbacks: dict[str, Callback] = {}
        self._under_way: set[str] = set()

    def lower(self, function: Callable[..., Any], signature: Signature) -> Function:
        name = f"{full_name(function)}({', '.join(map(str, signature.parameters))})"
        if name in self._under_way:
            raise KernelError(f"{function.__name__} is recursive, and so could overflow the stack")
        if name not in self.functions:
            self._under_way.add(name)
            self.functions[name] = _FunctionLowering(self, function, signature).lower(name)
            self._under_way.remove(name)
        return self.functions[name]

    def callback(self, callback: Callback, parameters: Tuple, result: Type) -> Function:
        """Returns a function that passes its arguments to Python through the exchange area."""
        name, builder = f"call {callback.symbol}", Builder()
        if name not in self.functions:
            self.callbacks[callback.symbol] = callback
            for at, scalar in enumerate(parameters.scalars):
                word = Value(_EXCHANGED[scalar], (f"%p{at}",))
                word = convert(builder, word, INT) if word.type == BOOL else word
                builder.store(word.type, str(EXCHANGE), 8 * at, "exchange", word.operands)
            _call_python(builder, callback.symbol)
            if not callback.raises:
                crossing = (
                    each for each in (*parameters.items, result) if isinstance(each, Pointer)
                )
                builder.effects |= {HOST_EFFECT, *(f"{HOST_EFFECT} {each}" for each in crossing)}
            results = [
                (
                    scalar,
                    builder.load(_EXCHANGED[scalar], str(EXCHANGE), 8 * at, "exchange").operand,
                )
                for at, scalar in enumerate(result.scalars)
            ]
            self.functions[name] = builder.finish(name, parameters.scalars, results, False)
        return self.functions[name]

    def entry(self, name: str, function: Callable[..., Any], types: Sequence[Type]) -> Function:
        """Returns a function that `ctypes` can call, with one parameter for each singleton too.

        It leaves its results in the exchange area.
        """
        signature, builder = signature_of(function, types), Builder()
        callee = self.lower(function, signature)
        parameters: list[str] = []
        operands = []
        for type in signature.parameters:
            for scalar in type.scalars:
                operand = f"%p{len(parameters)}"
                operands.append(
                    builder.emit(f"trunc i64 {operand} to i1") if scalar == "i1" else operand
                )
                parameters.append("i64" if scalar == "i1" else scalar)
            parameters += ["i64"] * isinstance(type, FixedPointer)
        for at, (scalar, operand) in enumerate(
            zip(callee.results, builder.call(callee, operands), strict=True)
        ):
            word = Value(_EXCHANGED[scalar], (operand,))
            word = convert(builder, word, INT) if word.type == BOOL else word
            builder.store(word.type, str(EXCHANGE), 8 * at, "exchange", word.operands)
        self.functions[name] = builder.finish(name, parameters, [], False)
        return self.functions[name]


def _call_python(builder: Builder, symbol: str) -> None:
    """Calls the Python object at a symbol with the world's `Memory`, and fails if that raises.

    Python's own C API makes the call, so the error stays set while compiled code returns, and
    `ctypes` raises it at the end. The object returns None, to which a reference is given up.
    """
    builder.definitions[f'@"{symbol}" = external global i8'] = None
    builder.definitions[f"declare ptr @{CALL_PYTHON}(ptr, ptr)"] = None
    builder.definitions["declare void @Py_DecRef(ptr)"] = None
    owner = builder.emit(f"getelementptr i8, ptr %base, i64 {OWNER_OFFSET}")
    memory = builder.emit(f"load ptr, ptr {owner}")
    returned = builder.emit(f'call ptr @{CALL_PYTHON}(ptr @"{symbol}", ptr {memory})')
    builder.may_fail = True
    builder.leave_if(builder.emit(f"icmp eq ptr {returned}, null"), FAILURE)
    builder.add(f"call void @Py_DecRef(ptr {returned})")


def signature_of(function: Callable[..., Any], arguments: Sequence[Type]) -> Signature:
    """Returns the signature that a function has when it is given arguments of these types."""
    scope, declared = function.__globals__, inspect.signature(function)
    bindings: dict[Any, Type] = {}
    parameters = []
    for parameter, given in zip(declared.parameters.values(), arguments, strict=True):
        annotation = parameter.annotation
        if isinstance(given, Pointer) and annotation is parameter.empty:  # It is `self`.
            bindings |= bindings_of(given.record)
        if isinstance(annotation, TypeVar):
            bindings.setdefault(annotation, given)
        if typing.get_origin(annotation) is type and isinstance(given, Static):
            bindings[typing.get_args(annotation)[0]] = type_of(given.value)
        elif getattr(annotation, "generic", None) and isinstance(given, Pointer):
            bindings[annotation.arguments[0]] = given.record.arguments[0]
        is_static = isinstance(given, Static) and given.value is not None
        is_open = is_static or annotation in (parameter.empty, Record)
        parameters.append(given if is_open else in_registers(type_of(annotation, scope, bindings)))
    result = in_registers(type_of(declared.return_annotation, scope, bindings))
    return Signature(tuple(parameters), result, bindings)


class _FunctionLowering(StatementLowering):
    def __init__(
        self, compiler: Compiler, function: Callable[..., Any], signature: Signature
    ) -> None:
        is_checked = compiler.is_checked and not directives_of(function).is_unchecked
        super().__init__(function.__globals__, signature.bindings, is_checked, signature.result)
        self.compiler = compiler
        self.function = function
        self.signature = signature

    def lower(self, name: str) -> Function:
        directives, parameters = directives_of(self.function), Tuple(self.signature.parameters)
        operands = tuple(f"%p{at}" for at in range(len(parameters.scalars)))
        names = inspect.signature(self.function).parameters
        for each, value in zip(names, values.items_of(Value(parameters, operands)), strict=True):
            self.set_variable(each, value)
        self.effects |= {directives.effect} - {""}
        self.block(
            _definitions(self.function.__module__)[self.function.__code__.co_firstlineno].body
        )
        self.start(self.exit)
        result = self.result.get()
        results = [*zip(result.type.scalars, result.operands, strict=True)]
        return self.finish(name, parameters.scalars, results, directives.is_inline)

    def call_function(
        self, function: Callable[..., Any], *arguments: Value, **named: Value
    ) -> Value:
        function = inspect.unwrap(function)
        try:
            bound = inspect.signature(function).bind(*arguments, **named)
        except TypeError as error:
            raise KernelError(f"{function.__name__}: {error}") from None
        bound.apply_defaults()
        given = [
            concrete(each if isinstance(each, Value) else Value(Static(each)))
            for each in bound.arguments.values()
        ]
        signature = signature_of(function, [each.type for each in given])
        parameters = Tuple(signature.parameters)
        operands = convert(self, values.tuple_of(given), parameters).operands
        if directives_of(function).is_host:
            source = function.__module__, function.__qualname__
            callback = Callback(*source, str(parameters), str(signature.result), raises=False)
            callee = self.compiler.callback(callback, parameters, signature.result)
        else:
            callee = self.compiler.lower(function, signature)
        return Value(signature.result, self.call(callee, operands))

    def raise_error(self, node: ast.expr) -> None:
        """Hands the expression to Python, as a lambda of the variables that it names.

        So a message can be an f-string, and only the numbers and records in it are compiled code's.
        """
        names = sorted(
            {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} & {*self.variables}
        )
        captured = {name: self.value(ast.Name(name)) for name in names}
        passed = {n: each for n, each in captured.items() if not isinstance(each.type, Static)}
        constants = [f"{n}={each.type}" for n, each in captured.items() if n not in passed]
        source = f"lambda {', '.join([*passed, *constants])}: {ast.unparse(node)}"
        arguments = values.tuple_of([*passed.values()])
        assert isinstance(arguments.type, Tuple)
        callback = Callback(self.function.__module__, source, str(arguments.type), "None", True)
        callee = self.compiler.callback(callback, arguments.type, VOID)
        self.call(callee, arguments.operands, hint=" cold")
        self.fail()


@cache
def _definitions(module: str) -> dict[int, ast.FunctionDef]:
    """Returns a module's functions by their first line, which is that of any decorator."""
    tree = ast.parse(source_of(module))
    bodies = [tree.body, *(each.body for each in tree.body if isinstance(each, ast.ClassDef))]
    return {
        min([node.lineno, *(each.lineno for each in node.decorator_list)]): node
        for body in bodies
        for node in body
        if isinstance(node, ast.FunctionDef)
    }
