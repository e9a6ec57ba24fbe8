"""This module parses `world.xml` into a spec. It refuses anything unknown, and names the line."""

import codecs
import io
import math
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from xml.parsers import expat

from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.syntax.diagnostics import CompileError, Span, did_you_mean, whole_span
from oris.server.interp.syntax.lexer import MAX_SOURCE_LENGTH
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import Fault, Source
from oris.server.interp.vm.types import BOOL, FLOAT, INT, Type
from oris.server.interp.vm.value_parser import parse_value
from oris.server.library.flows import MAX_STEP, MIN_STEP
from oris.server.scheduler.scheduler import SchedulingMode
from oris.server.space.body import MAX_MAGNITUDE
from oris.server.world.loading.scheduling import MODES, ORDERS
from oris.server.world.loading.spec import AgentsSpec, ScenerySpec, Split, WorldSpec

MAX_AGENTS = 100_000_000
MAX_REGIONS = 64

# Each element's attributes, with ! after those that it must have, and then its children.
_ELEMENTS = {
    "": ("", "world"),  # This is the document itself.
    "world": ("name seed step", "addons source scene scheduler space regions set agents"),
    "addons": ("file!", ""),
    "source": ("file!", ""),
    "scene": ("file! solid", ""),
    "scheduler": ("mode order quantum slice", ""),
    "space": ("width! height! wrap", ""),
    "regions": ("columns rows margin!", ""),
    "set": ("name! value!", ""),
    "agents": ("class! count", "set"),
}
_ATTRIBUTE = re.compile(r"""\s+([^\s=<>]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_ONLY_ONCE = ("addons", "scheduler", "space", "regions")


@dataclass
class _Element:
    """An element is an XML element with its position, which reads and checks its attributes."""

    tag: str
    attributes: dict[str, str]
    span: Span
    children: list["_Element"] = field(default_factory=list)

    def span_of(self, name: str) -> Span:
        """Finds an attribute, which may be lines below its element. Expat does not say where."""
        source, start = self.span.source, self.span.start
        at = start + 1 + len(self.tag)  # This is just after `<tag`.
        while match := _ATTRIBUTE.match(source.text, at):
            if match[1] == name:
                line = self.span.line + source.text.count("\n", start, match.start(1))
                return Span(source, match.start(1), match.end(), line)
            at = match.end()
        return self.span

    def file(self) -> str:
        written = self.attributes["file"].strip()
        if not written:
            raise CompileError(self.span_of("file"), "'file' is empty")
        return posixpath.normpath(written.replace("\\", "/"))

    def read(self, name: str, type: Type, default: object) -> object:
        if name not in self.attributes:
            return default
        try:
            return parse_value(self.attributes[name], type, lambda word, type: None)
        except Fault as fault:
            raise CompileError(self.span_of(name), f"'{name}': {fault}") from None

    def number(self, name: str, type: Type, low: float, high: float, default: float = 0) -> float:
        value = self.read(name, type, default)
        assert isinstance(value, int | float)
        if not low <= value <= high:
            message = f"'{name}' must be from {low:g} to {high:g}, found {value}"
            raise CompileError(self.span_of(name), message)
        return value

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        """Returns an attribute that must be one of the choices. The first is the default."""
        value = self.attributes.get(name, choices[0]).strip()
        if value not in choices:
            message = f"'{name}' is one of {', '.join(choices)}, found '{value}'"
            raise CompileError(self.span_of(name), message, did_you_mean(value, choices))
        return value


def read_world_xml(
    data: bytes, shown: str, read_source: Callable[[str, Span], Source]
) -> WorldSpec:
    """Parses the file, whose name in errors is `shown`. Raises `CompileError`.

    `read_source` takes a path relative to the file's folder.
    """
    root = _parse(data, shown)
    spec = WorldSpec(root.attributes.get("name", "world"))
    spec.seed = int(root.number("seed", INT, -math.inf, math.inf))
    if "step" in root.attributes:
        spec.step = root.number("step", FLOAT, MIN_STEP, MAX_STEP)
    for element in root.children:
        match element.tag:
            case "addons":
                spec.addons = read_source(element.file(), element.span_of("file"))
            case "source":
                spec.sources.append(read_source(element.file(), element.span_of("file")))
            case "scene":
                solid = bool(element.read("solid", BOOL, default=True))
                spec.scenery.append(ScenerySpec(element.file(), solid, element.span_of("file")))
            case "scheduler":
                spec.mode = _mode(element)
            case "space":
                width = element.number("width", FLOAT, low=1e-9, high=MAX_MAGNITUDE)
                height = element.number("height", FLOAT, low=1e-9, high=MAX_MAGNITUDE)
                spec.space = width, height, bool(element.read("wrap", BOOL, default=False))
            case "regions":
                spec.split = _split(element)
            case "set":
                spec.settings.append(_setting(element))
            case "agents":
                spec.agents.append(_agents(element))
    return spec


def _split(element: _Element) -> Split | None:
    """Returns the split into regions, or None for one region, which is a single world."""
    columns = int(element.number("columns", INT, 1, MAX_REGIONS, default=1))
    rows = int(element.number("rows", INT, 1, MAX_REGIONS, default=1))
    split = Split(columns, rows, element.number("margin", FLOAT, 0, MAX_MAGNITUDE))
    if split.count > MAX_REGIONS:
        message = f"that is {split.count} regions, and the most is {MAX_REGIONS}"
        raise CompileError(element.span, message)
    return split if split.count > 1 else None


def _setting(element: _Element) -> VariableSetting:
    name, value = element.attributes["name"], element.attributes["value"]
    return VariableSetting(name, value, element.span_of("name"))


def _agents(element: _Element) -> AgentsSpec:
    count = int(element.number("count", INT, 0, MAX_AGENTS, default=1))
    settings = tuple(map(_setting, element.children))
    class_name = element.attributes["class"].strip()
    return AgentsSpec(class_name, count, settings, element.span_of("class"))


def _mode(element: _Element) -> SchedulingMode:
    mode = element.choice("mode", MODES)
    shuffled = element.choice("order", ORDERS) == "random"
    for name, needs in (("quantum", "deep-parallel"), ("slice", "preemptive")):
        if name in element.attributes and mode != needs:
            raise CompileError(element.span_of(name), f"'{name}' is for mode=\"{needs}\"")
    if mode == "deep-parallel":
        quantum = int(element.number("quantum", INT, 1, UNLIMITED, default=1))
        return SchedulingMode(quantum, shuffled=shuffled)
    slice = element.number("slice", FLOAT, 1e-6, 1e9, default=1.0) if mode == "preemptive" else 0.0
    return SchedulingMode(UNLIMITED, slice, shuffled)


def _parse(data: bytes, shown: str) -> _Element:
    # Expat reads the bytes, by the file's own declaration. This text is only for errors to quote.
    decoded = data[:MAX_SOURCE_LENGTH].decode("utf-8-sig", "replace")
    source = Source(shown, io.StringIO(decoded, newline=None).read(), posixpath.basename(shown))
    if len(data) > MAX_SOURCE_LENGTH:
        message = f"the file has {len(data):,} bytes, and the limit is {MAX_SOURCE_LENGTH:,}"
        raise CompileError(whole_span(source), message)
    line_starts = [0, *(at + 1 for at, character in enumerate(source.text) if character == "\n")]
    parser = expat.ParserCreate()
    open_elements = [_Element("", {}, whole_span(source))]

    def span_at(line: int, column: int, length: int = 1) -> Span:
        if line == 1 and column > 0 and data.startswith(codecs.BOM_UTF8):
            column -= 1  # Expat counts the byte order mark as a column.
        start = min(line_starts[min(line, len(line_starts)) - 1] + column, len(source.text))
        return Span(source, start, start + length, line)

    def here(length: int = 1) -> Span:
        return span_at(parser.CurrentLineNumber, parser.CurrentColumnNumber, length)

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = _Element(tag, attributes, here(len(tag) + 1))
        _check(element, open_elements[-1])
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def text(characters: str) -> None:
        if characters.strip():
            message = f"unexpected text '{characters.strip()[:40]}'"
            raise CompileError(here(), message, "values go in attributes")

    def doctype(*declaration: object) -> None:
        raise CompileError(here(), "a DOCTYPE, and the entities that it could define, are refused")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda tag: open_elements.pop()
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text, doctype
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        message = f"this is not well-formed XML: {expat.ErrorString(error.code)}"
        is_bad_token = expat.ErrorString(error.code) == expat.errors.XML_ERROR_INVALID_TOKEN
        hint = "save the file as UTF-8" if is_bad_token and "\ufffd" in source.text else ""
        raise CompileError(span_at(error.lineno, error.offset), message, hint) from None
    except (LookupError, ValueError) as error:
        message = f"its encoding cannot be read: {error}"
        raise CompileError(span_at(1, 0), message, "save the file as UTF-8") from None
    return open_elements[0].children[0]


def _check(element: _Element, parent: _Element) -> None:
    tag, span = element.tag, element.span
    allowed = _ELEMENTS[parent.tag][1].split()
    if tag not in allowed:
        where = f"in <{parent.tag}>" if parent.tag else "at the top, where <world> must be"
        raise CompileError(span, f"unknown element <{tag}> {where}", did_you_mean(tag, allowed))
    if tag in _ONLY_ONCE and any(each.tag == tag for each in parent.children):
        raise CompileError(span, f"there is a <{tag}> already")
    known = {name.rstrip("!"): name.endswith("!") for name in _ELEMENTS[tag][0].split()}
    for name in element.attributes:
        if name not in known:
            message = f"<{tag}> has no attribute '{name}'"
            raise CompileError(element.span_of(name), message, did_you_mean(name, known))
    for name, required in known.items():
        if required and name not in element.attributes:
            raise CompileError(span, f"<{tag}> needs the attribute '{name}'")
