"""This module defines the node graph that a VRML97 file is parsed into.

In VRML, DEF names a node and USE refers to it again. A PROTO defines a new node type by a body of
nodes, whose fields IS ties to its interface; an EXTERNPROTO takes one from another file. An Inline
includes a file. A field type that starts with SF has a single value, and one with MF a list.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, cast

from oris.scene.errors import FileLocation
from oris.scene.faces import Floats, Integers
from oris.scene.reading import LoadContext


class Strings(NamedTuple):
    """Strings carry their location, because a URL is relative to the file that spells it out."""

    items: tuple[str, ...]
    location: FileLocation


# SFNode and MFNode values are both lists, and SFString and MFString values both Strings.
FieldValue: TypeAlias = "bool | float | Floats | Integers | Strings | list[VrmlNode]"


@dataclass(eq=False)
class NodeType:
    """A node type is the interface of a standard node, a PROTO or an EXTERNPROTO."""

    name: str
    location: FileLocation
    field_types: dict[str, str] = field(default_factory=dict)  # Such as "SFFloat". Events too.
    defaults: dict[str, FieldValue] = field(default_factory=dict)
    events: set[str] = field(default_factory=set)  # The names that never hold a value.
    access: dict[str, str] = field(default_factory=dict)  # In a PROTO: "field", "eventIn", etc.
    body: VrmlScene | None = None  # Only a PROTO has one.
    size: int = 0  # At least this many nodes lie in an instance's body, once it is expanded.
    urls: Strings | None = None  # Only an EXTERNPROTO has these.

    @property
    def is_prototype(self) -> bool:
        return self.body is not None or self.urls is not None


@dataclass(eq=False, slots=True)
class VrmlNode:
    """A VRML node holds field values whose types the parser has checked.

    USE shares a node, so it may have many parents.
    """

    type: NodeType
    location: FileLocation
    name: str | None = None
    fields: dict[str, FieldValue] = field(default_factory=dict)
    links: list[tuple[str, str]] = field(default_factory=list)  # `a IS b`, in a PROTO's body.
    content: VrmlScene | None = None  # Once linked: an instance's own body, or an Inline's file.

    @property
    def kind(self) -> str:
        return self.type.name

    def value(self, name: str) -> FieldValue:
        return self.fields[name] if name in self.fields else self.type.defaults[name]

    def flag(self, name: str) -> bool:
        return cast("bool", self.value(name))

    def number(self, name: str) -> float:
        return cast("float", self.value(name))

    def floats(self, name: str) -> Floats:
        return cast("Floats", self.value(name))

    def integers(self, name: str) -> Integers:
        return cast("Integers", self.value(name))

    def strings(self, name: str) -> Strings:
        return cast("Strings", self.value(name))

    def nodes(self, name: str) -> list[VrmlNode]:
        return cast("list[VrmlNode]", self.value(name))

    def child(self, name: str) -> VrmlNode | None:
        """Returns the standard node that an SFNode field holds, looking through PROTO instances."""
        return next((node.standard() for node in self.nodes(name)), None)

    def child_in(self, name: str, kinds: Container[str], context: LoadContext) -> VrmlNode | None:
        """Returns an SFNode field's node if it is one of `kinds`, and warns of any other."""
        node = self.child(name)
        if node and node.kind not in kinds:
            context.warn(node.location, f"{node.kind} cannot be {self.kind}.{name}, and is ignored")
            return None
        return node

    def standard(self) -> VrmlNode | None:
        """Returns the node itself, or for a PROTO instance the first node of its body."""
        node = self
        while node.type.is_prototype:
            if node.content is None or not node.content.nodes:
                return None
            node = node.content.nodes[0]
        return node


class Route(NamedTuple):
    """A route sends one node's output events to another node's input."""

    source: VrmlNode
    event_out: str
    target: VrmlNode
    event_in: str
    location: FileLocation


@dataclass(eq=False)
class VrmlScene:
    """A VRML scene is one scope of node names: a file, or the body of a PROTO."""

    nodes: list[VrmlNode] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    prototypes: dict[str, NodeType] = field(default_factory=dict)
    members: list[VrmlNode] = field(default_factory=list)  # Once linked: its nodes, at any depth.
