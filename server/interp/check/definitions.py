"""This module checks whole definitions: functions, initialisers and top-level blocks."""

from collections.abc import Sequence

from msgspec.structs import replace

from oris.server.interp.check import calls, operators, typed
from oris.server.interp.check.program import Function, Program, Variable, demangle, full_name
from oris.server.interp.check.statements import Checker, fail_statement
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError, Span, did_you_mean
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.types import BOUNDED, FLOAT, STRING, VOID, Type, class_type


def checker_for(program: Program, owner: str, has_this: bool) -> Checker:
    """Returns a checker for code that belongs to a class or an instance, or to "" for neither."""
    type = class_type(owner.partition(".")[0])
    return Checker(program, owner, typed.Local("this", type, const=True) if has_this else None)


def function_routine(program: Program, function: Function) -> tuple[typed.Routine, Checker]:
    node, name, (types, result) = function.node, full_name(function.key), function.signature
    this = typed.Local("this", function.receiver, const=True) if function.receiver else None
    checker = Checker(program, function.owner, this)
    checker.in_constructor = demangle(function.name) == "new"
    for type in (function.receiver or VOID, result, *types):
        checker.mention_type(type)
    if this and not node.name.isidentifier():  # An operator.
        symbol = node.name.removeprefix("operator")
        if operators.is_built_in(checker, symbol, (this.type, *types), node.span):
            raise CompileError(node.span, f"'{function}' is built in, and cannot be replaced")
    parameters = []
    for parameter, type, default in zip(node.parameters, types, function.defaults, strict=True):
        if default is not None:  # It is only checked here. Each call compiles it again.
            checker.for_defaults_of(function.owner).value_as(default, type, f"'{parameter.name}'")
        parameters.append(checker.define(parameter.name, type, parameter.span, parameter.const))
    if node.body is not None:
        return checker.routine(name, parameters, result, node.body), checker
    if node.native is not None:
        body = _native_call(checker, function, node.native, parameters)
    else:
        body = fail_statement(f"'{name}' has no body: it is only a prototype", node.span)
    return checker.finish(name, parameters, result, body, node.span), checker


def _native_call(
    checker: Checker, function: Function, written: tree.Literal, parameters: list[typed.Local]
) -> typed.Statement:
    """Returns the body of a program's function that is bound with `= native "name"`."""
    program, this, span = checker.program, checker.this, function.node.span
    overloads = _natives_named(program, written)
    matching = (each for each in overloads if each.signature == function.signature)
    native = next(matching, overloads[-1])
    receiver = native.receiver
    fits = receiver is None or (this is not None and program.is_subtype(this.type, receiver))
    if native.signature != function.signature or not fits:
        raise CompileError(written.span, f"'{function}' cannot be bound to '{native}'")
    given = [this, *parameters] if receiver and this else parameters
    arguments = tuple(typed.LocalRef(each.type, span, each) for each in given)
    call = calls.direct_call(program, native.key, native.signature, arguments, span)
    return typed.Return(span, call)


def _natives_named(program: Program, written: tree.Literal) -> list[Function]:
    """Returns a native's overloads. The last part of a name is enough if no other native has it."""
    name, public = str(written.value), program.public_natives()
    by_last_name = [each for each in public if each.rpartition(".")[2] == name]
    name = by_last_name[0] if len(by_last_name) == 1 else name
    if name not in public:
        message = f"no native is registered as '{name}'"
        raise CompileError(written.span, message, did_you_mean(name, public))
    return public[name]


def initialisation(
    checker: Checker, variable: Variable, setting: str | None
) -> list[typed.Statement]:
    """Returns the code that gives a variable its first value: `setting`, or its initialiser's."""
    node, type = variable.node.variable, variable.type
    span = node.span
    checker.mention_type(type)
    if setting is None and node.initialiser is None:
        return []
    value = checker.initial_value(node, type)
    if setting is not None:
        given = _from_text(setting, FLOAT if type is BOUNDED else type, span)
        if type is BOUNDED:  # The initialiser still runs, for the range.
            name = typed.Constant(STRING, span, full_name(variable.key))
            value = calls.library_call(checker.program, "_within", (value, given, name), span)
        else:
            value = given
    return [typed.Evaluate(span, typed.Assign(type, span, checker.storage(variable, span), value))]


def _from_text(text: str, type: Type, span: Span) -> typed.Expression:
    return typed.Operation(type, span, op.FROM_TEXT, (typed.Constant(STRING, span, text),), type)


def initialiser_routine(program: Program, variable: Variable) -> tuple[typed.Routine, Checker]:
    checker = checker_for(program, variable.owner, not variable.is_global)
    name = checker.routine_name = full_name(variable.key)
    span = variable.node.span
    setting = program.settings.get(variable.key)
    body = typed.Block(span, tuple(initialisation(checker, variable, setting)))
    return checker.finish(name, [], VOID, body, span), checker


def block_routine(program: Program, block: tree.TopBlock, owner: str) -> typed.Routine:
    name = full_name((owner, "execute" if block.is_execute else "start"))
    checker = checker_for(program, owner, has_this=bool(owner))
    return replace(checker.routine(name, [], VOID, block.body), is_block=True)


def expression_routine(
    program: Program, node: tree.Expression, owner: str, lifted: Sequence[tree.Literal]
) -> typed.Routine:
    checker = checker_for(program, owner, has_this=bool(owner))
    checker.lifted = {x.span: typed.Local("", checker.value(x).type, const=True) for x in lifted}
    value, parameters = checker.expression(node), [*checker.lifted.values()]
    body = typed.Return(node.span, value)
    routine = checker.finish("expression", parameters, value.type, body, node.span)
    return replace(routine, is_block=True)
