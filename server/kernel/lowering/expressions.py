"""This module lowers expressions. What is known while compiling is evaluated then, by Python."""

import ast
import builtins
import inspect
import typing
import zlib
from collections.abc import Callable, Mapping
from typing import Any, Final

from oris.server.kernel import records
from oris.server.kernel.directives import Hook, directives_of, on_access
from oris.server.kernel.ir import WORD_ALIAS, Builder, Value
from oris.server.kernel.lowering import operators, values
from oris.server.kernel.lowering.values import NONE, Variable, address_of, concrete, convert
from oris.server.kernel.memory import ADDRESS_MASK, MAX_FIELD_OFFSET
from oris.server.kernel.records import Buffer, Record, fields_of, type_of
from oris.server.kernel.types import (
    BOOL,
    FLOAT,
    INT,
    VOID,
    FixedPointer,
    KernelError,
    Pointer,
    Static,
    Type,
)

_STATIC_FUNCTIONS: Final = records.size_of, records.holds_addresses, ord


class ExpressionLowering(Builder):
    """An expression lowering turns the expressions of one function into values.

    `scope` has the function's globals, and `bindings` says what its type variables stand for.
    """

    def __init__(
        self, scope: dict[str, Any], bindings: Mapping[Any, Type], is_checked: bool
    ) -> None:
        super().__init__()
        self.scope = scope
        self.bindings = bindings
        self.is_checked = is_checked
        self.variables: dict[str, Variable] = {}
        self.narrowed: dict[str, Type] = {}  # The variables that `isinstance` has just tested.

    def call_function(
        self, function: Callable[..., Any], *arguments: Value, **named: Value
    ) -> Value:
        """Calls a function that has a Python body. The lowering of whole functions does this."""
        raise NotImplementedError

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(constant):
                return Value(Static(constant))
            case ast.Name(name):
                return self._name(name)
            case ast.Tuple(items):
                return values.tuple_of([*map(self.value, items)])
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case ast.Subscript(container, index):
                return self.item(self.value(container), self.value(index))
            case ast.UnaryOp(op, operand):
                return operators.unary(self, op, self.value(operand))
            case ast.BinOp(left, op, right):
                return operators.binary(self, op, self.value(left), self.value(right))
            case ast.Compare(left, ops, others):
                return self._comparison(self.value(left), ops, others)
            case ast.BoolOp(op, [first, *rest]):
                later = ast.BoolOp(op, rest) if len(rest) > 1 else rest[0]
                is_and = isinstance(op, ast.And)
                return self._short_circuit(self.test(first), is_and, lambda: self.test(later))
            case ast.IfExp(test, then, otherwise):
                return self._choose(
                    self.test(test), lambda: self.value(then), lambda: self.value(otherwise)
                )
            case ast.Call():
                return self._call(node)
        raise KernelError(f"{type(node).__name__} is not in the kernel language")

    def test(self, node: ast.expr) -> Value:
        return values.truth(self, self.value(node))

    def _name(self, name: str) -> Value:
        if name in self.variables:
            value = self.variables[name].get()
            return value._replace(type=self.narrowed.get(name, value.type))
        if name not in self.scope and not hasattr(builtins, name):
            raise KernelError(f"'{name}' is not defined")
        return Value(Static(self.scope.get(name, getattr(builtins, name, None))))

    def _comparison(self, left: Value, ops: list[ast.cmpop], others: list[ast.expr]) -> Value:
        """Lowers a chain such as `a <= b < c`, or a test for one of a tuple's items."""
        right = self.value(others[0])
        if isinstance(ops[0], ast.In | ast.NotIn):
            holds = Value(Static(False))
            for item in values.items_of(right):
                is_equal = operators.binary(self, ast.Eq(), left, item)
                holds = operators.binary(self, ast.BitOr(), holds, is_equal)
            return holds if isinstance(ops[0], ast.In) else operators.unary(self, ast.Not(), holds)
        holds = operators.binary(self, ops[0], left, right)
        if len(ops) == 1:
            return holds
        return self._short_circuit(
            holds, True, lambda: self._comparison(right, ops[1:], others[1:])
        )

    def _short_circuit(self, first: Value, is_and: bool, second: Callable[[], Value]) -> Value:
        def decided() -> Value:
            return Value(Static(not is_and))

        return self._choose(first, *((second, decided) if is_and else (decided, second)))

    def _choose(
        self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """Evaluates one of two values. Each is stored later, when their common type is known."""
        if isinstance(condition.type, Static):
            return then() if condition.type.value else otherwise()
        starts, stores = (self.new_label(), self.new_label()), (self.new_label(), self.new_label())
        self.branch(condition.operand, *starts)
        choices, end = [], self.new_label()
        for start, evaluate, store in zip(starts, (then, otherwise), stores, strict=True):
            self.start(start)
            choices.append(concrete(evaluate()))
            self.jump(store)
        result = Variable(self, values.common_type(choices[0].type, choices[1].type))
        for store, choice in zip(stores, choices, strict=True):
            self.start(store)
            result.set(choice)
            self.jump(end)
        self.start(end)
        return result.get()

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner.type, Static):
            return Value(Static(getattr(owner.type.value, name)))
        address, record = address_of(owner), _record_of(owner)
        if name == "address":
            return Value(INT, (address,))
        if field := fields_of(record).get(name):
            if field.is_trailing:
                return Value(field.type, (self.emit(f"add i64 {address}, {field.offset}", 0),))
            return self.load(field.type, address, field.offset, field.alias)
        member = getattr(record, name, None)
        if isinstance(member, property) and member.fget:
            return self.call_function(member.fget, owner)
        if not name.isupper():
            raise KernelError(f"{record.__name__} has no field '{name}'")
        return Value(Static(member))

    def set_attribute(self, owner: Value, name: str, value: Value) -> None:
        address, record = address_of(owner), _record_of(owner)
        member = getattr(record, name, None)
        if field := fields_of(record).get(name):
            self._check_access(address, address, is_store=True)
            operands = convert(self, value, field.type).operands
            self.store(field.type, address, field.offset, field.alias, operands)
        elif isinstance(member, property) and member.fset:
            self.call_function(member.fset, owner, value)
        else:
            raise KernelError(f"{record.__name__} has no field '{name}'")

    def item(self, container: Value, index: Value) -> Value:
        match container.type, index.type:
            case Pointer(record), _ if issubclass(record, Buffer):
                return self.load(*self._element(container, index, is_store=False))
            case Pointer() | FixedPointer(), _:
                return self.call_method(container, "__getitem__", index)
            case Static(whole), Static(key):
                return Value(Static(whole[self.bindings.get(key, key)]))
            case _, Static(position):
                return values.items_of(container)[position]  # type: ignore[no-any-return]
            case Static(tuple(table)), _:
                return self._table_entry(table, index)
        chosen, *others = values.items_of(container)
        for position, other in enumerate(others, 1):
            is_other = self.emit(f"icmp eq i64 {index.operand}, {position}")
            chosen = values.select(self, is_other, other, chosen)
        return chosen

    def set_item(self, container: Value, index: Value, value: Value) -> None:
        if issubclass(_record_of(container), Buffer):
            type, *place = self._element(container, index, is_store=True)
            self.store(type, *place, convert(self, value, type).operands)  # type: ignore[arg-type,call-arg]
        else:
            self.call_method(container, "__setitem__", index, value)

    def _element(self, buffer: Value, index: Value, is_store: bool) -> tuple[Type, str, int, str]:
        """Returns the type, address, offset and alias of a buffer's element."""
        type = _record_of(buffer).arguments[0]
        alias = WORD_ALIAS if type in (INT, FLOAT) else str(type)
        if issubclass(_record_of(buffer), records.DistinctWords):
            alias += f"/{_record_of(buffer).__name__}"
        is_near = isinstance(index.type, Static) and not self.is_checked
        if is_near and 0 <= (offset := index.type.value * type.size) < MAX_FIELD_OFFSET // 2:  # type: ignore[attr-defined]
            return type, buffer.operand, offset, alias
        distance = self.emit(f"mul i64 {convert(self, index, INT).operand}, {type.size}", 0)
        address = self.emit(f"add i64 {buffer.operand}, {distance}")
        self._check_access(buffer.operand, address, is_store)
        return type, self.emit(f"and i64 {address}, {ADDRESS_MASK}", 0), 0, alias

    def _check_access(self, start: str, address: str, is_store: bool) -> None:
        if self.is_checked:
            world = Value(Pointer(records.Record), ("0",))
            addresses = Value(INT, (start,)), Value(INT, (address,))
            self.apply(on_access, world, *addresses, Value(Static(is_store)))

    def _table_entry(self, table: tuple[Any, ...], index: Value) -> Value:
        """Reads a constant tuple of numbers or of rows. An index outside gives its last entry."""
        if isinstance(table[0], tuple):
            columns = zip(*table, strict=True)
            return values.tuple_of([self._table_entry(column, index) for column in columns])
        entries = [concrete(Value(Static(each))) for each in table]
        (scalar,) = entries[0].type.scalars
        contents = ", ".join(f"{scalar} {each.operand}" for each in entries)
        name = f"@table.{zlib.crc32(contents.encode())}"
        self.definitions[f"{name} = private constant [{len(table)} x {scalar}] [{contents}]"] = None
        at = self.emit(f"call i64 @llvm.umin.i64(i64 {index.operand}, i64 {len(table) - 1})")
        pointer = self.emit(f"getelementptr {scalar}, ptr {name}, i64 {at}")
        return Value(entries[0].type, (self.emit(f"load {scalar}, ptr {pointer}"),))

    def _call(self, node: ast.Call) -> Value:
        owner = self.value(node.func.value) if isinstance(node.func, ast.Attribute) else NONE
        arguments: list[Value] = []
        if isinstance(node.func, ast.Attribute) and not isinstance(owner.type, Static):
            function = getattr(_record_of(owner), node.func.attr)
            arguments.append(owner)
        else:
            function = _static(self.value(node.func))
        if function is typing.cast:
            return self.value(node.args[1])._replace(type=self.annotated_type(node.args[0]))
        for each in node.args:
            if isinstance(each, ast.Starred):
                arguments += values.items_of(self.value(each.value))
            else:
                arguments.append(self.value(each))
        named = {str(each.arg): self.value(each.value) for each in node.keywords}
        return self.apply(function, *arguments, **named)

    def annotated_type(self, node: ast.expr) -> Type:
        text = node.value if isinstance(node, ast.Constant) else ast.unparse(node)
        return type_of(text, self.scope, self.bindings)

    def call_method(self, owner: Value, name: str, *arguments: Value) -> Value:
        return self.apply(getattr(_record_of(owner), name), owner, *arguments)

    def apply(self, function: Any, *arguments: Value, **named: Value) -> Value:
        """Lowers a call of any function that is known while compiling."""
        is_foldable = function in operators.FUNCTIONS or function in (*_STATIC_FUNCTIONS, len)
        if is_foldable and all(isinstance(each.type, Static) for each in arguments):
            return Value(Static(function(*map(_static, arguments))))
        if function in operators.FUNCTIONS:
            return operators.FUNCTIONS[function](self, *arguments)
        if isinstance(function, Hook):
            for listener in function.listeners:
                self.apply(listener, *arguments)
            return Value(VOID)
        match function, arguments:
            case builtins.len, [owner]:
                return self.call_method(owner, "__len__")
            case builtins.type, [owner]:
                return Value(Static(_record_of(owner)))
            case builtins.isinstance, [owner, record]:
                tag = Value(Static(_static(record).TAG))
                return operators.binary(self, ast.Eq(), self.attribute(owner, "tag"), tag)
            case Record.singleton, [_, record]:
                return Value(FixedPointer(_static(record)))
            case Record.at, [_, record, address]:
                masked = f"and i64 {convert(self, address, INT).operand}, {ADDRESS_MASK}"
                return Value(type_of(_static(record)), (self.emit(masked, 0),))
        if not inspect.isfunction(function):
            raise KernelError(f"{function!r} cannot be called in the kernel")
        if emit := directives_of(function).emit:
            return typing.cast(Value, emit(self, *self._intrinsic_arguments(function, arguments)))
        return self.call_function(function, *arguments, **named)

    def _intrinsic_arguments(self, function: Any, arguments: tuple[Value, ...]) -> list[Value]:
        """Converts each argument whose parameter is a number. Others stay as they are."""
        numbers = {int: INT, float: FLOAT, bool: BOOL}
        parameters = inspect.signature(function).parameters.values()
        return [
            convert(self, each, numbers[p.annotation]) if p.annotation in numbers else each
            for each, p in zip(arguments, parameters, strict=True)
        ]


def _record_of(value: Value) -> Any:
    if not isinstance(value.type, Pointer | FixedPointer):
        raise KernelError(f"{value.type} is not a record")
    return value.type.record


def _static(value: Value) -> Any:
    if not isinstance(value.type, Static):
        raise KernelError(f"this {value.type} must be known while compiling")
    return value.type.value
