"""This module is the first stage of an edit: it parses a user's text for a given target.

When the target is an instance or a class, the members in the text are given to that owner. The text
is rewritten for that, and not its syntax tree, since snapshots and undo parse it again. No line
moves, so an error still points into what the user wrote.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from oris.protocol.errors import CodeError
from oris.protocol.events import Diagnostic
from oris.server.interp.check.program import Function, demangle, full_name, is_instance_key
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError, Span, whole_span
from oris.server.interp.syntax.lexer import tokenize
from oris.server.interp.syntax.parser import parse_items, parse_prompt
from oris.server.interp.unparse import unparse_member
from oris.server.interp.vm.code import Source
from oris.server.interp.vm.heap import Instance
from oris.server.runtime.environment import Environment
from oris.server.runtime.history import EditHistory
from oris.server.runtime.installer import too_long_message
from oris.server.world.edits.definitions import AnyDefinition, removal_text
from oris.server.world.edits.dependencies import reachable
from oris.server.world.edits.source_text import editable_text, normalise_text
from oris.server.world.lookup import find_owner, owner_of

UNNAMED = "<edit>"  # A user's text of this name is renamed with its number, as in <edit 7>.
_COLONS = re.compile(r"\s*::")

MemberNode = tree.FunctionDefinition | tree.VariableDefinition


class _Replacement(NamedTuple):
    """A replacement puts new text in place of a range of the draft."""

    start: int
    end: int
    text: str


class EditDraft:
    """A draft is a user's text before it is committed. Its `source` has the text as rewritten."""

    def __init__(self, env: Environment, history: EditHistory, written: Source) -> None:
        """Raises `CodeError` if the text is too long."""
        self._env = env
        self._program = env.program
        self._name = written.name
        self._number = history.count + 1  # The edit gets this number if it is committed.
        if len(written.text) > env.state.limits.text:
            message = too_long_message(env, written.text)
            raise CodeError([Diagnostic(message, written.name, hint="send it in parts")])
        is_numbered = written.name == UNNAMED and written.author
        name = f"<edit {self._number}>" if is_numbered else written.name
        self._text = normalise_text(written.text)  # Replacements never change this.
        self.source = Source(name, self._text, author=written.author, trusted=written.trusted)
        self._replacements: list[_Replacement] = []

    @contextmanager
    def original_positions(self) -> Iterator[None]:
        """Reports the compile errors raised within it against the text as the user wrote it."""
        try:
            with compiling():
                yield
        except CodeError as error:
            raise CodeError([*map(self._as_written, error.diagnostics)]) from None

    def _as_written(self, diagnostic: Diagnostic) -> Diagnostic:
        """Moves a diagnostic from the rewritten text to the same place in the user's text.

        Lines and columns count from 1, and `start` is the line's offset in the user's text. A
        diagnostic in the appended text loses its position.
        """
        if diagnostic.source != self.source.name:
            return diagnostic
        at, lines = diagnostic.line - 1, self._text.split("\n")
        if at < 0 or self.source.text.split("\n")[at : at + 1] != [diagnostic.excerpt]:
            return replace(diagnostic, source=self._name)
        if at >= len(lines):
            return Diagnostic(diagnostic.message, self._name, hint=diagnostic.hint)
        start, column = sum(map(len, lines[:at])) + at, diagnostic.column
        for replacement in self._replacements:
            if start <= replacement.start < start + column - 1:
                growth = len(replacement.text) - (replacement.end - replacement.start)
                column = max(column - growth, replacement.start - start + 1)
        length = max(1, min(diagnostic.length, len(lines[at]) - column + 1))
        return replace(
            diagnostic, source=self._name, column=column, length=length, excerpt=lines[at]
        )

    def parse_for(self, target: str) -> list[tree.Item]:
        """Parses the text, giving its members to the named instance or class, if there is one.

        Call it within `original_positions`.
        """
        items = parse_items(self.source)
        if not target:
            return items
        owner = find_owner(self._env, target)
        members = [each for each in items if isinstance(each, MemberNode)]
        if is_instance_key(owner):
            self._rewrite(self._for_instance(members, owner), "")
        else:
            self._rewrite(*_Promotion(self._env, self.source, owner, self._number).promote(members))
        return parse_items(self.source)

    def parse_at_prompt(self, this: Instance | None) -> tree.Expression | list[tree.Item]:
        """Parses a line from the prompt.

        If `this` is given, statements run as that instance, and a method with no owner becomes its
        own.
        """
        parsed = parse_prompt(self.source)
        if this is None or isinstance(parsed, tree.Expression):
            return parsed
        owner = owner_of(this)
        bare = [each for each in parsed if isinstance(each, MemberNode) and each.owner is None]
        if own := [each for each in bare if _belongs_to(self._env, each, owner)]:
            self._rewrite([_owner_replacement(each, owner) for each in own], "")
            parsed = parse_items(self.source)
        return [
            replace(each, instance=tree.InstanceName(each.span, this.kind.name, this.number))
            if isinstance(each, tree.TopBlock) and each.instance is None
            else each
            for each in parsed
        ]

    def _rewrite(self, replacements: list[_Replacement], addition: str) -> None:
        """Makes `source` anew from the user's text, with the replacements and then `addition`."""
        self._replacements, pieces, done = sorted(set(replacements)), list[str](), 0
        for replacement in self._replacements:
            pieces += self._text[done : replacement.start], replacement.text
            done = replacement.end
        text = "".join([*pieces, self._text[done:], addition and "\n", addition])
        old = self.source
        self.source = Source(old.name, text, author=old.author, trusted=old.trusted)

    def _for_instance(self, members: list[MemberNode], owner: str) -> list[_Replacement]:
        """Returns the replacements that give the members to an instance.

        If there are several, each that is the same as the class's is blanked out with spaces.
        """
        own = [each for each in members if _belongs_to(self._env, each, owner)]
        if not own:
            message = f"nothing in this text is a member of {demangle(owner)}"
            hint = "apply it to the whole world instead"
            raise CompileError(whole_span(self.source), message, hint)
        replacements = []
        for member in own:
            if member.owner and _is_in_braces(member):
                hint = f"write it outside the braces, as {member.owner.span.text}::{_name(member)}"
                message = "a member inside a class is the whole class's"
                raise CompileError(member.span, message, hint)
            if len(own) > 1 and (span := self._if_unchanged(member, owner)):
                replacements.append(_Replacement(span.start, span.end, re.sub(".", " ", span.text)))
            else:
                replacements.append(_owner_replacement(member, owner))
        return replacements

    def _if_unchanged(self, member: MemberNode, owner: str) -> Span | None:
        """Returns the span of a member's whole text, if the instance inherits that same text."""
        program, owners = self._program, self._program.owners(owner)
        current: AnyDefinition | None
        if isinstance(member, tree.FunctionDefinition):
            found = program.find_functions(owners, member.name, in_library=False)
            current = found[0] if found else None
        else:
            current = program.find_variable(owners, _name(member), in_library=False)
        if current is None or current.owner == owner:
            return None
        words = r"\s+".join(map(re.escape, unparse_member(current).split()))
        line_start = self._text.rfind("\n", 0, member.span.start) + 1
        match = re.compile(rf"[ \t]*{words}").match(self._text, line_start)
        if match is None or match.end() < member.span.end:
            return None
        return Span(self.source, *match.span(), member.span.line)


def _name(member: MemberNode) -> str:
    return member.name if isinstance(member, tree.FunctionDefinition) else member.variable.name


def _is_in_braces(member: MemberNode) -> bool:
    """Returns whether a member is written inside a class, and not as `Owner::name`."""
    span = member.owner.span if member.owner else None
    return span is not None and not _COLONS.match(span.source.text, span.end)


def _written_owner(env: Environment, member: MemberNode) -> str:
    """Returns the key of the class or instance that a member names as its owner, or else ""."""
    match member.owner:
        case tree.InstanceName(class_name=name, number=number):
            key = env.program.class_key(name, in_library=False)
            return f"{key}.{number}" if key else ""
        case tree.TypeName(name=name, dimensions=0):
            return env.program.class_key(name, in_library=False) or ""
    return ""


def _belongs_to(env: Environment, member: MemberNode, owner: str) -> bool:
    """Returns whether a member can be given to the owner.

    A function with no owner written can be given if no global function has its name, and it is
    `main` or has the name of one of the owner's methods.
    """
    program = env.program
    owners = program.owners(owner)
    if member.owner is not None:
        written = _written_owner(env, member)
        return written in owners or (
            is_instance_key(written) and owner.partition(".")[0] in program.owners(written)
        )
    if not isinstance(member, tree.FunctionDefinition) or program.function(("", member.name)):
        return False
    methods = program.find_functions(owners, member.name, in_library=False)
    return member.name == "main" or bool(methods)


def _owner_replacement(member: MemberNode, owner: str) -> _Replacement:
    if member.owner is None:
        return _Replacement(member.span.start, member.span.start, f"{demangle(owner)}::")
    return _Replacement(member.owner.span.start, member.owner.span.end, demangle(owner))


class _Promotion:
    """A promotion gives an instance's members to its class, so that all behave as that one did."""

    def __init__(self, env: Environment, source: Source, class_key: str, edit_number: int) -> None:
        self._env = env
        self._program = env.program
        self._source = source
        self._class_key = class_key
        self._edit_number = edit_number
        self._renamed_originals: dict[str, str] = {}  # The class's old methods, by their new names.

    def promote(self, members: list[MemberNode]) -> tuple[list[_Replacement], str]:
        """Returns the replacements to make in the text, and the text to append.

        The class also gets the instance's other members that the promoted ones need. All those are
        then deleted from the instance, where they would shadow the class's.
        """
        text, replacements = self._source.text, []
        instances: dict[str, list[MemberNode]] = {}
        for member in members:
            if not _is_in_braces(member) and _belongs_to(self._env, member, self._class_key):
                replacements.append(_owner_replacement(member, self._class_key))
                if is_instance_key(written := _written_owner(self._env, member)):
                    instances.setdefault(written, []).append(member)
                    replacements += self._base_calls(member)
        needed: list[AnyDefinition] = []
        shadowed: list[AnyDefinition] = []
        for instance, promoted in instances.items():
            own = self._own(instance)
            names = {_name(each) for each in promoted}
            needed += self._needed([each for each in own if each.name not in names], text)
            shadowed += [each for each in own if each.name in names]
        copies = [self._class_member_text(each, each.name) for each in needed]
        is_alive = self._env.linker.instance
        removals = removal_text([each for each in shadowed + needed if is_alive(each.owner)])
        return replacements, "".join([*copies, *self._renamed_originals.values(), removals])

    def _own(self, instance: str) -> list[AnyDefinition]:
        variables, functions = self._program.variables, self._program.functions
        return [*variables.get(instance, {}).values(), *functions.get(instance, {}).values()]

    def _needed(self, own: list[AnyDefinition], text: str) -> list[AnyDefinition]:
        """Returns the own members that the text uses, even indirectly, and the class lacks."""
        program, ancestors = self._program, self._program.owners(self._class_key)
        missing = {
            each.name: each
            for each in own
            if not program.find_functions(ancestors, each.name, in_library=False)
            and not program.find_variable(ancestors, each.name, in_library=False)
        }

        def used_in(code: str) -> set[str]:
            names = {token.value for token in tokenize(Source("", code)) if token.kind == "name"}
            return names & missing.keys()

        found = reachable(used_in(text), lambda name: used_in(unparse_member(missing[name])))
        return [each for each in own if each.name in found]

    def _class_member_text(self, definition: AnyDefinition, name: str) -> str:
        """Returns a definition's text, rewritten as a member of the class under that name.

        The name is replaced only in its header, before any `(` or `=`, and in that of a prototype.
        """
        header = rf"(?m)^((?!//)[^(=\n]*?){re.escape(full_name(definition.key))}\b"
        count = 2 if isinstance(definition, Function) and definition.prototype else 1
        renamed = rf"\g<1>{demangle(self._class_key)}::{name}"
        return re.sub(header, renamed, editable_text(definition), count=count)

    def _base_calls(self, member: MemberNode) -> list[_Replacement]:
        """Redirects a method's calls of the class's version, which would now be calls of itself."""
        if not isinstance(member, tree.FunctionDefinition) or member.body is None:
            return []
        program, key, body = self._program, self._class_key, member.body
        found = program.find_functions(program.owners(key), member.name, in_library=False)
        text = self._source.text[body.span.start : body.closing.end]
        tokens, replacements = tokenize(Source("", text)), []
        call = demangle(key), "::", member.name
        for first, colons, last in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if found and (first.value, colons.kind, last.value) == call:
                start, end = (body.span.start + at for at in (first.span.start, last.span.end))
                replacements.append(_Replacement(start, end, self._preserve(found[0])))
        return replacements

    def _preserve(self, replaced: Function) -> str:
        """Returns the name by which promoted code can still call the method that it replaces.

        An inherited method stays where it is. The class's own is copied, as in `grazeBefore7`.
        """
        if replaced.owner != self._class_key:
            return full_name(replaced.key)
        name = f"{demangle(replaced.name)}Before{self._edit_number}"
        self._renamed_originals[name] = self._class_member_text(replaced, name)
        return name
