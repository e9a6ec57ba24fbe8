"""This module builds the forms for editing globals and making agents, from their declarations."""

import operator
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec.structs import replace

from oris.protocol.findings import Field, Form
from oris.server.interp.check.program import Variable
from oris.server.interp.syntax import tree
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Layout
from oris.server.interp.vm.types import BOUNDED, FLOAT, Type
from oris.server.interp.vm.value_parser import parse_enum, parse_value
from oris.server.interp.vm.values import zero_value
from oris.server.runtime.environment import Environment
from oris.server.runtime.marshalling import python_value
from oris.server.world.inspection import values
from oris.server.world.lookup import declarations, find_class, parameters_of, variables_of

_MAX_DEPTH = 20  # A more deeply nested expression is not folded.
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def form(env: Environment, class_name: str) -> Form:
    """Returns a class's form, or the form of the globals if the name is empty."""
    kind = find_class(env, class_name) if class_name else None
    variables = variables_of(env, kind.key if kind else "")
    own = [each for each in variables if not each.variable.node.span.source.library]
    shared = tuple(values.declared_field(env.state, each) for each in own[: values.MAX_FIELDS])
    if kind is None:
        return Form("", shared)
    initial = _InitialValues(env, kind)
    declared = islice(initial.attributes.items(), values.MAX_FIELDS)
    attributes = tuple(initial.attribute(*each) for each in declared)
    return Form(kind.name, shared, attributes, initial.parameters(), kind.situated)


class _InitialValues:
    """This class predicts a new instance's values by constant folding, and runs no code.

    Running an initialiser could draw a random number or make an object, and so change the world.
    """

    def __init__(self, env: Environment, kind: Layout) -> None:
        self._env = env
        self._kind = kind
        self._program = env.program
        self._ancestors = self._program.owners(kind.key)
        self.attributes = {n: v for n, v in declarations(env, kind.key).items() if not v.is_global}
        self._globals = {
            each.name: python_value(env.state, each.holder.get(each.member), each.variable.type)
            for owner in ("", kind.key)
            for each in variables_of(env, owner)
            if not each.variable.type.is_container and each.variable.type.kind != "class"
        }

    def attribute(self, name: str, variable: Variable) -> Field:
        type, initialiser = variable.type, variable.node.variable.initialiser
        text, bounds = self._setting(name, variable), None
        if type is BOUNDED:
            start, bounds = self._bounded(initialiser)
            text, bounds = text or start, bounds or self._range_in_use(name)
        elif text is None and initialiser is not None:
            text = self._text(initialiser)
        elif text is None:
            zero = values.field_of(self._env.state, name, type, zero_value(self._env, type))
            return values.with_declaration(zero, variable)
        return values.with_declaration(self._field(name, type, text, bounds), variable)

    def parameters(self) -> tuple[Field, ...]:
        constructor = self._program.constructor(self._kind.key)
        if constructor is None:
            return ()
        fields = []
        for name, type, default in parameters_of(constructor):
            text = self._text(default) if default else None
            field = self._field(name, type, text, None)
            fields.append(replace(field, initialiser=default.span.text if default else ""))
        return tuple(fields[: values.MAX_FIELDS])

    def _field(
        self, name: str, type: Type, text: str | None, bounds: tuple[float, float] | None
    ) -> Field:
        """Returns a field with the value that `text` spells, or a blank one if that is unknown."""
        state = self._env.state

        def named(word: str, type: Type) -> object:
            if type.kind == "enum":
                return parse_enum(word, type, state.enums[type.name])
            return state.find(word)

        if text is not None and (bounds or type is not BOUNDED):
            with suppress(Fault):
                value = parse_value(text, FLOAT if bounds else type, named)
                if bounds and isinstance(value, float):
                    value = min(max(value, bounds[0]), bounds[1]), *bounds
                return values.field_of(state, name, type, value)
        return replace(values.blank_field(state, name, type), range=bounds)

    def _setting(self, name: str, variable: Variable) -> str | None:
        """Returns the text that a setting gives the attribute, from the nearest class with one."""
        classes = self._ancestors[: self._ancestors.index(variable.owner) + 1]
        settings = self._program.settings
        return next((settings[key, name] for key in classes if (key, name) in settings), None)

    def _range_in_use(self, name: str) -> tuple[float, float] | None:
        """Returns the range that the attribute has in the class's oldest instance."""
        for instance in islice(self._kind.instances.values(), 1):
            for each in variables_of(self._env, instance):
                if each.name == name and isinstance(value := each.holder.get(each.member), tuple):
                    return value[1], value[2]  # A bounded number is (value, low, high).
        return None

    def _bounded(
        self, node: tree.Expression | None
    ) -> tuple[str | None, tuple[float, float] | None]:
        """Returns a bounded number's start and range, if they are written in a usual way.

        Those are `bounded(start, low, high)`, `[low, high].number(start)` and `[low, high].random`.
        """
        callee, given = (node.callee, node.arguments) if isinstance(node, tree.Call) else (node, ())
        match callee, given:
            case tree.Name(name="bounded"), (start, low, high):
                pass
            case tree.Access(target=tree.ArrayLiteral(items=(low, high)), name="number"), _:
                start = given[0] if given else low
            case tree.Access(target=tree.ArrayLiteral(items=(low, high)), name="random"), _:
                return None, self._range(low, high)
            case _:
                return None, None
        return self._text(start), self._range(low, high)

    def _range(self, *ends: tree.Expression) -> tuple[float, float] | None:
        low, high = (self._constant(each) for each in ends)
        return (float(low), float(high)) if _is_number(low) and _is_number(high) else None

    def _text(self, node: tree.Expression) -> str | None:
        value = self._constant(node)
        if isinstance(value, bool):
            return str(value).lower()
        return None if value is None else str(value)

    def _constant(self, node: tree.Expression, depth: int = 0) -> Any:
        """Evaluates an expression made of literals and globals. Returns None for any other.

        It also gives up where Python and oRis may differ: at a division of ints or by zero, and
        beyond 64 bits.
        """
        if depth > _MAX_DEPTH:
            return None
        match node:
            case tree.Literal(value=value):
                return "NONE" if value is None else value
            case tree.Name(name=name) if name not in self.attributes:
                return self._globals.get(name)
            case (
                tree.Access(target=tree.Name(name=enum))
                | tree.Scoped(owner=tree.TypeName(name=enum))
            ):
                return node.name if enum in self._program.enums else None
            case tree.Unary(operator="-"):
                value = self._constant(node.operand, depth + 1)
                return -value if _is_number(value) else None
            case tree.Binary(operator=symbol) if symbol in _ARITHMETIC:
                left, right = (self._constant(each, depth + 1) for each in (node.left, node.right))
                is_exact = symbol != "/" or (right != 0 and float in (type(left), type(right)))
                if _is_number(left) and _is_number(right) and is_exact:
                    result = _ARITHMETIC[symbol](left, right)
                    return result if abs(result) < 1 << 63 else None
            case tree.Call(callee=tree.Name(name="vec2" | "vec3")):
                parts = tuple(self._constant(each, depth + 1) for each in node.arguments)
                return parts if all(map(_is_number, parts)) else None
        return None


def _is_number(value: object) -> bool:
    return type(value) in (int, float)
