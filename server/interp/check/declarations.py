"""This module is the declaration pass, which enters an edit's definitions in the program.

Bodies are checked later, so the order of definitions is free.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from oris.server.interp.check import hierarchy
from oris.server.interp.check.numbering import Signature
from oris.server.interp.check.program import (
    OPEN_CLASSES,
    OVERLOAD_SUFFIX,
    Class,
    Enum,
    Function,
    Key,
    Program,
    Variable,
    full_name,
    is_instance_key,
    visible_names,
)
from oris.server.interp.check.statements import missing_value_error
from oris.server.interp.check.type_names import resolve_class, resolve_type
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError, Span, did_you_mean
from oris.server.interp.vm.types import BUILT_IN, LIBRARY_PREFIX, VOID, Type, class_type

_NO_ARGUMENTS = Signature((), VOID)


@dataclass
class DeclarationChanges:
    """Declaration changes record what the declaration pass added, replaced and removed."""

    # Each new definition, by the id of its node. A prototype whose body is given too has no entry.
    declared: dict[int, Function | Variable] = field(default_factory=dict)
    # The earlier definition of each name that the edit defines or removes.
    functions: dict[Key, Function | None] = field(default_factory=dict)
    variables: dict[Key, Variable | None] = field(default_factory=dict)
    classes: set[str] = field(default_factory=set)  # The classes that are new, or have new bases.
    enums: set[str] = field(default_factory=set)
    rebased: bool = False  # A class that existed has new bases.


def declare(program: Program, items: list[tree.Item]) -> DeclarationChanges:
    return _Declarer(program, items).run()


class _Declarer:
    def __init__(self, program: Program, items: list[tree.Item]) -> None:
        self.program = program
        self.items = items
        self.changes = DeclarationChanges()

    def run(self) -> DeclarationChanges:
        classes = [item for item in self.items if isinstance(item, tree.ClassDefinition)]
        for item in self.items:
            if isinstance(item, tree.ClassDefinition):
                self.name_class(item)
            elif isinstance(item, tree.EnumDefinition):
                self.enum(item)
        for node in classes:
            self.bases(node)
        if self.changes.classes:
            hierarchy.linearise(self.program, self.changes.classes)
        for item in self.items:
            if isinstance(item, tree.FunctionDefinition):
                self.function(item)
            elif isinstance(item, tree.VariableDefinition):
                self.variable(item)
            elif isinstance(item, tree.Removal):
                self.removal(item)
        return self.changes

    def claim_type_name(self, name: str, span: Span, taken: bool) -> None:
        """Refuses a name that a new type cannot have.

        `taken` says that a class's name is an enum's already, or the reverse.
        """
        program = self.program
        if name in BUILT_IN or name == "map" or taken:
            raise CompileError(span, f"'{name}' is the name of another type")
        is_known = name in program.classes or name in program.enums
        if is_known or LIBRARY_PREFIX + name not in program.classes:
            return
        # Values of the library's class may exist, and could not become the program's.
        if users := program.mentioning(LIBRARY_PREFIX + name):
            message = f"this would hide the library's {name}, which {full_name(users[0])} uses"
            raise CompileError(span, message, "choose another name")

    def class_key(self, node: tree.ClassDefinition) -> str:
        hideable = node.span.source.library and node.name not in OPEN_CLASSES
        return LIBRARY_PREFIX + node.name if hideable else node.name

    def name_class(self, node: tree.ClassDefinition) -> None:
        program, key = self.program, self.class_key(node)
        self.claim_type_name(key, node.span, key in program.enums)
        if key not in program.classes:
            program.classes[key] = Class(key, (), node)
            self.changes.classes.add(key)

    def bases(self, node: tree.ClassDefinition) -> None:
        """Sets a class's bases. An edit adds bases and never removes one, so old ones are kept."""
        program, key = self.program, self.class_key(node)
        written: list[str] = []
        for base in node.bases[: hierarchy.MAX_ANCESTORS + 1]:
            base_key = resolve_class(program, "".join(base.span.text.split()), base.span)
            if base_key in written:
                raise CompileError(base.span, f"{base.name} is a base already")
            written.append(base_key)
        old = program.classes[key]
        inherited = self.ancestors(written)
        left_out = [base for base in old.bases if base not in written and base not in inherited]
        kept_order = [base for base in old.bases if base not in inherited] if left_out else []
        bases = tuple(base for base in dict.fromkeys(kept_order + written) if base != "Object")
        bases = bases or (() if key == "Object" else ("Object",))
        if bases != old.bases:
            if old.ancestors and old.node.span.source.library:
                self.require_host(node.span, f"giving the library's {node.name} a base")
            self.changes.rebased |= bool(old.ancestors)
            self.changes.classes.add(key)
            latest = old.node if old.node.span.source.library else node
            program.classes[key] = replace(old, bases=bases, node=latest)

    def ancestors(self, keys: list[str]) -> set[str]:
        """Follows the bases as they now stand, since this edit's classes are not linearised yet."""
        found: set[str] = set()
        pending = list(keys)
        while pending and len(found) <= hierarchy.MAX_ANCESTORS:
            bases = set(self.program.classes[pending.pop()].bases) - found
            found |= bases
            pending += sorted(bases)
        return found

    def enum(self, node: tree.EnumDefinition) -> None:
        """Declares an enum. Variables hold its values by position, so none is ever removed."""
        program = self.program
        self.claim_type_name(node.name, node.span, node.name in program.classes)
        if not node.values:
            raise CompileError(node.span, "an enum needs at least one value")
        written: dict[str, None] = {}
        for value in node.values:
            if value.name in written:
                raise CompileError(value.span, f"'{value.name}' is in this enum twice")
            written[value.name] = None
        self.changes.enums.add(node.name)
        old = program.enums[node.name].values if node.name in program.enums else ()
        program.enums[node.name] = Enum(tuple(dict.fromkeys(old) | written), node)

    def owner(self, node: tree.Owner) -> tuple[str, Type | None]:
        """Returns the key of a definition's owner, and the type that `this` has in it."""
        if node is None:
            return "", None
        if isinstance(node, tree.InstanceName):
            key = resolve_class(self.program, node.class_name, node.span)
            return f"{key}.{node.number}", class_type(key)
        type = resolve_type(self.program, node)
        return type.name, type

    def function(self, node: tree.FunctionDefinition) -> None:
        program = self.program
        owner, receiver = self.owner(node.owner)
        parameters = tuple(resolve_type(program, parameter.type) for parameter in node.parameters)
        signature = Signature(parameters, resolve_type(program, node.result, may_be_void=True))
        defaults = tuple(parameter.default for parameter in node.parameters)
        name = node.name
        if node.span.source.library:
            name = LIBRARY_PREFIX + name
            while program.function((owner, name)):
                name += OVERLOAD_SUFFIX
        function = Function(owner, name, receiver, signature, node, defaults)
        self.check_function(function)
        old = program.function(function.key)
        if old is not None and id(old.node) in self.changes.declared:
            function = self.merge_duplicate(old, function)
        self.changes.functions.setdefault(function.key, old)
        self.changes.declared[id(function.node)] = function
        program.add_function(function)
        if node.native is not None and function.in_library:
            program.natives[str(node.native.value)] = function.key

    def check_function(self, function: Function) -> None:
        node, receiver = function.node, function.receiver
        in_class = receiver is not None and receiver.kind == "class"
        if node.name in ("new", "delete"):
            if not in_class or (node.name == "new" and is_instance_key(function.owner)):
                raise CompileError(node.span, f"only a class can define '{node.name}'")
            if function.signature.result is not VOID:
                raise CompileError(node.result.span, f"'{node.name}' must be void")
        # The engine calls these, so their signature is fixed.
        fixed = ("main", "delete") if in_class else () if receiver else ("onCycleEnd", "onRunEnd")
        if node.name in fixed and function.signature != _NO_ARGUMENTS:
            raise CompileError(node.span, f"'{node.name}' must be written: void {node.name}(void)")
        if node.name.startswith("operator") and not node.name.isidentifier():
            if receiver is None:
                raise CompileError(node.span, "an operator belongs to a class or a type")
            if len(node.parameters) != (0 if node.name == "operator-()" else 1):
                raise CompileError(node.span, f"'{node.name}' takes one parameter, its right side")
        # `bounded` is also a function of the library's, which a program may hide like any other.
        if receiver is None and node.name in BUILT_IN and node.name != "bounded":
            raise CompileError(node.span, f"'{node.name}' is the name of a type")
        for before, parameter in zip(function.defaults, node.parameters[1:], strict=False):
            if before is not None and parameter.default is None:
                raise CompileError(parameter.span, "after a parameter with a default, all need one")
        if function.key == ("Avatar", "new") and not all(function.defaults):
            raise CompileError(node.span, "an avatar is made when a user joins, with no arguments")
        if node.native is not None:
            self.require_host(node.span, "binding a native")
        if not function.in_library and in_class:
            replaced = self.program.function((function.owner, LIBRARY_PREFIX + function.name))
            # Anyone may replace a callback, which is a library method with an empty body.
            if replaced and (replaced.node.body is None or replaced.node.body.statements):
                self.require_host(node.span, f"replacing the library's {full_name(function.key)}")

    def merge_duplicate(self, earlier: Function, later: Function) -> Function:
        """Returns the function that two definitions of one name in one edit amount to."""
        prototype, full = (earlier, later) if _is_prototype(earlier) else (later, earlier)
        if earlier.signature == later.signature and _is_prototype(prototype):
            del self.changes.declared[id(earlier.node)]
            if any(prototype.defaults) and not any(full.defaults):
                return replace(full, defaults=prototype.defaults, prototype=prototype.node)
            return full
        if earlier.signature == later.signature and is_instance_key(later.owner):
            return later  # Each takes effect where it is written.
        self.require_other_file(earlier.node, later.node, later.key)
        return later

    def require_other_file(
        self, earlier: tree.Definition, later: tree.Definition, key: Key
    ) -> None:
        """Refuses a name that one file defines twice. A file may replace what another defines."""
        if earlier.span.source is later.span.source:
            hint = "there is no overloading" if isinstance(later, tree.FunctionDefinition) else ""
            if isinstance(earlier, tree.VariableDefinition) and earlier.static:
                hint = "a static attribute takes its value where it is declared"
            message = f"'{full_name(key)}' is already defined on line {earlier.span.line}"
            raise CompileError(later.span, message, hint)
        del self.changes.declared[id(earlier)]

    def variable(self, node: tree.VariableDefinition) -> None:
        program, written = self.program, node.variable
        owner, receiver = self.owner(node.owner)
        if receiver is not None and receiver.kind != "class":
            raise CompileError(node.span, f"{receiver} can be given methods, but not attributes")
        if written.initialiser is None and (written.const or written.type is None):
            raise missing_value_error(written)
        name = LIBRARY_PREFIX + written.name if node.span.source.library else written.name
        type = resolve_type(program, written.type) if written.type else VOID  # Inferred later.
        variable = Variable(owner, name, type, node)
        old = program.variable(variable.key)
        if old is not None and id(old.node) in self.changes.declared:
            self.require_other_file(old.node, node, variable.key)
        self.changes.variables.setdefault(variable.key, old)
        self.changes.declared[id(node)] = variable
        program.members(program.variables, owner)[name] = variable

    def removal(self, node: tree.Removal) -> None:
        program = self.program
        key = owner, name = self.owner(node.owner)[0], node.name
        if function := program.function(key):
            self.changes.functions.setdefault(key, function)
            del program.members(program.functions, owner)[name]
            if not is_instance_key(owner):
                self.changes.declared.pop(id(function.node), None)
        elif variable := program.variable(key):
            self.changes.variables.setdefault(key, variable)
            del program.members(program.variables, owner)[name]
            self.changes.declared.pop(id(variable.node), None)
        else:
            own = visible_names(program.functions, (owner,))
            own += visible_names(program.variables, (owner,))
            if name in own:
                raise CompileError(node.span, f"the library's '{full_name(key)}' cannot be removed")
            if not owner and (name in program.enums or program.class_key(name, False)):
                raise CompileError(node.span, f"'{name}' is a type, which cannot be removed")
            message = f"there is no definition of '{full_name(key)}' to remove"
            raise CompileError(node.span, message, did_you_mean(name, own))

    def require_host(self, span: Span, what: str) -> None:
        """Refuses a user's text. `what` is the action, which the error says needs the host."""
        if not span.source.trusted:
            raise CompileError(span, f"{what} needs the host")


def _is_prototype(function: Function) -> bool:
    return function.node.body is None and function.node.native is None
