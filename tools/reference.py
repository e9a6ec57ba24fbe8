"""Prints docs/library.md, from the table of natives and the library's oRis files."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.resources import files

from oris.bridges import BUNDLED_LIBRARIES
from oris.natives import find_library
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.library.catalog import TOPICS, library_items, library_source
from oris.server.runtime.topic import Topic

INTRODUCTION = """\
# The library

<!-- Made by `make docs`. To change it, edit the table of natives or the files in assets/lib. -->

These signatures use a few things that a program cannot write:

| Notation | Meaning |
|---|---|
| `any... values` | Any number of values, joined as `print` would write them. |
| `Class<Base> className` | A string that names `Base` or a subclass. With a literal, a result \
of type `Base` or `Base[]` takes that class. |
| `T`, `K` | The type of a container's elements, and of a map's keys. |
| Several of one name | The first that fits the arguments is called. |
| **Callback** | An empty method for a program to override. |
| **Host only** | See [The sandbox](sandbox.md). |
"""


@dataclass(frozen=True)
class Row:
    """A row is one description, and the definitions that share it."""

    heading: str
    names: tuple[str, ...]
    signatures: tuple[str, ...]
    doc: str
    note: str = ""


def is_public(name: str) -> bool:
    return not any(part.startswith("_") for part in name.split("::"))


def rows_of_topic(topic: Topic) -> Iterator[Row]:
    """Yields a topic's classes and natives. One with no description shares that of the next."""
    items = parse_items(Source(topic.name, topic.classes, library=True))
    yield from rows_of_items(items, topic.title)
    entries = list(topic.entries.values())
    names: list[str] = []
    signatures: list[str] = []
    for entry in entries:
        name = re.findall(r"((?:\w+::)?\w+)\(", entry.signature)[0]
        if is_public(name):
            names.append(name)
            signatures.append(entry.signature)
        if names and (entry.doc or not is_public(name) or entry is entries[-1]):
            note = "**Host only.**" * entry.host_only
            yield Row(topic.title, tuple(names), tuple(signatures), entry.doc, note)
            names, signatures = [], []


def rows_of_items(items: list[tree.Item], heading: str, note: str = "") -> Iterator[Row]:
    """Yields each item's row, from the `///` lines just above it and the last `////` heading."""
    for item in items:
        name, signature = declaration(item)
        if not name or not is_public(name):
            continue
        above = item.span.source.text.splitlines()[: item.span.line - 1]
        headings = [line[4:].strip() for line in above if line.startswith("////")]
        doc: list[str] = []
        while above and above[-1].lstrip().startswith("/// "):
            doc.insert(0, above.pop().lstrip()[4:].strip())
        notes = " ".join(filter(None, ["**Callback.**" * is_callback(item), note]))
        yield Row([heading, *headings][-1], (name,), (signature,), " ".join(doc), notes)


def is_callback(item: tree.Item) -> bool:
    if not isinstance(item, tree.FunctionDefinition):
        return False
    return item.body is not None and not item.body.statements


def declaration(item: tree.Item) -> tuple[str, str]:
    """Returns an item's full name and its signature, both empty if it defines nothing."""
    match item:
        case tree.ClassDefinition():
            bases = ", ".join(base.name for base in item.bases)
            return item.name, f"class {item.name}{bases and ' : '}{bases}"
        case tree.EnumDefinition():
            values = ", ".join(value.name for value in item.values)
            return item.name, f"enum {item.name} {{ {values} }}"
        case tree.VariableDefinition(variable=variable):
            name = prefix_of(item.owner) + variable.name
            type = variable.type.span.text if variable.type else "def"
            return name, f"{'static ' * item.static}{'const ' * variable.const}{type} {name}"
        case tree.FunctionDefinition():
            end = item.body.span.start if item.body else item.extent.end
            written = " ".join(item.span.source.text[item.span.start : end].split())
            call = written[: written.rindex(")") + 1].replace("(void)", "()")
            prefix = prefix_of(item.owner)
            return prefix + item.name, f"{item.result.span.text} {prefix}{call}"
    return "", ""


def prefix_of(owner: tree.Owner) -> str:
    return f"{owner.span.text}::" if owner else ""


def all_rows() -> list[Row]:
    """Returns the rows by heading: first classes, then natives, then what is written in oRis."""
    rows = [row for topic in TOPICS for row in rows_of_topic(topic)]
    always_loaded = {item.span.source.name for item in library_items(True)}
    for name in sorted(each.name for each in (files("oris.assets") / "lib").iterdir()):
        if name.endswith(".ors"):
            note = "" if name in always_loaded else f'Needs `include "{name}";`.'
            rows += rows_of_items(parse_items(library_source(name)), name, note)
    for library in filter(None, map(find_library, BUNDLED_LIBRARIES)):
        name = f"{library.name}.ors"
        items = parse_items(Source(name, library.source, library=True))
        rows += with_overloads_gathered(rows_of_items(items, name, f"In `{name}`."))
    rows = with_classes_gathered(rows)
    headings = list(dict.fromkeys(row.heading for row in rows))
    return sorted(rows, key=lambda row: (headings.index(row.heading), not is_class(row)))


def with_overloads_gathered(rows: Iterator[Row]) -> list[Row]:
    """Merges the overloads of a function into one row, with the first one's description."""
    gathered: list[Row] = []
    for row in rows:
        if gathered and row.names == gathered[-1].names and not row.doc:
            gathered[-1] = replace(
                gathered[-1], signatures=gathered[-1].signatures + row.signatures
            )
        else:
            gathered.append(row)
    return gathered


def with_classes_gathered(rows: list[Row]) -> list[Row]:
    """Merges into a class's row its other openings, and any constructor with no description."""
    described = {row.names[0]: row for row in rows if is_class(row) and row.doc}
    for row in rows:
        name, _, member = row.names[0].partition("::")
        if member == "new" and name in described and not row.doc:
            first = described[name]
            described[name] = replace(first, signatures=first.signatures + row.signatures)
    return [
        described.get(row.names[0], row) if is_class(row) else row
        for row in rows
        if row.doc or row.names[0].removesuffix("::new") not in described
    ]


def is_class(row: Row) -> bool:
    return row.signatures[0].startswith("class ")


def page() -> str:
    tables: dict[str, list[str]] = {}
    for row in all_rows():
        cells = "<br>".join(f"`{each}`" for each in row.signatures), f"{row.doc} {row.note}".strip()
        line = " | ".join(cell.replace("|", "\\|") for cell in cells)
        tables.setdefault(row.heading, ["| Definition | Meaning |", "|---|---|"]).append(
            f"| {line} |"
        )
    contents = " ·\n".join(f"[{heading}](#{anchor(heading)})" for heading in tables)
    sections = ["\n".join([f"## {heading}", "", *lines, ""]) for heading, lines in tables.items()]
    return "\n".join([INTRODUCTION, f"{contents}\n", *sections])


def anchor(heading: str) -> str:
    return re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-")


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
