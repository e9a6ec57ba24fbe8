"""This module gathers the operations, and says how each instruction's operands reach its own."""

from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple, Protocol

from oris.server.interp.vm.instructions import SPECS
from oris.server.interp.vm.marshalling import from_words, parameters_of, to_words
from oris.server.interp.vm.operations import (  # noqa: F401
    arrays,
    maps,
    members,
    numbers,
    objects,
    texts,
)
from oris.server.interp.vm.operations.table import IMMEDIATES, OPERATIONS, Operation
from oris.server.interp.vm.routine import FIRST_OPERATION
from oris.server.kernel.ir import Builder, Value
from oris.server.kernel.records import Buffer, type_of
from oris.server.kernel.types import Tuple

_RUN: Final = type_of(Buffer[int])


class Access(NamedTuple):
    """An access is one word of an instruction's `reads` or `writes`, such as "ia" or "fb*d"."""

    letter: str  # It names the file, or is "v" or "k" where that depends on a type.
    operand: str
    width: int  # It is 0 where it depends on the instruction.


def _accesses(words: str) -> tuple[Access, ...]:
    def width(word: str) -> int:
        _, _, count = word.partition("*")
        return 0 if word[0] in "vk" or count.isalpha() else int(count or 1)

    return tuple(Access(word[0], word[1], width(word)) for word in words.split())


class Handler(NamedTuple):
    """A handler is an operation for one shape of operands, and is one case of the interpreter."""

    operation: Operation
    reads: tuple[tuple[str, int], ...]  # Each is an operand and a width.
    writes: tuple[tuple[str, int], ...]
    width: int
    jumps: bool
    compares: bool  # It jumps if its result equals c, and not just if that is true.


class Operands(Protocol):
    """Operands are where one tier keeps an instruction's words."""

    def read(self, operand: str, offset: int) -> str: ...

    def write(self, operand: str, offset: int, word: str) -> None: ...

    def run(self, operand: str) -> str:
        """Returns the address of a buffer that has all the words which the instruction reads."""

    def immediate(self, name: str) -> str:
        """Returns the word of `constant`, `flag` or `place`."""


READS: Final = {name: _accesses(spec.reads) for name, spec in SPECS.items()}
WRITES: Final = {name: _accesses(spec.writes) for name, spec in SPECS.items()}


def _handler(name: str, width: int) -> Handler:
    found = OPERATIONS[name]
    if found.uses_frame:
        return Handler(found, (), (), 0, False, False)
    reads, writes = (
        tuple(
            (each.operand, each.width or (3 if each.letter == "k" else width))
            for each in table[name]
        )
        for table in (READS, WRITES)
    )
    has_width = any(each.width == 0 for each in READS[name] + WRITES[name])
    jumps, compares = SPECS[name].d == "target", name.startswith("jump_")
    return Handler(found, reads, writes, width if has_width else 0, jumps, compares)


# These are by an instruction's name and its width. Instructions that do the same share a handler.
HANDLERS: Final = {
    (name, width): _handler(name, width)
    for name in SPECS
    if name in OPERATIONS
    for width in (1, 2, 3)
}
NUMBERS: Final = {
    each: at for at, each in enumerate(dict.fromkeys(HANDLERS.values()), FIRST_OPERATION)
}


def emit_operation(
    builder: Builder,
    handler: Handler,
    function: Callable[..., Any],
    operands: Operands,
    call: Callable[[Sequence[Value]], Value],
) -> str | None:
    """Reads an instruction's operands, has `call` apply its function, and writes the results.

    For a conditional jump it returns the condition under which that is taken.
    """
    declared, reads = parameters_of(function), iter(handler.reads)
    arguments = {name: Value(type) for name, type in declared.types.items()}
    for name, type in declared.passed().items():
        if name in IMMEDIATES:
            words = [str(handler.width) if name == "width" else operands.immediate(name)]
        elif type == _RUN:
            words = [operands.run(next(reads)[0])]
        else:
            operand, width = next(reads)
            words = [operands.read(operand, offset) for offset in range(width)]
        arguments[name] = from_words(builder, type, words)
    result = call([*arguments.values()])
    words = to_words(builder, result)
    is_split = len(handler.writes) + handler.jumps > 1 and isinstance(result.type, Tuple)
    parts = result.type.items if isinstance(result.type, Tuple) and is_split else [result.type]
    for (operand, width), part in zip(handler.writes, parts, strict=False):
        for offset, word in enumerate(words[: min(width, len(part.scalars))]):
            operands.write(operand, offset, word)
        del words[: len(part.scalars)]
    if not handler.jumps:
        return None
    wanted = operands.immediate("flag") if handler.compares else "1"
    return builder.emit(f"icmp eq i64 {words[-1]}, {wanted}")
