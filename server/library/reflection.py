"""This module has the reflection natives, which reach code and attributes by name."""

from oris.server.interp.check.program import Function, Variable, demangle, full_name
from oris.server.interp.syntax.diagnostics import did_you_mean
from oris.server.interp.unparse import unparse_definition
from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.calls import tail_call
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Frame
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.operations.numbers import clamp
from oris.server.interp.vm.types import BOUNDED, FLOAT, LIBRARY_PREFIX
from oris.server.interp.vm.value_parser import value_from_text
from oris.server.interp.vm.value_printer import format_value
from oris.server.library.strings import STRINGS
from oris.server.runtime.environment import OBJECTS, Environment
from oris.server.runtime.history import EditHistory
from oris.server.runtime.regions import ON_GHOSTS
from oris.server.runtime.topic import Topic

topic = Topic("reflection", "Reflection")

_FRAME_WORK = 1000  # These are in micro-instructions, for each frame, member or character.
_MEMBER_WORK = 100
_SOURCE_WORK = 50


def owners_of(env: Environment, this: Instance) -> tuple[str, ...]:
    """Returns the keys under which an instance's members are defined, its own first."""
    return env.program.owners(f"{this.kind.key}.{this.number}")


def attributes_of(env: Environment, this: Instance) -> dict[str, Variable]:
    """Returns an instance's attributes by name, its bases' first.

    One that is defined for this instance alone counts once it has taken effect.
    """
    program, linker = env.program, env.linker
    return {
        demangle(variable.name): variable
        for owner in reversed(owners_of(env, this))
        for variable in program.variables.get(owner, {}).values()
        if not variable.name.startswith(f"{LIBRARY_PREFIX}_")  # The library's private ones.
        and (variable.is_global or this.layout.has(linker.member(variable.member)))
    }


def attribute_names(env: Environment, this: Instance) -> list[str]:
    """Returns the names of an instance's attributes, without the static ones."""
    return [name for name, variable in attributes_of(env, this).items() if not variable.is_global]


def _methods_of(env: Environment, this: Instance) -> dict[str, Function]:
    program = env.program
    tables = [*filter(None, map(program.functions.get, reversed(owners_of(env, this))))]
    env.state.spend(_MEMBER_WORK * sum(map(len, tables)))
    return {
        function.name: function
        for table in tables
        for function in table.values()
        if not function.in_library
        and function.name not in ("new", "delete")
        and this.layout.method(program.numbers.selector(function.selector))
    }


def no_such_member(this: Instance, what: str, name: str, known: list[str]) -> Fault:
    hint = did_you_mean(name, known)
    return Fault(f"{this.name} has no {what} '{name[:80]}'" + (f"; {hint}" if hint else ""))


def _attribute(env: Environment, this: Instance, name: str) -> tuple[Variable, Instance]:
    """Returns an attribute, and what holds its value: the instance, or if static the globals."""
    attributes = attributes_of(env, this)
    env.state.spend(_MEMBER_WORK * len(attributes))
    if name not in attributes:
        raise no_such_member(this, "attribute", name, list(attributes))
    return attributes[name], env.state.globals if attributes[name].is_global else this


@topic.native(
    "string[] Object::getAttributes()",
    "The names of its attributes, its bases' first.",
    in_region=ON_GHOSTS,
)
def get_attributes(env: Environment, this: Instance) -> Array:
    return env.new_array(STRINGS, [*attribute_names(env, this)])


@topic.native(
    "string[] Object::getMethods()",
    "The names of the methods that the program gave it.",
    in_region=ON_GHOSTS,
)
def get_methods(env: Environment, this: Instance) -> Array:
    return env.new_array(STRINGS, [*_methods_of(env, this)])


@topic.native(
    "string Object::getAttribute(string name)",
    "An attribute's value, as `print` writes it.",
    in_region=ON_GHOSTS,
)
def get_attribute(env: Environment, this: Instance, name: str) -> str:
    variable, holder = _attribute(env, this, name)
    return format_value(env.state, holder.get(env.linker.member(variable.member)), variable.type)


@topic.native(
    "void Object::setAttribute(string name, string value)",
    "Assigns an attribute from text. It respects `const`, ranges and reflex links.",
)
def set_attribute(env: Environment, this: Instance, name: str, text: str) -> None:
    variable, holder = _attribute(env, this, name)
    if variable.node.variable.const:
        raise Fault(f"'{full_name(variable.key)}' is const")
    member, type = env.linker.member(variable.member), variable.type
    value = value_from_text(env.state, text, FLOAT if type is BOUNDED else type)
    if isinstance(old := holder.get(member), tuple) and isinstance(value, float):
        _, low, high = old  # It is a bounded number, which keeps its range.
        value = clamp(value, low, high), low, high
    if holder.watched:  # Its setter fires the reflex links.
        tail_call(env.state, env.linker.setter(member), [this, value])
    else:
        holder.set(member, value)


@topic.native("void Object::invoke(string method)", "Calls a method that takes no arguments.")
def invoke(env: Environment, this: Instance, name: str) -> None:
    program = env.program
    found = program.find_functions(owners_of(env, this), name, in_library=False)
    code = this.layout.method(program.numbers.selector(found[0].selector)) if found else None
    if code is None or name in ("new", "delete"):
        raise no_such_member(this, "method", name, list(_methods_of(env, this)))
    if not all(found[0].defaults):
        raise Fault(f"'{found[0]}' takes arguments, and invoke gives none")
    env.state.spend(100)
    tail_call(env.state, env.linker.invoker(found[0]), [this])


@topic.native(
    "string getSource(string name)",
    'The current text of a definition, such as "Sheep::main", in a form that `parse` takes.',
)
def get_source(env: Environment, history: EditHistory, name: str) -> str:
    text = unparse_definition(env.program, name)
    if text is None:
        raise Fault(f"there is no definition of '{name[:80]}'")
    env.state.charge_text(len(text))
    env.state.spend(_SOURCE_WORK * len(text))
    history.mark_opened(env.author().author, name, env.program)
    return text


def _visible_frames(env: Environment) -> list[Frame]:
    frames = env.flow.frames()
    env.state.spend(_FRAME_WORK * len(frames))
    return [frame for frame in frames if not frame.site.hidden]


@topic.native("string[] getCallStack()", "The names of the functions under way, innermost first.")
def get_call_stack(env: Environment) -> Array:
    codes = (frame.code for frame in _visible_frames(env))
    return env.new_array(STRINGS, [code.name for code in codes if not code.is_block])


@topic.native(
    "Object[] getCallers()",
    "The object of each method that led to this call, nearest first: the first is `that`.",
)
def get_callers(env: Environment) -> Array:
    return env.new_array(OBJECTS, [frame.this for frame in _visible_frames(env)[1:] if frame.this])


@topic.native("bool isRandomOrder()", "Whether this cycle's turns come in a shuffle.")
def is_random_order(env: Environment) -> bool:
    return env.scheduler.mode.shuffled
