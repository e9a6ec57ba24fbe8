"""This module resolves the names and numbers in users' requests.

Each `find_` function raises `Denied`, with a hint where it can, if there is no such thing.

An owner is the key under which the program keeps a set of definitions: a class such as "Sheep", an
instance such as "Sheep.1", or "" for the top level. The library's keys start with "@".
"""

from collections.abc import Iterator
from typing import NamedTuple

from oris.protocol.errors import Denied
from oris.server.interp.check.program import Function, Variable, demangle, is_private
from oris.server.interp.check.type_names import class_names
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import did_you_mean
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance, Layout, Member
from oris.server.interp.vm.types import Type
from oris.server.runtime.edit_record import EditRecord
from oris.server.runtime.environment import Environment
from oris.server.runtime.history import EditHistory


class BoundVariable(NamedTuple):
    """A bound variable is a declaration, with the instance and the member that hold its value."""

    name: str
    variable: Variable
    holder: Instance  # For a global or a static, it is the one instance that holds them all.
    member: Member


def unknown_name(message: str, name: str, known: list[str]) -> Denied:
    """Returns the denial of an unknown name, with a suggestion from the known ones."""
    hint = did_you_mean(name, known)
    return Denied(f"{message} '{name[:80]}'" + (hint and f"; {hint}"))


def find_class(env: Environment, name: str) -> Layout:
    kind = env.state.find_class(name)
    if kind is None:
        raise unknown_name("there is no class", name, class_names(env.program))
    return kind


def find_instance(env: Environment, name: str) -> Instance:
    if instance := env.state.find(name):
        return instance
    class_name, _, number = name.partition(".")
    kind = find_class(env, class_name)
    if not (number.isascii() and number.isdigit()):
        raise Denied(f"'{name}' does not name an instance, as {kind.name}.1 would")
    why = "was deleted" if 0 < int(number) <= kind.last_number else "does not exist"
    raise Denied(f"{name} {why}")


def find_flow(env: Environment, number: int) -> Flow:
    flow = env.flow_table.flows.get(number)
    if flow is None:
        why = "has ended" if 0 < number <= env.flow_table.last_number else "does not exist"
        raise Denied(f"flow {number} {why}")
    return flow


def find_edit(history: EditHistory, number: int) -> EditRecord:
    if (edit := history.entry(number)) is None:
        raise Denied(f"there is no edit {number} in the history")
    return edit


def owner_of(instance: Instance) -> str:
    """Returns the key under which the program keeps the instance's own members."""
    return f"{instance.kind.key}.{instance.number}"


def find_owner(env: Environment, name: str) -> str:
    """Returns the owner key of the instance or the class of that name."""
    return owner_of(find_instance(env, name)) if "." in name else find_class(env, name).key


def declarations(env: Environment, owner: str) -> dict[str, Variable]:
    """Returns an owner's variables by name, inherited ones included, in order of initialisation."""
    program = env.program
    return {
        demangle(name): variable
        for each in reversed(program.owners(owner))
        for name, variable in program.variables.get(each, {}).items()
        if not is_private(name)
    }


def variables_of(env: Environment, subject: Instance | str) -> Iterator[BoundVariable]:
    """Yields an instance's attributes and statics, a class's statics, or for "" the globals."""
    holders = [env.state.globals, *([subject] if isinstance(subject, Instance) else [])]
    members = [{(m.name, m.type): m for m in holder.layout.members} for holder in holders]
    owner = owner_of(subject) if isinstance(subject, Instance) else subject
    for name, variable in declarations(env, owner).items():
        at = 0 if variable.is_global else 1  # An index in `holders` and `members`.
        if at < len(holders) and (member := members[at].get(variable.member)):
            yield BoundVariable(name, variable, holders[at], member)


def parameters_of(function: Function) -> Iterator[tuple[str, Type, tree.Expression | None]]:
    """Yields each parameter's name, type and default."""
    names = [each.name for each in function.node.parameters]
    return zip(names, function.signature.parameters, function.defaults, strict=True)
