"""This module defines code objects, their sources and debug data, natives and run-time errors."""

from collections.abc import Callable
from typing import Final, TypeAlias

from msgspec import Struct

from oris.server.interp.vm.types import VOID, Type


class Fault(Exception):
    """A fault is a run-time error of an oRis program. It ends one flow."""


class BudgetExceeded(Fault):
    """This fault says that a budget is spent. Code that causes it repeatedly is withdrawn."""


class Source:
    """A source is one text of oRis, with its name and its author."""

    def __init__(
        self,
        name: str,
        text: str,
        path: str = "",
        author: int = 0,
        trusted: bool = True,
        library: bool = False,
    ) -> None:
        self.name = name  # The name that errors show.
        self.text = text
        self.author = author  # A user's number, or 0 for the world's own files.
        self.trusted = trusted  # The author is the host.
        self.library = library  # It is the library's or the engine's own text, not a program's.
        self.path = path  # Its name in the content store, if it is a file.


# A program has very many of these two, and they form no cycle, so Python's collector skips them.


class Site(Struct, eq=False, gc=False):
    """A site says where an instruction came from, and holds its stack map."""

    source: Source
    line: int
    hidden: bool  # The code is the engine's, and `that` and stack traces skip it.
    live_refs: int  # A bit for each reference register in use before it runs.


class LocalVariable(Struct, eq=False, gc=False):
    """A local variable names a register, for debuggers.

    It holds a value before each instruction from the address `start` up to `end`.
    """

    name: str
    type: Type
    register: int
    start: int
    end: int


class Native:
    """A native is the implementation behind an oRis signature: kernel code, or Python.

    It returns, waits, or makes a tail call. It belongs to no world.
    """


# This runs a native that is written in Python, in one world. The arguments start at the addresses
# of an int, a float and a reference, and it leaves its result at one of those.
PythonCall: TypeAlias = Callable[[int, int, int], None]


class Code:
    """A code object is one function's bytecode. An edit makes another, and never changes one.

    Worlds that open the same text share it.

    `handlers` has the addresses of each `attempt` block. After an error in [start, end), the flow
    resumes at `end`.
    """

    def __init__(self, name: str, parameters: list[Type], result: Type) -> None:
        self.name = name
        self.parameters = parameters  # The receiver first, if there is one.
        self.result = result
        self.instructions: list[int] = []
        self.sites: list[Site] = []
        self.locals: list[LocalVariable] = []  # For debuggers.
        self.int_constants: list[int] = []
        self.float_constants: list[float] = []
        self.constants: list[object] = []  # Strings, types, and the code of `start` blocks.
        # The type of the array or map that each NEXT, PUSH, GET_ENTRY or SET_ENTRY works on.
        self.containers: dict[int, Type] = {}  # By address.
        self.int_registers = 0  # These three are the size of its frame.
        self.float_registers = 0
        self.ref_registers = 0
        self.has_this = False  # Its first reference register holds an instance.
        self.is_block = False  # It is a block or a prompt's expression, which has no callers.
        self.removes_this = False  # It builds or destroys `this`, which goes if it is cut short.
        self.handlers: list[tuple[int, int]] = []
        self.author = 0  # The user who pays for running it. It is set before the code first runs.
        self.native: Native | None = None
        # A native may assign an attribute of the argument in this reference register. If that
        # argument has reflex links, the machine calls `watched`, a wrapper that fires them.
        self.watched_argument = -1
        self.watched: Code | None = None
        # If this code came from a snapshot, the present compiler's code for the same function.
        self.current_version: Code | None = None


ENGINE_SOURCE: Final = Source("<engine>", "", library=True)  # The source of synthetic code.
IDLE: Final = Code("", [], VOID)  # A flow's code between two runs of `main`, or after its end.
