"""This module serves code editors: it lists, opens, locates and checks definitions."""

from typing import Any, Literal

from msgspec.structs import replace

from oris.protocol import queries
from oris.protocol.errors import CodeError, Denied
from oris.protocol.events import Call, Diagnostic
from oris.protocol.findings import Definition, DefinitionSummary, Page
from oris.server.interp.check.program import (
    Function,
    Program,
    Variable,
    demangle,
    full_name,
    is_instance_key,
)
from oris.server.interp.compiler import compile_edit
from oris.server.interp.syntax import tree
from oris.server.interp.unparse import (
    find_definition,
    unparse_bases,
    unparse_definition,
    unparse_enum,
    user_definitions,
)
from oris.server.interp.vm.code import Source
from oris.server.runtime.budget_enforcer import START_BLOCK_PREFIX
from oris.server.runtime.environment import Environment
from oris.server.runtime.history import EditHistory
from oris.server.runtime.host_file_names import PARSE_SOURCE_NAME
from oris.server.runtime.installer import WorldCompileContext
from oris.server.runtime.plugin_libraries import IncludableLibrary
from oris.server.world.edits.definitions import by_full_name
from oris.server.world.edits.draft import UNNAMED, EditDraft
from oris.server.world.edits.source_text import editable_text, lines_of
from oris.server.world.inspection.pages import page, search_key
from oris.server.world.lookup import find_owner, unknown_name
from oris.server.world.subsystems import Subsystems

_SHARED_NAMES = ("<prompt>", PARSE_SOURCE_NAME)  # Many texts have these, so they identify none.


def _definitions(env: Environment) -> list[Function | Variable]:
    """Returns the program's definitions, less those of deleted instances, which linger."""
    is_alive = env.linker.instance
    found = user_definitions(env.program)
    return [each for each in found if not is_instance_key(each.owner) or is_alive(each.owner)]


def list_definitions(
    env: Environment, history: EditHistory, query: queries.ListDefinitions
) -> Page[DefinitionSummary]:
    program, name_of = env.program, history.name_of
    members = _definitions(env)
    owners = {each.owner for each in members}
    entries: list[tuple[str, Any, tree.Node]] = [
        (demangle(key), "class", each.node)
        for key, each in program.classes.items()
        if key in owners or not each.node.span.source.library
    ]
    entries += [(name, "enum", each.node) for name, each in program.enums.items()]
    entries += [(full_name(each.key), kind_of(each), each.node) for each in members]
    needle = search_key(query.search)
    found = [entry for entry in entries if needle in entry[0].casefold()]
    found.sort(key=lambda entry: entry[0].casefold().split("::"))

    def summary(entry: tuple[str, Any, tree.Node]) -> DefinitionSummary:
        name, kind, node = entry
        return DefinitionSummary(name, kind, name_of(node.span.source.author))

    return page(found, summary, query.start)


def kind_of(member: Function | Variable) -> Literal["method", "function", "attribute", "global"]:
    if isinstance(member, Function):
        return "method" if member.owner else "function"
    return "attribute" if member.owner else "global"


def _definition(history: EditHistory, name: str, text: str, source: Source) -> Definition:
    author = history.name_of(source.author)
    return Definition(name, text, history.count, author, library=source.library)


def _member(history: EditHistory, member: Function | Variable) -> Definition:
    return _definition(
        history, full_name(member.key), editable_text(member), member.node.span.source
    )


def open_definition(env: Environment, history: EditHistory, name: str) -> Definition:
    """Answers `Open` with a definition's text, together with its comments.

    The name may be that of a member, an enum, a class or an instance. A member's owner may also be
    a built-in type, such as `float`.
    """
    program, name = env.program, name.strip()
    written, _, member = name.rpartition("::")
    is_built_in = written in program.functions and written not in program.classes
    if written and (is_instance_key(written) or not is_built_in):
        written = find_owner(env, written)
    found = find_definition(program, written, member)
    if isinstance(found, Function | Variable):
        return _member(history, found)
    if name in program.enums:
        text = unparse_enum(program, name) + "\n"
        return _definition(history, name, text, program.enums[name].node.span.source)
    if written or not program.class_key(name.partition(".")[0], in_library=False):
        raise _no_definition(program, name)
    return _all_members(env, history, find_owner(env, name))


def check_out_definition(program: Program, history: EditHistory, user: int, name: str) -> str:
    """Answers `Inquire` with a definition's bare text, under a stamp that names the latest edit.

    Unlike `Open`, it notes that the user has read the definition, to detect a conflict later.
    """
    if (text := unparse_definition(program, name)) is None:
        raise _no_definition(program, name)
    history.mark_opened(user, name, program)
    return f"{history.stamp()}{text}\n"


def _no_definition(program: Program, name: str) -> Denied:
    return unknown_name("there is no definition of", name, list(by_full_name(program)))


def _all_members(env: Environment, history: EditHistory, owner: str) -> Definition:
    """Returns one text with all the members of a class, or all of an instance's own."""
    program = env.program
    members = [each for each in user_definitions(program) if each.owner == owner]
    parts = [] if is_instance_key(owner) else [unparse_bases(program, owner) + "\n"]
    parts.append("".join(editable_text(each) for each in members if isinstance(each, Variable)))
    parts += [editable_text(each) for each in members if isinstance(each, Function)]
    first = members[0].node if members else program.classes[owner.partition(".")[0]].node
    return _definition(history, demangle(owner), "\n".join(filter(None, parts)), first.span.source)


def locate(env: Environment, history: EditHistory, call: Call) -> Definition:
    """Returns the definition that a stack entry is in, or the old text if it has been replaced."""
    name = call.function.removeprefix(START_BLOCK_PREFIX)
    for each in _definitions(env):
        # An attribute's initialiser runs as part of a constructor.
        is_initialiser = isinstance(each, Variable) and name.endswith("::new")
        may_be = is_initialiser or full_name(each.key) == name
        if may_be and each.node.span.source.name == call.source and call.line in lines_of(each):
            found = _member(history, each)  # Comments precede it, so count lines from its end.
            return replace(found, line=found.text.count("\n") - (lines_of(each)[-1] - call.line))
    sent = [source for entry in reversed(history.entries) for source in entry.sources]
    for source in [*sent, *history.files.values()]:
        if source.name == call.source and source.name not in _SHARED_NAMES:
            found = _definition(history, source.name, source.text, source)
            return replace(found, line=call.line, current=False)
    raise Denied(f"the text of {call.source[:80] or 'that call'} is not kept")


class _ReadOnlyContext(WorldCompileContext):
    """This context reads included files into a scratch store, so that the world stays unchanged."""

    def __init__(self, systems: Subsystems) -> None:
        super().__init__(systems)
        source = systems.external.source
        self.content = systems.content.scratch_copy(lambda name: source.answer(0, "file", name))

    def library_source(self, library: IncludableLibrary) -> Source:
        self.natives = self.natives | library.topic.entries
        return library.full_source()


def check(systems: Subsystems, query: queries.Check, trusted: bool) -> tuple[Diagnostic, ...]:
    """Compiles a text as an edit, discards the result, and returns the errors."""
    source = Source(UNNAMED, query.text, trusted=trusted)
    try:
        draft = EditDraft(systems.env, systems.history, source)
        with draft.original_positions():
            items = draft.parse_for(query.target)
            compile_edit(systems.env.program, _ReadOnlyContext(systems), [items], commit=False)
    except CodeError as error:
        return error.diagnostics
    return ()
