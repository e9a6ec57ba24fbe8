"""This module keeps the classes that the library has dropped, for worlds stored with them."""

from oris.server.interp.check.program import Program
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.runtime.installer import Installer

_NAME = "<retired>"  # The retired classes' sources have this name.


def install_retired(installer: Installer, texts: list[str]) -> None:
    """Installs the classes as library code, so that a program's own names still hide them."""
    for text in texts:
        with compiling():
            items = parse_items(Source(_NAME, text, library=True))
        installer.install([items])


def retired_texts(program: Program) -> list[str]:
    """Returns the source of the retired classes that a program has."""
    sources = dict.fromkeys(each.node.span.source for each in program.classes.values())
    return [each.text for each in sources if each.library and each.name == _NAME]
