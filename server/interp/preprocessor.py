"""This module prepares an edit for checking: it expands includes and looks up named instances."""

from collections.abc import Sequence
from typing import Literal, Protocol

from oris.server.interp.check.program import Program
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Native, Source
from oris.server.interp.vm.types import Type

InstanceStatus = Literal["unborn", "alive", "deleted"]


class DeclaredNative(Protocol):
    """A declared native is what a library's `= native "name"` stands for."""

    def implement(self, parameters: list[Type], result: Type) -> tuple[Native, int, str]:
        """Returns the native, and which attribute it assigns, so that reflex links can fire.

        That is the index of the attribute's owner among the reference arguments, or -1 if it
        assigns none, and the attribute's name.
        """


class CompileContext(Protocol):
    """A compile context answers the compiler's questions about the world that it compiles for."""

    def read_include(self, node: tree.Include) -> Source:
        """Returns an included file, or raises `CompileError` if that cannot be read."""

    def instance_status(self, instance: str) -> InstanceStatus: ...

    def find_native(self, name: str) -> DeclaredNative: ...


def expand_includes(
    program: Program, context: CompileContext, texts: Sequence[Source | list[tree.Item]]
) -> tuple[list[tree.Item], list[Source]]:
    """Parses texts and their includes, each file once, and returns the items and files read."""
    items: list[tree.Item] = []
    files = []
    pending: list[Source | tree.Item] = [
        each for text in texts for each in ([text] if isinstance(text, Source) else text)
    ][::-1]  # A stack, with the first item on top.
    while pending:
        item = pending.pop()
        if isinstance(item, tree.Include):
            pending.append(context.read_include(item))
        elif not isinstance(item, Source):
            items.append(item)
        elif item.path not in program.included:
            if item.path:
                program.included[item.path] = True
                files.append(item)
            pending += reversed(parse_items(item))
    return items, files


def prune_deleted(program: Program, context: CompileContext) -> None:
    """Drops the code of deleted instances, and their declarations once no code names them."""
    deleted = [each for each in program.unlinked if context.instance_status(each) == "deleted"]
    for instance in deleted:
        program.remove_instance_code(instance)
    for instance in deleted:
        if not program.mentioning(instance):
            program.remove_instance(instance)


def require_instances(program: Program, context: CompileContext, items: list[tree.Item]) -> None:
    """Refuses an item for an instance that was deleted, or that cannot exist when it applies.

    An instance that does not exist yet is allowed after an item that runs code, which may make it.
    """
    code_has_run = False
    for item in items:
        named = item.instance if isinstance(item, tree.TopBlock) else getattr(item, "owner", None)
        if isinstance(named, tree.InstanceName):
            key = program.class_key(named.class_name, False) or named.class_name
            status = context.instance_status(f"{key}.{named.number}")
            if status == "deleted":
                raise CompileError(named.span, f"{named.span.text} was deleted")
            if status == "unborn" and not code_has_run:
                raise CompileError(named.span, f"{named.span.text} does not exist")
        elif isinstance(item, tree.VariableDefinition):
            code_has_run |= item.variable.initialiser is not None
        code_has_run |= isinstance(item, tree.TopBlock) and item.is_execute
