"""This module writes the source files of an export."""

from contextlib import suppress
from typing import NamedTuple

from oris.protocol.exports import DESCRIPTION_FILE, SINGLE_INSTANCES_FILE
from oris.server.interp.check import definitions
from oris.server.interp.check.program import Function, Program, Variable, demangle, is_instance_key
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.syntax.lexer import MAX_SOURCE_LENGTH
from oris.server.interp.unparse import unparse_member
from oris.server.world.edits.definitions import AnyDefinition, is_global_variable
from oris.server.world.edits.dependencies import DefinitionId, DependencyGraph, reachable
from oris.server.world.export.libraries import LibraryDiff
from oris.server.world.export.order import InitOrder
from oris.server.world.export.world_xml import ADD_ONS, fits_in_xml

_TOP_LEVEL = "top-level.ors"  # No class can have this name.
_MAX_NAME_LENGTH = 60  # A file is named after at most this much of its class's name.
_ABOUT_INSTANCES = (
    "// These need instances or values that a new world does not have yet, so they are set aside.\n"
    "// Take the // away, and send them to a world that has those."
)


class ExportContents(NamedTuple):
    """An export's contents are the definitions and settings that a new world is to load."""

    graph: DependencyGraph
    members: dict[DefinitionId, AnyDefinition]  # All the world's own that are not set aside.
    variables: list[Variable]  # The globals to write, in order of initialisation.
    settings: dict[str, str]  # The values that `world.xml` gives to variables, as text.


def source_texts(
    program: Program, stamp: str, libraries: LibraryDiff, contents: ExportContents
) -> dict[str, str]:
    """Returns a file for each class, and one for the rest, which has the globals.

    `stamp` is the comment that heads each file, and names the latest edit.
    """
    graph, members, variables, settings = contents
    includes = "\n".join(libraries.include_lines())
    names = _file_names(program, libraries)
    files = {_TOP_LEVEL: [*libraries.removal_lines(), *libraries.enum_lines()]}
    for key in program.classes:
        files.setdefault(names[key], []).extend(libraries.class_lines(key))
    files[_TOP_LEVEL] += [_text(program, graph, each) for each in variables]
    for each in members.values():
        if not is_global_variable(each):
            files[names.get(each.owner, _TOP_LEVEL)].append(_text(program, graph, each))
    files[_TOP_LEVEL] += [_setting_comment(name, text) for name, text in settings.items()]
    files = {name: kept for name, texts in files.items() if (kept := [*filter(None, texts)])}
    # A change to a library must come after it, whichever of the files is loaded first.
    changing = {names[key] for key in program.classes if demangle(key) in libraries.owners}
    if includes:
        files.setdefault(_TOP_LEVEL, [])
        for name in files.keys() & {_TOP_LEVEL, *changing}:
            files[name].insert(0, includes)
    texts = {}
    if not libraries.default_addons:
        texts[ADD_ONS] = _file(stamp, ["// No default add-ons."])
    for name, parts in files.items():
        texts |= _split_file(name, stamp, parts)
    return texts


def set_aside_texts(stamp: str, aside: list[AnyDefinition], order: InitOrder) -> dict[str, str]:
    """Returns the files that hold, as comments, the definitions that a new world cannot load."""
    shared = [each for each in aside if is_global_variable(each)]
    others = [each for each in aside if not is_global_variable(each)]
    others.sort(key=lambda each: not is_instance_key(each.owner))
    texts = map(unparse_member, others + order.sorted(shared))
    commented = ["// " + text.replace("\n", "\n// ") for text in texts]
    return _split_file(SINGLE_INSTANCES_FILE, stamp, [_ABOUT_INSTANCES, *commented])


def _file_names(program: Program, libraries: LibraryDiff) -> dict[str, str]:
    """Returns each class's file name.

    Names that differ only in case share a file, as they would on some disks.
    """
    hidden = {name.casefold() for name in libraries.file_names}
    chosen: dict[str, str] = {}
    names = {}
    for key in program.classes:
        stem = demangle(key)[:_MAX_NAME_LENGTH]
        # An include line would find a file of the export before the library of that name.
        suffix = "-class.ors" if f"{stem}.ors".casefold() in hidden else ".ors"
        names[key] = chosen.setdefault(stem.casefold(), stem + suffix)
    return names


def _setting_comment(name: str, text: str) -> str:
    if fits_in_xml(text):
        return f"// {DESCRIPTION_FILE} sets {name}, so open the folder and not this file alone."
    return f"// {DESCRIPTION_FILE} cannot hold the value of {name}: give it with --set."


def _text(program: Program, graph: DependencyGraph, definition: AnyDefinition) -> str:
    """Returns a definition's text.

    A `def` keeps the type that it first got, so that type is written out if inference would now
    give another.
    """
    text = unparse_member(definition)
    if isinstance(definition, Function) or definition.node.variable.type:
        return text
    name = DefinitionId.of(definition)
    is_circular = name in reachable(graph.needed_by(name), graph.needed_by)
    if not is_circular and _infers_its_type(program, definition):
        return text
    return text.replace("def", str(definition.type), 1)


def _infers_its_type(program: Program, variable: Variable) -> bool:
    checker = definitions.checker_for(program, variable.owner, not variable.is_global)
    with compiling(), suppress(CompileError):
        return checker.initial_value(variable.node.variable, None).type is variable.type
    return False


def _file(stamp: str, texts: list[str]) -> str:
    return stamp + "\n" + "\n\n".join(texts) + "\n"


def _split_file(name: str, stamp: str, texts: list[str]) -> dict[str, str]:
    """Splits a file into parts within the limit on a source's length.

    The parts' names sort in the order of loading.
    """
    empty = len(_file(stamp, []))
    parts, length = [list[str]()], empty
    for text in texts:
        if parts[-1] and length + len(text) > MAX_SOURCE_LENGTH:
            parts.append([])
            length = empty
        parts[-1].append(text)
        length += len(text) + 2  # Two line breaks follow it.
    stem = name.removesuffix(".ors")
    names = [name, *(f"{stem}.part{n:03}.ors" for n in range(2, len(parts) + 1))]
    return {name: _file(stamp, part) for name, part in zip(names, parts, strict=True)}
