"""This module expands the PROTO instances and the Inlines in a parsed node graph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from oris.scene.errors import FileLocation, SceneError
from oris.scene.limits import Quota
from oris.scene.reading import LoadContext, describe_failure
from oris.scene.vrml.graph import FieldValue, NodeType, Strings, VrmlNode, VrmlScene
from oris.scene.vrml.parser import NotVrml97Error, parse

T = TypeVar("T")


@dataclass
class _Instance:
    """An instance is one expansion of a scope, with the values that IS refers to and its nodes."""

    arguments: dict[str, FieldValue] = field(default_factory=dict)  # The PROTO's field values.
    linked: dict[VrmlNode, VrmlNode] = field(default_factory=dict)  # Each node's copy.


class VrmlLinker:
    """The linker gives each PROTO instance its own copy of the body, and each Inline its file."""

    def __init__(self, context: LoadContext) -> None:
        self._context = context
        self._written = Quota(context.limits.nodes, "nodes")  # As written in the files.
        self._expanded = Quota(context.limits.nodes, "nodes, with PROTOs expanded")
        self._parsed: dict[str, VrmlScene] = {}
        self._inlined: dict[str, VrmlScene] = {}
        self._definitions: dict[NodeType, NodeType | None] = {}
        self._shared: set[VrmlNode] = set()  # All instances share these nodes and their meshes.
        self._active: set[str | NodeType] = set()  # The files and PROTOs that are being expanded.

    def link(self, name: str, data: bytes) -> VrmlScene:
        self._parsed[name] = parse(name, data, self._context, self._written, is_part=False)
        return self._inline(name, FileLocation(name))

    def _scene(self, scene: VrmlScene, instance: _Instance) -> VrmlScene:
        linked = VrmlScene([self._node(node, instance) for node in scene.nodes])
        for route in scene.routes:
            self._expanded.spend(1, route.location)
            source, target = self._node(route.source, instance), self._node(route.target, instance)
            linked.routes.append(route._replace(source=source, target=target))
        linked.members = list(instance.linked.values())
        return linked

    def _node(self, node: VrmlNode, instance: _Instance) -> VrmlNode:
        self._expanded.spend(1, node.location)
        if node in self._shared:
            return node
        if node not in instance.linked:
            with self._context.nested(node.location):
                instance.linked[node] = self._copy(node, instance)
        return instance.linked[node]

    def _copy(self, node: VrmlNode, instance: _Instance) -> VrmlNode:
        """Returns a node for this instance, or the node itself if all instances can share it."""
        copy = VrmlNode(node.type, node.location, node.name, dict(node.fields), node.links)
        # A ROUTE may change a named node, and a user a sensor, so each instance needs its own.
        varies = bool(node.name or node.links) or node.kind.endswith("Sensor")
        for name, value in node.fields.items():
            if isinstance(value, list):
                copy.fields[name] = children = [self._node(child, instance) for child in value]
                varies |= children != value
        for name, source in node.links:
            if source in instance.arguments and name in node.type.field_types:
                copy.fields[name] = instance.arguments[source]
        if node.type.is_prototype:
            copy.content = self._instantiate(copy)
        elif node.kind == "Inline":
            copy.content = self._first_usable(
                copy.strings("url"), "Inline", lambda name, _: self._inline(name, node.location)
            )
        elif not varies:
            self._shared.add(node)
            return node
        return copy

    def _instantiate(self, node: VrmlNode) -> VrmlScene | None:
        prototype = self._definition(node.type)
        if prototype is None or prototype.body is None:
            return None
        self._expanded.require(prototype.size, node.location)
        instance = _Instance()
        with self._entering(prototype, f"PROTO {prototype.name}", node.location):
            for name, default in prototype.defaults.items():
                if name in node.fields:
                    instance.arguments[name] = node.fields[name]
                elif isinstance(default, list):
                    instance.arguments[name] = [self._node(child, instance) for child in default]
                else:
                    instance.arguments[name] = default
            return self._scene(prototype.body, instance)

    def _definition(self, declared: NodeType) -> NodeType | None:
        """Returns the PROTO behind a node type. An EXTERNPROTO is fetched when it is first used."""
        if declared.urls is None:
            return declared
        if declared not in self._definitions:
            what, location = f"EXTERNPROTO {declared.name}", declared.location
            with self._entering(declared, what, location), self._context.nested(location):
                found = self._first_usable(declared.urls, what, self._exported)
            self._definitions[declared] = found
            for name, given in declared.field_types.items():
                if found and (wanted := found.field_types.get(name, given)) != given:
                    cause = f"{what} declares {name} as {given}, but {found.location} says {wanted}"
                    raise SceneError(location, cause)
        return self._definitions[declared]

    def _exported(self, name: str, fragment: str) -> NodeType:
        """Returns the PROTO that a URL's `#fragment` names in a file, or else the file's first."""
        prototypes = self._parse(name).prototypes
        first = next((each for each in prototypes.values() if each.body is not None), None)
        declared = prototypes.get(fragment) if fragment else first
        if declared is None or (found := self._definition(declared)) is None:
            raise OSError(f"it has no PROTO {fragment}".rstrip())
        return found

    def _inline(self, name: str, location: FileLocation) -> VrmlScene:
        if name not in self._inlined:
            with self._entering(name, f"Inline {name}", location):
                self._inlined[name] = self._scene(self._parse(name), _Instance())
        return self._inlined[name]

    def _parse(self, name: str) -> VrmlScene:
        if name not in self._parsed:
            data = self._context.contents(name)
            self._parsed[name] = parse(name, data, self._context, self._written, is_part=True)
        return self._parsed[name]

    def _first_usable(self, urls: Strings, what: str, load: Callable[[str, str], T]) -> T | None:
        """Tries `load(name, fragment)` on each URL in turn, and warns if all fail.

        The loop is not shared with `LoadContext`: Inlines recurse through it, and one more call on
        each level would overflow Python's stack before the limit on nesting is reached.
        """
        failures, here = [], urls.location.file
        for url in filter(None, urls.items):
            self._expanded.spend(1, urls.location)
            path, _, fragment = url.partition("#")
            try:
                return load(self._context.resolve(here, path) if path else here, fragment)
            except OSError as error:
                failures.append(describe_failure(url, error))
            except NotVrml97Error as error:
                failures.append(str(error))
        if failures:
            self._context.warn(urls.location, f"{what} is left out: {'; '.join(failures)}")
        return None

    @contextmanager
    def _entering(self, key: str | NodeType, what: str, location: FileLocation) -> Iterator[None]:
        """Refuses a file or a PROTO that contains itself. `what` is its name in the error."""
        if key in self._active:
            raise SceneError(location, f"{what} is recursive: it contains itself")
        self._active.add(key)
        try:
            yield
        finally:
            self._active.remove(key)
