"""Plug-ins' libraries. One joins the library proper when it is first included, and stays."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.runtime.external import BUNDLED

if TYPE_CHECKING:
    from oris.server.library.plugins.registry import PluginLibrary, Plugins

_FOLDER = f"{BUNDLED}/plug-ins/"
_SUFFIX = ".ors"


class LibraryNeeded(Exception):
    """Stops an edit, which is checked again once the library is in."""

    def __init__(self, library: "PluginLibrary") -> None:
        self.library = library


def path_of(library: "PluginLibrary") -> str:
    return f"{_FOLDER}{library.name}{_SUFFIX}"


def library_names(included: Iterable[str]) -> list[str]:
    """Those among the paths that a program has included."""
    paths = (path for path in included if path.startswith(_FOLDER))
    return [path.removeprefix(_FOLDER).removesuffix(_SUFFIX) for path in paths]


def find_library(plugins: "Plugins", file: str) -> "PluginLibrary | None":
    name = file.removesuffix(_SUFFIX)
    return plugins.find_library(name) if name != file else None


def source_of(library: "PluginLibrary") -> Source:
    text = f"{library.source}\n{library.topic.declarations()}"
    return Source(library.name + _SUFFIX, text, path_of(library), library=True)


def items_of(library: "PluginLibrary") -> list[tree.Item]:
    items = parse_items(source_of(library))
    for item in items:
        is_global = isinstance(item, tree.VariableDefinition) and (item.static or not item.owner)
        if is_global or isinstance(item, tree.TopBlock):
            raise CompileError(item.span, "a library has no globals and no top-level blocks")
    return items
