"""This module writes functions in LLVM's textual IR. The kernel's compiler and the JIT share it.

Every function's first parameter is `%base`, where its world's memory starts. There are no
exceptions in machine code: a function that may fail returns a flag beside its results, and each
caller tests that and fails in turn, until Python sees the error that the first one set.
"""

import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Final, NamedTuple

from msgspec import Struct

from oris.server.kernel.memory import MAX_FIELD_OFFSET
from oris.server.kernel.types import Type, in_registers

FAILURE: Final = "failure"  # The label at which a function returns as failed.
UNLIKELY: Final = ", !prof !1"  # This ends a branch whose first target is seldom taken.
UNPREDICTABLE: Final = ", !unpredictable !{}"  # This ends a `select` that must not become a branch.
WORD_ALIAS: Final = "word"  # A word may be stored as an int and loaded as a float.
# A callback that returns has this effect, and one such as "host Array" for each record that it
# sees.
HOST_EFFECT: Final = "host"
_PRELUDE: Final = ('!0 = !{!"memory"}', '!1 = !{!"branch_weights", i32 1, i32 2000}')
_MAX_INLINE_SIZE: Final = 60  # A function of this many instructions is inlined unasked.


class Value(NamedTuple):
    """A value is a type, with the IR operand of each of its scalars."""

    type: Type
    operands: tuple[str, ...] = ()

    @property
    def operand(self) -> str:
        (only,) = self.operands
        return only


class Function(Struct):
    """A function is the IR of one function, with all that a caller must know about it."""

    name: str
    parameters: tuple[str, ...]  # This and `results` are LLVM types.
    results: tuple[str, ...]
    may_fail: bool
    effects: frozenset[str]
    is_inline: bool = False
    size: int = 0  # Its instructions, with those of the callees that it inlines.
    body: str = ""
    callees: tuple[str, ...] = ()
    definitions: tuple[str, ...] = ()  # The lines that it needs elsewhere in its module.

    @property
    def returned(self) -> str:
        """Returns the LLVM type that it returns: its results, and then whether it failed."""
        return f"{{{', '.join(self.results + ('i1',) * self.may_fail)}}}"

    def text(self, with_body: bool) -> str:
        named = (f", {type} %p{index}" for index, type in enumerate(self.parameters))
        head = f'{self.returned} @"{self.name}"(ptr %base{"".join(named)}) nounwind'
        if not with_body:
            return f"declare {head}"
        if self.is_inline:
            return f"define internal {head} alwaysinline {{\n{self.body}\n}}"
        return f"define {head} noinline {{\n{self.body}\n}}"


class Builder:
    """A builder collects the instructions of one function.

    A variable is a slot on the stack, which LLVM turns into registers. So no phi is ever written.
    """

    def __init__(self) -> None:
        self.may_fail = False
        self.effects: set[str] = set()
        self.definitions: dict[str, None] = {}  # This and `callees` are ordered sets.
        self.callees: dict[str, None] = {}
        self.is_reachable = True  # The present block has not ended.
        self._size = 0
        self._names = 0
        self._variables: list[str] = []
        self._lines: list[str] = []

    def new_label(self) -> str:
        self._names += 1
        return f"b{self._names}"

    def add(self, instruction: str, size: int = 1) -> None:
        if not self.is_reachable:
            self.start(self.new_label())
        self._size += size
        self._lines.append(instruction)

    def emit(self, instruction: str, size: int = 1) -> str:
        """Adds an instruction, and returns the operand that names its result."""
        self._names += 1
        name = f"%v{self._names}"
        self.add(f"{name} = {instruction}", size)
        return name

    def start(self, label: str) -> None:
        """Starts a block. The one before it runs on into it, unless that has ended."""
        self.jump(label)
        self._lines.append(f"{label}:")
        self.is_reachable = True

    def end(self, terminator: str, size: int = 1) -> None:
        self.add(terminator, size)
        self.is_reachable = False

    def jump(self, label: str) -> None:
        if self.is_reachable:
            self.end(f"br label %{label}", 0)

    def branch(self, condition: str, then: str, otherwise: str, hint: str = "") -> None:
        self.end(f"br i1 {condition}, label %{then}, label %{otherwise}{hint}")

    def leave_if(self, condition: str, label: str) -> None:
        """Jumps to a label if a condition holds, which it seldom does."""
        onward = self.new_label()
        self.branch(condition, label, onward, UNLIKELY)
        self.start(onward)

    def switch(self, number: str, default: str, cases: Mapping[int, str]) -> None:
        targets = " ".join(f"i64 {case}, label %{label}" for case, label in cases.items())
        self.end(f"switch i64 {number}, label %{default} [{targets}]")

    def fail(self) -> None:
        self.may_fail = True
        self.jump(FAILURE)

    def new_variable(self, type: str) -> str:
        self._names += 1
        self._variables.append(f"%s{self._names} = alloca {type}")
        return f"%s{self._names}"

    def get(self, variable: str, type: str) -> str:
        return self.emit(f"load {type}, ptr {variable}", 0)

    def set(self, variable: str, type: str, operand: str) -> None:
        self.add(f"store {type} {operand}, ptr {variable}", 0)

    def pointer(self, address: str, offset: int = 0) -> str:
        """Returns the machine's pointer for an address of 32 bits, plus a small offset."""
        assert 0 <= offset < MAX_FIELD_OFFSET
        pointer = self.emit(f"getelementptr i8, ptr %base, i64 {address}", 0)
        return self.emit(f"getelementptr i8, ptr {pointer}, i64 {offset}", 0) if offset else pointer

    def load(self, type: Type, address: str, offset: int, alias: str) -> Value:
        """Reads a value. LLVM may assume that only a store with the same `alias` changes it."""
        operands = []
        for number, at in type.leaves(offset):
            pointer = self.pointer(address, at)
            operand = self.emit(f"load {number.stored}, ptr {pointer}{self._alias(alias)}")
            if number.register == "i1":
                operand = self.emit(f"icmp ne i8 {operand}, 0", 0)
            elif number.stored != number.register:
                widen = "zext" if number.format.isupper() else "sext"
                operand = self.emit(f"{widen} {number.stored} {operand} to i64", 0)
            operands.append(operand)
        return Value(in_registers(type), tuple(operands))

    def store(
        self, type: Type, address: str, offset: int, alias: str, operands: Sequence[str]
    ) -> None:
        for (number, at), operand in zip(type.leaves(offset), operands, strict=True):
            if number.stored != number.register:
                resize = "zext" if number.register == "i1" else "trunc"
                operand = self.emit(f"{resize} {number.register} {operand} to {number.stored}", 0)
            pointer = self.pointer(address, at)
            self.add(f"store {number.stored} {operand}, ptr {pointer}{self._alias(alias)}")

    def _alias(self, name: str) -> str:
        """Returns the metadata of LLVM's type-based alias analysis for a name."""
        kind = self._alias_kind(name)
        self.definitions[f"!{kind - 1} = !{{!{kind}, !{kind}, i64 0}}"] = None
        return f", !tbaa !{kind - 1}"

    def _alias_kind(self, name: str) -> int:
        """Defines a node in the tree of aliases, where "a/b" is a part of "a".

        Its number comes from the name, so that functions which were lowered apart agree on it.
        """
        number, whole = 3 + 2 * (zlib.crc32(name.encode()) >> 3), name.rpartition("/")[0]
        parent = self._alias_kind(whole) if whole else 0
        self.definitions[f'!{number} = !{{!"{number}", !{parent}}}'] = None
        return number

    def call(
        self, callee: Function, operands: Sequence[str], on_failure: str = FAILURE, hint: str = ""
    ) -> tuple[str, ...]:
        """Calls a function and returns its results, or jumps to `on_failure` if it fails."""
        self.callees[callee.name] = None
        self.effects |= callee.effects
        pairs = zip(callee.parameters, operands, strict=True)
        arguments = "".join(f", {type} {operand}" for type, operand in pairs)
        call = f'call {callee.returned} @"{callee.name}"(ptr %base{arguments}){hint}'
        returned = self.emit(call, callee.size if callee.is_inline else 1)
        parts = [
            self.emit(f"extractvalue {callee.returned} {returned}, {index}", 0)
            for index in range(len(callee.results) + callee.may_fail)
        ]
        if callee.may_fail:
            self.may_fail |= on_failure == FAILURE
            self.leave_if(parts.pop(), on_failure)
        return tuple(parts)

    def finish(
        self,
        name: str,
        parameters: Sequence[str],
        results: Sequence[tuple[str, str]],
        is_inline: bool | None,
    ) -> Function:
        """Returns from the present block, and gives the whole function.

        Each of `results` is an LLVM type and an operand.
        """
        types, effects = tuple(type for type, _ in results), frozenset(self.effects)
        function = Function(name, tuple(parameters), types, self.may_fail, effects)
        self._return(function, results)
        function.size = self._size
        function.is_inline = self._size <= _MAX_INLINE_SIZE if is_inline is None else is_inline
        function.body = "\n".join([*self._variables, *self._lines])
        function.callees, function.definitions = tuple(self.callees), tuple(self.definitions)
        return function

    def _return(self, function: Function, results: Sequence[tuple[str, str]]) -> None:
        """Writes the function's one `ret`.

        With the flag merged as a value of its own, LLVM can send an inlined failure straight on to
        the caller's, and so a test of the flag costs nothing.
        """
        if self.may_fail:
            parts, end = [*results, ("i1", "false")], self.new_label()
            variables = [self.new_variable(type) for type, _ in parts]
            for variable, (type, operand) in zip(variables, parts, strict=True):
                self.set(variable, type, operand)
            self.jump(end)
            self.start(FAILURE)
            self.set(variables[-1], "i1", "true")
            self.start(end)
            results = [
                (t, self.get(each, t)) for each, (t, _) in zip(variables, parts, strict=True)
            ]
        returned = "zeroinitializer"
        for index, (type, operand) in enumerate(results):
            text = f"insertvalue {function.returned} {returned}, {type} {operand}, {index}"
            returned = self.emit(text, 0)
        self.end(f"ret {function.returned} {returned}", 0)


def float_operand(value: float) -> str:
    return "0x" + struct.pack(">d", value).hex()


def module_text(
    roots: Iterable[Function], functions: Mapping[str, Function]
) -> tuple[str, list[str]]:
    """Returns a module that defines `roots`, and the names of the functions that it only declares.

    It also defines the inline functions that they call.
    """
    found = {each.name: each for each in roots}
    pending, declared = list(found.values()), []
    definitions, texts = dict.fromkeys(_PRELUDE), []
    for function in pending:  # The list grows meanwhile.
        definitions |= dict.fromkeys(function.definitions)
        texts.append(function.text(with_body=True))
        for name in function.callees:
            if name not in found:
                callee = found[name] = functions[name]
                if callee.is_inline:
                    pending.append(callee)
                else:
                    declared.append(name)
                    texts.append(callee.text(with_body=False))
    return "\n".join([*texts, *definitions]), declared
