"""This package has the bundled bridges to files, sockets, programs, Prolog and Java.

Each bridge is a plug-in like any other, and is imported when a world includes it.
"""

from importlib import resources

BUNDLED_LIBRARIES = ("files", "streams", "sockets", "pipes", "bridged", "prolog", "java")

# This limits one file, line or answer, since each is journalled and becomes a string in the world.
MAX_BYTES = 16 << 20


def source(name: str) -> str:
    """Returns the oRis text of a bundled library."""
    return (resources.files(__name__) / f"{name}.ors").read_text(encoding="utf-8")
