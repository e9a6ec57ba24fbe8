"""Compiled code, the texts that it came from, and the natives that stand in for it."""

from typing import TYPE_CHECKING, Final

from librt.vecs import vec
from mypy_extensions import i64

from oris.server.interp.vm.types import VOID, Type

if TYPE_CHECKING:
    from oris.server.interp.vm.flow import Flow


class Fault(Exception):
    """A run-time error: it ends one flow."""


class BudgetExceeded(Fault):
    """A budget is spent. Code that does this again and again is withdrawn."""


class Source:
    def __init__(
        self,
        name: str,
        text: str,
        path: str = "",
        author: int = 0,
        trusted: bool = True,
        library: bool = False,
    ) -> None:
        self.name = name  # As errors show it.
        self.text = text
        self.author = author  # A user's number, or 0 for the world's own files.
        self.trusted = trusted  # The author is the host.
        self.library = library
        self.path = path  # Its name in the content store, if it is a file.


class Site:
    """Where an instruction came from."""

    def __init__(self, source: Source, line: i64, hidden: bool, live_refs: int) -> None:
        self.source = source
        self.line = line
        self.hidden = hidden  # The engine's own work, which `that` and call stacks look through.
        self.live_refs = live_refs  # A bit for each reference register in use before it runs.


class LocalVariable:
    """A named variable, which holds a value before each instruction from `start` up to `end`."""

    def __init__(self, name: str, type: Type, register: i64, start: i64, end: i64) -> None:
        self.name = name
        self.type = type
        self.register = register
        self.start = start
        self.end = end


class Native:
    """Python behind an oRis signature. It returns, waits, or hands its window to other code."""

    def call(self, flow: "Flow", i: i64, f: i64, r: i64) -> None:
        """The arguments start at flow.ints[i], flow.floats[f] and flow.refs[r]; so does the
        result.
        """
        raise NotImplementedError


class Code:
    """A function's micro-instructions. Once made it never changes; an edit makes another."""

    def __init__(self, name: str, parameters: list[Type], result: Type) -> None:
        self.name = name
        self.parameters = parameters  # The receiver first, if there is one.
        self.result = result
        self.instructions = vec[i64]()
        self.sites: list[Site] = []
        self.locals: list[LocalVariable] = []  # For debuggers.
        self.int_constants = vec[i64]()
        self.float_constants = vec[float]()
        self.constants: list[object] = []  # Strings, types, and the code of `start` blocks.
        self.int_registers: i64 = 0
        self.float_registers: i64 = 0
        self.ref_registers: i64 = 0
        self.has_this = False  # Its first reference register holds an instance.
        self.is_block = False  # It is no function: nothing calls it by name.
        self.removes_this = False  # It builds or destroys `this`, so an abort removes `this`.
        self.handlers: list[tuple[int, int]] = []  # An error in [start, end) goes on at end.
        self.author: i64 = 0  # The user who pays for running it, once it has been examined.
        self.checked_epoch: i64 = 0
        self.native: Native | None = None
        # A native that assigns a watchable attribute of the argument in that reference register
        # is called through `watched` while the argument has reflex links.
        self.watched_argument: i64 = -1
        self.watched: Code | None = None
        # Code from a snapshot may be an earlier compiler's version of this other code.
        self.current_version: Code | None = None

    def set_words(self, instructions: list[int], ints: list[int], floats: list[float]) -> None:
        """Here and elsewhere, because mypyc leaks a `vec` that uncompiled code assigns."""
        self.instructions = vec[i64](instructions)
        self.int_constants = vec[i64](ints)
        self.float_constants = vec[float](floats)


ENGINE_SOURCE: Final = Source("<engine>", "", library=True)  # The source of synthetic code.
IDLE: Final = Code("", [], VOID)  # Of a flow that is between two runs of `main`, or has ended.
