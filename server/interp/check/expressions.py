"""This module checks expressions, and gives each its type."""

from oris.server.interp.check import assignments, calls, operators, typed
from oris.server.interp.check.program import visible_names
from oris.server.interp.check.scope import Scope, must_exist
from oris.server.interp.check.type_names import check_depth, resolve_class
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError, did_you_mean
from oris.server.interp.syntax.hints import NAME_HINTS
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm import types
from oris.server.interp.vm.types import BOOL, FLOAT, INT, NONE_TYPE, OBJECT, STRING, Type

_LITERAL_TYPES = {bool: BOOL, int: INT, float: FLOAT, str: STRING, type(None): NONE_TYPE}
_COMPONENTS = {  # The names of a value's floats. A bounded number's own value has none.
    types.VEC2: ("x", "y"),
    types.VEC3: ("x", "y", "z"),
    types.BOUNDED: ("", "low", "high"),
}


class ExpressionChecker(Scope):
    """An expression checker turns the syntax tree's expressions into typed ones."""

    def start(self, node: tree.Start) -> typed.Expression:
        """Checks a `start` block. The checker of statements implements this."""
        raise NotImplementedError

    def expression(self, node: tree.Expression, expected: Type | None = None) -> typed.Expression:
        span = node.span
        match node:
            case tree.Literal(value=value):
                if self.lifted and (parameter := self.lifted.get(span)):
                    return typed.LocalRef(parameter.type, span, parameter)
                return typed.Constant(_LITERAL_TYPES[type(value)], span, value)
            case tree.Name():
                return self.name(node)
            case tree.Call():
                return calls.call(self, node)
            case tree.Binary(operator="&&" | "||"):
                left, right = self.condition(node.left), self.condition(node.right)
                return typed.Logical(BOOL, span, node.operator == "&&", left, right)
            case tree.Binary():
                left, right = self.value(node.left), self.value(node.right)
                return operators.binary(self, node.operator, left, right, node.operator_span)
            case tree.Access():
                return self.access(node)
            case tree.Assignment():
                return assignments.assignment(self, node, used=True)
            case tree.Index():
                return self.index(node)
            case tree.Unary(operator="!"):
                return typed.Not(BOOL, span, self.condition(node.operand))
            case tree.Unary():
                return operators.unary(self, node.operator, self.value(node.operand), span)
            case tree.This():
                return self.read_this(span)
            case tree.That():
                return typed.Operation(OBJECT, span, op.THAT, ())
            case tree.InstanceName():
                return self.instance(node)
            case tree.Scoped():
                return self.scoped(node)
            case tree.ArrayLiteral():
                return self.array(node, expected)
            case tree.Conditional():
                return self.conditional(node, expected)
            case tree.Cast():
                target = self.type(node.type)
                return operators.cast(self, target, self.value(node.operand, target), span)
            case tree.New():
                return calls.new(self, node)
            case tree.NewArray():
                sizes = tuple(self.value_as(size, INT, "an array's size") for size in node.sizes)
                array_type = self.type(node.type)
                listed = typed.MakeArray(types.array_of(INT), span, sizes)
                return typed.Operation(array_type, span, op.FILL, (listed,), array_type)
        assert isinstance(node, tree.Start)
        return self.start(node)

    def lookup(self, node: tree.Name) -> typed.Expression | None:
        if local := self.find_local(node.name):
            return typed.LocalRef(local.type, node.span, local)
        if self.this and node.name in _COMPONENTS.get(self.this.type, ()):
            offset = _COMPONENTS[self.this.type].index(node.name)
            return typed.Component(FLOAT, node.span, self.read_this(node.span), offset)
        self.mentions.add(node.name)
        owners = (*self.owners, "")
        variable = self.find_variable(owners, node.name, node.span)
        return self.variable(variable, node.span) if variable else None

    def name(self, node: tree.Name) -> typed.Expression:
        if found := self.lookup(node):
            return found
        program, name, owners = self.program, node.name, (*self.owners, "")
        known = [each for block in self.blocks for each in block]
        known += [*visible_names(program.variables, owners), *program.enums]
        hint = did_you_mean(name, known)
        enums = [enum for enum, each in program.enums.items() if name in each.values]
        if enums:
            hint = f"did you mean '{enums[0]}.{name}'?"
        elif name in NAME_HINTS:
            hint = NAME_HINTS[name]
        elif name in visible_names(program.functions, owners):
            hint = f"it is a function: write {name}(...)"
        elif program.class_key(name, False):
            hint = f'it is a class: a call takes "{name}", and a static member is {name}::member'
        raise CompileError(node.span, f"unknown name '{name}'", hint)

    def instance(self, node: tree.InstanceName) -> typed.Expression:
        key = resolve_class(self.program, node.class_name, node.span)
        self.mentions.update((key, f"{key}.{node.number}"))
        number = self.expression(tree.Literal(node.span, node.number))
        layout = self.program.numbers.layout(key)
        return typed.Operation(types.class_type(key), node.span, op.FIND, (number,), layout)

    def enum_value(self, enum: str, name: str, node: tree.Expression) -> typed.Expression:
        values = self.program.enums[enum].values
        if name not in values:
            hint = did_you_mean(name, values)
            raise CompileError(node.span, f"{enum} has no value '{name}'", hint)
        return typed.Constant(types.enum_type(enum), node.span, values.index(name))

    def scoped(self, node: tree.Scoped) -> typed.Expression:
        if node.owner.name in self.program.enums:
            return self.enum_value(node.owner.name, node.name, node)
        self.mentions.add(node.name)
        key = resolve_class(self.program, node.owner.name, node.owner.span)
        owners = self.program.owners(key)
        variable = self.find_variable(owners, node.name, node.span)
        if variable is None:
            as_class = typed.Constant(types.class_type(key), node.span, None)
            raise calls.no_member_error(self, as_class, node.name, node.span, "attribute")
        if not variable.is_global and key not in self.owners:
            message = f"'{node.span.text}' is not static: each instance has its own"
            raise CompileError(node.span, message)
        return self.variable(variable, node.span)

    def access(self, node: tree.Access) -> typed.Expression:
        written, name = node.target, node.name
        enums = self.program.enums
        if isinstance(written, tree.Name) and written.name in enums and not self.lookup(written):
            return self.enum_value(written.name, name, node)
        target = self.value(written)
        self.mentions.add(name)
        if name in _COMPONENTS.get(target.type, ()):
            return typed.Component(FLOAT, node.span, target, _COMPONENTS[target.type].index(name))
        if target.type.kind != "class":
            receiver, methods = calls.find_methods(self, target, name, node.span)
            if methods:
                return calls.invoke(self, methods, receiver, [], node.span)
        elif variable := self.find_variable(self.owners_of(target), name, node.span):
            is_simple = isinstance(written, tree.Name | tree.This | tree.InstanceName)
            if variable.is_global and not is_simple:
                message = f"'{name}' is static, and needs no instance"
                raise CompileError(node.name_span, message, f"write {target.type}::{name}")
            return self.variable(variable, node.span, must_exist(target))
        raise calls.no_member_error(self, target, name, node.name_span, "attribute")

    def index(self, node: tree.Index) -> typed.Expression:
        target = self.value(node.target)
        container = target.type
        if container.kind == "array":
            index = self.value_as(node.index, INT, "an index")
            return typed.Element(container.element, node.span, target, index)
        if container.kind == "map":
            key = self.value_as(node.index, container.key, "a key")
            return typed.MapEntry(container.element, node.span, target, key)
        receiver, methods = calls.find_methods(self, target, "operator[]", node.span)
        if methods:
            return calls.invoke(self, methods, receiver, [node.index], node.span)
        hint = "a string's characters are read with at(i)" if container is STRING else ""
        raise CompileError(node.target.span, f"{container} cannot be indexed", hint)

    def array(self, node: tree.ArrayLiteral, expected: Type | None) -> typed.Expression:
        element = expected.element if expected is not None and expected.kind == "array" else None
        items = [self.value(item, element) for item in node.items]
        if element is None:
            element = self.shared_type(items)
            if element is None or element is NONE_TYPE:
                hint = "give it to a variable whose type is written, as in: int[] a = [];"
                raise CompileError(node.span, "this array's type is not known", hint)
        converted = tuple(self.convert(item, element, "an element") for item in items)
        array_type = check_depth(types.array_of(element), node.span)
        return typed.MakeArray(array_type, node.span, converted)

    def conditional(self, node: tree.Conditional, expected: Type | None) -> typed.Expression:
        condition = self.condition(node.condition)
        both = [self.value(node.then, expected), self.value(node.otherwise, expected)]
        fits = expected is not None and all(self.try_convert(each, expected) for each in both)
        result = expected if fits else self.shared_type(both)
        assert result is not None
        then, otherwise = (self.convert(each, result) for each in both)
        return typed.Conditional(result, node.span, condition, then, otherwise)

    def shared_type(self, values: list[typed.Expression]) -> Type | None:
        """Returns the narrowest type that all the values convert to, or None if there are none."""
        shared = None
        for value in values:
            widened = self.common_type(shared or value.type, value.type)
            if widened is None:
                raise CompileError(value.span, f"expected {shared} as before, found {value.type}")
            shared = widened
        return shared
