"""This module compiles the texts that worlds open with once, for all the worlds of a process.

Definitions and bytecode hold nothing of any world. What the compiler makes of a text depends only
on the program so far, and on its context's answers. So a world that has taken the same steps, and
whose context gives the same answers, copies the tables that an earlier one ended with. Settings are
applied after that, since each run of a sweep has its own.
"""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from itertools import accumulate
from typing import Final, NamedTuple

from msgspec.structs import replace

from oris.server.interp.check.program import Program
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.class_resolver import ClassResolver, ResolvedClass
from oris.server.interp.compiler import compile_edit, compiling
from oris.server.interp.edit import Edit, RunCode
from oris.server.interp.preprocessor import CompileContext, DeclaredNative, InstanceStatus
from oris.server.interp.syntax import tree
from oris.server.interp.vm.code import Source

# These bound what is kept to some tens of megabytes.
MAX_COMPILATIONS: Final = 32
MAX_CHARACTERS: Final = 500_000


class Library:
    """A library is parsed text that many programs begin with."""

    def __init__(self, items: list[tree.Item]) -> None:
        self.items = items


class _Answers(NamedTuple):
    """These are the questions that the compiler has asked of a context, with the answers."""

    includes: list[tuple[tree.Include, Hashable]]
    statuses: dict[str, InstanceStatus]
    natives: dict[str, DeclaredNative]

    def hold_in(self, context: CompileContext) -> bool:
        """Asks another context the same, so that its world also reads the included files."""
        return (
            all(_key_of(context.read_include(node)) == key for node, key in self.includes)
            and all(context.instance_status(each) == was for each, was in self.statuses.items())
            and all(context.find_native(name) == was for name, was in self.natives.items())
        )


class _RecordingContext:
    def __init__(self, context: CompileContext) -> None:
        self._context = context
        self.answers = _Answers([], {}, {})

    def read_include(self, node: tree.Include) -> Source:
        source = self._context.read_include(node)
        self.answers.includes.append((node, _key_of(source)))
        return source

    def instance_status(self, instance: str) -> InstanceStatus:
        return self.answers.statuses.setdefault(instance, self._context.instance_status(instance))

    def find_native(self, name: str) -> DeclaredNative:
        return self.answers.natives.setdefault(name, self._context.find_native(name))


class Compilation:
    """A compilation is one step of opening a world: what it depended on, and what it gave."""

    def __init__(
        self, program: Program, context: CompileContext, texts: Sequence[Source | Library]
    ) -> None:
        self._numbered, recording = _numbered(program), _RecordingContext(context)
        parsed = [each.items if isinstance(each, Library) else each for each in texts]
        self.edit = compile_edit(program, recording, parsed)
        self.classes = ClassResolver(program).resolve(self.edit.classes)
        self._answers, self._result = recording.answers, Program()
        self._result.copy_from(program)
        sources = {*self.edit.files, *(each for each in texts if isinstance(each, Source))}
        self.size = sum(len(each.text) for each in sources)

    def repeat(self, program: Program, context: CompileContext) -> bool:
        """Gives a program the result if compiling would, and tells whether it has."""
        with compiling():
            is_same = _numbered(program) == self._numbered and self._answers.hold_in(context)
        if is_same:
            program.copy_from(self._result)
        return is_same


_compilations: Final[dict[Hashable, Compilation]] = {}  # The most recently used is last.


class Opening:
    """An opening takes one program through its first edits, and reuses what other worlds made."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._latest: Compilation | None = None
        # The program's version after `_latest`. Any other means that it has had its own edit.
        self._version = 0

    def compile(
        self,
        context: CompileContext,
        texts: Sequence[Source | Library],
        settings: Sequence[VariableSetting],
    ) -> tuple[Edit, Mapping[str, ResolvedClass]]:
        """Does what `compile_edit` does, and also returns the edit's classes."""
        program, found = self._program, self._compilation_of(context, texts)
        edit = copy(found.edit)
        if not settings:
            return edit, found.classes
        usual = {compiled.code: key for key, compiled in program.initialisers.items()}
        rebuilt = compile_edit(program, context, [], settings).classes
        edit.effects = [
            replace(each, code=program.initialisers[usual[each.code]].code)
            if isinstance(each, RunCode) and each.code in usual
            else each
            for each in edit.effects
        ]
        return edit, found.classes | ClassResolver(program).resolve(rebuilt)

    def _compilation_of(
        self, context: CompileContext, texts: Sequence[Source | Library]
    ) -> Compilation:
        program, key = self._program, (self._latest, *map(_key_of, texts))
        is_shared = program.journal.version == self._version  # It has had no edit of its own.
        found = _compilations.pop(key, None) if is_shared else None
        if found is None or not found.repeat(program, context):
            found = Compilation(program, context, texts)
        if is_shared:
            _keep(key, found)
        self._latest, self._version = found, program.journal.version
        return found


def _keep(key: Hashable, compilation: Compilation) -> None:
    if compilation.size <= MAX_CHARACTERS:
        _compilations[key] = compilation
    kept = [*_compilations.items()][::-1]
    for count, size in enumerate(accumulate(each.size for _, each in kept)):
        if count >= MAX_COMPILATIONS or size > MAX_CHARACTERS:
            _compilations.pop(kept[count][0], None)


def _key_of(text: Source | Library) -> Hashable:
    return tuple(vars(text).values()) if isinstance(text, Source) else text


def _numbered(program: Program) -> list[list[object]]:
    """Returns the numbered symbols. The linker numbers some, and bytecode depends on those."""
    return [table.items.copy() for table in program.numbers.tables().values()]
