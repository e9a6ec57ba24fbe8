"""This module has the natives for JSON, through which a bridged program calls oRis code."""

import json
from typing import Any

from oris.server.interp.check import calls, typed
from oris.server.interp.check.program import Function, Program
from oris.server.interp.check.statements import Checker
from oris.server.interp.compiler import compiling
from oris.server.interp.emit.codegen import generate
from oris.server.interp.syntax.diagnostics import CompileError, whole_span
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.calls import tail_call
from oris.server.interp.vm.code import ENGINE_SOURCE, Fault
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.types import STRING, VOID, Type, array_of, class_type
from oris.server.interp.vm.value_printer import format_value
from oris.server.library.reflection import attributes_of, no_such_member, owners_of
from oris.server.runtime.environment import Environment
from oris.server.runtime.installer import WORK_PER_TEXT
from oris.server.runtime.marshalling import oris_value, python_value
from oris.server.runtime.topic import Topic

topic = Topic("json", "Reflection")

_SPAN = whole_span(ENGINE_SOURCE)
_WORK_PER_CHARACTER = 30


def _json(env: Environment, value: object, type: Type) -> str:
    size = len(format_value(env.state, value, type))  # This comes first, to refuse a huge value.
    env.state.spend(_WORK_PER_CHARACTER * size)
    try:
        return json.dumps(python_value(env.state, value, type), ensure_ascii=False, allow_nan=False)
    except (ValueError, TypeError):
        raise Fault("JSON has no infinite number, and no vector as a map's key") from None


@topic.native(
    "string T[]::toJson()",
    "Its elements as JSON. A vector is a list, and an instance or an enum's value is its name.",
)
def to_json(env: Environment, this: Array) -> str:
    return _json(env, this, this.type)


@topic.native(
    'string Object::invokeJson(string member, string arguments = "[]")',
    "Calls a method with a JSON list of arguments, or reads an attribute. Gives a JSON list of "
    "the one result, which is empty for a void method.",
)
def invoke_json(env: Environment, this: Instance, name: str, arguments: str) -> str:
    program = env.program
    env.state.spend(WORK_PER_TEXT + _WORK_PER_CHARACTER * len(arguments))
    given, owners = _parse_arguments(arguments), owners_of(env, this)
    is_special = name in ("new", "delete")
    overloads = [] if is_special else program.find_functions(owners, name, in_library=False)
    if not overloads:
        return f"[{_attribute_json(env, this, name, given)}]"
    for method in overloads:
        try:
            values = _convert_arguments(env, method, given)
            break
        except Fault:
            if method is overloads[-1]:
                raise
    with compiling():
        try:
            code = generate(_caller(program, method, len(given)))
        except CompileError as refusal:
            raise Fault(str(refusal)) from None
    env.linker.link_numbers()
    tail_call(env.state, code, [this, *values])
    return ""  # The tail call's result takes the place of this.


def _parse_arguments(text: str) -> list[Any]:
    try:
        if isinstance(given := json.loads(text), list):
            json.dumps(given, ensure_ascii=False).encode()  # JSON can spell half a surrogate pair.
            return given
    except (ValueError, RecursionError):
        pass
    raise Fault(f"the arguments must be a JSON list, found {text!r:.60}")


def _attribute_json(env: Environment, this: Instance, name: str, given: list[Any]) -> str:
    attributes = attributes_of(env, this)
    if name not in attributes or given:
        raise no_such_member(this, "method" if given else "method or attribute", name, [])
    variable = attributes[name]
    holder = env.state.globals if variable.is_global else this
    return _json(env, holder.get(env.linker.member(variable.member)), variable.type)


def _convert_arguments(env: Environment, method: Function, given: list[Any]) -> list[object]:
    types = method.signature.parameters
    if len(given) > len(types) or not all(method.defaults[len(given) :]):
        raise Fault(f"'{method}' cannot take {len(given)} arguments")
    return [oris_value(env.state, value, type) for value, type in zip(given, types, strict=False)]


def _caller(program: Program, method: Function, given: int) -> typed.Routine:
    """Returns a routine that stands for `return [this.method(...)].toJson();`.

    The call passes `given` arguments, and leaves the rest to their defaults.
    """
    this = typed.Local("this", class_type(method.owner.partition(".")[0]), const=True)
    parameters = [typed.Local("", type) for type in method.signature.parameters[:given]]
    receiver, *arguments = (typed.LocalRef(each.type, _SPAN, each) for each in (this, *parameters))
    call = calls.invoke(Checker(program), [method], receiver, [*arguments], _SPAN)
    body: tuple[typed.Statement, ...]
    if call.type is VOID:
        body = typed.Evaluate(_SPAN, call), typed.Return(_SPAN, typed.Constant(STRING, _SPAN, "[]"))
    else:
        boxed = typed.MakeArray(array_of(call.type), _SPAN, (call,))
        writers = program.find_functions(("T[]",), "toJson", in_library=True)
        body = (typed.Return(_SPAN, calls.invoke(Checker(program), writers, boxed, [], _SPAN)),)
    block = typed.Block(_SPAN, body)
    return typed.Routine("invokeJson", (this, *parameters), STRING, block, _SPAN, has_this=True)
