"""This module checks settings: values from `--set` or `world.xml` that replace initialisers."""

from msgspec import Struct

from oris.server.interp.check.program import Program, Variable
from oris.server.interp.check.type_names import resolve_class
from oris.server.interp.syntax.diagnostics import CompileError, Span, did_you_mean
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.types import BOUNDED, FLOAT, Type
from oris.server.interp.vm.value_parser import parse_enum, parse_value


class VariableSetting(Struct, frozen=True):
    """A variable setting gives the first value of a global or an attribute, as text."""

    name: str  # "regrowth", "Wolf.delta" or "Wolf::count"
    text: str
    span: Span


def overwritten_error(setting: VariableSetting, place: str) -> CompileError:
    """Returns the error for a setting that is overwritten unread. `place` is a file and a line."""
    return CompileError(
        setting.span,
        f"cannot set '{setting.name}': {place} overwrites it before anything reads it",
        "a setting replaces the initialiser, so give the usual value there instead",
    )


def resolve_setting(program: Program, setting: VariableSetting) -> tuple[str, Variable]:
    """Returns the class that a setting is for and its variable, after checking the value."""
    class_name, _, name = setting.name.strip().replace("::", ".").rpartition(".")
    owner = resolve_class(program, class_name, setting.span) if class_name else ""
    owners = program.owners(owner)
    variable = program.find_variable(owners, name, in_library=False)
    if variable is None or variable.node.span.source.library:
        known = [each for key in owners for each in program.variables.get(key, ())]
        hint = did_you_mean(name, known)
        holders = [key for key in program.classes if program.variable((key, name))]
        if holders and not owner:
            hint = f"did you mean '{holders[0]}.{name}'?"
        what = f"{class_name} has no attribute" if owner else "there is no global"
        raise CompileError(setting.span, f"{what} '{name}'", hint)

    def resolve_name(word: str, type: Type) -> object:
        if type.kind == "enum":
            return parse_enum(word, type, program.enums[type.name].values)
        if word != "NONE":
            raise Fault("no instance exists yet when settings apply")
        return None

    try:
        parse_value(
            setting.text, FLOAT if variable.type is BOUNDED else variable.type, resolve_name
        )
    except Fault as fault:
        raise CompileError(setting.span, f"cannot set '{setting.name}': {fault}") from None
    return variable.owner if variable.is_global else owner, variable
