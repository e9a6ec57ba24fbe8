"""This module parses one VRML97 file by recursive descent. PROTOs and Inlines stay unexpanded."""

import re
from collections import ChainMap
from dataclasses import dataclass, field

from oris.scene.errors import FileLocation, SceneError
from oris.scene.limits import Quota
from oris.scene.reading import LoadContext, decode_text
from oris.scene.vrml.graph import FieldValue, NodeType, Route, VrmlNode, VrmlScene
from oris.scene.vrml.scanner import BadNumberError, Scanner
from oris.scene.vrml.standard import standard_type
from oris.scene.vrml.values import FLAGS, READERS, strings

_HEADER = re.compile(r"#VRML V?2\.0", re.IGNORECASE)
_OTHER_FORMATS = {
    "#VRML V1.0": "this is VRML 1.0, not VRML97",
    "#Inventor": "this is Open Inventor, not VRML97",
    "#X3D": "this is X3D, not VRML97",
}
_DECLARATIONS = ("field", "exposedField", "eventIn", "eventOut")
# These statements are skipped, each with this many operands.
_X3D_STATEMENTS = {"COMPONENT": 1, "EXPORT": 1, "IMPORT": 1, "META": 2, "PROFILE": 1}
_NO_SCRIPTS = (
    "Script nodes are not run; write their behaviour in oRis, "
    "in the callbacks onTouch, onEnter, onExit, onSlide and onTurn"
)
_NODE_FIELD_TYPES = ("SFNode", "MFNode")
_X3D_FIELDS = {("LOD", "children"): "level", ("Switch", "children"): "choice"}  # VRML's names.
_REQUIRED_FIELDS = (("Coordinate", "point"), ("ElevationGrid", "height"))  # No default will do.
_MAX_NAME_WORDS = 20  # In a DEF name that has spaces.


class NotVrml97Error(SceneError):
    """This error says that a file has another format, so the next URL of a list may be tried."""


def parse(
    name: str, data: bytes, context: LoadContext, nodes: Quota, *, is_part: bool
) -> VrmlScene:
    """Parses a file.

    `nodes` is charged for each node. `is_part` says that another file includes this one. Such a
    `.wrl` may lack the header, as robot parts often do.
    """
    text, location = decode_text(data), FileLocation(name, 1)
    start = " ".join(text[:80].split()[:2])
    for header, cause in _OTHER_FORMATS.items():
        if start.startswith(header):
            raise NotVrml97Error(location, cause)
    if not _HEADER.match(start):
        cause = "the first line is not '#VRML V2.0 utf8'"
        if not (is_part and name.lower().endswith(".wrl")):
            raise NotVrml97Error(location, f"not a VRML97 file in UTF-8: {cause}")
        context.warn(location, cause)
    return _Parser(Scanner(name, text), context, nodes).file()


@dataclass
class _Scope:
    """A scope has the node types and DEF names that a file or a PROTO's body has defined."""

    types: ChainMap[str, NodeType] = field(default_factory=ChainMap)
    prototype: NodeType | None = None  # The PROTO whose body this scope is.
    scene: VrmlScene = field(default_factory=VrmlScene)
    names: dict[str, VrmlNode] = field(default_factory=dict)


class _Parser:
    def __init__(self, scanner: Scanner, context: LoadContext, nodes: Quota) -> None:
        self._scanner = scanner
        self._context = context
        self._nodes = nodes
        self._scope = self._file_scope = _Scope()
        self._open_nodes: list[VrmlNode] = []  # The nodes whose closing brace is still to come.
        self._open_prototypes: list[str] = []
        self._spaced_names: set[str] = set()  # The names that have spaces, and their prefixes.

    def file(self) -> VrmlScene:
        """file := statement*"""
        while self._scanner.token:
            self._statement(self._scope.scene.nodes)
        return self._scope.scene

    def _statement(self, nodes: list[VrmlNode]) -> None:
        """statement := definition | node_statement"""
        if not self._definition():
            nodes += self._node_statement()

    def _definition(self) -> bool:
        """definition := proto | externproto | route"""
        scanner = self._scanner
        if scanner.token == "PROTO":
            self._proto()
        elif scanner.token == "EXTERNPROTO":
            self._externproto()
        elif scanner.token == "ROUTE":
            self._route()
        elif scanner.token in _X3D_STATEMENTS:
            self._x3d_statement()
        else:
            return False
        return True

    def _proto(self) -> None:
        """proto := 'PROTO' name '[' (declaration value?)* ']' '{' statement* '}'"""
        scanner, outer, location = self._scanner, self._scope, self._scanner.location
        scanner.expect("PROTO")
        prototype = NodeType(scanner.name(), location)
        self._open_prototypes.append(prototype.name)
        with self._context.nested(location):
            self._scope = _Scope(outer.types.new_child())
            scanner.expect("[")
            while not scanner.accept("]"):
                name = self._declaration(prototype)
                if name not in prototype.events:
                    prototype.defaults[name] = self._value(prototype.field_types[name])
            self._scope.prototype = prototype
            scanner.expect("{")
            while not self._closes("}", f"PROTO {prototype.name}", location):
                self._statement(self._scope.scene.nodes)
        self._open_prototypes.pop()
        prototype.body, self._scope = self._scope.scene, outer
        self._define(prototype)

    def _externproto(self) -> None:
        """externproto := 'EXTERNPROTO' name '[' declaration* ']' strings"""
        scanner, location = self._scanner, self._scanner.location
        scanner.expect("EXTERNPROTO")
        prototype = NodeType(scanner.name(), location)
        scanner.expect("[")
        while not scanner.accept("]"):
            self._declaration(prototype)
        prototype.urls = strings(scanner)
        self._define(prototype)

    def _define(self, prototype: NodeType) -> None:
        self._scope.types[prototype.name] = prototype
        self._scope.scene.prototypes[prototype.name] = prototype

    def _declaration(self, owner: NodeType) -> str:
        """declaration := ('field' | 'exposedField' | 'eventIn' | 'eventOut') field_type name"""
        scanner = self._scanner
        if scanner.token not in _DECLARATIONS:
            scanner.fail("field, exposedField, eventIn, eventOut or ']'")
        access = scanner.take()
        if scanner.token not in READERS and scanner.token not in _NODE_FIELD_TYPES:
            scanner.fail("a field type, such as SFFloat")
        field_type, location, name = scanner.take(), scanner.location, scanner.name()
        if owner.field_types.setdefault(name, field_type) != field_type:
            raise SceneError(location, f"{name} is declared twice, with different types")
        owner.access[name] = access
        if access.startswith("event"):
            owner.events.add(name)
        return name

    def _route(self) -> None:
        """route := 'ROUTE' name '.' name 'TO' name '.' name"""
        scanner, names, location = self._scanner, self._scope.names, self._scanner.location
        scanner.expect("ROUTE")
        source, event_out = self._route_end()
        scanner.expect("TO")
        target, event_in = self._route_end()
        if source in names and target in names:
            route = Route(names[source], event_out, names[target], event_in, location)
            self._scope.scene.routes.append(route)
        else:
            unknown = target if source in names else source
            self._context.warn(location, f"ROUTE names {unknown}, which no DEF has named")

    def _route_end(self) -> tuple[str, str]:
        scanner = self._scanner
        words = self._spaced_name()
        if "." not in words:  # There may be space on either side of the dot.
            if not scanner.token.startswith("."):
                scanner.fail("'.' and the name of an event")
            words += scanner.take()
        node, _, event = words.rpartition(".")
        return node, event or scanner.name("the name of an event")

    def _x3d_statement(self) -> None:
        scanner = self._scanner
        self._context.warn(scanner.location, f"{scanner.token} is X3D, not VRML97, and is ignored")
        for _ in range(_X3D_STATEMENTS[scanner.take()]):
            scanner.take()
        if scanner.accept("AS"):
            scanner.name()

    def _node_statement(self) -> list[VrmlNode]:
        """node_statement := 'NULL' | 'USE' name | ('DEF' name)? node_type '{' element* '}'"""
        scanner = self._scanner
        if scanner.accept("NULL"):
            return []
        if scanner.accept("USE"):
            return self._use()
        name, type_name, location = self._heading()
        if not scanner.accept("{"):
            raise SceneError(location, f"expected a node, found {type_name[:40]!r} with no '{{'")
        self._nodes.spend(1, location)
        node_type = self._node_type(type_name, location)
        # An unknown node stays as an empty instance, so that a Switch's choices keep their numbers.
        known_type = node_type or NodeType(type_name, location, body=VrmlScene())
        node = VrmlNode(known_type, location, name)
        if owner := self._scope.prototype:
            owner.size = min(owner.size + 1 + node.type.size, self._context.limits.nodes + 1)
        if name is not None:
            self._scope.names[name] = node
        self._open_nodes.append(node)
        with self._context.nested(location):
            if node_type is None:
                self._skip_to("}", type_name, location)
            else:
                while not self._closes("}", type_name, location):
                    self._element(node)
        return [self._open_nodes.pop()]

    def _heading(self) -> tuple[str | None, str, FileLocation]:
        """Parses the start of a node, and returns its name, its type and the type's location.

        Exporters copy a part's name as it is, so it may have several words on its line, or none.
        """
        scanner, words = self._scanner, list[str]()
        if scanner.accept("DEF"):
            start = scanner.location
            words.append(scanner.name())
            while scanner.at_word and scanner.location == start and len(words) < _MAX_NAME_WORDS:
                if scanner.token == "USE":
                    scanner.fail("a node")
                words.append(scanner.take())
        if words and scanner.token == "{":
            location, type_name = start, words.pop()  # The last word was the type.
        elif scanner.at_name:
            location, type_name = scanner.location, scanner.take()
        else:
            scanner.fail("a node")
        self._spaced_names.update(" ".join(words[: n + 1]) for n in range(1, len(words)))
        return " ".join(words) or None, type_name, location

    def _spaced_name(self) -> str:
        """Parses a name with as many words as some DEF had.

        In a ROUTE, the last word includes the event.
        """
        scanner = self._scanner
        name = scanner.name()
        while True:
            words = scanner.token, scanner.token.rpartition(".")[0]
            if self._spaced_names.isdisjoint(f"{name} {word}" for word in words):
                return name
            name += f" {scanner.take()}"

    def _use(self) -> list[VrmlNode]:
        location, name = self._scanner.location, self._spaced_name()
        # Files do USE an outer node in a PROTO, though the standard keeps those names apart.
        node = self._scope.names.get(name) or self._file_scope.names.get(name)
        if node is None:
            raise SceneError(location, f"USE {name}, but no DEF has given that name")
        if node not in self._open_nodes:
            return [node]
        if any(parent.kind == "Script" for parent in self._open_nodes):
            return []  # A script may refer to its own ancestors.
        raise SceneError(location, f"USE {name} within {name} itself is recursive")

    def _node_type(self, name: str, location: FileLocation) -> NodeType | None:
        node_type = self._scope.types.get(name) or standard_type(name)
        if node_type is None and name in self._open_prototypes:
            raise SceneError(location, f"PROTO {name} is recursive: it contains itself")
        if node_type is None:
            self._context.warn(location, f"unknown node {name} is ignored")
        elif name == "Script":
            self._context.warn_once(location, _NO_SCRIPTS)
        return node_type

    def _element(self, node: VrmlNode) -> None:
        """element := definition | script_declaration | name ('IS' name | value)"""
        scanner = self._scanner
        if self._definition():
            return
        if node.kind == "Script" and scanner.token in _DECLARATIONS:
            self._script_declaration(node)
            return
        location = scanner.location
        if not scanner.at_name:
            scanner.fail(f"a field of {node.kind} or '}}'")
        name = scanner.take()
        if name in ("DEF", "USE") or scanner.token == "{":
            hint = "; put nodes in 'children [ ]'" if "children" in node.type.field_types else ""
            raise SceneError(location, f"{name} is not a field of {node.kind}{hint}")
        if name not in node.type.field_types:
            name = _X3D_FIELDS.get((node.kind, name), name)
        if scanner.accept("IS"):
            self._link(node, name, location)
        elif name in node.type.field_types and name not in node.type.events:
            self._field(node, name)
        else:
            self._context.warn(location, f"unknown field {node.kind}.{name} is ignored")
            self._skip_value()

    def _field(self, node: VrmlNode, name: str) -> None:
        """Parses a field's value, and skips one that is not finite.

        Exporters write nan for the normal of a sliver, or for the axis of no rotation.
        """
        scanner = self._scanner
        is_list, field_type = scanner.token == "[", node.type.field_types[name]
        try:
            node.fields[name] = self._value(field_type)
        except BadNumberError as error:
            if (node.kind, name) in _REQUIRED_FIELDS or field_type in _NODE_FIELD_TYPES:
                raise
            self._context.warn(error.location, f"{node.kind}.{name} is ignored: {error.cause}")
            while scanner.at_number:
                scanner.take()
            if is_list:
                scanner.expect("]")

    def _script_declaration(self, script: VrmlNode) -> None:
        """script_declaration := declaration ('IS' name | value)?"""
        interface = NodeType(script.kind, script.location)
        name = self._declaration(interface)
        if self._scanner.accept("IS"):
            self._scanner.name()
        elif name not in interface.events:
            self._value(interface.field_types[name])

    def _link(self, node: VrmlNode, name: str, location: FileLocation) -> None:
        prototype, source = self._scope.prototype, self._scanner.name()
        if prototype is None:
            raise SceneError(location, "IS can only be used in the body of a PROTO")
        if source not in prototype.field_types:
            cause = f"IS {source}, but PROTO {prototype.name} does not declare it"
            raise SceneError(location, cause)
        types, given = node.type.field_types, prototype.field_types[source]
        wanted = types.get(name) or types.get(name.removeprefix("set_").removesuffix("_changed"))
        if wanted is None:
            self._context.warn(location, f"unknown field {node.kind}.{name} is ignored")
        elif wanted != given:
            raise SceneError(location, f"{node.kind}.{name} is {wanted}, but {source} is {given}")
        else:
            node.links.append((name, source))

    def _value(self, field_type: str) -> FieldValue:
        scanner, location = self._scanner, self._scanner.location
        if field_type in READERS:
            return READERS[field_type](scanner)
        if field_type == "SFNode" or not scanner.accept("["):
            return self._node_statement()
        nodes: list[VrmlNode] = []
        while not self._closes("]", "the list", location):
            self._statement(nodes)
        return nodes

    def _skip_value(self) -> None:
        """Skips a value of unknown type, judging its extent by its first token."""
        scanner, location = self._scanner, self._scanner.location
        if scanner.accept("["):
            self._skip_to("]", "the list", location)
        elif scanner.at_number:
            while scanner.at_number:
                scanner.take()
        elif scanner.token in FLAGS or scanner.token.startswith('"'):
            scanner.take()
        elif scanner.token != "}":
            self._node_statement()

    def _skip_to(self, closer: str, what: str, opened: FileLocation) -> None:
        """Skips what is not understood, up to `closer`. Named nodes are read, for a later USE."""
        scanner, depth = self._scanner, 0
        while not ((depth == 0 or not scanner.token) and self._closes(closer, what, opened)):
            if scanner.token == "DEF":
                self._node_statement()
            else:
                depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(scanner.take(), 0)

    def _closes(self, closer: str, what: str, opened: FileLocation) -> bool:
        """Takes `closer` if it is next. If the file ends, the error says that `what` is open."""
        if not self._scanner.token:
            self._scanner.fail(f"'{closer}' to close {what} of line {opened.line}")
        return self._scanner.accept(closer)
