"""This module checks assignments, and lowers each form to one store of a whole value.

A place is an expression that can be assigned (an lvalue).
"""

from msgspec.structs import replace

from oris.server.interp.check import operators, typed
from oris.server.interp.check.scope import LetBuilder, Scope, as_float, is_number
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.types import BOUNDED, FLOAT

_PLACES = (typed.LocalRef, typed.Global, typed.Attribute, typed.Element, typed.MapEntry)


def assignment(scope: Scope, node: tree.Assignment, used: bool) -> typed.Expression:
    """Checks an assignment. `used` says whether the surrounding code needs its value."""
    place = scope.expression(node.target)
    _require_place(scope, place, node)
    if (symbol := node.operator_span.text) in ("++", "--") and not is_number(place.type):
        raise CompileError(node.operator_span, f"'{symbol}' cannot take {place.type}")
    value = scope.value(node.value, place.type)
    # A map's entry may not exist yet, so it takes the range of the bounded number that it is given.
    takes_range = isinstance(place, typed.MapEntry) and value.type is BOUNDED and not node.operator
    clamps = place.type is BOUNDED and not takes_range
    let = LetBuilder()
    if node.operator or clamps or isinstance(place, typed.Component):
        place = _stabilise(place, let)
    old = let.bind(place) if node.is_postfix and used else place
    if node.operator:
        value = operators.binary(scope, node.operator, old, value, node.operator_span)
    value = scope.convert(value, FLOAT if clamps else place.type, f"'{node.target.span.text[:40]}'")
    if clamps:
        value = _clamp(let.bind(value), place)
    if isinstance(place, typed.Component) and not isinstance(place.vector, typed.LocalRef):
        # The vector is stored whole, so that reflex links see an assignment.
        value, vector = let.bind(value), let.bind(place.vector)
        let.evaluate(typed.Assign(FLOAT, node.span, replace(place, vector=vector), value))
        let.evaluate(typed.Assign(vector.type, node.span, place.vector, vector))
        return let.finish(old if node.is_postfix and used else value)
    store = typed.Assign(place.type, node.span, place, value)
    if node.is_postfix and used:
        let.evaluate(store)
        return let.finish(as_float(old) if clamps else old)
    return let.finish(store)


def _clamp(value: typed.Expression, within: typed.Expression) -> typed.Expression:
    return typed.Operation(BOUNDED, value.span, op.CLAMP, (within, value))


def _require_place(scope: Scope, place: typed.Expression, node: tree.Assignment) -> None:
    span = node.target.span
    if isinstance(place, typed.Component) and place.vector.type.kind == "vector":
        place = place.vector
    elif isinstance(place, typed.Component):
        raise CompileError(span, "a bounded number's range is set only by its initialisation")
    is_lvalue = isinstance(node.target, tree.Name | tree.Scoped | tree.Access | tree.Index)
    match place:
        case typed.LocalRef(local=local) if local is scope.this:
            raise CompileError(span, "'this' cannot be assigned")
        case typed.LocalRef(local=typed.Local(name=name, const=True)):
            raise CompileError(span, f"'{name}' is const")
        case typed.Global(const=name) | typed.Attribute(const=name) if name:
            raise CompileError(span, f"'{name}' is const")
    if not (is_lvalue and isinstance(place, _PLACES)):
        hint = "only a variable, an attribute or an element can"
        raise CompileError(span, "this cannot be assigned", hint)


def _stabilise(place: typed.Expression, let: LetBuilder) -> typed.Expression:
    """Returns the same place with its parts evaluated once, so that it is safe to use twice."""

    def once(part: typed.Expression) -> typed.Expression:
        never_changes = isinstance(part, typed.LocalRef) and part.local.const
        return part if never_changes else let.bind(part)

    match place:
        case typed.Attribute():
            return replace(place, target=once(place.target))
        case typed.Element():
            return replace(place, array=once(place.array), index=once(place.index))
        case typed.MapEntry():
            return replace(place, map=once(place.map), key=once(place.key))
        case typed.Component():
            return replace(place, vector=_stabilise(place.vector, let))
    return place
