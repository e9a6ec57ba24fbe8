"""This module describes a compiled edit: what the linker installs, and what then runs."""

from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec import Struct

from oris.server.interp.check.program import Function, Key, Variable
from oris.server.interp.syntax.diagnostics import Span
from oris.server.interp.vm.code import Code, Source


class RunCode(Struct, frozen=True):
    """This effect runs a top-level block or a variable's initialiser."""

    code: Code
    span: Span
    instance: str = ""  # The instance that the code belongs to, if any.
    at_once: bool = True  # False for a `start` block, which becomes a flow of its own.


class SetOwnMethod(Struct, frozen=True):
    """This effect gives one instance a method of its own, or removes it if `code` is None."""

    span: Span
    instance: str
    name: str
    selector: int = -1  # The method's number, or -1 for a removal.
    code: Code | None = None


class SetOwnAttribute(Struct, frozen=True):
    """This effect gives one instance an attribute of its own, or removes it if `member` is None."""

    span: Span
    instance: str
    name: str
    member: int | None = None


class InitNewAttributes(Struct, frozen=True):
    """This effect has live instances initialise the attributes that their classes gained."""


Effect: TypeAlias = RunCode | SetOwnMethod | SetOwnAttribute | InitNewAttributes
_Definition: TypeAlias = Function | Variable


@dataclass
class Edit:
    """An edit is the compiler's output: what changed in the program, and the effects to apply."""

    effects: list[Effect] = field(default_factory=list)
    recompiled: set[Key] = field(default_factory=set)  # Functions with new code, or removed.
    classes: set[str] = field(default_factory=set)  # The classes that must be linked again.
    global_owners: set[str] = field(default_factory=set)  # It changes globals of these owners.
    # What each type that it adds, changes or removes had before, or None if the type is new.
    earlier_bases: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    earlier_enums: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    dropped_settings: dict[Key, str] = field(default_factory=dict)
    has_blocks: bool = False  # It has a top-level `execute` or `start`.
    # The full names of the functions that it changes. A `main` that failed in one is restarted.
    redefined: set[str] = field(default_factory=set)
    # Each definition that the edit makes, replaces or removes, before and after.
    replaced: list[tuple[_Definition | None, _Definition | None]] = field(default_factory=list)
    # The variables that the edit removes, retypes or gives another initialiser, as they were.
    reset: list[Variable] = field(default_factory=list)
    files: list[Source] = field(default_factory=list)  # The files that the edit read.
    notes: list[str] = field(default_factory=list)  # What a restored program could not keep.
