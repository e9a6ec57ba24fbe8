"""This module computes code completions and signature hints for the editor.

The text before the cursor is unfinished, so it is only tokenised, and just its declarations and its
last operand are parsed.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from oris.common.keywords import CONTEXTUAL_KEYWORDS, KEYWORDS, TYPE_NAMES
from oris.protocol import queries
from oris.protocol.errors import Denied
from oris.protocol.findings import Completion, Completions
from oris.server.interp.check import calls, typed
from oris.server.interp.check.definitions import checker_for
from oris.server.interp.check.program import Function, Program, Variable, demangle, is_instance_key
from oris.server.interp.check.statements import Checker
from oris.server.interp.check.type_names import class_names
from oris.server.interp.compiler import compiling
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.syntax.parser import Parser
from oris.server.interp.vm.code import Source
from oris.server.interp.vm.types import BOUNDED, FLOAT, INT, LIBRARY_PREFIX, Type
from oris.server.runtime.environment import Environment
from oris.server.runtime.installer import too_long_message
from oris.server.runtime.topic import NativeEntry
from oris.server.world.edits.source_text import comment_of, normalise_text
from oris.server.world.inspection.sources import kind_of
from oris.server.world.lookup import find_owner

MAX_COMPLETIONS = 200
_MAX_LOCALS = 100
_MAX_PREFIX_LENGTH = 200
_MAX_OPEN_BRACKETS = 10  # A call is looked for among this many of the innermost.
_MAX_PASSES = 4  # Parsing stops after this many times the text, since declarations may nest.
_WORDS = sorted({*KEYWORDS, *CONTEXTUAL_KEYWORDS, *TYPE_NAMES})
_OPENERS = {")": "(", "]": "["}
_OPERANDS = ("name", "instance", "this", "that", "string", "int", "float")
# This matches a comment, or a string. Group 2 is the closing quote, if the string has one.
_QUOTED = re.compile(r'(//[^\n]*|/\*.*?(?:\*/|\Z))|"(?:[^"\\\n]|\\[^\n])*+("?)', re.DOTALL)


def complete(
    env: Environment, natives: dict[str, NativeEntry], query: queries.Complete
) -> Completions:
    """Returns what may be typed at the end of the query's text, and the open call's signature."""
    if len(query.text) > env.state.limits.text:
        raise Denied(too_long_message(env, query.text))
    text, program = normalise_text(query.text), env.program
    target = find_owner(env, query.target) if query.target else ""
    prefix = re.split(r"\W", text[-_MAX_PREFIX_LENGTH:])[-1]
    *_, last = None, *_QUOTED.finditer(text)  # The cursor is in code unless this is still open.
    found: Iterable[Completion] = ()
    signature = ""
    # Even inferring a type allocates numbers in the program, so that is rolled back.
    with compiling(), program.transaction(commit=False), suppress(CompileError):
        if last is None or last.end() < len(text) or last[2] or last[0].endswith("*/"):
            context = _Context(env, natives, text.removesuffix(prefix), target)
            signature = context.signature()
            found = context.candidates(prefix)
        elif last[0] == f'"{prefix}':  # Library calls take classes as strings.
            found = _classes(program)
        found = _best(found, prefix)
    return Completions(prefix, tuple(found), signature)


def _classes(program: Program) -> Iterator[Completion]:
    """Yields the classes, with the program's own before the library's."""
    names = sorted(class_names(program), key=lambda name: (name not in program.classes, name))
    return (Completion(name, "class") for name in names)


def _best(candidates: Iterable[Completion], prefix: str) -> list[Completion]:
    """Returns the candidates that match, nearest scope first, and only the nearest of each name."""
    wanted, found = prefix.casefold(), dict[str, Completion]()
    for each in candidates:
        if each.name.casefold().startswith(wanted):
            found.setdefault(each.name, each)
            if len(found) == MAX_COMPLETIONS:
                break
    return sorted(found.values(), key=lambda each: not each.name.startswith(prefix))


@dataclass
class _Block:
    """A block is a pair of braces that is still open at the cursor."""

    owner: str
    is_class: bool = False
    declarations: list[int] = field(default_factory=list)  # Each one's first token, by index.


class _Context:
    """A context is the scope at the cursor: its owner, its open brackets and its locals."""

    def __init__(
        self, env: Environment, natives: dict[str, NativeEntry], text: str, target: str
    ) -> None:
        self._env = env
        self._natives = natives
        self._program = env.program
        self._parser = Parser(Source("", text))
        self._kinds = [token.kind for token in self._parser.tokens[:-1]]  # Less the end mark.
        self._open: list[int] = []  # The token indices of the open brackets.
        self._opener: dict[int, int] = {}  # Each closing bracket's opening one.
        blocks = self._walk(target)
        owner = blocks[-1].owner
        if owner in self._program.owners(target):
            owner = target
        self._checker: Checker = checker_for(self._program, owner, has_this=bool(owner))
        room = _MAX_PASSES * len(self._kinds)  # In tokens.
        for start in [each for block in blocks for each in block.declarations][-_MAX_LOCALS:]:
            if room > 0:
                with suppress(CompileError):
                    self._declare(start)
                room -= self._parser.position - start

    def _walk(self, target: str) -> list[_Block]:
        """Matches brackets over all the tokens, and returns the blocks that are open at the end."""
        parser, kinds, blocks = self._parser, self._kinds, [_Block(target)]
        header = _Block(target)  # This collects what is known so far of the next block.
        for at, kind in enumerate(kinds):
            parser.position, inner = at, blocks[-1]
            is_outside = len(blocks) == 1 or inner.is_class
            if kind in ("(", "["):
                self._open.append(at)
            elif kind in _OPENERS and self._open:
                self._opener[at] = self._open.pop()
            elif kind == "{":
                blocks.append(header)
                header, self._open = _Block(header.owner), []
            elif kind == "}" or (kind == ";" and not self._open):
                if kind == "}" and len(blocks) > 1:
                    blocks.pop()
                header = _Block(blocks[-1].owner)
            elif kind == "class":
                header = _Block(self._owner_at(at + 1), is_class=True)
            elif is_outside and not self._open and parser.peek(1).kind == "::":
                header.owner = self._owner_at(at) or header.owner
            elif (at == 0 or kinds[at - 1] in "{};(,") and self._is_declaration():
                (header if self._open else inner).declarations.append(at)
        return [*blocks, header]

    def _owner_at(self, at: int) -> str:
        """Returns the key of the class or the instance that a token names, or else ""."""
        token = self._parser.tokens[at]
        name, number = token.value if token.kind == "instance" else (token.value, 0)
        key = self._program.class_key(name, in_library=False) if isinstance(name, str) else None
        return "" if key is None else f"{key}.{number}" if number else key

    def _is_declaration(self) -> bool:
        parser = self._parser
        end = parser.scan_type()
        if parser.at("def", "const"):
            return True
        return end > 0 and parser.peek(end).kind == "name" and parser.peek(end + 1).kind != "("

    def _declare(self, start: int) -> None:
        """Parses the declaration that starts at that token, and puts its variables in scope."""
        parser, checker = self._parser, self._checker
        parser.position, parser.nesting = start, 0
        _, written = parser.variable_type()
        while True:
            name = parser.expect_name("a name")
            if written is not None:
                self._define(name.value, checker.type(written))
            if (is_loop := parser.accept(":")) or parser.accept("="):
                value = parser.expression()
                if written is None:
                    type = checker.value(value).type
                    self._define(name.value, type.element if is_loop else type)
            if not parser.accept(",") or parser.peek(1).kind not in ("=", ",", ";"):
                return

    def _define(self, name: str, type: Type) -> None:
        self._checker.blocks[-1][name] = typed.Local(name, type)

    def _operand_before(self, dot: int) -> tree.Expression:
        """Parses the chain of names, calls and indices that ends at the token `dot`."""
        kinds, at = self._kinds, dot
        while at > 0:
            is_group = at - 1 in self._opener  # The token before is a closing bracket.
            if not is_group and kinds[at - 1] not in _OPERANDS:
                break
            at = self._opener.get(at - 1, at - 1)
            if not is_group and (at == 0 or kinds[at - 1] not in (".", "::")):
                break
            at -= 0 if is_group else 1  # This steps over the `.` or `::`.
        start, end = (self._parser.tokens[each].span.start for each in (at, dot))
        return Parser(Source("", self._parser.source.text[start:end])).expression()

    def candidates(self, prefix: str) -> Iterator[Completion]:
        kinds, program, checker = self._kinds, self._program, self._checker
        last = kinds[-1] if kinds else ""
        word = self._parser.tokens[len(kinds) - 2].value if len(kinds) > 1 else None
        if last in (".", "::") and isinstance(word, str) and word in program.enums:
            return (Completion(each, "value", word) for each in program.enums[word].values)
        owner = self._owner_at(len(kinds) - 2) if last in (".", "::") and word else ""
        if last == "::":
            return self._members(program.owners(owner) if owner else ())
        if last == "." and owner and not is_instance_key(owner):
            return self._instances(owner, prefix)
        if last == ".":
            return self._members_of(checker.value(self._operand_before(len(kinds) - 1)))
        if last == "new":
            return _classes(program)
        variables = checker.blocks[-1].values()
        return chain(
            (Completion(each.name, "local", str(each.type)) for each in variables),
            self._members((*checker.owners, "")),
            _classes(program),
            (Completion(name, "class", "enum") for name in program.enums),
            (Completion(word, "word") for word in _WORDS),
        )

    def _instances(self, class_key: str, prefix: str) -> Iterator[Completion]:
        kind = self._env.state.classes[class_key]
        numbers = (str(each.number) for each in kind.instances.values())
        return (Completion(each, "instance") for each in numbers if each.startswith(prefix))

    def _members_of(self, value: typed.Expression) -> Iterator[Completion]:
        """Yields what may follow a value and a dot. An int or a bounded has float's methods too."""
        type = value.type
        if type.kind == "class":
            return self._members(self._checker.owners_of(value), without=("new", "delete"))
        axes = "xyz"[: type.width] if type.kind == "vector" else ""
        parts = ("low", "high") if type is BOUNDED else axes
        generic = {"array": "T[]", "map": "map<K, T>"}.get(type.kind, type.name)
        owners = type.name, generic, *([FLOAT.name] if type in (INT, BOUNDED) else [])
        components = (Completion(each, "attribute", "float") for each in parts)
        return chain(components, self._members(owners))

    def _members(
        self, owners: tuple[str, ...], without: tuple[str, ...] = ()
    ) -> Iterator[Completion]:
        """Yields the owners' members, with the program's own before the library's."""
        program = self._program
        found: list[Function | Variable] = [
            each
            for owner in owners
            for table in (program.variables, program.functions)
            for name, each in table.get(owner, {}).items()
            if demangle(name).isidentifier() and demangle(name) not in without
            if not name.startswith(LIBRARY_PREFIX + "_")  # Those are private to the library.
        ]
        for each in sorted(found, key=lambda each: each.name.startswith(LIBRARY_PREFIX)):
            if isinstance(each, Variable):
                detail, doc = str(each.type), comment_of(each)
            else:
                detail, doc = _signature(each), self._doc(each)
            yield Completion(demangle(each.name), kind_of(each), detail, doc)

    def _doc(self, function: Function) -> str:
        """Returns a function's documentation.

        A native with none shares that of the next documented native in the table of natives.
        """
        if function.node.native is None:
            return comment_of(function)
        natives, name = self._natives, str(function.node.native.value)
        if name not in natives or natives[name].doc:
            return natives[name].doc if name in natives else ""
        entries = list(natives.values())[list(natives).index(name) :]
        return next((each.doc for each in entries if each.doc), "")

    def signature(self) -> str:
        """Returns the signature of the innermost call that is open at the cursor, or ""."""
        kinds, program, checker = self._kinds, self._program, self._checker
        for at in reversed(self._open[-_MAX_OPEN_BRACKETS:]):
            if kinds[at] == "(" and at and kinds[at - 1] == "name":
                token, before = self._parser.tokens[at - 1], kinds[at - 2] if at > 1 else ""
                found = program.find_functions((*checker.owners, ""), token.value, in_library=False)
                if before == "new" and (key := self._owner_at(at - 1)):
                    found = [*filter(None, [program.constructor(key)])]
                elif before == ".":
                    with suppress(CompileError):
                        receiver = checker.value(self._operand_before(at - 2))
                        found = calls.find_methods(checker, receiver, token.value, token.span)[1]
                return _signature(found[-1]) if found else ""
        return ""


def _signature(function: Function) -> str:
    """Returns a signature. A library's is shown as written, to keep `any...` and `Class<Base>`."""
    node = function.node
    if not function.in_library:
        return str(function)
    body = node.body or node.native
    end = body.span.start if body else node.extent.end
    written = " ".join(node.span.source.text[node.span.start : end].split())
    owner = function.owner and f"{demangle(function.owner)}::"
    return f"{node.result.span.text} {owner}{written[: written.rindex(')') + 1]}"
