"""This module is the compiler's driver, and the only way for code to enter a world.

An edit is compiled incrementally against the running program, for hot reload. It is a transaction:
the program takes all of it or none.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from msgspec.structs import replace

from oris.protocol.errors import CodeError
from oris.protocol.events import Diagnostic
from oris.server.interp.check import definitions, hierarchy, synthetic
from oris.server.interp.check.declarations import DeclarationChanges, declare
from oris.server.interp.check.program import (
    ANY_OWNER,
    CompiledCode,
    Function,
    Key,
    Program,
    Variable,
    demangle,
    full_name,
    is_instance_key,
)
from oris.server.interp.check.scope import NotInferredYet
from oris.server.interp.check.settings import VariableSetting, resolve_setting
from oris.server.interp.check.type_names import resolve_class
from oris.server.interp.edit import (
    Edit,
    Effect,
    InitNewAttributes,
    RunCode,
    SetOwnAttribute,
    SetOwnMethod,
)
from oris.server.interp.emit.codegen import generate
from oris.server.interp.preprocessor import (
    CompileContext,
    expand_includes,
    prune_deleted,
    require_instances,
)
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.diagnostics import CompileError
from oris.server.interp.vm.code import Code, Source
from oris.server.interp.vm.types import VOID, Type

BUILDER = "<build>"  # The name of the synthetic method that `new` calls to build an instance.
MAX_DIAGNOSTICS = 20
_UNWATCHED = " unwatched"  # This ends the second name of a native that assigns an attribute.
_RECURSION_LIMIT = 30_000  # This lets every pass walk the deepest tree that the parser accepts.


@contextmanager
def compiling() -> Iterator[None]:
    """Raises the recursion limit for the passes, and turns a `CompileError` into a `CodeError`.

    The limit is safe to raise, since the passes recurse in Python alone, which takes no C stack.
    """
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    except CompileError as error:
        raise CodeError([error.diagnostic()]) from None
    finally:
        sys.setrecursionlimit(limit)


def compile_edit(
    program: Program,
    context: CompileContext,
    texts: Sequence[Source | list[tree.Item]],
    settings: Sequence[VariableSetting] = (),
    review: Callable[[Edit], None] | None = None,
    compiler: "CompilerFactory | None" = None,
    commit: bool = True,
) -> Edit:
    """Compiles texts into the program, and returns the edit that the linker must install.

    A refused edit raises `CodeError` and leaves the program unchanged. `review` is called last, and
    may still refuse the edit by raising. Without `commit` this is a dry run, which never changes
    the program.
    """
    with compiling(), program.transaction(commit):
        items, files = expand_includes(program, context, texts)
        prune_deleted(program, context)
        require_instances(program, context, items)
        edit = (compiler or Compiler)(program, context, items).compile(settings)
        edit.files = files
        _record_earlier(program, edit)
        if review is not None:
            review(edit)
        return edit


def _record_earlier(program: Program, edit: Edit) -> None:
    """Notes in the edit the types and the settings that the open transaction has changed."""
    for key, old in program.classes.earlier().items():
        before, now = old.bases if old else None, program.classes.get(key)
        if before != (now.bases if now else None):
            edit.earlier_bases[key] = before
    for name, enum in program.enums.earlier().items():
        before, current = enum.values if enum else None, program.enums.get(name)
        if before != (current.values if current else None):
            edit.earlier_enums[name] = before
    for variable, text in program.settings.earlier().items():
        if text is not None and variable not in program.settings:
            edit.dropped_settings[variable] = text


def compile_expression(
    program: Program, node: tree.Expression, owner: str, lifted: Sequence[tree.Literal]
) -> Code:
    """Compiles an expression, within `compiling`. The `lifted` literals become its parameters."""
    return generate(definitions.expression_routine(program, node, owner, lifted))


class Compiler:
    """A compiler runs the passes over one edit, and recompiles the definitions that it affects.

    `stale_builders` has the classes whose builders must be generated again, because a constructor
    or an attribute's initialiser has changed.
    """

    def __init__(self, program: Program, context: CompileContext, items: list[tree.Item]) -> None:
        self.program = program
        self.context = context
        self.items = items
        self.changes = DeclarationChanges()
        self.edit = Edit()
        self.diagnostics: dict[Diagnostic, None] = {}  # Used as an ordered set.
        self.stale_builders: set[str] = set()

    def compile(self, settings: Sequence[VariableSetting] = ()) -> Edit:
        program, edit = self.program, self.edit
        changes = self.changes = self.declare()
        self.infer_types()
        self.apply_settings(settings)
        self.check_hierarchy()
        dependents = self.dependents()
        constants: list[Effect] = []
        for item in self.items:
            with self.collecting_errors():
                effects = constants if self.is_literal_constant(item) else edit.effects
                effects += self.compile_item(item)
        for definition in dependents:
            with self.collecting_errors(f"this edit would break '{full_name(definition.key)}': "):
                self.recompile(definition)
        if self.diagnostics:
            raise CodeError(list(self.diagnostics))
        self.record_changes()
        for key in program.descendants(self.stale_builders | changes.classes):
            mentions = () if program.classes[key].node.span.source.library else program.owners(key)
            builder = CompiledCode(generate(synthetic.builder(program, key)), frozenset(mentions))
            program.compiled[key, BUILDER] = builder
            edit.classes.add(key)
        edit.effects.insert(self.new_attributes_position(), InitNewAttributes())
        edit.effects[:0] = constants
        return edit

    def declare(self) -> DeclarationChanges:
        return declare(self.program, self.items)

    def is_literal_constant(self, item: tree.Item) -> bool:
        """Tells whether the item is a global `const` with a literal value, which is set first."""
        declared = self.changes.declared.get(id(item))
        if not (isinstance(declared, Variable) and declared.is_global):
            return False
        variable = declared.node.variable
        value = variable.initialiser
        value = value.operand if isinstance(value, tree.Unary) else value
        return variable.const and isinstance(value, tree.Literal)

    @contextmanager
    def collecting_errors(self, prefix: str = "") -> Iterator[None]:
        """Records an error and goes on, so that one definition's error hides no other's."""
        try:
            yield
        except CompileError as error:
            diagnostic = error.diagnostic()
            self.diagnostics[replace(diagnostic, message=prefix + diagnostic.message)] = None
            if len(self.diagnostics) >= MAX_DIAGNOSTICS:
                raise CodeError(list(self.diagnostics)) from None

    def infer_types(self) -> None:
        """Infers the type of each `def`, after those of the variables its initialiser reads.

        `waiting` is a stack of the variables whose types are still unknown, which they show as
        VOID.
        """
        program = self.program
        for declared in list(self.changes.declared.values()):
            waiting = {declared.key: declared} if isinstance(declared, Variable) else {}
            while waiting:
                variable = program.variable(next(reversed(waiting)))
                if variable is not None and variable.type is VOID:
                    try:
                        variable = replace(variable, type=self.infer_type(variable))
                    except NotInferredYet as needed:
                        if (key := needed.variable.key) in waiting:
                            message = f"the type of '{full_name(key)}' depends on itself"
                            raise CompileError(needed.span, message, "write the type") from None
                        waiting[key] = needed.variable
                        continue
                    variables = program.members(program.variables, variable.owner)
                    variables[variable.name] = variable
                    self.changes.declared[id(variable.node)] = variable
                waiting.popitem()

    def infer_type(self, variable: Variable) -> Type:
        checker = definitions.checker_for(self.program, variable.owner, not variable.is_global)
        return checker.initial_value(variable.node.variable, None).type

    def apply_settings(self, settings: Sequence[VariableSetting]) -> None:
        """Records new settings, and drops those of variables that the edit resets.

        A setting is a value from `--set` or `world.xml` that replaces an initialiser. That of a
        variable from an earlier edit is compiled again, but is not run.
        """
        program = self.program
        for key in self.changes.variables:
            if self.needs_reset(key):
                declarer, reset_name = key
                for owner, name in list(program.settings):
                    if name == reset_name and declarer in program.owners(owner):
                        del program.settings[owner, name]
        for setting in settings:
            owner, variable = resolve_setting(program, setting)
            program.settings[owner, variable.name] = setting.text
            if variable.key not in self.changes.variables:
                self.recompile(variable)

    def needs_reset(self, key: Key) -> bool:
        """Tells whether the edit adds, removes, retypes or reinitialises a variable."""
        old, new = self.changes.variables[key], self.program.variable(key)
        if old is None or new is None or old.member != new.member:
            return True
        return new.node.spelling not in ("", old.node.spelling)  # No initialiser means no reset.

    def check_hierarchy(self) -> None:
        """Checks the classes and instances that have new bases, or a member with new types."""
        program, changes = self.program, self.changes
        pairs: list[tuple[Function | Variable | None, Function | Variable | None]]
        pairs = [(old, program.function(key)) for key, old in changes.functions.items()]
        pairs += [(old, program.variable(key)) for key, old in changes.variables.items()]
        retyped = [new for old, new in pairs if new and _types(old) != _types(new)]
        owners, names = {each.owner for each in retyped}, {demangle(each.name) for each in retyped}
        classes = program.descendants(owners | changes.classes)
        rebased = set(program.descendants(changes.classes))
        instances: dict[str, None] = {}
        for tables in (program.functions, program.variables):
            for owner in tables.in_order({*filter(is_instance_key, owners), *tables.find(classes)}):
                if owner.partition(".")[0] in rebased or not names.isdisjoint(tables[owner]):
                    instances[owner] = None
        live = [each for each in instances if self.context.instance_status(each) != "deleted"]
        declared = set(changes.declared)
        for owner in classes + live:
            hierarchy.check_members(program, owner, declared)

    def dependents(self) -> list[Function | Variable]:
        """Returns the definitions of earlier edits in which a name may now mean something else."""
        program, changes = self.program, self.changes
        names: set[str | Key] = set(changes.enums)
        for key, function in changes.functions.items():
            if _interface(function) != _interface(program.function(key)):
                names.add(f"{key[0]}::new" if key[1] == "new" else self.dependency_on(key))
                names.add((ANY_OWNER, key[1]))
        for key, variable in changes.variables.items():
            if _interface(variable) != _interface(program.variable(key)):
                names.add(self.dependency_on(key))
        found = [
            lookup(key)
            for table, lookup, redefined in (
                (program.compiled, program.function, changes.functions),
                (program.initialisers, program.variable, changes.variables),
            )
            for key in (table if changes.rebased else table.find(names))
            if key not in redefined
        ]
        return [each for each in found if each is not None and not each.node.span.source.library]

    def dependency_on(self, key: Key) -> str | Key:
        """Returns the mention or the lookup that all code has to which a definition may matter."""
        owner, name = key
        if owner in self.program.classes:
            return key
        return owner if is_instance_key(owner) else name

    def compile_item(self, item: tree.Item) -> list[Effect]:
        """Compiles one item, and returns the effects that it has on the running world."""
        program, span = self.program, item.span
        if isinstance(item, tree.TopBlock):
            owner = self.instance_key(item.instance) if item.instance else ""
            code = generate(definitions.block_routine(program, item, owner))
            return [RunCode(code, span, owner, item.is_execute)]
        if isinstance(item, tree.Removal) and isinstance(item.owner, tree.InstanceName):
            owner = self.instance_key(item.owner)
            was_method = (owner, item.name) in self.changes.functions
            return [(SetOwnMethod if was_method else SetOwnAttribute)(span, owner, item.name)]
        declared = self.changes.declared.get(id(item))
        if declared is None:
            return []
        code, (owner, name) = self.recompile(declared), declared.key
        if isinstance(declared, Function):
            if not is_instance_key(owner):
                return []
            selector = program.numbers.selector(declared.selector)
            return [SetOwnMethod(span, owner, name, selector, code)]
        effects: list[Effect] = []
        if is_own := is_instance_key(owner):
            member = program.numbers.member(declared.member)
            effects.append(SetOwnAttribute(span, owner, name, member))
        if (declared.is_global or is_own) and self.needs_reset(declared.key):
            effects.append(RunCode(code, span, owner if is_own else ""))
        return effects

    def instance_key(self, node: tree.InstanceName) -> str:
        return f"{resolve_class(self.program, node.class_name, node.span)}.{node.number}"

    def recompile(self, definition: Function | Variable) -> Code:
        program, key = self.program, definition.key
        if isinstance(definition, Variable):
            routine, checker = definitions.initialiser_routine(program, definition)
            table = program.initialisers
        elif definition.in_library and definition.node.native is not None:
            return self.bind_native(definition, str(definition.node.native.value))
        else:
            routine, checker = definitions.function_routine(program, definition)
            table = program.compiled
        code = generate(routine)
        is_fixed = definition.node.span.source.library  # No edit changes what its names mean.
        table[key] = CompiledCode(
            code,
            frozenset(() if is_fixed else checker.mentions),
            frozenset(checker.constructors_called),
            frozenset(checker.functions_used),
            frozenset(checker.variables_used),
            frozenset(() if is_fixed else checker.lookups),
        )
        if table is program.compiled:
            self.edit.recompiled.add(key)
        is_attribute = isinstance(definition, Variable) and not definition.is_global
        if is_attribute or demangle(definition.name) == "new":
            self.stale_builders.add(definition.owner)
        return code

    def bind_native(self, function: Function, name: str) -> Code:
        """Makes the code that stands for a library native.

        A native that assigns an attribute also gets a wrapper that fires the attribute's reflex
        links. The wrapper calls the native itself under a second name.
        """
        program, result = self.program, function.signature.result
        parameters = [*filter(None, [function.receiver]), *function.signature.parameters]
        native, argument, attribute = self.context.find_native(name).implement(parameters, result)

        def install(own_name: str) -> Code:
            code = Code(full_name(function.key), parameters, result)
            code.native = native
            program.compiled[function.owner, own_name] = CompiledCode(code, frozenset())
            return code

        code = install(function.name)
        if argument >= 0:
            install(bare_name := function.name + _UNWATCHED)
            routine = synthetic.watched_native(program, function, bare_name, argument, attribute)
            code.watched, code.watched_argument = generate(routine), argument
        self.edit.recompiled.add(function.key)
        return code

    def record_changes(self) -> None:
        """Fills in the edit's summary, and drops the code of the definitions that it removes."""
        program, changes, edit = self.program, self.changes, self.edit
        edit.replaced += [(old, program.function(key)) for key, old in changes.functions.items()]
        edit.replaced += [(old, program.variable(key)) for key, old in changes.variables.items()]
        edit.replaced = [pair for pair in edit.replaced if any(pair)]
        edit.has_blocks = any(isinstance(item, tree.TopBlock) for item in self.items)
        for key in changes.functions:
            edit.redefined.add(full_name(key))
            if program.function(key) is None:
                program.compiled.pop(key, None)
                edit.recompiled.add(key)
                owner, name = key
                if name == "new":
                    self.stale_builders.add(owner)
        reinitialised = set()
        for key, old in changes.variables.items():
            new = program.variable(key)
            if old is not None and self.needs_reset(key):
                edit.reset.append(old)
            if new is None:
                program.initialisers.pop(key, None)
            for variable in filter(None, (old, new)):
                if variable.is_global:
                    edit.global_owners.add(variable.owner)
                elif not is_instance_key(variable.owner):
                    self.stale_builders.add(variable.owner)
                    if self.needs_reset(key):
                        reinitialised.add(variable.owner)
        edit.redefined.update(
            full_name((each, "new")) for each in program.descendants(reinitialised)
        )
        edit.classes.update(program.descendants({owner for owner, _ in edit.recompiled}))

    def new_attributes_position(self) -> int:
        """Returns the place among the effects at which live instances initialise new attributes.

        That is as early as possible, but after the initialisers of any globals that come before
        those attributes in the text.
        """
        wait_for, last_global = None, None
        for item in self.items:
            declared = self.changes.declared.get(id(item))
            if isinstance(declared, Variable) and declared.is_global:
                if self.needs_reset(declared.key) and not self.is_literal_constant(item):
                    last_global = item.span
            elif isinstance(declared, Variable) or isinstance(item, tree.ClassDefinition):
                wait_for = last_global
        spans = [getattr(effect, "span", None) for effect in self.edit.effects]
        return spans.index(wait_for) + 1 if wait_for else 0


CompilerFactory: TypeAlias = Callable[[Program, CompileContext, list[tree.Item]], Compiler]


def _types(definition: Function | Variable | None) -> object:
    """Returns the part of a member that must agree with those which it overrides."""
    if isinstance(definition, Function):
        return definition.signature
    return definition and (definition.type, definition.is_global)


def _interface(definition: Function | Variable | None) -> object:
    """Returns the part of a definition that other code is checked against."""
    if isinstance(definition, Function):
        return definition.signature, [each and each.span.text for each in definition.defaults]
    return definition and (definition.member, definition.node.variable.const)
