"""This module generates synthetic routines: builders, destructors and stores with reflex links.

They are ordinary code, so they can be paused, saved and failed like any other. Their own
instructions come from `ENGINE_SOURCE`, which `that` and stack traces look through.
"""

from collections.abc import Collection, Mapping, Sequence

from oris.server.interp.check import calls, typed
from oris.server.interp.check.definitions import initialisation
from oris.server.interp.check.program import Function, Program, demangle, full_name
from oris.server.interp.check.statements import Checker, fail_statement
from oris.server.interp.syntax.diagnostics import whole_span
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.code import ENGINE_SOURCE
from oris.server.interp.vm.types import BOOL, INT, OBJECT, STRING, VOID, Type, class_type

_SPAN = whole_span(ENGINE_SOURCE)


def _read(local: typed.Local) -> typed.Expression:
    return typed.LocalRef(local.type, _SPAN, local)


def _evaluate(*effects: typed.Expression) -> typed.Statement:
    return typed.Block(_SPAN, tuple(typed.Evaluate(_SPAN, effect) for effect in effects))


def _routine(
    name: str, parameters: list[typed.Local], body: list[typed.Statement], removes_this: bool
) -> typed.Routine:
    block = typed.Block(_SPAN, tuple(body))
    return typed.Routine(
        name, tuple(parameters), VOID, block, _SPAN, has_this=True, removes_this=removes_this
    )


def _this(class_key: str) -> typed.Local:
    return typed.Local("this", class_type(class_key), const=True)


def builder(
    program: Program,
    class_key: str,
    presets: Mapping[str, str] | None = None,
    fixed: Sequence[typed.Expression] = (),
) -> typed.Routine:
    """Returns the routine that builds an instance: initialisers, then constructors, then `main`.

    `presets` is for instances that the engine makes, and has texts that replace initialisers, by
    the attribute's name. The routine then takes no arguments, and the constructor gets the `fixed`
    ones.
    """
    this = _this(class_key)
    own = program.constructor(class_key)
    given = own.signature.parameters if own and presets is None else ()
    parameters = [typed.Local("", type) for type in given]
    body = _initialisers(program, class_key, this, presets or {})
    for constructor in _constructors_to_run(program, class_key):
        arguments = [*fixed, *map(_read, parameters)] if constructor is own else []
        call = calls.invoke(Checker(program), [constructor], _read(this), arguments, _SPAN)
        body.append(_evaluate(call))
    body.append(_evaluate(typed.Operation(VOID, _SPAN, op.ACTIVATE, (_read(this),))))
    return _routine(full_name((class_key, "new")), [this, *parameters], body, removes_this=True)


def _constructors_to_run(program: Program, class_key: str) -> list[Function]:
    """Returns the constructors that run implicitly, bases first.

    A base's is left out if it needs arguments, or if another constructor calls it.
    """
    own = program.constructor(class_key)
    called: set[str] = set()
    to_run = []
    for key in program.owners(class_key):
        constructor = program.own_constructor(key)
        if constructor is not None:
            is_implicit = key not in called and (constructor is own or all(constructor.defaults))
            if is_implicit:
                to_run.append(constructor)
            if is_implicit or key in called:
                called |= program.compiled[constructor.key].constructors_called
    return to_run[::-1]


def attribute_initialiser(
    program: Program, class_key: str, names: Collection[str]
) -> typed.Routine | None:
    """Returns a routine that initialises the attributes that a live instance has gained.

    It returns None if none of them has an initialiser or a setting.
    """
    this = _this(class_key)
    body = _initialisers(program, class_key, this, {}, names)
    name = full_name((class_key, "new"))
    return _routine(name, [this], body, removes_this=False) if body else None


def _initialisers(
    program: Program,
    class_key: str,
    this: typed.Local,
    presets: Mapping[str, str],
    only: Collection[str] | None = None,
) -> list[typed.Statement]:
    ancestors = program.owners(class_key)
    statements = []
    for attribute in program.attributes(class_key):
        name = demangle(attribute.name)
        if only is None or name in only:
            # A setting for a class stands in for its own initialiser and for its bases'.
            overriders = ancestors[: ancestors.index(attribute.owner) + 1]
            settings = [
                program.settings[key, name] for key in overriders if (key, name) in program.settings
            ]
            setting = presets.get(name, settings[0] if settings else None)
            checker = Checker(program, attribute.owner, this)
            checker.routine_name = full_name(attribute.key)
            statements += initialisation(checker, attribute, setting)
    return statements


def destructor(class_key: str, destructors: list[int]) -> typed.Routine:
    """Returns a routine that calls each of these selectors, and then removes the instance.

    A destructor that fails also fails the caller, but only after the others have run.

    It counts down the destructors that return, so a count above 0 at the end shows a failure.
    """
    this, left = _this(class_key), typed.Local("", INT)
    count_down = typed.Operation(INT, _SPAN, op.ADD_SMALL, (_read(left),), -1)
    count = typed.Constant(INT, _SPAN, len(destructors))
    body: list[typed.Statement] = [typed.Declare(_SPAN, ((left, count),))]
    for selector in destructors:
        call = typed.Call(VOID, _SPAN, op.CALL_METHOD, selector, (_read(this),))
        succeeded = typed.Assign(INT, _SPAN, _read(left), count_down)
        body.append(typed.Attempt(_SPAN, _evaluate(call, succeeded)))
    body.append(_evaluate(typed.Operation(VOID, _SPAN, op.REMOVE, (_read(this),))))
    zero = typed.Constant(INT, _SPAN, 0)
    any_left = typed.Compare(BOOL, _SPAN, op.JUMP_LESS_INT, zero, _read(left))
    message = f"the {demangle(class_key)} is deleted, but its destructor failed"
    body.append(typed.If(_SPAN, ((any_left, fail_statement(message, _SPAN)),), None))
    return _routine(full_name((class_key, "delete")), [this], body, removes_this=True)


def invoker(program: Program, method: Function, given: int) -> typed.Routine:
    """Returns a routine that calls a method with `given` arguments and drops its result.

    The other parameters get their defaults.
    """
    this = _this(method.owner.partition(".")[0])
    parameters = [typed.Local("", type) for type in method.signature.parameters[:given]]
    call = calls.invoke(Checker(program), [method], _read(this), [*map(_read, parameters)], _SPAN)
    return _routine("invoke", [this, *parameters], [_evaluate(call)], removes_this=False)


def setter(program: Program, member: int) -> typed.Routine:
    """Returns a routine that stores an attribute between its `before` and `after` reflex links."""
    name, type = program.numbers.member.items[member]
    owner, value = typed.Local("", OBJECT), typed.Local("", type)
    place = typed.Attribute(type, _SPAN, _read(owner), member, skips_links=True)
    store = typed.Assign(type, _SPAN, place, _read(value))
    return _between_links(program, f"assign {name}", [owner, value], VOID, owner, name, store)


def watched_native(
    program: Program, native: Function, bare_name: str, argument: int, attribute: str
) -> typed.Routine:
    """Returns a routine that calls a native between the reflex links of the attribute it assigns.

    The native itself is called by `bare_name`. `argument` is the index of the attribute's owner
    among the arguments that are instances.
    """
    types = [*([native.receiver] if native.receiver else []), *native.signature.parameters]
    parameters = [typed.Local("", type) for type in types]
    key, arguments = (native.owner, bare_name), tuple(map(_read, parameters))
    call = calls.direct_call(program, key, native.signature, arguments, _SPAN)
    subject = [each for each in parameters if each.type.kind == "class"][argument]
    name = full_name(native.key)
    return _between_links(program, name, parameters, call.type, subject, attribute, call)


def _between_links(
    program: Program,
    name: str,
    parameters: list[typed.Local],
    result: Type,
    subject: typed.Local,
    attribute: str,
    assignment: typed.Expression,
) -> typed.Routine:
    def notify(after: bool) -> typed.Expression:
        details = typed.Constant(STRING, _SPAN, attribute), typed.Constant(BOOL, _SPAN, after)
        return calls.library_call(program, "_notify", (_read(subject), *details), _SPAN)

    saved = None if result is VOID else typed.Local("", result)
    bindings = (None, notify(after=False)), (saved, assignment), (None, notify(after=True))
    value = _read(saved) if saved else typed.Constant(VOID, _SPAN, None)
    body = typed.Return(_SPAN, typed.Let(result, _SPAN, bindings, value))
    return typed.Routine(name, tuple(parameters), result, body, _SPAN)
