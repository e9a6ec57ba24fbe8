"""An accepted edit: what the linker must install, and what must then happen, in order."""

from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec import Struct

from oris.server.interp.check.program import Function, Key, Variable
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm.code import Code, Source


class RunCode(Struct, frozen=True):
    """A top-level block or an initialiser."""

    code: Code
    span: Span
    instance: str = ""  # Whose code it is.
    at_once: bool = True


class SetOwnMethod(Struct, frozen=True):
    """One instance gains a method, or loses it."""

    span: Span
    instance: str
    name: str
    selector: int = -1
    code: Code | None = None


class SetOwnAttribute(Struct, frozen=True):
    """One instance gains an attribute, or loses it."""

    span: Span
    instance: str
    name: str
    member: int | None = None


class InitNewAttributes(Struct, frozen=True):
    """The moment when live instances initialise the attributes that their classes gained."""


Effect: TypeAlias = RunCode | SetOwnMethod | SetOwnAttribute | InitNewAttributes
_Definition: TypeAlias = Function | Variable


@dataclass
class Edit:
    effects: list[Effect] = field(default_factory=list)
    recompiled: set[Key] = field(default_factory=set)  # Functions with new code, or removed.
    classes: set[str] = field(default_factory=set)  # Those whose tables must be made again.
    globals_changed: bool = False
    has_blocks: bool = False
    redefined: set[str] = field(default_factory=set)  # Titles, for the mains that died in them.
    # Each definition that it makes or removes, before and after.
    replaced: list[tuple[_Definition | None, _Definition | None]] = field(default_factory=list)
    # The variables that it removes, retypes or gives another initialiser, as they were.
    reset: list[Variable] = field(default_factory=list)
    files: list[Source] = field(default_factory=list)  # Those that it read.
    notes: list[str] = field(default_factory=list)  # What a restored program could not keep.
