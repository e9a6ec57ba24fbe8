"""This module finds what an export may leave out, because the library or an include provides it."""

from oris.server.interp.check.program import Function, Program, Variable, demangle, full_name
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.unparse import unparse_bases, unparse_enum, user_definitions
from oris.server.interp.vm.code import Source
from oris.server.interp.vm.types import LIBRARY_PREFIX
from oris.server.library.catalog import library_items
from oris.server.runtime.external import BUNDLED
from oris.server.runtime.plugin_libraries import library_names
from oris.server.runtime.retired_classes import retired_texts
from oris.server.world.edits.definitions import full_name_of

_FOLDER = f"{BUNDLED}/lib/"  # It has the libraries that a program may include.


class LibraryDiff:
    """A library diff is the difference between a world's program and the libraries that it uses.

    `_built_in` and `_included` have each class's bases, as the built-in library and the included
    files declare them. `_removed` has the included members that users have deleted, and `owners`
    all the owners that the included files define or add to.
    """

    def __init__(
        self, program: Program, files: dict[str, Source], default_addons: bool, as_includes: bool
    ) -> None:
        """Counts the bundled libraries' code as the world's own, unless `as_includes` is set."""
        self._program, self.default_addons = program, default_addons
        self._paths = [path for path in files if as_includes and path.startswith(_FOLDER)]
        with compiling():
            included = [item for path in self._paths for item in parse_items(files[path])]
        self.file_names = [f"{name}.ors" for name in library_names(program.included)]
        self.file_names += [path.removeprefix(_FOLDER) for path in self._paths]
        self._enums = {
            each.name: tuple(value.name for value in each.values)
            for each in included
            if isinstance(each, tree.EnumDefinition)
        }
        self._retired = _retired_in_use(program)
        self._built_in = _bases_in(library_items(default_addons))
        self._included = _bases_in(included)
        members = {
            (full_name_of(each), type(each)): None
            for each in included
            if isinstance(each, tree.FunctionDefinition | tree.VariableDefinition)
        }
        current = [each for each in program.definitions() if not each.node.span.source.library]
        present = {(full_name(each.key), type(each.node)) for each in current}
        self._removed = [name for name, kind in members if (name, kind) not in present]
        self.owners = {name.rpartition("::")[0] for name, _ in members} | self._included.keys()

    def is_own(self, definition: Function | Variable) -> bool:
        """Returns whether an export must write a definition, since no library provides it.

        That includes the members of a class that a later library has dropped, unless the program
        has overridden them.
        """
        source = definition.node.span.source
        if source.library and definition.owner in self._retired:
            key = definition.owner, demangle(definition.name)
            is_function = isinstance(definition, Function)
            return not (self._program.function(key) if is_function else self._program.variable(key))
        return not (source.library or source.path in self._paths)

    def include_lines(self) -> list[str]:
        return [f'include "{name}";' for name in self.file_names]

    def removal_lines(self) -> list[str]:
        return [f"delete {name.removesuffix('()')};" for name in self._removed]

    def enum_lines(self) -> list[str]:
        enums = self._program.enums.items()
        changed = [name for name, each in enums if each.values != self._enums.get(name)]
        return [unparse_enum(self._program, name) for name in changed]

    def class_lines(self, key: str) -> list[str]:
        """Returns the lines that declare a class.

        A library's class exists already, so if it has gained bases, all its ancestors are declared
        before it.
        """
        line, declared = self._class_line(key), self._program.classes[key]
        is_given = declared.node.span.source.library or key in self._included
        return [*map(self._class_line, declared.ancestors[::-1])] if line and is_given else [line]

    def _class_line(self, key: str) -> str:
        """Returns a class's declaration, or "" if a library provides it with these same bases."""
        program, name = self._program, demangle(key)
        declared = program.classes[key]
        if key.startswith(LIBRARY_PREFIX):
            return unparse_bases(program, key) if key in self._retired else ""
        given = (self._built_in if declared.node.span.source.library else self._included).get(name)
        if given is not None and {"Object", *given} >= set(map(demangle, declared.bases)):
            return ""
        return unparse_bases(program, key)


def _retired_in_use(program: Program) -> set[str]:
    """Returns the classes that a stored world still uses, though the library has dropped them."""
    texts = retired_texts(program)
    keys = {key for key, each in program.classes.items() if each.node.span.source.text in texts}
    compiled = *program.compiled.values(), *program.initialisers.values()
    used = {name for each in compiled for name in each.mentions}
    return keys & (used | {each.owner for each in user_definitions(program)})


def _bases_in(items: list[tree.Item]) -> dict[str, set[str]]:
    bases: dict[str, set[str]] = {}
    for item in items:
        if isinstance(item, tree.ClassDefinition):
            bases.setdefault(item.name, set()).update(base.name for base in item.bases)
    return bases
