"""This module generates the bytecode of expressions."""

from collections.abc import Iterable

from oris.server.interp.check import typed
from oris.server.interp.emit import peephole
from oris.server.interp.emit.assembler import Assembler, Label
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.types import FLOATS, INTS, REFS, VOID, Type

# Each of these has one opcode for each register file.
_GET = (op.GET_INT, op.GET_FLOATS, op.GET_REF)
_SET = (op.SET_INT, op.SET_FLOATS, op.SET_REF)
_GET_GLOBAL = (op.GET_GLOBAL_INT, op.GET_GLOBAL_FLOATS, op.GET_GLOBAL_REF)
_SET_GLOBAL = (op.SET_GLOBAL_INT, op.SET_GLOBAL_FLOATS, op.SET_GLOBAL_REF)
_GET_ELEMENT = (op.GET_ELEMENT_INT, op.GET_ELEMENT_FLOATS, op.GET_ELEMENT_REF)
_SET_ELEMENT = (op.SET_ELEMENT_INT, op.SET_ELEMENT_FLOATS, op.SET_ELEMENT_REF)
_MOVE = (op.MOVE_INT, op.MOVE_FLOAT, op.MOVE_REF)


class ExpressionEmitter(Assembler):
    """An expression emitter evaluates typed expressions into registers, or into jumps."""

    def __init__(self, span: Span) -> None:
        super().__init__(span)
        self.registers: dict[typed.Local, int] = {}

    def nested_code(self, routine: typed.Routine) -> Code:
        """Generates the code of a `start` block. The emitter of statements implements this."""
        raise NotImplementedError

    def move(self, span: Span, type: Type, target: int, source: int) -> None:
        if target != source and type is not VOID:
            if type.width > 1:
                self.emit(span, op.MOVE_VECTOR, target, source, d=type.width)
            else:
                self.emit(span, _MOVE[type.file], target, source)

    def value(self, node: typed.Expression) -> int:
        """Returns a register that holds the value: a local's own if possible, or else a new one."""
        if isinstance(node, typed.LocalRef):
            return self.registers[node.local]
        if isinstance(node, typed.Component):
            return self.value(node.vector) + node.offset
        return self.into(node, None)

    def operands(self, *nodes: typed.Expression) -> list[int]:
        """Evaluates operands left to right. A local is copied if a later operand may assign it."""
        return [
            self.into(node, None)
            if isinstance(node, peephole.IN_REGISTERS)
            and peephole.assigns_a_local(nodes[index + 1 :])
            else self.value(node)
            for index, node in enumerate(nodes)
        ]

    def discard(self, node: typed.Expression) -> None:
        """Evaluates an expression for its side effects alone."""
        with self.temporaries():
            if isinstance(node, typed.Assign):
                self.assign(node)
            elif isinstance(node, typed.Let):
                self.bindings(node)
                self.discard(node.result)
            else:
                self.value(node)

    def bindings(self, node: typed.Let) -> None:
        """Evaluates a let's bindings. One may share a local's register if no local is assigned."""
        may_share = not peephole.assigns_a_local((node,))
        for local, value in node.bindings:
            if local is None:
                self.discard(value)
            else:
                self.registers[local] = self.value(value) if may_share else self.into(value, None)

    def into(self, node: typed.Expression, target: int | None) -> int:
        """Evaluates into `target`, which is written last, or with None into a new register."""
        span, type = node.span, node.type
        dest = self.tops[type.file] if target is None else target
        with self.temporaries():
            if (instruction := self.single_instruction(node)) is not None:
                opcode, b, c, d = instruction
                self.emit(span, opcode, dest, b, c, d)
            elif isinstance(node, typed.Conditional):
                self.conditional(node.condition, node.then, node.otherwise, dest)
            elif isinstance(node, typed.Compare | typed.Not | typed.Logical):
                yes, no = (typed.Constant(type, span, truth) for truth in (True, False))
                self.conditional(node, yes, no, dest)
            elif not isinstance(node, typed.UninitialisedThis):
                self.move(span, type, dest, self.compute(node))
        if target is None:
            self.allocate(type)
        return dest if isinstance(node, typed.UninitialisedThis) else self.mark_live(type, dest)

    def single_instruction(self, node: typed.Expression) -> tuple[int, int, int, int] | None:
        """Returns the opcode, b, c and d of the one instruction that makes a value, if one does.

        The code that evaluates its operands is emitted first.
        """
        file, width = node.type.file, node.type.width
        match node:
            case typed.Constant() if node.type is not VOID:
                opcode, d = self.load(node)
                return opcode, 0, 0, d
            case typed.Operation() if form := peephole.match_constant_operation(node):
                assert isinstance(form.constant, float)
                operand = self.value(form.operand)
                return form.opcode, operand, 0, self.float_constant(form.constant)
            case typed.Operation():
                # With fewer than two operands, `node.c` and 0 fill in.
                b, c, *_ = *self.operands(*node.operands), node.c, 0
                d = node.d if isinstance(node.d, int) else self.constant(node.d)
                return node.opcode, b, c, d
            case typed.Attribute():
                return _GET[file], self.value(node.target), width, node.member
            case typed.Global():
                return _GET_GLOBAL[file], 0, width, node.member
            case typed.Element():
                array, index = self.operands(node.array, node.index)
                return _GET_ELEMENT[file], array, index, width
            case typed.MapEntry():
                table, key = self.operands(node.map, node.key)
                self.note_container(node.map.type)
                return op.GET_ENTRY, table, key, 0
            case typed.Concat():
                return op.JOIN, self.push_values(node.parts)[REFS], len(node.parts), 0
        return None

    def load(self, node: typed.Constant) -> tuple[int, int]:
        """Returns the opcode and d of the instruction that loads a constant."""
        value = node.value
        if isinstance(value, float):
            return op.LOAD_FLOAT, self.float_constant(value)
        if not isinstance(value, int):
            return op.LOAD_REF, self.constant(value)
        if abs(value) <= op.MAX_WIDE_OPERAND:
            return op.LOAD_SMALL, int(value)
        return op.LOAD_INT, self.int_constant(value)

    def compute(self, node: typed.Expression) -> int:
        """Evaluates an expression that cannot be given a target, and returns its register."""
        span, type = node.span, node.type
        match node:
            case typed.LocalRef() | typed.Component():
                return self.value(node)
            case typed.Call():
                return self.call(span, type, node.opcode, node.number, node.arguments)
            case typed.Start(routine=routine):
                captured = [typed.LocalRef(local.type, span, local) for local in routine.parameters]
                block = self.constant(self.nested_code(routine))
                return self.call(span, type, op.START, block, captured)
            case typed.Assign():
                return self.assign(node)
            case typed.Let():
                self.bindings(node)
                return self.value(node.result)
            case typed.MakeVector():
                return self.push_values(node.parts)[FLOATS]
            case typed.MakeArray():
                array = self.into(typed.Operation(type, span, op.NEW_CONTAINER, (), type), None)
                for item in node.items:
                    with self.temporaries():
                        value = self.value(item)
                        self.note_container(type)
                        self.emit(item.span, op.PUSH, array, value)
                return array
        return 0  # A void constant, which takes no register.

    def push_values(self, nodes: Iterable[typed.Expression]) -> list[int]:
        """Evaluates into consecutive registers, and returns where those start in each file."""
        starts = self.tops.copy()
        for node in nodes:
            self.into(node, None)
        return starts

    def call(
        self, span: Span, result: Type, opcode: int, d: int, arguments: Iterable[typed.Expression]
    ) -> int:
        """Emits a call with its arguments, and returns the register of its result."""
        with self.temporaries():
            window = self.push_values(arguments)
            self.emit(span, opcode, window[INTS], window[FLOATS], window[REFS], d)
        return self.mark_live(result, self.allocate(result))

    def conditional(
        self, test: typed.Expression, then: typed.Expression, otherwise: typed.Expression, dest: int
    ) -> None:
        second, end = Label(), Label()
        self.branch(test, False, second)
        live_refs = self.live_refs
        self.into(then, dest)
        self.emit(then.span, op.JUMP, d=end)
        self.live_refs = live_refs
        self.bind(second)
        self.into(otherwise, dest)
        self.bind(end)

    def branch(self, node: typed.Expression, when: bool, label: Label) -> None:
        """Emits a jump to `label`, which is taken if the condition equals `when`."""
        with self.temporaries():
            match node:
                case typed.Not():
                    self.branch(node.operand, not when, label)
                case typed.Logical() if node.is_and != when:  # Either side alone decides the jump.
                    self.branch(node.left, when, label)
                    self.branch(node.right, when, label)
                case typed.Logical():
                    decided = Label()
                    self.branch(node.left, not when, decided)
                    self.branch(node.right, when, label)
                    self.bind(decided)
                case typed.Compare():
                    self.emit(node.span, *self.comparison(node), when, label)
                case typed.Constant():
                    if bool(node.value) == when:
                        self.emit(node.span, op.JUMP, d=label)
                case _:
                    self.emit(node.span, op.JUMP_BOOL, self.value(node), 0, when, label)

    def comparison(self, node: typed.Compare) -> tuple[int, int, int]:
        """Evaluates a comparison's operands, and returns the opcode, a and b of its jump."""
        if form := peephole.match_constant_comparison(node):
            constant = form.constant
            # An int goes in b itself, a float by its index, and NONE as 0.
            b = self.float_constant(constant) if isinstance(constant, float) else constant or 0
            if isinstance(b, int) and 0 <= b <= op.MAX_OPERAND:
                return form.opcode, self.value(form.operand), b
        left, right = self.operands(node.left, node.right)
        return (node.opcode, right, left) if node.swapped else (node.opcode, left, right)

    def assign(self, node: typed.Assign) -> int:
        """Emits a store, and returns a register that holds the stored value."""
        place, span, file, width = node.place, node.span, node.type.file, node.type.width
        match place:
            case typed.Global():
                value = self.value(node.value)
                self.emit(span, _SET_GLOBAL[file], value, 0, width, place.member)
            case typed.Attribute():
                target, value = self.operands(place.target, node.value)
                opcode = op.STORE if place.skips_links else _SET[file]
                self.emit(span, opcode, value, target, width, place.member)
            case typed.Element():
                array, index, value = self.operands(place.array, place.index, node.value)
                self.emit(span, _SET_ELEMENT[file], value, array, index, width)
            case typed.MapEntry():
                table, key, value = self.operands(place.map, place.key, node.value)
                self.note_container(place.map.type)
                self.emit(span, op.SET_ENTRY, value, table, key)
            case _:
                value = self.into(node.value, self.value(place))
        return value
