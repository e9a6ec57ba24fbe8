"""The bundled bridges. Each is a plug-in like any other, imported when a world includes it."""

from importlib import resources

BUNDLED_LIBRARIES = ("files", "streams", "sockets", "pipes", "bridged", "prolog", "java")

# Of one file, line or answer. Each is journalled, and becomes a string of the world's.
MAX_BYTES = 16 << 20


def source(name: str) -> str:
    return (resources.files(__name__) / f"{name}.ors").read_text(encoding="utf-8")
