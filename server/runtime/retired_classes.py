"""Classes that the library once had. A world that was stored with them keeps them as text."""

from oris.server.interp.check.program import Program
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.runtime.installer import Installer

_NAME = "<retired>"


def install_retired(installer: Installer, texts: list[str]) -> None:
    """They join the library, so a program's own names hide them as they always did."""
    for text in texts:
        with compiling():
            items = parse_items(Source(_NAME, text, library=True))
        installer.install([items])


def retired_texts(program: Program) -> list[str]:
    sources = dict.fromkeys(each.node.span.source for each in program.classes.values())
    return [each.text for each in sources if each.library and each.name == _NAME]
