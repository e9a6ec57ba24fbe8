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
        if review is not None:
            review(edit)
        return edit


def compile_expression(program: Program, node: tree.Expression, owner: str = "") -> Code:
    with compiling():
        return generate(definitions.expression_routine(program, node, owner))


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
            program.writable(program.compiled)[key, BUILDER] = builder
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
                    variables = program.writable_members(program.variables, variable.owner)
                    variables[variable.name] = variable
                    self.changes.declared[id(variable.node)] = variable
                waiting.popitem()

    def infer_type(self, variable: Variable) -> Type:
        checker = definitions.checker_for(self.program, variable.owner, not variable.is_global)
        return checker.initial_value(variable.node.variable, None).type

    def apply_settings(self, settings: Sequence[VariableSetting]) -> None:
        """Records new settings, and drops those of variables that the edit resets.

        A setting is a value from `--set` or `world.xml` that replaces an initialiser.
        """
        program = self.program
        for key in self.changes.variables:
            if self.needs_reset(key):
                declarer, reset_name = key
                for owner, name in list(program.settings):
                    if name == reset_name and declarer in program.owners(owner):
                        del program.writable(program.settings)[owner, name]
        for setting in settings:
            owner, variable = resolve_setting(program, setting)
            program.writable(program.settings)[owner, variable.name] = setting.text

    def needs_reset(self, key: Key) -> bool:
        """Tells whether the edit adds, removes, retypes or reinitialises a variable."""
        old, new = self.changes.variables[key], self.program.variable(key)
        if old is None or new is None or old.member != new.member:
            return True
        return new.node.spelling not in ("", old.node.spelling)  # No initialiser means no reset.

    def check_hierarchy(self) -> None:
        program, changes = self.program, self.changes
        owners = {owner for owner, _ in [*changes.functions, *changes.variables]} | changes.classes
        classes = program.descendants(owners)
        affected, new = set(classes), set(changes.declared)
        instances = [
            owner
            for owner in {**program.functions, **program.variables}
            if is_instance_key(owner)
            and (owner in owners or owner.partition(".")[0] in affected)
            and self.context.instance_status(owner) != "deleted"
        ]
        for owner in classes + instances:
            hierarchy.check_members(program, owner, new)

    def dependents(self) -> list[Function | Variable]:
        """Returns the definitions of earlier edits in which a name may now mean something else."""
        program, changes = self.program, self.changes
        names = set(changes.enums)
        for (owner, name), function in changes.functions.items():
            if _interface(function) != _interface(program.function((owner, name))):
                mention = f"{owner}::new" if name == "new" else name
                names.add(owner if is_instance_key(owner) else mention)
        for (owner, name), variable in changes.variables.items():
            if _interface(variable) != _interface(program.variable((owner, name))):
                names.add(owner if is_instance_key(owner) else name)
        if not names and not changes.rebased:
            return []
        found = [
            lookup(key)
            for table, lookup, redefined in (
                (program.compiled, program.function, changes.functions),
                (program.initialisers, program.variable, changes.variables),
            )
            for key, compiled in table.items()
            if key not in redefined and (changes.rebased or not names.isdisjoint(compiled.mentions))
        ]
        return [each for each in found if each is not None and not each.node.span.source.library]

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
        mentions = () if definition.node.span.source.library else checker.mentions
        program.writable(table)[key] = CompiledCode(
            code,
            frozenset(mentions),
            frozenset(checker.constructors_called),
            frozenset(checker.functions_used),
            frozenset(checker.variables_used),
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
        links. The wrapper calls the native itself under a second name, which ends in "unwatched".
        """
        parameters, result = function.signature
        types = [*filter(None, [function.receiver]), *parameters]
        native, argument, attribute = self.context.find_native(name, types, result)
        compiled = self.program.writable(self.program.compiled)

        def install_as(key: Key) -> Code:
            code = Code(full_name(function.key), types, result)
            code.native = native
            compiled[key] = CompiledCode(code, frozenset())
            return code

        code = install_as(function.key)
        if argument >= 0:
            bare_name = f"{function.name} unwatched"
            install_as((function.owner, bare_name))
            routine = synthetic.watched_native(
                self.program, function, bare_name, argument, attribute
            )
            code.watched_argument, code.watched = argument, generate(routine)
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
                program.writable(program.compiled).pop(key, None)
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
                program.writable(program.initialisers).pop(key, None)
            for variable in filter(None, (old, new)):
                edit.globals_changed |= variable.is_global
                if not variable.is_global and not is_instance_key(variable.owner):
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


def _interface(definition: Function | Variable | None) -> object:
    """Returns the part of a definition that other code is checked against."""
    if isinstance(definition, Function):
        return definition.signature, [each and each.span.text for each in definition.defaults]
    return definition and (definition.member, definition.node.variable.const)
