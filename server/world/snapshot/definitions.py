"""This module stores the program as source texts and the positions of its definitions in them."""

from collections.abc import Container
from typing import Literal, Self

from msgspec import Struct

from oris.server.interp.check.program import Program, Variable
from oris.server.interp.compiler import compiling
from oris.server.interp.edit import Edit
from oris.server.interp.portable.type_data import TypeData, decode_type, encode_type
from oris.server.interp.restore import restore_members, restore_types
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.unparse import (
    nodes_of,
    unparse_bases,
    unparse_enum,
    unparse_member,
    user_definitions,
)
from oris.server.interp.vm.code import Source
from oris.server.interp.vm.types import LIBRARY_PREFIX
from oris.server.runtime.installer import WorldCompileContext
from oris.server.world.edits.definitions import item_finder
from oris.server.world.subsystems import Subsystems


class StoredSource(Struct):
    """A stored source is one text, with its name and its author."""

    name: str
    text: str  # The text is empty for the library, since each engine has its own.
    path: str
    author: int
    trusted: bool
    library: bool

    @classmethod
    def of(cls, source: Source) -> Self:
        text = "" if source.library else source.text
        return cls(source.name, text, source.path, source.author, source.trusted, source.library)

    def source(self) -> Source:
        return Source(self.name, self.text, self.path, self.author, self.trusted, self.library)


class StoredProgram(Struct):
    """A stored program has what is needed to compile the same definitions again."""

    enums: list[str]  # Each is its definition's text.
    classes: list[tuple[str, list[str]]]  # Each has its key and those of its bases.
    places: list[tuple[int, int]]  # Each definition has a source, and an offset in its text.
    inferred: list[tuple[str, str, TypeData]]  # Each `def` has an owner, a name and a type.
    included: list[str]  # The paths of the files that are not to be included again.


class SourceTable:
    """A source table numbers the texts that a snapshot refers to, so that each is stored once."""

    def __init__(self) -> None:
        self._numbers: dict[Source, int] = {}

    def number(self, source: Source) -> int:
        return self._numbers.setdefault(source, len(self._numbers))

    def data(self) -> list[StoredSource]:
        return [*map(StoredSource.of, self._numbers)]


def _own_classes(program: Program) -> list[str]:
    return [key for key in program.classes if not key.startswith(LIBRARY_PREFIX)]


def program_text(program: Program) -> list[str]:
    """Returns the program's canonical text, which does not depend on where it was written."""
    enums = [unparse_enum(program, name) for name in program.enums]
    classes = [unparse_bases(program, key) for key in _own_classes(program)]
    return ["\n".join(enums + classes), *map(unparse_member, user_definitions(program))]


def save_program(program: Program, sources: SourceTable) -> StoredProgram:
    members = user_definitions(program)
    nodes = [node for each in members for node in nodes_of(each)]
    inferred = [m for m in members if isinstance(m, Variable) and not m.node.variable.type]
    return StoredProgram(
        enums=[unparse_enum(program, name) for name in program.enums],
        classes=[(key, list(program.classes[key].bases)) for key in _own_classes(program)],
        places=[(sources.number(node.span.source), node.span.start) for node in nodes],
        inferred=[(*each.key, encode_type(each.type)) for each in inferred],
        included=list(program.included),
    )


class _RestoreContext(WorldCompileContext):
    """This context knows instances by name alone, since they are restored after their classes."""

    def __init__(self, systems: Subsystems, alive: Container[str]) -> None:
        super().__init__(systems)
        self.alive = alive

    def instance_status(self, instance: str) -> Literal["unborn", "alive", "deleted"]:
        return "deleted" if "." in instance and instance not in self.alive else "alive"


def restore_program(
    systems: Subsystems, data: StoredProgram, sources: list[Source], alive: Container[str]
) -> Edit:
    """Compiles and links a stored program. `alive` has the keys of the instances that exist."""
    program, item_at = systems.env.program, item_finder()
    bases = dict(data.classes)
    types = "\n".join([*data.enums, *(f"class {key} {{ }}" for key in bases)])
    with compiling():
        restore_types(program, parse_items(Source("<classes>", types)), bases)
        items = [item_at(sources[number], start) for number, start in data.places]
    program.included.clear()
    program.included.update(dict.fromkeys(data.included, True))
    inferred = {(owner, name): decode_type(type) for owner, name, type in data.inferred}
    edit = restore_members(program, _RestoreContext(systems, alive), items, inferred)
    systems.env.linker.link(edit)
    return edit
