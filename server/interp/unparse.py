"""This module turns the program's definitions back into source text that `parse` accepts."""

from oris.server.interp.check.program import Function, Program, Variable, demangle
from oris.server.interp.syntax import tree


def user_definitions(program: Program) -> list[Function | Variable]:
    """Returns all definitions but the library's, each owner's in the order first defined."""
    definitions: list[Function | Variable] = []
    for owner in sorted({*program.variables, *program.functions}):
        definitions += program.variables.get(owner, {}).values()
        definitions += program.functions.get(owner, {}).values()
    return [each for each in definitions if not each.node.span.source.library]


def nodes_of(definition: Function | Variable) -> list[tree.Item]:
    """Returns a definition's syntax tree, after that of the prototype that gave its defaults."""
    prototype = definition.prototype if isinstance(definition, Function) else None
    return [node for node in (prototype, definition.node) if node]


def is_rewritten(before: Function | Variable | None, after: Function | Variable | None) -> bool:
    """Tells whether a definition was added, removed or given another text."""
    return not (before and after and unparse_member(before) == unparse_member(after))


def find_definition(program: Program, owner: str, name: str) -> Function | Variable | str | None:
    """Returns the member of this name that the owner has or inherits.

    With no owner, returns a global function or variable, or else the key of an enum or a class.
    """
    owners = program.owners(owner)
    if functions := program.find_functions(owners, name, in_library=False):
        return functions[-1]
    if (variable := program.find_variable(owners, name, in_library=False)) or owner:
        return variable
    return name if name in program.enums else program.class_key(name, in_library=False)


def unparse_definition(program: Program, name: str) -> str | None:
    """Returns the text of "twice", "Sheep::main", "Sheep.3::jumps" or a whole "Sheep".

    A member may be an inherited one. An unknown name gives None.
    """
    written_owner, _, member = name.strip().rpartition("::")
    class_name, dot, number = written_owner.partition(".")
    class_key = program.class_key(class_name, in_library=False)
    if dot and class_key is None:
        return None
    owner = f"{class_key}{dot}{number}" if class_key else written_owner
    found = find_definition(program, owner, member)
    if not isinstance(found, str):
        return unparse_member(found) if found else None
    if found in program.enums:
        return unparse_enum(program, found)
    members = [unparse_member(each) for each in user_definitions(program) if each.owner == found]
    return "\n".join([unparse_bases(program, found), *members])


def unparse_bases(program: Program, key: str) -> str:
    bases = ", ".join(demangle(base) for base in program.classes[key].bases if base != "Object")
    return f"class {demangle(key)}{' : ' if bases else ''}{bases} {{ }}"


def unparse_enum(program: Program, name: str) -> str:
    return f"enum {name} {{ {', '.join(program.enums[name].values)} }}"


def unparse_member(definition: Function | Variable) -> str:
    """Returns a definition as written, with its owner's name put in if it stood inside a class."""
    node = definition.node
    prefix = f"{demangle(definition.owner)}::" if definition.owner else ""
    if isinstance(node, tree.VariableDefinition):
        declarator = node.variable
        words = ["static"] if node.static else []
        words += ["const"] if declarator.const else []
        words += [declarator.type.span.text if declarator.type else "def", prefix + declarator.name]
        words += ["=", node.initialiser_text] if declarator.initialiser else []
        return " ".join(words) + ";"
    assert isinstance(definition, Function)
    # Each part runs from the function's name to its end.
    parts = [each.span.to(each.extent).text for each in (definition.prototype, node) if each]
    return "\n".join(f"{node.result.span.text} {prefix}{part}" for part in parts)
