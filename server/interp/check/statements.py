"""This module checks statements, and whether the end of a function can be reached."""

from dataclasses import dataclass

from msgspec.structs import replace

from oris.server.interp.check import assignments, operators, typed
from oris.server.interp.check.expressions import ExpressionChecker
from oris.server.interp.check.program import Program
from oris.server.interp.check.scope import zero_expression
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError, Span
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.types import INT, NONE_TYPE, STRING, VOID, Type


@dataclass
class _JumpTarget:
    """A jump target is an enclosing loop or switch, which `break` may leave."""

    is_loop: bool
    broken: bool = False  # A reachable `break` leaves it.
    continued: bool = False  # A reachable `continue` repeats it.


class Checker(ExpressionChecker):
    """A checker turns one routine's syntax tree into a typed tree, and tracks reachability."""

    def __init__(self, program: Program, owner: str = "", this: typed.Local | None = None) -> None:
        super().__init__(program, owner, this)
        self.routine_name = ""
        self.result = VOID
        self.targets: list[_JumpTarget] = []
        self.reachable = True  # Control can reach the point that is being checked.

    def routine(
        self, name: str, parameters: list[typed.Local], result: Type, body: tree.Block
    ) -> typed.Routine:
        self.routine_name, self.result = name, result
        statements = [self.statement(statement) for statement in body.statements]
        if result is not VOID:
            if self.reachable:
                raise CompileError(body.closing, f"'{name}' can end without returning {result}")
            # A switch that covered its enum may meet a value that a later edit has added.
            statements.append(fail_statement(f"'{name}' ended without returning", body.closing))
        block = typed.Block(body.span, tuple(statements))
        return self.finish(name, parameters, result, block, body.closing)

    def finish(
        self,
        name: str,
        parameters: list[typed.Local],
        result: Type,
        body: typed.Statement,
        end: Span,
    ) -> typed.Routine:
        """Returns the routine for a checked body, with any `this` as its first parameter."""
        if self.this is None:
            return typed.Routine(name, tuple(parameters), result, body, end)
        has_this = self.this.type.kind == "class"
        return typed.Routine(name, (self.this, *parameters), result, body, end, has_this)

    def start(self, node: tree.Start) -> typed.Expression:
        outer = self.result, self.targets, self.reachable, self.in_constructor
        self.result, self.targets, self.in_constructor = VOID, [], False
        self.captures.append((len(self.blocks), {}))
        body = self.statement(node.body)
        _, captured = self.captures.pop()
        self.result, self.targets, self.reachable, self.in_constructor = outer
        name = f"start in {self.routine_name}" if self.routine_name else "start"
        routine = self.finish(name, [*captured], VOID, body, node.body.closing)
        return typed.Start(INT, node.span, replace(routine, is_block=True))

    def statement(self, node: tree.Statement) -> typed.Statement:
        span = node.span
        match node:
            case tree.Evaluate(expression=tree.Assignment() as assignment):
                return typed.Evaluate(span, assignments.assignment(self, assignment, used=False))
            case tree.Evaluate():
                effect = self.expression(node.expression)
                if isinstance(effect, typed.Call) and not effect.returns:
                    self.reachable = False
                return typed.Evaluate(span, effect)
            case tree.Declare():
                return typed.Declare(span, tuple(map(self.local, node.variables)))
            case tree.Block():
                return self.scoped_block(span, node.statements)
            case tree.If():
                return self.if_chain(node)
            case tree.Loop():
                return self.loop(node)
            case tree.ForEach():
                return self.for_each(node)
            case tree.Switch():
                return self.switch(node)
            case tree.Break() | tree.Continue():
                return self.jump(node)
            case tree.Return():
                return self.return_statement(node)
            case tree.Delete():
                target = self.value(node.target)
                if target.type.kind != "class":
                    hint = "strings, arrays and maps need no care"
                    message = f"only an instance is deleted, not {target.type}"
                    raise CompileError(node.target.span, message, hint)
                return typed.Evaluate(span, typed.Call(VOID, span, op.DELETE, 0, (target,)))
            case tree.Execute():
                return typed.Execute(span, self.statement(node.body))
        assert isinstance(node, tree.Attempt)
        attempt = typed.Attempt(span, self.statement(node.body))
        self.reachable = True
        return attempt

    def scoped_block(self, span: Span, nodes: tuple[tree.Statement, ...]) -> typed.Statement:
        with self.block():
            return typed.Block(span, tuple([self.statement(node) for node in nodes]))

    def body(self, node: tree.Statement) -> typed.Statement:
        """Checks the body of a branch or a loop, which is a scope even without braces."""
        return self.scoped_block(node.span, (node,))

    def initial_value(self, node: tree.Declarator, type: Type | None) -> typed.Expression:
        if node.initialiser is None:
            if type is None or node.const:
                raise missing_value_error(node)
            return zero_expression(type, node.span)
        if type is not None:
            return self.value_as(node.initialiser, type, f"'{node.name}'")
        value = self.value(node.initialiser)
        if value.type is NONE_TYPE:
            hint = "write the class"
            raise CompileError(node.initialiser.span, "NONE does not tell the type", hint)
        return value

    def local(self, node: tree.Declarator) -> tuple[typed.Local, typed.Expression]:
        written = self.type(node.type) if node.type else None
        value = self.initial_value(node, written)
        return self.define(node.name, written or value.type, node.span, node.const), value

    def if_chain(self, node: tree.If) -> typed.Statement:
        entered, falls_out = self.reachable, False
        branches = []
        for condition, body in node.branches:
            branches.append((self.condition(condition), self.body(body)))
            falls_out, self.reachable = falls_out or self.reachable, entered
        otherwise = self.body(node.otherwise) if node.otherwise else None
        self.reachable |= falls_out
        return typed.If(node.span, tuple(branches), otherwise)

    def loop_body(self, node: tree.Statement) -> tuple[typed.Statement, _JumpTarget]:
        self.targets.append(_JumpTarget(is_loop=True))
        return self.body(node), self.targets.pop()

    def loop(self, node: tree.Loop) -> typed.Statement:
        span, entered = node.span, self.reachable
        with self.block():
            setup = [self.statement(statement) for statement in node.setup]
            condition = self.condition(node.condition or tree.Literal(span, True))
            step = self.scoped_block(span, node.steps)
            body, target = self.loop_body(node.body)
        endless = isinstance(condition, typed.Constant) and condition.value is True
        tested = entered if node.tests_first else self.reachable or target.continued
        self.reachable = target.broken or (tested and not endless)
        loop = typed.Loop(span, condition, step, body, node.tests_first)
        return typed.Block(span, (*setup, loop))

    def for_each(self, node: tree.ForEach) -> typed.Statement:
        span, entered, variable = node.span, self.reachable, node.variable
        written = self.type(variable.type) if variable.type else None
        items = self.value(node.items)
        if items.type.kind != "array":
            hints = {"map": "walk its keys()", "string": 'walk its split("")'}
            hint = hints.get(items.type.kind, "")
            raise CompileError(node.items.span, f"'for' walks an array, found {items.type}", hint)
        is_fresh = isinstance(items, typed.Call) and items.fresh
        if not (is_fresh or isinstance(items, typed.MakeArray)):  # The body may change it.
            items = typed.Operation(items.type, span, op.COPY, (items,))
        element = typed.Local("", items.type.element)
        type = written or element.type
        with self.block():
            item = self.define(variable.name, type, variable.span, variable.const)
            given = typed.LocalRef(element.type, node.items.span, element)
            value = self.convert(given, type, f"'{variable.name}'")
            body, _ = self.loop_body(node.body)
        self.reachable = entered
        if value is given:
            return typed.ForEach(span, item, items, body)
        converting = typed.Block(span, (typed.Declare(span, ((item, value),)), body))
        return typed.ForEach(span, element, items, converting)

    def switch(self, node: tree.Switch) -> typed.Statement:
        span, entered = node.span, self.reachable
        value = self.value(node.subject)
        if value.type.kind not in ("int", "string", "enum", "bool"):
            message = f"'switch' takes an int, a string or an enum, found {value.type}"
            raise CompileError(node.subject.span, message)
        subject = typed.LocalRef(value.type, span, typed.Local("", value.type))
        self.targets.append(_JumpTarget(is_loop=False))
        seen: set[object] = set()
        cases = []
        for case in node.cases:
            label = self.label(case.label, value.type) if case.label else None
            key = label.value if isinstance(label, typed.Constant) else label and label.span.text
            if key in seen:
                raise CompileError(case.span, "this switch has that case already")
            seen.add(key)
            self.reachable = entered
            test = operators.binary(self, "==", subject, label, case.span) if label else None
            cases.append((test, self.scoped_block(case.span, case.statements)))
        enum, has_default = self.program.enums.get(value.type.name), None in seen
        covered = has_default or bool(enum and seen >= set(range(len(enum.values))))
        self.mentions.add(value.type.name)
        self.reachable |= self.targets.pop().broken or (entered and not covered)
        declare = typed.Declare(span, ((subject.local, value),))
        return typed.Block(span, (declare, typed.Switch(span, tuple(cases))))

    def label(self, node: tree.Expression, type: Type) -> typed.Expression:
        enum = self.program.enums.get(type.name)
        if enum and isinstance(node, tree.Name) and node.name in enum.values:
            return self.enum_value(type.name, node.name, node)
        label = self.value_as(node, type, "a case")
        named = label.local if isinstance(label, typed.LocalRef) else label
        const = isinstance(named, typed.Local | typed.Global | typed.Attribute) and named.const
        if not (const or isinstance(label, typed.Constant)):
            raise CompileError(node.span, "a case is a literal, an enum's value or a const")
        return label

    def jump(self, node: tree.Break | tree.Continue) -> typed.Statement:
        reached, self.reachable = self.reachable, False
        if isinstance(node, tree.Break):
            if not self.targets:
                raise CompileError(node.span, "'break' is outside any loop or switch")
            self.targets[-1].broken |= reached
            return typed.Break(node.span)
        loops = [target for target in self.targets if target.is_loop]
        if not loops:
            raise CompileError(node.span, "'continue' is outside any loop")
        loops[-1].continued |= reached
        return typed.Continue(node.span)

    def return_statement(self, node: tree.Return) -> typed.Statement:
        self.reachable = False
        if node.value is None:
            if self.result is not VOID:
                raise CompileError(node.span, f"'{self.routine_name}' must return {self.result}")
            return typed.Return(node.span)
        if self.result is not VOID:
            return typed.Return(node.span, self.value_as(node.value, self.result, "the result"))
        value = self.expression(node.value)
        if value.type is not VOID:
            raise CompileError(node.value.span, "this code is void, and returns no value")
        return typed.Return(node.span, value)


def fail_statement(message: str, span: Span) -> typed.Statement:
    text = typed.Constant(STRING, span, message)
    return typed.Evaluate(span, typed.Operation(VOID, span, op.FAIL, (text,)))


def missing_value_error(node: tree.Declarator) -> CompileError:
    return CompileError(node.span, f"'{node.name}' needs a value: it is a 'def' or a 'const'")
