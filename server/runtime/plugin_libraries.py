"""This module defines plug-ins' libraries. One is installed when first included, and stays."""

from collections.abc import Iterable

from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.runtime.external import BUNDLED
from oris.server.runtime.topic import Topic

_FOLDER = f"{BUNDLED}/plug-ins/"
_SUFFIX = ".ors"


class IncludableLibrary:
    """An includable library has natives and oRis code, which `include "NAME.ors"` brings in."""

    def __init__(self, name: str, source: str) -> None:
        self.name = name
        self.source = source  # This is the text of its oRis code.
        self.topic = Topic(name, name)
        self.path = f"{_FOLDER}{name}{_SUFFIX}"

    def full_source(self) -> Source:
        """Returns the oRis code, followed by the declarations of the natives."""
        text = f"{self.source}\n{self.topic.declarations()}"
        return Source(self.name + _SUFFIX, text, self.path, library=True)

    def parse(self) -> list[tree.Item]:
        items = parse_items(self.full_source())
        for item in items:
            is_global = isinstance(item, tree.VariableDefinition) and (
                item.static or not item.owner
            )
            if is_global or isinstance(item, tree.TopBlock):
                raise CompileError(item.span, "a library has no globals and no top-level blocks")
        return items


class LibraryNeeded(Exception):
    """This exception stops an edit, which is checked again once the library is installed."""

    def __init__(self, library: IncludableLibrary) -> None:
        self.library = library


def library_names(included: Iterable[str]) -> list[str]:
    """Returns the names of the libraries among the paths that a program has included."""
    paths = (path for path in included if path.startswith(_FOLDER))
    return [path.removeprefix(_FOLDER).removesuffix(_SUFFIX) for path in paths]
