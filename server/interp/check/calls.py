"""This module checks calls and `new`: it resolves the callee and matches the arguments to it."""

from collections.abc import Sequence

from msgspec.structs import replace

from oris.server.interp.check import typed
from oris.server.interp.check.numbering import FunctionSlot, Selector, Signature
from oris.server.interp.check.program import (
    ANY_OWNER,
    Function,
    Program,
    demangle,
    full_name,
    visible_names,
)
from oris.server.interp.check.scope import (
    LetBuilder,
    Scope,
    as_float,
    as_text,
    is_number,
    must_exist,
)
from oris.server.interp.check.type_names import resolve_class
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError, Span, did_you_mean
from oris.server.interp.syntax.hints import METHOD_HINTS, NAME_HINTS
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm import types
from oris.server.interp.vm.types import FLOAT, STRING, VOID, Type

Argument = tree.Expression | typed.Expression


def call(scope: Scope, node: tree.Call) -> typed.Expression:
    callee = node.callee
    scope.mentions.add(callee.name)
    if isinstance(callee, tree.Access):
        receiver, methods = find_methods(scope, scope.value(callee.target), callee.name, node.span)
        if not methods:
            raise no_member_error(scope, receiver, callee.name, callee.name_span, "method")
        span = Span(node.span.source, node.span.start, node.span.end, callee.name_span.line)
        return invoke(scope, methods, receiver, node.arguments, span)
    if isinstance(callee, tree.Scoped):
        return _base_call(scope, callee, node)
    if callee.name in ("vec2", "vec3"):
        return _vector(scope, types.BUILT_IN[callee.name], node)
    methods = scope.find_functions(_method_owners(scope), callee.name, node.span)
    functions = scope.find_functions(("",), callee.name, node.span)
    if methods and not _prefers_function(scope, methods[0], functions, len(node.arguments)):
        this = scope.read_this(callee.span, full_name(methods[0].key))
        return invoke(scope, methods, this, node.arguments, node.span)
    if not functions:
        raise _no_function_error(scope, callee)
    return invoke(scope, functions, None, node.arguments, node.span)


def _prefers_function(
    scope: Scope, method: Function, functions: list[Function], given: int
) -> bool:
    """Tells whether a bare name means the function, and not the method of the same name.

    In a method of a built-in type it does if a function fits, so that `float[]::random` can call
    `random(lo, hi)`. In a class, the program's function hides the library's method.
    """
    if not functions:
        return False
    if scope.this is not None and scope.this.type.kind != "class":
        return not _accepts(method, given) or any(_accepts(each, given) for each in functions)
    return method.in_library and not functions[0].in_library


def _accepts(function: Function, count: int) -> bool:
    """Tells whether a function takes that many arguments. A required one has None as default."""
    return function.defaults.count(None) <= count <= len(function.defaults)


def _method_owners(scope: Scope) -> tuple[str, ...]:
    if scope.this is None or scope.this.type.kind == "class":
        return scope.owners
    return _built_in_owners(scope.this.type)


def _built_in_owners(type: Type) -> tuple[str, ...]:
    """Returns the owners of a built-in type's methods: itself, then any generic form."""
    generic = {"array": ("T[]",), "map": ("map<K, T>",)}
    return type.name, *generic.get(type.kind, ())


def find_methods(
    scope: Scope, receiver: typed.Expression, name: str, span: Span
) -> tuple[typed.Expression, list[Function]]:
    """Returns the receiver, perhaps converted, and the overloads of its method of that name.

    Numbers, and array literals of numbers, also have the methods of float and float[].
    """
    scope.mentions.add(name)
    type, find = receiver.type, scope.find_functions
    if type.kind == "class":
        return must_exist(receiver), find(scope.owners_of(receiver), name, span)
    methods = find(_built_in_owners(type), name, span)
    if methods and not methods[0].in_library:
        return receiver, methods
    widened = as_float(receiver) if is_number(type) else receiver
    if isinstance(receiver, typed.MakeArray) and is_number(type.element):
        items = tuple(map(as_float, receiver.items))
        widened = typed.MakeArray(types.array_of(FLOAT), receiver.span, items)
    wider = find((widened.type.name,), name, span)
    # The program's method hides the library's, whichever of the two types it is on.
    if wider and not (methods and wider[0].in_library):
        return widened, wider
    return receiver, methods


def no_member_error(
    scope: Scope, receiver: typed.Expression, name: str, span: Span, what: str
) -> CompileError:
    """Returns the error for an unknown member. `what` is "method" or "attribute"."""
    program, type = scope.program, receiver.type
    owners = scope.owners_of(receiver) if type.kind == "class" else _built_in_owners(type)
    methods = visible_names(program.functions, owners)
    attributes = visible_names(program.variables, owners)
    if type.kind == "vector":
        attributes += "xyz"[: type.width]
    hint = did_you_mean(name, methods + attributes)
    if name in methods:
        hint = f"it is a method: write {name}(...)"
    elif name in attributes:
        hint = "it is an attribute: leave out the parentheses"
    elif name in METHOD_HINTS and (type.is_container or type is STRING):
        hint = METHOD_HINTS[name]
    elif type.kind == "class":
        for key in program.descendants({type.name}):
            if program.function((key, name)) or program.variable((key, name)):
                hint = f"{demangle(key)} has one: cast with ({demangle(key)})"
                break
    return CompileError(span, f"{type} has no {what} '{name}'", hint)


def _no_function_error(scope: Scope, callee: tree.Name) -> CompileError:
    program, name = scope.program, callee.name
    hint = did_you_mean(name, visible_names(program.functions, (*_method_owners(scope), "")))
    if name in types.BUILT_IN:
        hint = f"a conversion is written ({name}) x, or with toInt, toFloat or format"
    elif name in NAME_HINTS:
        hint = NAME_HINTS[name]
    elif program.class_key(name, False):
        hint = f"an instance is made with: new {name}(...)"
    elif scope.owner and program.find_functions(program.owners("Object2d"), name, False):
        hint = f"'{name}' is a method of Object2d: is that a base of this class?"
    return CompileError(callee.span, f"unknown function '{name}'", hint)


def _vector(scope: Scope, type: Type, node: tree.Call) -> typed.Expression:
    if (count := len(node.arguments)) != type.width:
        raise CompileError(node.span, f"{type} takes {type.width} numbers, found {count}")
    parts = tuple(scope.value_as(argument, FLOAT) for argument in node.arguments)
    return typed.MakeVector(type, node.span, parts)


def _base_call(scope: Scope, callee: tree.Scoped, node: tree.Call) -> typed.Expression:
    program, name = scope.program, callee.name
    base = resolve_class(program, callee.owner.name, callee.owner.span)
    this = scope.read_this(callee.span, callee.span.text)
    if base not in scope.owners:
        raise CompileError(callee.owner.span, f"{demangle(base)} is not a base of {this.type}")
    if name == "delete":
        raise CompileError(callee.span, "the bases' destructors run by themselves")
    if name == "new":
        if not scope.in_constructor or base == scope.owner:
            raise CompileError(callee.span, "only a subclass's constructor can call a constructor")
        constructor = _constructor(scope, base, node.arguments, node.span)
        if constructor is None:
            return typed.Constant(VOID, node.span, None)
        scope.constructors_called.add(constructor.owner)
        return invoke(scope, [constructor], this, node.arguments, node.span)
    methods = scope.find_functions(program.owners(base), name, node.span)
    if not methods:
        as_base = typed.Constant(types.class_type(base), callee.span, None)
        raise no_member_error(scope, as_base, name, callee.span, "method")
    virtual = invoke(scope, methods, this, node.arguments, node.span)
    number = program.numbers.base_call((program.numbers.layout(base), virtual.number))
    return replace(virtual, opcode=op.CALL_BASE, number=number)


def _constructor(
    scope: Scope, class_key: str, arguments: tuple[tree.Expression, ...], span: Span
) -> Function | None:
    scope.mentions.update(f"{key}::new" for key in scope.program.owners(class_key))
    constructor = scope.program.constructor(class_key)
    if constructor is None and arguments:
        message = f"{demangle(class_key)} has no constructor, so it takes no arguments"
        raise CompileError(span, message)
    return constructor


def builder_selector(program: Program, class_key: str) -> Selector:
    """Returns the selector of a class's builder, the synthetic routine that `new` calls."""
    constructor = program.constructor(class_key)
    parameters = constructor.signature.parameters if constructor else ()
    return Selector("<build>", Signature(parameters, VOID))


def new(scope: Scope, node: tree.New) -> typed.Expression:
    type, numbers = scope.type(node.type), scope.program.numbers
    if type.is_container and not node.arguments:
        return typed.Operation(type, node.span, op.NEW_CONTAINER, (), type)
    if type.kind != "class":
        message = f"'new' makes instances, arrays and maps, and not {type}"
        hint = "leave out 'new'" if type.kind == "vector" else ""
        raise CompileError(node.type.span, message, hint)
    arguments: tuple[typed.Expression, ...] = (typed.UninitialisedThis(type, node.span),)
    if constructor := _constructor(scope, type.name, node.arguments, node.span):
        arguments = invoke(scope, [constructor], arguments[0], node.arguments, node.span).arguments
    selector = numbers.selector(builder_selector(scope.program, type.name))
    number = numbers.base_call((numbers.layout(type.name), selector))
    return typed.Call(type, node.span, op.NEW, number, arguments)


def invoke(
    scope: Scope,
    overloads: list[Function],
    receiver: typed.Expression | None,
    written: Sequence[Argument],
    span: Span,
) -> typed.Call:
    """Checks a call against the first overload that fits its arguments."""
    signatures = [_specialise(function, receiver) for function in overloads]
    expected = signatures[-1].parameters if len(overloads) == 1 else ()
    given = [
        scope.value(argument, expected[index] if index < len(expected) else None)
        if isinstance(argument, tree.Expression)
        else argument
        for index, argument in enumerate(written)
    ]
    for function, signature in zip(overloads, signatures, strict=True):
        try:
            arguments = _match_arguments(scope, function, signature, given, span)
            break
        except CompileError:
            if function is overloads[-1]:
                raise
    name = demangle(function.name)
    scope.functions_used.add(function.key)
    if function.key == ("T[]", "@sort") and receiver and not is_ordered(receiver.type.element):
        raise CompileError(span, f"{receiver.type.element} has no order", "use sortBy(keys)")
    result = _narrow_result(scope, function, signature.result, arguments)
    numbers = scope.program.numbers
    if receiver is not None and receiver.type.kind == "class":
        opcode, number = op.CALL_METHOD, numbers.selector(function.selector)
    else:
        owner = receiver.type.name if receiver else ""
        fallback = function.key if function.in_library else ("", "")
        slot = FunctionSlot(owner, "" if span.source.library else name, signature, *fallback)
        opcode, number = op.CALL, numbers.slot(slot)
    return typed.Call(
        result,
        span,
        opcode,
        number,
        (receiver, *arguments) if receiver else tuple(arguments),
        fresh=result.kind == "array" and _is_library_query(scope, function),
        returns=function.key not in (("", "@error"), ("", "@exit")),
    )


def _is_library_query(scope: Scope, function: Function) -> bool:
    """Tells whether a function lists a class's instances, and the program overrides it nowhere."""
    if not any(_names_class(function, each) for each in function.node.parameters):
        return False
    name = demangle(function.name)
    scope.lookups.add((ANY_OWNER, name))
    return not scope.program.has_function_named(name)


def is_ordered(type: Type) -> bool:
    return is_number(type) or type.kind in ("string", "enum")


def _specialise(function: Function, receiver: typed.Expression | None) -> Signature:
    """Returns a function's signature, with T and K replaced by a container receiver's types."""
    if receiver is None or not receiver.type.is_container:
        return function.signature
    parameters, result = function.signature
    return Signature(
        tuple(types.specialise(parameter, receiver.type) for parameter in parameters),
        types.specialise(result, receiver.type),
    )


def _match_arguments(
    scope: Scope,
    function: Function,
    signature: Signature,
    given: list[typed.Expression],
    span: Span,
) -> list[typed.Expression]:
    """Converts the arguments to the parameters' types, and appends the defaults.

    A last parameter of the library's type `any` takes all further arguments, joined as text.
    """
    parameters = function.node.parameters
    if function.in_library and parameters and parameters[-1].type.name == "any":
        last = len(parameters) - 1
        given = [*given[:last], concatenate(given[last:], span)] if len(given) >= last else given
    required = function.defaults.count(None)
    if not required <= len(given) <= len(parameters):
        count = str(required) if required == len(parameters) else f"{required} to {len(parameters)}"
        noun = "argument" if count == "1" else "arguments"
        message = f"'{full_name(function.key)}' takes {count} {noun}, found {len(given)}"
        raise CompileError(span, message, f"it is declared: {function}")
    arguments = [
        scope.convert(
            value, type, f"'{parameter.name or 'a parameter'}' of '{full_name(function.key)}'"
        )
        for value, type, parameter in zip(given, signature.parameters, parameters, strict=False)
    ]
    rest = slice(len(given), None)
    for type, default in zip(signature.parameters[rest], function.defaults[rest], strict=True):
        assert default is not None
        if scope.in_default and not function.in_library:
            raise CompileError(span, "a call inside a default value must give every argument")
        arguments.append(scope.for_defaults_of(function.owner).value_as(default, type))
    return arguments


def concatenate(values: list[typed.Expression], span: Span) -> typed.Expression:
    """Joins values as text. All are evaluated first, since a later one may change a container."""
    let = LetBuilder()
    if any(value.type.is_container for value in values[:-1]):
        values = [let.bind(value) for value in values]
    parts = tuple(map(as_text, values))
    return let.finish(parts[0] if len(parts) == 1 else typed.Concat(STRING, span, parts))


def _names_class(function: Function, parameter: tree.Parameter) -> bool:
    """Tells whether a parameter has the library's type `Class<Base>`, for a class's name."""
    return function.in_library and parameter.type.name == "Class"


def _narrow_result(
    scope: Scope, function: Function, result: Type, arguments: list[typed.Expression]
) -> Type:
    """Checks each class name that is given as a literal, and narrows the result to that class."""
    for parameter, argument in zip(function.node.parameters, arguments, strict=True):
        if _names_class(function, parameter) and isinstance(argument, typed.Constant):
            key = resolve_class(scope.program, str(argument.value), argument.span)
            named = types.class_type(key)
            scope.mention_type(named)
            bound = scope.type(parameter.type.arguments[0])
            if not scope.program.is_subtype(named, bound):
                raise CompileError(argument.span, f"{named} is not a kind of {bound}")
            if result.element is bound:  # A class is its own `element`.
                result = types.array_of(named) if result.kind == "array" else named
    return result


def library_call(
    program: Program, name: str, arguments: tuple[typed.Expression, ...], span: Span
) -> typed.Call:
    """Returns a call to the library function of that name, for synthetic code."""
    (function,) = program.find_functions(("",), name, in_library=True)
    return direct_call(program, function.key, function.signature, arguments, span)


def direct_call(
    program: Program,
    key: tuple[str, str],
    signature: Signature,
    arguments: tuple[typed.Expression, ...],
    span: Span,
) -> typed.Call:
    """Returns a call to the library's own definition, which no program overrides."""
    number = program.numbers.slot(FunctionSlot("", "", signature, *key))
    return typed.Call(signature.result, span, op.CALL, number, arguments)
