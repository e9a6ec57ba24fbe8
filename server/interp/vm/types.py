"""This module defines the types of oRis values, and the register file in which each lives."""

from typing import Final

# These number the three register files. Lists with an entry for each file have this order.
INTS: Final = 0
FLOATS: Final = 1
REFS: Final = 2

LIBRARY_PREFIX: Final = "@"  # This starts the library's names, so no program's can collide.


class Type:
    """A type describes oRis values. Types are interned, so compare them with `is`.

    `kind` is the family, such as "array", "map", "class", "enum" or "vector", and `file` is the
    register file that holds the values. A type that has no element or no key has itself as its
    `element` or `key`. `depth` is how deeply it nests containers: 2 for `int[][]`.
    """

    def __init__(
        self,
        kind: str,
        name: str,
        file: int,
        width: int,
        element: "Type | None" = None,
        key: "Type | None" = None,
    ) -> None:
        self.kind = kind
        self.name = name
        self.file = file
        self.width = width  # How many registers a value takes.
        self.element: Type = self if element is None else element
        self.key: Type = self if key is None else key
        self.is_container = element is not None
        self.depth: int = 0 if element is None else element.depth + 1

    def __repr__(self) -> str:
        return self.name.replace(LIBRARY_PREFIX, "")


_interned: Final[dict[tuple[str, str, Type | None, Type | None], Type]] = {}


def _intern(
    kind: str, name: str, file: int, width: int, element: Type | None, key: Type | None
) -> Type:
    return _interned.setdefault(
        (kind, name, element, key), Type(kind, name, file, width, element, key)
    )


def array_of(element: Type) -> Type:
    return _intern("array", f"{element.name}[]", REFS, 1, element, None)


def map_of(key: Type, element: Type) -> Type:
    return _intern("map", f"map<{key.name}, {element.name}>", REFS, 1, element, key)


def class_type(name: str) -> Type:
    return _intern("class", name, REFS, 1, None, None)


def enum_type(name: str) -> Type:
    return _intern("enum", name, INTS, 1, None, None)


VOID: Final = Type("void", "void", INTS, 0)
INT: Final = Type("int", "int", INTS, 1)
BOOL: Final = Type("bool", "bool", INTS, 1)
FLOAT: Final = Type("float", "float", FLOATS, 1)
VEC2: Final = Type("vector", "vec2", FLOATS, 2)
VEC3: Final = Type("vector", "vec3", FLOATS, 3)
BOUNDED: Final = Type("bounded", "bounded", FLOATS, 3)  # The value, then its low and high ends.
STRING: Final = Type("string", "string", REFS, 1)
NONE_TYPE: Final = Type("class", "NONE", REFS, 1)  # The type of the literal NONE.
OBJECT: Final = class_type("Object")

# In the library's signatures, these stand for the receiver's element type and key type.
ELEMENT: Final = Type("variable", "T", REFS, 1)
KEY: Final = Type("variable", "K", REFS, 1)

BUILT_IN: Final = {
    each.name: each for each in (VOID, INT, BOOL, FLOAT, VEC2, VEC3, BOUNDED, STRING)
}


def specialise(generic: Type, receiver: Type) -> Type:
    """Returns `generic`, with T and K taken from the container type `receiver`."""
    if generic is ELEMENT:
        return receiver.element
    if generic is KEY:
        return receiver.key
    if generic.kind == "array":
        return array_of(specialise(generic.element, receiver))
    if generic.kind == "map":
        return map_of(specialise(generic.key, receiver), specialise(generic.element, receiver))
    return generic


def receiver_of(owner: str, library_owner: str) -> list[Type]:
    """Returns a list of a type with the registers of a static call's receiver, if it has one.

    A plain name that is not built in is an enum's, since classes' methods are not called so.
    """
    if not (owner or library_owner):
        return []
    return [BUILT_IN.get(owner or library_owner, INT if owner.isidentifier() else OBJECT)]
