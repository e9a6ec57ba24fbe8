"""This module checks inheritance: the C3 linearisation of bases, and the rules for overrides."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from oris.server.interp.check.program import Function, Program, Variable, demangle, full_name
from oris.server.interp.syntax.diagnostics import CompileError

MAX_ANCESTORS = 100


def linearise(program: Program, changed: set[str]) -> None:
    """Computes the ancestors of these classes, whose bases changed, and of their subclasses."""
    classes = program.classes
    stale = {*changed, *program.descendants(changed)}
    graph = {key: classes[key].bases for key in classes.in_order(stale)}
    try:
        order = [key for key in TopologicalSorter(graph).static_order() if key in stale]
    except CycleError as error:
        loop = error.args[1][::-1]  # The cycle's classes, each before its base.
        culprit = next(key for key in loop if key in changed)
        message = f"class {culprit} inherits from itself: {' : '.join(loop[:10])}"
        raise CompileError(classes[culprit].node.span, message) from None
    for key in order:
        each = classes[key]
        merged = _c3_merge([*(classes[base].ancestors for base in each.bases), each.bases])
        if merged is None:
            message = f"the bases of {key} cannot be put in one order"
            raise CompileError(each.node.span, message, "name a class before its own bases")
        if len(merged) > MAX_ANCESTORS:
            raise CompileError(each.node.span, f"{key} has more than {MAX_ANCESTORS} ancestors")
        if "Object2d" in merged and "Object3d" in (key, *merged):
            raise CompileError(each.node.span, f"{key} cannot be both an Object2d and an Object3d")
        classes[key] = replace(each, ancestors=(key, *merged))


def _c3_merge(orders: list[tuple[str, ...]]) -> list[str] | None:
    """Merges lists of classes and keeps the order of each, or returns None if they conflict.

    Each step takes the first head of a list that is in no other list's tail.
    """
    stacks = [list(reversed(order)) for order in orders if order]
    in_tails = Counter(key for stack in stacks for key in stack[:-1])
    merged: list[str] = []
    while stacks and len(merged) <= MAX_ANCESTORS:
        head = next((stack[-1] for stack in stacks if not in_tails[stack[-1]]), None)
        if head is None:
            return None
        merged.append(head)
        for stack in stacks:
            if stack[-1] == head:
                stack.pop()
                in_tails.subtract(stack[-1:])
        stacks = [stack for stack in stacks if stack]
    return merged


def check_members(program: Program, owner: str, new: set[int]) -> None:
    """Checks that each override keeps its signature, and each redeclared attribute its type.

    `new` has the ids of the edit's nodes, so that an error blames the new definition.
    """
    methods: dict[str, Function] = {}
    callbacks: list[Function] = []  # The library's empty methods, which are there to override.
    for each in program.owners(owner):
        for method in program.functions.get(each, {}).values():
            if method.in_library:
                if method.node.body is not None and not method.node.body.statements:
                    callbacks.append(method)
            elif method.name != "new":
                nearer = methods.setdefault(method.name, method)
                if nearer.signature != method.signature:
                    blamed, other = (nearer, method) if id(nearer.node) in new else (method, nearer)
                    message = f"'{blamed}' does not match '{other}' at {other.node.span}"
                    hint = "there is no overloading: an override has the same types"
                    raise CompileError(blamed.node.span, message, hint)
    for callback in callbacks:
        override = methods.get(demangle(callback.name))
        if override and override.signature != callback.signature:
            message = f"'{override}' must have the types of '{callback}'"
            raise CompileError(override.node.span, message)
    attributes: dict[str, Variable] = {}
    for attribute in program.attributes(owner):
        first = attributes.setdefault(attribute.name, attribute)
        if first.type is not attribute.type:
            this, that = (attribute, first) if id(attribute.node) in new else (first, attribute)
            message = (
                f"{full_name(this.key)} is {this.type}, "
                f"but {full_name(that.key)} at {that.node.span} is {that.type}"
            )
            hint = f"{demangle(owner)} has them as one attribute"
            raise CompileError(this.node.span, message, hint)
