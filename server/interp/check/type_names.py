"""This module resolves written type names to types."""

from oris.server.interp.check.program import Program, demangle, is_private
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.cursor import MAX_TYPE_DEPTH
from oris.server.interp.syntax.diagnostics import CompileError, Span, did_you_mean
from oris.server.interp.syntax.hints import NAME_HINTS
from oris.server.interp.vm import types
from oris.server.interp.vm.types import Type

# The library's signatures may also use T and K, `any...` for values joined as text, and
# `Class<Base>` for a class's name, which narrows a result of type `Base` or `Base[]`.
_LIBRARY_TYPES = {"T": types.ELEMENT, "K": types.KEY, "any": types.STRING, "Class": types.STRING}


def resolve_type(program: Program, node: tree.TypeName, may_be_void: bool = False) -> Type:
    type = _base_type(program, node)
    if type is types.VOID and (node.dimensions or not may_be_void):
        raise CompileError(node.span, "only a function's result can be void")
    for _ in range(node.dimensions):
        type = check_depth(types.array_of(type), node.span)
    return type


def check_depth(type: Type, span: Span) -> Type:
    if type.depth > MAX_TYPE_DEPTH:
        raise CompileError(span, f"this type is nested more than {MAX_TYPE_DEPTH} deep")
    return type


def _base_type(program: Program, node: tree.TypeName) -> Type:
    name, in_library = node.name, node.span.source.library
    if in_library and name in _LIBRARY_TYPES:
        return _LIBRARY_TYPES[name]
    if name == "map":
        if len(node.arguments) != 2:
            raise CompileError(node.span, "a map has two types", "as in map<string, int>")
        key, element = (resolve_type(program, argument) for argument in node.arguments)
        if key.is_container or key is types.BOUNDED:
            raise CompileError(node.arguments[0].span, f"a map's key cannot be a {key}")
        return check_depth(types.map_of(key, element), node.span)
    if node.arguments:
        hint = NAME_HINTS["Map" if len(node.arguments) == 2 else "List"]
        raise CompileError(node.span, f"'{name}' takes no types in <>", hint)
    if name in types.BUILT_IN:
        return types.BUILT_IN[name]
    if name in program.enums and not in_library:
        return types.enum_type(name)
    if class_key := program.class_key(name, in_library):
        return types.class_type(class_key)
    known = [*types.BUILT_IN, *program.enums, *class_names(program)]
    hint = NAME_HINTS.get(name) or did_you_mean(name, known)
    raise CompileError(node.span, f"unknown type '{name}'", hint)


def resolve_class(program: Program, name: str, span: Span) -> str:
    if class_key := program.class_key(name, span.source.library):
        return class_key
    if name in types.BUILT_IN or name in program.enums:
        raise CompileError(span, f"'{name}' is not a class")
    hint = NAME_HINTS.get(name) or did_you_mean(name, class_names(program))
    raise CompileError(span, f"unknown class '{name}'", hint)


def class_names(program: Program) -> list[str]:
    return list(dict.fromkeys(demangle(key) for key in program.classes if not is_private(key)))
