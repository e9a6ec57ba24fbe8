"""This module writes a plan as a function in LLVM's IR.

Each instruction becomes a call of the kernel function that defines it, with constants for its
operands, and LLVM inlines and folds those. So nothing here knows what any operation does. It knows
only control: jumps, calls, returns, and where the budget must be tested.

The budget is tested at each entry, at the top of each loop, and after whatever may have spent some.
A test asks whether the longest path to the next one fits. If not, the interpreter takes over, and
stops at the very instruction at which it would have without the JIT.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import Any, Final

from oris.server.interp.jit import support
from oris.server.interp.jit.choices import Choice, find_choices
from oris.server.interp.jit.escapes import find_temporaries
from oris.server.interp.jit.frames import ENTRY, FRAME, ROUTINE, STATE, FrameBuilder
from oris.server.interp.jit.liveness import members, successors
from oris.server.interp.jit.loops import Loop, find_loops_to_peel
from oris.server.interp.jit.plan import Call, Node, Plan, Reach
from oris.server.interp.vm import calls
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.machine_code import FRESH, CallArea
from oris.server.interp.vm.marshalling import from_words, parameters_of, to_words
from oris.server.interp.vm.natives import KernelNative
from oris.server.interp.vm.operations import catalog, objects
from oris.server.interp.vm.operations.table import OPERATIONS
from oris.server.interp.vm.routine import FRAME_HEADER_BYTES, STEP_BYTES, Routine, Step
from oris.server.interp.vm.state import NEEDS_STACK, SPENDS, VmState
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel import code_table
from oris.server.kernel.ir import HOST_EFFECT, UNPREDICTABLE, Function, Value
from oris.server.kernel.memory import ADDRESS_MASK
from oris.server.kernel.types import INT

ROOT: Final = "routine"  # The name of the function that goes in the code table.
_PARAMETERS: Final = ("i64",) * 5
_ROOT_SIGNATURE: Final = Function(ROOT, _PARAMETERS, ("i64",), True, frozenset())


class Module:
    """A module is a plan's function and those that it inlines, with the units that they call."""

    def __init__(self, plan: Plan) -> None:
        self.units = {support.unit(): None}
        self._inlined: dict[Plan, Function] = {}
        self._names = (f"inlined {number}" for number in itertools.count())
        self.root = _RoutineBuilder(self, plan).build(ROOT)

    def inlined(self, plan: Plan) -> Function:
        if plan not in self._inlined:
            self._inlined[plan] = _RoutineBuilder(self, plan).build(next(self._names))
        return self._inlined[plan]

    def functions(self) -> dict[str, Function]:
        functions = {each.name: each for each in self._inlined.values()}
        for unit in self.units:
            functions |= unit.functions
        return functions


class _RoutineBuilder(FrameBuilder):
    def __init__(self, module: Module, plan: Plan) -> None:
        super().__init__(plan)
        self.module = module
        self.pc = 0
        jumps = [(pc, node.target) for pc, node in enumerate(plan.nodes) if node.target is not None]
        self._labels = {pc: self.new_label() for pc in (*plan.entries, *(to for _, to in jumps))}
        self._loop_tops = {target for pc, target in jumps if target <= pc}
        self._longest = self._longest_paths()
        self._choices = {
            pc: choice
            for pc, choice in find_choices(plan).items()
            if not self._is_tested_after(plan.nodes[pc])
        }
        self._arms = {at for pc, each in self._choices.items() for at in range(pc + 1, each.end)}
        sites, self._reusable = find_temporaries(plan, self.live)
        self._temporaries = {pc: self.new_variable("i64") for pc in sites}  # Each one's last array.
        for variable in self._temporaries.values():
            self.set(variable, "i64", "0")

    def build(self, name: str) -> Function:
        self._enter(is_root=name == ROOT)
        pc = 0
        for loop in find_loops_to_peel(self.plan):
            self._write(range(pc, loop.nodes.start))
            self._write_peeled(loop)
            pc = loop.nodes.stop
        self._write(range(pc, len(self.plan.nodes)))
        self.write_exits()
        self.start(self.done)
        self.may_fail = name == ROOT  # The code table needs the flag. The outcome says it all.
        return self.finish(
            name, _PARAMETERS, [("i64", self.get(self.outcome, "i64"))], name != ROOT
        )

    def _write(self, nodes: range, first_label: str = "") -> None:
        """Writes those nodes. The first may have another label than jumps in them know it by."""
        for self.pc in nodes:
            if self.pc in self._labels and self.pc not in self._arms:
                label, first_label = first_label or self._labels[self.pc], ""
                self._go_to(label)
                self.start(label)
                if self.pc in self._loop_tops:
                    self.require_budget(self._longest[self.pc], self.exit_before(self.pc))
            if self.is_reachable and self.pc not in self._arms:
                self._instruction(self.plan.nodes[self.pc])

    def _write_peeled(self, loop: Loop) -> None:
        """Writes a loop twice. The first copy runs from its entry until it is there again."""
        first, entry, end = self._labels, loop.entry, loop.nodes.stop
        first.setdefault(end, self.new_label())
        later = first | {pc: self.new_label() for pc in loop.nodes if pc in first}
        self._labels = first | {entry: later[entry]}
        # The first round goes from the entry to the bottom,
        self._write(range(entry, end), first[entry])
        self._go_to(first[end])
        # and then from the top back to the entry, if the loop tests first.
        self._write(range(loop.nodes.start, entry))
        self._go_to(later[entry])
        # All later rounds have labels of their own.
        self._labels = later
        self._write(loop.nodes)
        self._labels = first

    def _go_to(self, label: str) -> None:
        if self.is_reachable:
            self.settle()
            self.jump(label)
        self.pending = 0

    def _enter(self, is_root: bool) -> None:
        """Starts with the arguments in the call area, or for the interpreter with its frame."""
        plan = self.plan
        if is_root:
            fresh, entries = self.new_label(), {pc: self.new_label() for pc in plan.entries}
            self.switch(ENTRY, fresh, entries)
            for pc, label in entries.items():
                self.start(label)
                self.load_frame(self.live[pc])
                self.require_budget(self._longest[pc], self.exit_before(pc))
                self.jump(self._labels[pc])
            self.start(fresh)
        for at, word in enumerate(plan.parameters):
            self.set_word(word, self._from_call_area(at))
        if plan.has_author:
            self._call_support(support.bill, ROUTINE)
        self.require_budget(self._longest[0], self.exit_before(0))

    # Where the budget is tested.

    def _longest_paths(self) -> list[int]:
        """Returns for each instruction the most that can run from there until the next test."""
        longest = [0] * len(self.plan.nodes)
        for pc in reversed(range(len(longest))):
            untested = (
                [] if self._is_tested_after(self.plan.nodes[pc]) else successors(self.plan, pc)
            )
            longest[pc] = 1 + max(
                [0, *(longest[at] for at in untested if at not in self._loop_tops)]
            )
        return longest

    def _is_tested_after(self, node: Node) -> bool:
        if node.call and not isinstance(node.call.callee, KernelNative):
            return True
        function = self._kernel_function(node)
        return function is not None and not function.effects.isdisjoint((SPENDS, HOST_EFFECT))

    def _kernel_function(self, node: Node) -> Function | None:
        if node.call and isinstance(node.call.callee, KernelNative):
            self.module.units[node.call.callee.unit()] = None
            return node.call.callee.compiled()
        definition = self._definition(node)
        return definition and support.compiled(definition)

    def _definition(self, node: Node) -> Callable[..., Any] | None:
        if node.name == "delete":
            return objects.delete_or_find_destructor
        if self._is_known_start(node):
            return objects.start_owned
        operation = OPERATIONS.get(node.name)
        if operation is None or operation.uses_frame:
            return None
        return operation.special if operation.special and node.is_special else operation.function

    def _test_budget(self, node: Node) -> None:
        if self._is_tested_after(node):
            self.settle()
            self.require_budget(self._longest[self.pc + 1], self.exit_after(self.pc))

    # Instructions.

    def _instruction(self, node: Node) -> None:
        if node.name.startswith("return"):
            self._leave(node)
        elif node.name == "jump":
            self.pending += 1
            self._go_to(self._labels[node.target or 0])
        elif node.name == "delete":
            (destructor,) = self._call_kernel(node, [self._address(node.c)])
            self.leave_if(self.emit(f"icmp ne i64 {destructor}, 0"), self.exit_before(self.pc))
            self.pending += 1
            self._test_budget(node)
        elif self._is_known_start(node):
            self._start_flow(node)
        elif node.call is not None and node.call.callee is not Reach.INTERPRETER:
            self._call(node, node.call)
        elif definition := self._definition(node):
            self._operation(node, definition)
        else:
            self.jump(self.exit_before(self.pc))

    def _is_known_start(self, node: Node) -> bool:
        """Tells whether a node starts a flow whose owner does not depend on the callers."""
        return node.name == "start" and (self.plan.has_this or self.plan.is_block)

    def _start_flow(self, node: Node) -> None:
        self.store_frame(members(node.reads))
        steps = self.field(Routine, ROUTINE, "steps")
        step = self.emit(f"add i64 {steps}, {STEP_BYTES * self.pc}")
        owner = self._address(self.plan.ref_base) if self.plan.has_this else "0"
        self.set_word(node.a, *self._call_kernel(node, (owner, FRAME, step)))
        self.pending += 1
        self._test_budget(node)

    def _operation(self, node: Node, definition: Callable[..., Any]) -> None:
        def call(arguments: Sequence[Value]) -> Value:
            operands = [operand for each in arguments for operand in each.operands]
            return Value(parameters_of(definition).result, self._call_kernel(node, operands))

        handler = catalog.HANDLERS[node.name, node.width or 1]
        is_taken = catalog.emit_operation(
            self, handler, definition, _NodeOperands(self, node), call
        )
        self.pending += 1
        if is_taken is None:
            self._test_budget(node)
        elif self.pc in self._choices:
            self._choose(self._choices[self.pc], is_taken)
        else:
            self._branch(node, is_taken)

    def _choose(self, choice: Choice, is_taken: str) -> None:
        """Runs both arms, and keeps the words and the budget of one."""
        nodes = self.plan.nodes
        written = members(
            reduce(or_, (nodes[at].writes for at in (*choice.onward, *choice.taken)), 0)
        )
        left, before, results = self.settle(), [*map(self.word, written)], []
        for arm in choice.taken, choice.onward:
            for word, value in zip(written, before, strict=True):
                self.set_word(word, value)
            for self.pc in arm:
                if nodes[self.pc].target is None:
                    self._instruction(nodes[self.pc])
            results.append([str(len(arm)), *map(self.word, written)])
        count, *values = (
            self.emit(f"select i1 {is_taken}, i64 {taken}, i64 {onward}{UNPREDICTABLE}")
            for taken, onward in zip(*results, strict=True)
        )
        for word, value in zip(written, values, strict=True):
            self.set_word(word, value)
        self.set_budget(self.emit(f"sub i64 {left}, {count}"))
        self.pending = 0

    def _branch(self, node: Node, is_taken: str) -> None:
        self.settle()
        taken, onward = self.new_label(), self.new_label()
        self.branch(is_taken, taken, onward)
        self.start(taken)
        target = node.target or 0
        if self._is_tested_after(node):
            self.require_budget(self._longest[target], self.exit_before(target))
        self.jump(self._labels[target])
        self.start(onward)
        self._test_budget(node)

    def _call_kernel(self, node: Node, operands: Sequence[str]) -> tuple[str, ...]:
        function = self._kernel_function(node)
        assert function is not None
        may_go_on = not function.effects.isdisjoint((NEEDS_STACK, HOST_EFFECT))
        failure = self.exit_failed(self.pc, may_go_on) if function.may_fail else ""
        self._release_last_result()
        results = self.call(function, operands, failure)
        if self.pc in self._temporaries:
            self.set(self._temporaries[self.pc], "i64", results[0])
        return results

    def _release_last_result(self) -> None:
        """Frees the array that this instruction made before, if nothing needs that any more."""
        if self.pc in self._reusable:
            self._release(self.pc)

    def _release(self, site: int) -> None:
        self._call_support(support.release, self.get(self._temporaries[site], "i64"))

    def _call_support(self, definition: Callable[..., Any], *operands: str) -> tuple[str, ...]:
        function = support.compiled(definition)
        may_go_on = HOST_EFFECT in function.effects
        return self.call(
            function, operands, self.exit_failed(self.pc, may_go_on) if function.may_fail else ""
        )

    def _address(self, word: int) -> str:
        return self.emit(f"and i64 {self.word(word)}, {ADDRESS_MASK}")

    # Calls and returns.

    def _from_call_area(self, at: int) -> str:
        return self.load(INT, str(CallArea.ADDRESS), WORD_BYTES * at, f"call area {at}").operand

    def _to_call_area(self, words: Sequence[str]) -> None:
        for at, word in enumerate(words):
            self.store(INT, str(CallArea.ADDRESS), WORD_BYTES * at, f"call area {at}", [word])

    def _leave(self, node: Node) -> None:
        for site in self._temporaries:
            self._release(site)
        width = node.width or self.plan.removes_this  # A builder returns its `this`.
        self._to_call_area([self.word(node.a + offset) for offset in range(width)])
        self.pending += 1
        self.set(self.outcome, "i64", self.settle())
        self.jump(self.done)

    def _call(self, node: Node, call: Call) -> None:
        refused = self.exit_before(self.pc)
        if isinstance(call.callee, KernelNative):
            if node.name != "call":  # The method's table says whether the receiver is alive.
                self._look_up(node, call, refused)
            if call.watched_word >= 0:
                self.leave_if(
                    self.field(Instance, self._address(call.watched_word), "is_watched"), refused
                )
            self._call_native(node, call, call.callee)
        else:
            self._call_routine(node, call, self._look_up(node, call, refused), refused)
        self._test_budget(node)

    def _look_up(self, node: Node, call: Call, refused: str) -> str:
        """Returns the callee's routine from its table. The interpreter handles a miss."""
        number, layout = str(node.constant), str(call.layout)
        if node.name == "call":
            (routine,) = self._call_support(calls.cached_function, number)
        elif node.name == "new":
            (routine,) = self._call_support(calls.cached_class_method, layout, number)
        elif node.name == "call_base":
            (routine,) = self._call_support(
                calls.cached_base_method, self._address(node.c), layout, number
            )
        else:
            (routine,) = self._call_support(calls.cached_method, self._address(node.c), number)
        if node.name in ("call_method", "call_base"):  # The planner has filled the other entries.
            self.leave_if(self.emit(f"icmp eq i64 {routine}, 0"), refused)
        return routine

    def _call_native(self, node: Node, call: Call, native: KernelNative) -> None:
        declared, operands = parameters_of(native.function), list[str]()
        for type, (first, width) in zip(declared.passed().values(), call.arguments, strict=True):
            words = [self.word(first + offset) for offset in range(width)]
            operands += from_words(self, type, words).operands
        result = to_words(self, Value(declared.result, self._call_kernel(node, operands)))
        for offset in range(call.result[1]):
            self.set_word(call.result[0] + offset, result[offset])
        self.pending += 1

    def _call_routine(self, node: Node, call: Call, routine: str, refused: str) -> None:
        callee, is_new = call.callee, node.name == "new"
        if callee is Reach.TABLE:
            slot = self.field(Routine, routine, "routine_slot")
            self.leave_if(self.emit(f"icmp eq i64 {slot}, 0"), refused)
        size = (
            callee.frame_bytes
            if isinstance(callee, Plan)
            else self.field(Routine, routine, "frame_bytes")
        )
        frame = self.emit(f"add i64 {FRAME}, {self.plan.frame_bytes}")
        end, limit = (
            self.emit(f"add i64 {frame}, {size}"),
            self.field(VmState, STATE, "stack_limit"),
        )
        self.leave_if(self.emit(f"icmp ugt i64 {end}, {limit}"), refused)
        self._release_last_result()
        if is_new:
            self.set_word(node.c, *self._call_support(support.create, str(call.layout), routine))
            self._count_builders(1)
        self._to_call_area(
            [self.word(at + n) for at, width in call.arguments for n in range(width)]
        )
        self.pending += 1
        operands = routine, frame, str(FRESH), self.settle(), "0"
        if callee is Reach.TABLE:
            values = (Value(INT, (each,)) for each in (slot, *operands))
            outcome = code_table.emit_call(self, *values, on_empty=refused).operands[0]
        else:
            function = self.module.inlined(callee) if isinstance(callee, Plan) else _ROOT_SIGNATURE
            (outcome,) = self.call(function, operands, refused)
        self.leave_if(self.emit(f"icmp slt i64 {outcome}, 0"), self.exit_in_call(self.pc, outcome))
        self.set_budget(outcome)
        if is_new:
            self._count_builders(-1)
        else:
            for offset in range(call.result[1]):
                self.set_word(call.result[0] + offset, self._from_call_area(offset))
        if self.pc in self._temporaries:
            self.set(self._temporaries[self.pc], "i64", self.word(call.result[0]))

    def _count_builders(self, change: int) -> None:
        """Lets natives know that a constructor is under way, whose frame the stack still lacks."""
        count = self.emit(f"add i64 {self.field(VmState, STATE, 'hidden_builders')}, {change}")
        self.set_field(VmState, STATE, "hidden_builders", count)


class _NodeOperands:
    """These are an instruction's operands as machine code has them, in variables and constants."""

    def __init__(self, builder: _RoutineBuilder, node: Node) -> None:
        self._builder = builder
        self._node = node

    def read(self, operand: str, offset: int) -> str:
        word = getattr(self._node, operand) + offset
        return self._builder.word(word) if self._node.reads >> word & 1 else "0"

    def write(self, operand: str, offset: int, word: str) -> None:
        self._builder.set_word(getattr(self._node, operand) + offset, word)

    def run(self, operand: str) -> str:
        """Puts the words in their places in the frame, which machine code seldom writes."""
        self._builder.store_frame([*members(self._node.reads)])
        offset = FRAME_HEADER_BYTES + WORD_BYTES * getattr(self._node, operand)
        return self._builder.emit(f"add i64 {FRAME}, {offset}")

    def immediate(self, name: str) -> str:
        builder, node = self._builder, self._node
        known = {"flag": node.c, "place": node.place, "constant": node.constant}[name]
        if known is not None:
            return str(known)
        steps = builder.field(Routine, ROUTINE, "steps")
        return builder.field(Step, builder.emit(f"add i64 {steps}, {STEP_BYTES * builder.pc}"), "d")
