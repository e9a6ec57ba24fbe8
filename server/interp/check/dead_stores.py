"""This module is a dead store analysis, which finds settings that are overwritten unread.

A setting is a value from `--set` or `world.xml` that replaces an initialiser. The analysis follows
that value along every path through typed code, by abstract interpretation. A path that overwrites
the value is dropped, so the value is dead if no path is left. Wherever the code cannot be followed,
the value is taken to be read.

A store to an attribute counts only if its target is surely the instance that has the setting. So
each path tracks the holders: the locals, globals and pending operands that refer to that instance,
or to an array with it inside.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from oris.server.interp.check import typed
from oris.server.interp.check.call_graph import CallGraph, children, descendants, native_name
from oris.server.interp.check.program import Function, Variable, demangle
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.types import BOUNDED, class_type

# These natives wait, end flows, or reach code and attributes by name.
_OPAQUE = frozenset(
    (
        *("flow.yield", "flow.sleep", "flow.waitCycles", "flow.suspendFlow", "flow.killFlow"),
        *("flow.Object.suspend", "flow.Object.restart", "console.exit", "collection.collect"),
        *("lock.Semaphore.acquire", "lock.Mutex.acquire", "message.Object._awaitMessage"),
        *("message._announce", "message._react", "reflection.Object.getAttribute"),
        *("reflection.Object.invoke", "json.Object.invokeJson", "errand._runErrand"),
    )
)
_REMOVING = frozenset(f"container.T[].{name}" for name in ("pop", "removeAt", "clear"))
# Paths multiply with the variables that may hold the subject, and with nested loops.
_MAX_STEPS = 30_000
_VALUE = "the value of the expression"  # The holder that stands for the last value evaluated.


class MayBeRead(Exception):
    """This exception ends the analysis: the value may be read, or outlast what can be followed."""


class Subject(NamedTuple):
    """The subject is the variable that is followed: a global, or one instance's attribute."""

    variable: Variable
    text: str  # The setting's value.
    class_key: str = ""  # The instance's class, or "" for a global.
    max_number: int = 0  # Code may name the instances up to this number, as in `Wolf.1`.


class PathState(NamedTuple):
    """A path state is what the analysis knows at one point of one path."""

    is_set: bool = False  # The variable exists by now, and holds the setting.
    instance_count: int = 0  # The class's instances so far; once set, the subject's number.
    holders: frozenset[Hashable] = frozenset()  # The places that hold the subject, or its array.
    arrays_intact: bool = True  # No array has lost an element since the setting.

    def holding(self, place: Hashable, holds: bool) -> "PathState":
        """Returns this state with `place` added to the holders, or taken out of them."""
        return self._replace(holders=self.holders | {place} if holds else self.holders - {place})

    def moved(self, source: Hashable, target: Hashable) -> "PathState":
        return self.holding(source, False).holding(target, source in self.holders)

    def with_globals_only(self) -> "PathState":
        """Drops all holders but the globals, which alone are ints: their member numbers."""
        return self._replace(holders=frozenset(each for each in self.holders if type(each) is int))


States: TypeAlias = set[PathState]


class StoreTracer:
    """A store tracer runs typed code on sets of path states, and notes the first overwrite.

    `_exits` has the states in which a routine ends, by routine and entry state. `_breaks` and
    `_continues` collect the states that jump, for each enclosing loop or switch. `classes_made` is
    an ordered set of the classes that the traced code instantiates.
    """

    def __init__(self, graph: CallGraph, subject: Subject, may_wait: Callable[[str], bool]) -> None:
        """Takes `may_wait`, which tells whether a native that is not listed here may wait."""
        self._graph, self._program, self._subject = graph, graph.program, subject
        self._member = self._program.numbers.member(subject.variable.member)
        self._may_wait = may_wait
        self._exits: dict[tuple[Hashable, PathState], States | None] = {}  # None while in progress.
        self._breaks: list[States] = []
        self._continues: list[States] = []
        self._returns: States = set()
        self._steps = 0  # A step is one expression on one path.
        self.overwritten_at: Span | None = None
        self.started: dict[Span, typed.Routine] = {}  # The `start` blocks that it has met.
        self.classes_made: dict[str, None] = {}
        self.has_lost_count = False  # Recursion or `parse` may make instances that are not traced.

    def routine(self, routine: typed.Routine, states: States, *held: typed.Local) -> States:
        """Returns the states in which a routine ends. The parameters `held` hold the subject."""
        entries = {each.with_globals_only() for each in states}
        entries = {each._replace(holders=each.holders.union(held)) for each in entries}
        outer, self._returns = self._returns, set()
        ended = _drop_value(self._statement(routine.body, entries)) | self._returns
        self._returns = outer
        return {each.with_globals_only().holding(_VALUE, _VALUE in each.holders) for each in ended}

    def construct(
        self, class_key: str, states: States, presets: Mapping[str, str] | None = None
    ) -> States:
        """Traces a `new`. Any instance of the subject's class may be the subject, so paths fork."""
        self.classes_made[class_key] = None
        builder, ended = self._graph.builder(class_key, presets), set()
        for state in states:
            if class_key == self._subject.class_key and not state.is_set:
                count = min(state.instance_count, self._subject.max_number) + 1
                state = state._replace(instance_count=count)
                if rest := self._after_setting(builder):
                    constructed = self.routine(
                        rest, {state._replace(is_set=True)}, rest.parameters[0]
                    )
                    ended |= {each.holding(_VALUE, True) for each in constructed}
            ended |= self._summarise((class_key, presets is None), builder, state, ())
        return ended

    def _after_setting(self, builder: typed.Routine) -> typed.Routine | None:
        """Returns the part of a builder that follows its store of the setting, if it has one."""
        assert isinstance(builder.body, typed.Block)
        statements = builder.body.statements
        setting = [at for at, each in enumerate(statements) if self._stores_setting(each)]
        if not setting:
            return None
        rest = [each for at, each in enumerate(statements) if at > setting[0] and at not in setting]
        return replace(builder, body=replace(builder.body, statements=tuple(rest)))

    def _stores_setting(self, statement: typed.Statement) -> bool:
        match statement:
            case typed.Evaluate(
                expression=typed.Assign(place=typed.Attribute(member=self._member))
            ):
                return any(
                    isinstance(node, typed.Operation)
                    and node.opcode == op.FROM_TEXT
                    and _constant(node.operands[0]) == self._subject.text
                    for node in descendants(statement)
                )
        return False

    # Statements.

    def _statement(self, node: typed.Statement, states: States) -> States:
        """Returns the states in which a statement ends without a jump."""
        if not states:
            return states
        match node:
            case typed.Evaluate():
                return _drop_value(self._value(node.expression, states))
            case typed.Declare():
                return self._bind(node.locals, states)
            case typed.Block(statements=(typed.Declare() as setup, typed.Loop() as loop)):
                return self._loop(loop, self._statement(setup, states), _is_entered(setup, loop))
            case typed.Block():
                for statement in node.statements:
                    states = self._statement(statement, states)
                return states
            case typed.If():
                ended: States = set()
                for condition, body in node.branches:
                    states = self._value(condition, states)
                    ended |= self._statement(body, states)
                    states = set() if _constant(condition) is True else states
                states = self._statement(node.otherwise, states) if node.otherwise else states
                return ended | states
            case typed.Loop():
                return self._loop(node, states, is_entered=False)
            case typed.ForEach():
                return self._for_each(node, states)
            case typed.Switch():
                return self._switch(node, states)
            case typed.Break() | typed.Continue():
                (self._breaks if isinstance(node, typed.Break) else self._continues)[-1] |= states
                return set()
            case typed.Return():
                given = self._value(node.value, states) if node.value else _drop_value(states)
                self._returns |= given
                return set()
            case typed.Execute():
                return self._statement(node.body, states)
        assert isinstance(node, typed.Attempt)
        return states | self._statement(node.body, states)

    def _bind(
        self, steps: Iterable[tuple[Hashable | None, typed.Expression]], states: States
    ) -> States:
        for place, value in steps:
            states = self._value(value, states)
            states = (
                _drop_value(states) if place is None else {s.moved(_VALUE, place) for s in states}
            )
        return states

    def _iteration(self, body: typed.Statement, states: States) -> States:
        self._continues.append(set())
        return self._statement(body, states) | self._continues.pop()

    def _loop(self, loop: typed.Loop, states: States, is_entered: bool) -> States:
        def iterate(states: States) -> States:
            return self._statement(loop.step, self._iteration(loop.body, states))

        self._breaks.append(set())
        states = iterate(states) if is_entered or not loop.tests_first else states
        tested = _fixed_point(
            self._value(loop.condition, states),
            lambda new: self._value(loop.condition, iterate(new)),
        )
        return self._breaks.pop() | (set() if _constant(loop.condition) is True else tested)

    def _for_each(self, loop: typed.ForEach, states: States) -> States:
        """Traces a `for` over an array. If that holds the subject, one iteration must meet it."""

        def iterate(states: States, has_subject: bool = False) -> States:
            return self._iteration(loop.body, {s.holding(loop.item, has_subject) for s in states})

        states = self._value(loop.items, states)
        listed = {each for each in states if _VALUE in each.holders and each.arrays_intact}
        self._breaks.append(set())
        past_subject = iterate(_fixed_point(_drop_value(listed), iterate), has_subject=True)
        return (
            _fixed_point(past_subject | _drop_value(states - listed), iterate) | self._breaks.pop()
        )

    def _switch(self, switch: typed.Switch, states: States) -> States:
        for test, _ in switch.cases:
            states = self._value(test, states) if test else states
        self._breaks.append(set())
        fall_through: States = set()
        for _, body in switch.cases:
            fall_through = self._statement(body, fall_through | states)
        has_default = any(test is None for test, _ in switch.cases)
        return self._breaks.pop() | fall_through | (set() if has_default else states)

    # Expressions.

    def _value(self, node: typed.Expression, states: States) -> States:
        """Returns the states after an expression. `_VALUE` is a holder if it is the subject."""
        if not states:
            return states
        self._steps += len(states)
        if self._steps > _MAX_STEPS:
            raise MayBeRead
        match node:
            case typed.LocalRef():
                return {each.holding(_VALUE, node.local in each.holders) for each in states}
            case typed.Global() | typed.Attribute():
                return self._read(node, states)
            case typed.Component(vector=whole) if whole.type is BOUNDED and node.offset:
                return self._range_of(whole, states)
            case typed.Operation(opcode=op.CLAMP, operands=(within, value)):
                return self._value(value, self._range_of(within, states))
            case typed.Operation(opcode=op.CAST | op.COPY, operands=(operand,)):
                return self._value(operand, states)
            case typed.Operation(opcode=op.FIND) if node.type.name == self._subject.class_key:
                number, last = _constant(node.operands[0]), self._subject.max_number
                known = {s for s in states if s.is_set and number == s.instance_count <= last}
                return {each.holding(_VALUE, each in known) for each in states}
            case typed.Operation(opcode=op.FAIL):
                return set()
            case typed.Logical():
                states = self._value(node.left, states)
                return states | self._value(node.right, states)
            case typed.Conditional():
                states = self._value(node.condition, states)
                return self._value(node.then, states) | self._value(node.otherwise, states)
            case typed.Let():
                return self._value(node.result, self._bind(node.bindings, states))
            case typed.Assign():
                return self._assign(node, states)
            case typed.Call():
                return self._call(node, states)
            case typed.Start():
                self.started[node.span] = node.routine
        return self._operands(node, states)

    def _operands(self, node: typed.Expression, states: States) -> States:
        for child in children(node):
            assert isinstance(child, typed.Expression)
            states = self._value(child, states)
        return _drop_value(states)

    def _range_of(self, bounded: typed.Expression, states: States) -> States:
        """Traces a read of a bounded number's range, which a setting leaves as it is."""
        is_variable = isinstance(bounded, typed.Global | typed.Attribute)
        return self._operands(bounded, states) if is_variable else self._value(bounded, states)

    def _may_be_subject(self, place: typed.Expression) -> bool:
        class_key = self._subject.class_key
        match place:
            case typed.Global(member=self._member):
                return not class_key
            case typed.Attribute(member=self._member) if class_key:
                return self._program.is_subtype(class_type(class_key), place.target.type)
        return False

    def _read(self, place: typed.Global | typed.Attribute, states: States) -> States:
        states = self._operands(place, states)
        if self._may_be_subject(place) and any(each.is_set for each in states):
            raise MayBeRead
        if isinstance(place, typed.Global):
            return {each.holding(_VALUE, place.member in each.holders) for each in states}
        return states

    def _assign(self, node: typed.Assign, states: States) -> States:
        place = node.place
        if isinstance(place, typed.Attribute):
            owner = "the owner", id(node)  # A holder for the target, while the value is evaluated.
            states = self._value(node.value, self._bind([(owner, place.target)], states))
            if self._may_be_subject(place):
                states = self._overwrite(states, node.span, lambda each: owner in each.holders)
            return {each.holding(owner, False) for each in states}
        if (holder := _holder(place)) is None:
            states = self._value(node.value, self._operands(place, states))
            return _after_removal(states) if place.type.kind == "class" else states
        states = self._value(node.value, states)
        if self._may_be_subject(place):
            states = self._overwrite(states, node.span, lambda each: each.is_set)
        return {each.holding(holder, _VALUE in each.holders) for each in states}

    def _overwrite(self, states: States, span: Span, is_hit: Callable[[PathState], bool]) -> States:
        """Drops the paths on which a store surely hits the subject, and notes the first one."""
        left = {each for each in states if not is_hit(each)}
        if left != states and self.overwritten_at is None:
            self.overwritten_at = span
        return left

    # Calls.

    def _call(self, call: typed.Call, states: States) -> States:
        if emptied := self._cleared_by(call):
            blank = typed.Constant(emptied.type, call.span, None)
            return self._assign(typed.Assign(emptied.type, call.span, emptied, blank), states)
        slots = [("an argument", id(call), at) for at in range(len(call.arguments))]
        ended: States = set()
        for state in self._bind(zip(slots, call.arguments, strict=True), states):
            held = [slot in state.holders for slot in slots]
            state = state._replace(holders=state.holders.difference(slots))
            ended |= self._dispatch(call, state, held)
        return ended

    def _cleared_by(self, call: typed.Call) -> typed.Expression | None:
        """Returns the subject's place if the call is its `clear`, which counts as an overwrite."""
        if call.opcode == op.CALL and call.arguments and self._may_be_subject(call.arguments[0]):
            names = [native_name(each) for each in self._graph.callees(call)]
            if names and names[0].startswith("container.") and names[0].endswith(".clear"):
                return call.arguments[0]
        return None

    def _dispatch(self, call: typed.Call, state: PathState, held: list[bool]) -> States:
        """Traces each function that a call may reach. `held` says which arguments are holders."""
        ended: States = set()
        if call.opcode == op.NEW:
            return _return_to(state, self.construct(self._graph.class_made_by(call), {state}))
        if call.opcode == op.DELETE:
            functions, ended, held = self._graph.methods_named("delete"), {state}, [False]
        else:
            is_on_subject = call.opcode == op.CALL_METHOD and held[0]
            functions = self._graph.callees(call, self._subject.class_key if is_on_subject else "")
            ended = set() if functions else {state}
        for function in functions:
            if name := native_name(function):
                ended |= self._native(name, call, state, held)
            else:
                ended |= self.function(function, state, held)
        return ended

    def function(self, function: Function, state: PathState, held: Sequence[bool] = ()) -> States:
        routine = self._graph.routine(function)
        return _return_to(state, self._summarise(function.key, routine, state, held))

    def _summarise(
        self, key: Hashable, routine: typed.Routine, state: PathState, held: Sequence[bool]
    ) -> States:
        """Returns a routine's exit states, and traces it only once for each entry state."""
        entry = state.with_globals_only()
        memo = (key, *held), entry
        if memo not in self._exits:
            self._exits[memo] = None
            holders = [each for each, holds in zip(routine.parameters, held, strict=False) if holds]
            self._exits[memo] = self.routine(routine, {entry}, *holders)
        exits = self._exits[memo]
        # A recursive call is not followed, so all that was known of holders is lost.
        if exits is None:
            self.has_lost_count |= not state.is_set
            return {entry._replace(holders=frozenset(), arrays_intact=False)}
        return exits

    def _native(self, name: str, call: typed.Call, state: PathState, held: list[bool]) -> States:
        name = name.rstrip("0123456789").rstrip(".")  # An overload's name ends in a number.
        arguments = call.arguments
        if name in _OPAQUE or name == "edit.parse" or self._may_wait(name):
            if state.is_set:
                raise MayBeRead
            self.has_lost_count |= name == "edit.parse"
            return {state._replace(instance_count=self._subject.max_number + 1)}
        if name == "console.error":
            return set()
        if name == "reflection.Object.setAttribute" and held[0]:
            is_named = _constant(arguments[1]) == demangle(self._subject.variable.name)
            return self._overwrite({state}, call.span, lambda each: is_named)
        if name == "object.getInstances" and state.is_set and self._subject.class_key:
            ancestors = [*map(demangle, self._program.owners(self._subject.class_key))]
            return {state.holding(_VALUE, _constant(arguments[0]) in ancestors)}
        if name == "container.T[].push" and held[1] and arguments[1].type.kind == "class":
            array = _holder(arguments[0])
            return {state if array is None else state.holding(array, True)}
        return _after_removal({state}) if name in _REMOVING else {state}


def _constant(node: typed.Expression) -> object:
    return node.value if isinstance(node, typed.Constant) else None


def _holder(place: typed.Expression) -> Hashable | None:
    """Returns the holder for a place: a local itself, or a global's number. Others are ignored."""
    if isinstance(place, typed.LocalRef):
        return place.local
    return place.member if isinstance(place, typed.Global) else None


def _drop_value(states: States) -> States:
    return {each.holding(_VALUE, False) for each in states}


def _after_removal(states: States) -> States:
    return {each._replace(arrays_intact=not each.is_set) for each in states}


def _return_to(caller: PathState, exits: States) -> States:
    """Gives the exit states the caller's locals back, which a call leaves as they were."""
    own = caller.holders - caller.with_globals_only().holders
    return {each._replace(holders=each.holders | own) for each in exits}


def _fixed_point(states: States, step: Callable[[States], States]) -> States:
    reached, new = set(states), states
    while new := step(new) - reached:
        reached |= new
    return reached


def _is_entered(setup: typed.Declare, loop: typed.Loop) -> bool:
    """Tells whether a loop's first test must pass, as in `for (int i = 0; i < 10; i++)`."""
    match setup.locals, loop.condition:
        case ((counter, typed.Constant(value=int(first))),), typed.Compare(
            opcode=op.JUMP_LESS_INT,
            left=typed.LocalRef(local=tested),
            right=typed.Constant(value=int(limit)),
            swapped=False,
        ):
            return tested is counter and first < limit
    return False
