"""This module lowers statements. A variable has the type of its annotation or its first value."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

from oris.server.kernel.ir import Value
from oris.server.kernel.lowering import operators, values
from oris.server.kernel.lowering.expressions import ExpressionLowering
from oris.server.kernel.lowering.values import NONE, Variable, concrete
from oris.server.kernel.types import INT, KernelError, Static, Type


class StatementLowering(ExpressionLowering):
    """A statement lowering turns one function's body into blocks of IR."""

    def __init__(
        self, scope: dict[str, Any], bindings: Mapping[Any, Type], is_checked: bool, result: Type
    ) -> None:
        super().__init__(scope, bindings, is_checked)
        self.result = Variable(self, result)
        self.exit = self.new_label()
        self._loops: list[tuple[str, str]] = []  # The labels for `continue` and for `break`.

    def value(self, node: ast.expr) -> Value:
        if isinstance(node, ast.NamedExpr):
            self._assign(node.target, self.value(node.value))
            return self.value(node.target)
        return super().value(node)

    def raise_error(self, node: ast.expr) -> None:
        """Has Python evaluate and raise an error. The lowering of whole functions does this."""
        raise NotImplementedError

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self.is_reachable:
                try:
                    self._statement(statement)
                except KernelError as error:
                    error.add_note(f"in {self.scope['__file__']}, line {statement.lineno}")
                    raise

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                assigned = self.value(value)
                for target in targets:
                    self._assign(target, assigned)
            case ast.AnnAssign(ast.Name(name) as target, annotation, value):
                if name not in self.variables:
                    self.variables[name] = Variable(self, self.annotated_type(annotation))
                if value is not None:
                    self._assign(target, self.value(value))
            case ast.AugAssign(target, op, value):
                read, write = self._place(target)
                write(operators.binary(self, op, read(), self.value(value)))
            case ast.If(test, body, otherwise):
                self._if(self.test(test), lambda: self._guarded(test, body), otherwise)
            case ast.Match(subject, cases):
                self._match(self.value(subject), cases)
            case ast.While(test, body, []):
                self._loop(lambda: self.test(test), lambda: self.block(body), lambda: None)
            case ast.For(target, items, body, []):
                self._for(target, items, body)
            case ast.Continue() | ast.Break():
                self.jump(self._loops[-1][isinstance(node, ast.Break)])
            case ast.Return(value):
                self.result.set(NONE if value is None else self.value(value))
                self.jump(self.exit)
            case ast.Raise(error) if error is not None:
                self.raise_error(error)
            case ast.Assert(test):
                self._assert(test)
            case _:
                raise KernelError(f"{type(node).__name__} is not in the kernel language")

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Tuple):
            for each, item in zip(target.elts, values.items_of(value), strict=True):
                self._assign(each, item)
        elif not (isinstance(target, ast.Name) and target.id == "_"):
            self._place(target)[1](value)

    def _place(self, target: ast.expr) -> tuple[Callable[[], Value], Callable[[Value], None]]:
        """Evaluates the parts of an assignment's target, and returns how to read and write it."""
        match target:
            case ast.Name(name):
                return lambda: self.value(target), lambda value: self.set_variable(name, value)
            case ast.Attribute(owner_node, field):
                owner = self.value(owner_node)
                return (
                    lambda: self.attribute(owner, field),
                    lambda value: self.set_attribute(owner, field, value),
                )
            case ast.Subscript(container_node, index_node):
                container, index = self.value(container_node), self.value(index_node)
                return (
                    lambda: self.item(container, index),
                    lambda value: self.set_item(container, index, value),
                )
        raise KernelError(f"{type(target).__name__} cannot be assigned")

    def set_variable(self, name: str, value: Value) -> None:
        if name not in self.variables:
            self.variables[name] = Variable(self, concrete(value).type)
        self.narrowed.pop(name, None)
        self.variables[name].set(value)

    def _if(self, condition: Value, then: Callable[[], None], otherwise: list[ast.stmt]) -> None:
        if isinstance(condition.type, Static):
            return then() if condition.type.value else self.block(otherwise)
        first, second, end = self.new_label(), self.new_label(), self.new_label()
        self.branch(condition.operand, first, second)
        self.start(first)
        then()
        reaches_end = self.is_reachable
        self.jump(end)
        self.start(second)
        self.block(otherwise)
        if reaches_end:
            self.start(end)

    def _guarded(self, test: ast.expr, body: list[ast.stmt]) -> None:
        """Lowers the body of an `if`, where a variable has the class that `isinstance` found."""
        before = self.narrowed.copy()
        self._narrow(test)
        self.block(body)
        self.narrowed = {name: before[name] for name in before if name in self.narrowed}

    def _narrow(self, test: ast.expr) -> None:
        match test:
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), record]):
                self.narrowed[name] = self.annotated_type(record)

    def _assert(self, test: ast.expr) -> None:
        """Lowers an `assert`, which only the checked kernel tests."""
        if self.is_checked:
            message = ast.Constant(f"{self.scope['__name__']}: {ast.unparse(test)}")
            error = ast.Call(ast.Name("AssertionError"), [message], [])
            failed = operators.unary(self, ast.Not(), self.value(test))
            self._if(failed, lambda: self.raise_error(error), [])
        self._narrow(test)

    def _match(self, subject: Value, cases: list[ast.match_case]) -> None:
        """Lowers a `match` on constant ints to a jump table."""
        labels, end = [self.new_label() for _ in cases], self.new_label()
        targets, default = {}, end
        for case, label in zip(cases, labels, strict=True):
            options = (
                case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
            )
            for option in options:
                match option, case.guard:
                    case ast.MatchValue(constant), None:
                        targets[int(concrete(self.value(constant)).operand)] = label
                    case ast.MatchAs(None, None), None:
                        default = label
                    case _:
                        raise KernelError("a case must be constant ints or `_`, with no guard")
        self.switch(concrete(subject).operand, default, targets)
        for case, label in zip(cases, labels, strict=True):
            self.start(label)
            self.block(case.body)
            self.jump(end)
        self.start(end)

    def _loop(
        self, test: Callable[[], Value], body: Callable[[], None], step: Callable[[], None]
    ) -> None:
        top, start, onward, end = (self.new_label() for _ in range(4))
        self.start(top)
        self.branch(concrete(test()).operand, start, end)
        self.start(start)
        self._loops.append((onward, end))
        body()
        self._loops.pop()
        self.start(onward)
        step()
        self.jump(top)
        self.start(end)

    def _for(self, target: ast.expr, items: ast.expr, body: list[ast.stmt]) -> None:
        """Lowers a loop over a `range`, or over a record that has a length and items.

        A range counts down only if its step is a negative constant.
        """
        counter, start, step = Variable(self, INT), Value(Static(0)), Value(Static(1))
        is_range = isinstance(items, ast.Call) and ast.unparse(items.func) == "range"
        if isinstance(items, ast.Call) and is_range:
            bounds = [*map(self.value, items.args)]
            start, source, step = [*[start] * (len(bounds) == 1), *bounds, step][:3]
        else:
            source = self.value(items)
        order = ast.Gt() if isinstance(step.type, Static) and step.type.value < 0 else ast.Lt()

        def test() -> Value:
            end = source if is_range else self.apply(len, source)
            return operators.binary(self, order, counter.get(), end)

        def iterate() -> None:
            self._assign(target, counter.get() if is_range else self.item(source, counter.get()))
            self.block(body)

        counter.set(start)
        self._loop(
            test,
            iterate,
            lambda: counter.set(operators.binary(self, ast.Add(), counter.get(), step)),
        )
