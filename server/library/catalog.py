"""This module finds the topics of natives, and parses the oRis source of the standard library."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.resources import files

from oris.server.interp.precompiled import Library
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.runtime.topic import Topic

_PACKAGES = ("oris.server.library", "oris.server.library.spatial", "oris.server.library.effects")
# This order numbers the natives and arranges the manual. Other topics follow, in order of name.
_ORDER = """
    console data math random string vector container object collection region reflection json edit
    errand flow lock message reflex pose motion shape perception contact clearance grid layer user
    animation surface light particles sound pad headset
"""


def _find_topics() -> list[Topic]:
    """Imports each module of the library's packages, and returns their `topic` variables."""
    names = [
        module.name
        for package in _PACKAGES
        for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
        if not module.ispkg
    ]
    found = filter(None, (getattr(import_module(name), "topic", None) for name in names))
    ranks = {name: rank for rank, name in enumerate(_ORDER.split())}
    return sorted(found, key=lambda topic: (ranks.get(topic.name, len(ranks)), topic.name))


TOPICS = _find_topics()


def library_source(name: str) -> Source:
    """Returns one of the oRis files in `assets/lib`."""
    text = (files("oris.assets") / "lib" / name).read_text(encoding="utf-8")
    return Source(name, text, library=True)


@cache
def standard_library(default_addons: bool) -> Library:
    """Returns the standard library: its oRis files, and a declaration of each native."""
    addons = ["addons.ors"] if default_addons else []
    sources = map(library_source, ["core.ors", "effects.ors", *addons])
    natives = Source("<natives>", "\n".join(topic.declarations() for topic in TOPICS), library=True)
    items = [item for source in (*sources, natives) for item in parse_items(source)]
    return Library(items)


def library_items(default_addons: bool) -> list[tree.Item]:
    return standard_library(default_addons).items
