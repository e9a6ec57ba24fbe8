"""This module generates the bytecode of statements and of whole routines."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from oris.server.interp.check import typed
from oris.server.interp.emit import peephole
from oris.server.interp.emit.assembler import Label
from oris.server.interp.emit.expressions import ExpressionEmitter
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.types import BOOL, INT, VOID

_RETURN = (op.RETURN_INT, op.RETURN_FLOATS, op.RETURN_REF)  # By register file.


def generate(routine: typed.Routine) -> Code:
    emitter = _StatementEmitter(routine.body.span)
    for parameter in routine.parameters:
        register = emitter.allocate(parameter.type)
        emitter.registers[parameter] = emitter.mark_live(parameter.type, register)
        emitter.name_local(parameter.name, parameter.type, register)
    with emitter.temporaries():  # The result is left in the frame's first registers, so make room.
        emitter.allocate(routine.result)
    emitter.statement(routine.body)
    emitter.emit(routine.end, op.RETURN)
    code = Code(routine.name, [parameter.type for parameter in routine.parameters], routine.result)
    code.has_this = routine.has_this
    code.removes_this = routine.removes_this
    code.is_block = routine.is_block
    return emitter.finish(code)


class _Exit(NamedTuple):
    """An exit is the target of a `break` or a `continue`."""

    label: Label
    sections: int  # How many `execute` and `attempt` blocks were open outside the target.


class _StatementEmitter(ExpressionEmitter):
    """A statement emitter generates statements. A section is an `execute` or an `attempt` block."""

    def __init__(self, span: Span) -> None:
        super().__init__(span)
        self.breaks: list[_Exit] = []
        self.continues: list[_Exit] = []
        self.sections: list[int] = []  # For each open section, the register that saves `atomic`.

    def nested_code(self, routine: typed.Routine) -> Code:
        return generate(routine)

    def statement(self, node: typed.Statement) -> None:
        match node:
            case typed.Evaluate():
                self.discard(node.expression)
            case typed.Declare():
                for local, value in node.locals:
                    self.registers[local] = self.into(value, None)
                    self.name_local(local.name, local.type, self.registers[local])
            case typed.Block():
                with self.temporaries():
                    for statement in node.statements:
                        self.statement(statement)
            case typed.If():
                self.if_chain(node)
            case typed.Loop() if counted := peephole.match_counted_loop(node):
                self.counted_loop(node, counted)
            case typed.Loop():
                self.loop(node)
            case typed.ForEach():
                self.for_each(node)
            case typed.Switch():
                self.switch(node)
            case typed.Break() | typed.Continue():
                exit = (self.breaks if isinstance(node, typed.Break) else self.continues)[-1]
                self.leave_sections(node.span, exit.sections)
                self.emit(node.span, op.JUMP, d=exit.label)
            case typed.Return():
                self.return_statement(node.span, node.value)
            case typed.Execute() | typed.Attempt():
                self.section(node)

    @contextmanager
    def exit_to(self, exits: list[_Exit]) -> Iterator[None]:
        """Makes the end of the block the target of `break` or of `continue`."""
        exits.append(_Exit(Label(), len(self.sections)))
        yield
        self.bind(exits.pop().label)

    def if_chain(self, node: typed.If) -> None:
        end = Label()
        for branch in node.branches:
            condition, body = branch
            next_branch = Label()
            self.branch(condition, False, next_branch)
            self.statement(body)
            if node.otherwise or branch is not node.branches[-1]:
                self.emit(self.span, op.JUMP, d=end)
            self.bind(next_branch)
        if node.otherwise:
            self.statement(node.otherwise)
        self.bind(end)

    def loop(self, node: typed.Loop) -> None:
        """Emits a loop with its test at the bottom, so that each iteration takes one jump."""
        top, test = Label(), Label()
        with self.exit_to(self.breaks):
            if node.tests_first:
                self.emit(node.span, op.JUMP, d=test)
            self.bind(top)
            with self.exit_to(self.continues):
                self.statement(node.body)
            self.statement(node.step)
            self.bind(test)
            self.branch(node.condition, True, top)

    def counted_loop(self, node: typed.Loop, counted: peephole.CountedLoop) -> None:
        top, counter = Label(), self.registers[counted.counter]
        with self.temporaries(), self.exit_to(self.breaks):
            limit = self.value(counted.limit)
            self.branch(node.condition, False, self.breaks[-1].label)
            self.bind(top)
            with self.exit_to(self.continues):
                self.statement(node.body)
            self.emit(node.span, op.COUNT, counter, limit, counted.inclusive, top)

    def for_each(self, node: typed.ForEach) -> None:
        top, test, span, type = Label(), Label(), node.span, node.item.type
        with self.temporaries(), self.exit_to(self.breaks):
            items = self.into(node.items, None)
            index = self.into(typed.Constant(INT, span, 0), None)
            self.emit(span, op.JUMP, d=test)
            self.bind(top)
            with self.temporaries():
                item = self.registers[node.item] = self.mark_live(type, self.allocate(type))
                self.name_local(node.item.name, type, item)
                with self.exit_to(self.continues):
                    self.statement(node.body)
            self.bind(test)
            self.note_container(node.items.type)
            self.emit(span, op.NEXT, item, items, index, top)

    def switch(self, node: typed.Switch) -> None:
        labels = [Label() for _ in node.cases]
        with self.exit_to(self.breaks):
            default = self.breaks[-1].label
            for (test, _), label in zip(node.cases, labels, strict=True):
                if test is None:
                    default = label
                else:
                    self.branch(test, True, label)
            self.emit(node.span, op.JUMP, d=default)
            for (_, body), label in zip(node.cases, labels, strict=True):
                self.bind(label)
                self.statement(body)

    def return_statement(self, span: Span, value: typed.Expression | None) -> None:
        with self.temporaries():
            if isinstance(value, typed.Conditional):
                second = Label()
                self.branch(value.condition, False, second)
                self.return_statement(span, value.then)
                self.bind(second)
                self.return_statement(span, value.otherwise)
                return
            result = 0 if value is None else self.value(value)
            self.leave_sections(span, 0)
            if value is None or value.type is VOID:
                self.emit(span, op.RETURN)
            else:
                self.emit(span, _RETURN[value.type.file], result, d=value.type.width)

    def section(self, node: typed.Execute | typed.Attempt) -> None:
        """Emits an `execute` or an `attempt` block, which restores the flow's `atomic` at its end.

        An attempt must do so too, since an error may leave an `execute` inside it open.
        """
        with self.temporaries():
            before = self.allocate(BOOL)
            self.emit(node.span, op.ENTER, before, d=isinstance(node, typed.Execute))
            self.sections.append(before)
            start = self.address
            self.statement(node.body)
            if isinstance(node, typed.Attempt):
                self.handlers.append((start, self.address))
            self.emit(self.span, op.LEAVE, b=self.sections.pop())

    def leave_sections(self, span: Span, outside: int) -> None:
        """Emits the exit from all open sections but the outermost `outside` ones, for a jump."""
        if len(self.sections) > outside:
            self.emit(span, op.LEAVE, b=self.sections[outside])
