"""This module finds and removes definitions by full name, such as `Sheep::graze`.

A function and a variable may have the same full name.
"""

from collections.abc import Callable
from functools import cache
from typing import TypeGuard

from msgspec.structs import replace

from oris.server.interp.check.program import Function, Program, Variable, full_name
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.unparse import nodes_of, user_definitions
from oris.server.interp.vm.code import Source

AnyDefinition = Function | Variable


def is_global_variable(definition: AnyDefinition) -> TypeGuard[Variable]:
    return isinstance(definition, Variable) and definition.is_global


def by_full_name(program: Program) -> dict[str, list[AnyDefinition]]:
    """Returns the program's definitions outside the library, grouped by full name."""
    found: dict[str, list[AnyDefinition]] = {}
    for each in user_definitions(program):
        found.setdefault(full_name(each.key), []).append(each)
    return found


def full_name_of(item: tree.Item) -> str:
    """Returns the full name that a parsed item defines.

    Types and blocks get names that no function or variable can have.
    """
    match item:
        case (
            tree.FunctionDefinition(name=name)
            | tree.VariableDefinition(variable=tree.Declarator(name=name))
        ):
            owner = "".join(item.owner.span.text.split()) if item.owner else ""
            return f"{owner}::{name}" if owner else name
        case tree.ClassDefinition() | tree.EnumDefinition():
            return f"type {item.name}"
    return f"{type(item).__name__} {item.span.text}"


def item_finder() -> Callable[[Source, int], tree.Item]:
    """Returns a function that finds the item at an offset. It parses each source only once."""
    parse = cache(lambda source: {item.span.start: item for item in parse_items(source)})
    return lambda source, start: parse(source)[start]


def removal_text(removed: list[AnyDefinition]) -> str:
    """Returns the oRis text that deletes these definitions.

    Unary minus is named `operator-()`, which cannot be written, so `removal_items` restores that.
    """
    return "".join(f"delete {full_name(each.key).removesuffix('()')};\n" for each in removed)


def removal_items(
    program: Program, source: Source, removed: list[AnyDefinition], following: list[tree.Item]
) -> list[tree.Item]:
    """Returns the items that remove exactly these definitions, to be put before `following`.

    `following` has the rest of the edit's items, and `source` must hold the `removal_text`.
    """
    gone = {each.key for each in removed if isinstance(each, Function)}
    redefined = {full_name_of(n) for n in following if isinstance(n, tree.FunctionDefinition)}
    items: list[tree.Item] = []
    for definition, written in zip(removed, parse_items(source), strict=True):
        items.append(removal := replace(written, name=definition.name))
        function = program.function(definition.key)
        if function and definition.key not in gone:
            # `delete` takes a function before a variable, so delete both and restore the function.
            items.append(removal)
            items += [] if full_name(function.key) in redefined else nodes_of(function)
    return items
