"""This module links compiled edits into a running VM, which is the second half of hot reload.

It updates the tables that code refers to by number, and moves live instances to their classes' new
layouts. It touches only the entries, the classes and the instances that an edit changes.
"""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace

from oris.server.interp.check import synthetic
from oris.server.interp.check.numbering import FunctionSlot, Selector, Signature
from oris.server.interp.check.program import Function, Key, Program, is_instance_key
from oris.server.interp.check.typed import Routine
from oris.server.interp.class_resolver import ClassResolver, ResolvedClass, method_table
from oris.server.interp.compiler import compiling
from oris.server.interp.edit import Edit, SetOwnAttribute, SetOwnMethod
from oris.server.interp.emit.codegen import generate
from oris.server.interp.own_members import OwnMembers, OwnMemberTable
from oris.server.interp.vm.code import Code, Native
from oris.server.interp.vm.decoder import Callee, Decoder
from oris.server.interp.vm.heap import MAIN_SELECTOR, REMOTE, Instance, Layout, Member, new_layout
from oris.server.interp.vm.state import VmState, on_created
from oris.server.interp.vm.types import LIBRARY_PREFIX, OBJECT, VOID, Type, receiver_of

SITUATED = "@Situated"  # The library's base class of all instances that have bodies.


class _ClassTable(dict[str, Layout]):
    """A class table holds the layouts of the program's classes, by key."""

    def __init__(self, state: VmState) -> None:
        self._state = state

    def __missing__(self, key: str) -> Layout:
        """Returns an empty layout, as a deleted instance may outlast a class after an undo."""
        if key.startswith(LIBRARY_PREFIX):
            raise KeyError(key)
        return new_layout(self._state, -1, key)


@dataclass
class LinkResult:
    """A link result lists what live instances still need after their classes have changed.

    Each of `initialisers` is code that initialises new attributes, and the instances to run it on.
    """

    initialisers: list[tuple[Code, list[Instance]]] = field(default_factory=list)
    gained_main: list[Instance] = field(default_factory=list)
    removed: list[Layout] = field(default_factory=list)  # These classes' instances must go.


class Linker:
    """A linker keeps a VM's tables in step with a program, and makes synthetic code on demand.

    `main` is that method's selector. Each of `observers` is called when a name may have come to
    mean other code, so that it can empty a cache.
    """

    def __init__(self, program: Program, state: VmState) -> None:
        self.program = program
        self.state = state
        state.classes = _ClassTable(state)
        self.decoder = Decoder(state, self.callee, self.link_numbers)
        self.main = self.selector("main")
        assert self.main == MAIN_SELECTOR
        self.own = OwnMemberTable(program)
        self.setter = cache(self._make_setter)
        self._invokers: dict[tuple[Key, int], Code] = {}  # By method and count of arguments.
        self._slots_of: dict[Key, list[int]] = {}  # These slots may call each function.
        self._global_owners: set[str] = set()
        self._resolver = ClassResolver(program)
        self._methods: dict[Layout, Mapping[int, Code]] = {}  # Each class's table, as last linked.
        self._destructors: dict[Layout, list[int]] = {}  # Each class's destructor calls these.
        self._classes_defining: dict[int, dict[Layout, None]] = {}  # The values are ordered sets.
        self._current_code: set[Code] | None = None
        self.observers: list[Callable[[], None]] = []

    def selector(self, name: str, *parameters: Type) -> int:
        """Returns the selector number of a void method that the engine calls."""
        return self.program.numbers.selector(Selector(name, Signature(parameters, VOID)))

    def layout(self, class_key: str) -> Layout:
        """Returns the layout with a class's permanent number, even if an undo has removed it."""
        number = self.program.numbers.layout(class_key)
        if number >= len(self.state.layouts):
            self.link_numbers()
        return self.state.layouts[number]

    def _notify_observers(self) -> None:
        for observer in self.observers:
            observer()

    def instance(self, owner: str) -> Instance | None:
        """Returns the live instance that a key such as "Sheep.3" names."""
        class_key, _, number = owner.partition(".")
        layout = self.state.classes.get(class_key)
        found = layout.find_instance(int(number)) if layout and number else None
        return found if found and found.stage != REMOTE else None

    def link(self, edit: Edit, resolved: Mapping[str, ResolvedClass] | None = None) -> LinkResult:
        """Installs an edit. `resolved` has its classes, if another world has resolved them."""
        program, state, result = self.program, self.state, LinkResult()
        self._invokers, self._current_code = {}, None
        self._resolver.forget(edit.recompiled)
        classes = resolved or self._resolver.resolve(edit.classes)
        self.link_numbers(edit.recompiled)
        for name in edit.earlier_enums:
            state.set_enum(name, program.enums[name].values if name in program.enums else None)
        if edit.global_owners:
            self._link_globals(edit.global_owners)
        result.removed = [state.classes[k] for k in edit.earlier_bases if k not in program.classes]
        for layout in result.removed:
            self._unlink_class(layout)
        self._refresh_own_methods(edit)
        for key in classes:
            state.classes[key] = state.layouts[program.numbers.layout(key)]
        for key, each in classes.items():
            self._link_class(state.classes[key], each, result)
        self.link_numbers()
        self._notify_observers()
        state.class_epoch += bool(classes or result.removed)
        result.gained_main.sort(key=lambda instance: instance.serial)
        return result

    def replace_natives(self, replacements: Mapping[Native, Native]) -> None:
        """Has this world call other natives. It gets copies of their code, which worlds share."""
        program, edit = self.program, Edit()
        for key, compiled in list(program.compiled.items()):
            if (native := compiled.code.native) and native in replacements:
                code = copy(compiled.code)
                code.native = replacements[native]
                program.compiled[key] = replace(compiled, code=code)
                edit.recompiled.add(key)
        edit.classes.update(program.descendants({owner for owner, _ in edit.recompiled}))
        self.link(edit)

    def link_numbers(self, recompiled: Collection[Key] = ()) -> None:
        """Gives the VM a table entry for each number that the compiler has handed out since.

        The slots that may call one of the `recompiled` functions are resolved again.
        """
        numbers, state = self.program.numbers, self.state
        for name, type in numbers.member.items[len(state.members) :]:
            state.members.append(Member(len(state.members), name, type))
        if keys := numbers.layout.items[(count := len(state.layouts)) :]:
            state.layouts.extend(new_layout(state, *each) for each in enumerate(keys, count))
        state.selector_names += [
            x.name for x in numbers.selector.items[len(state.selector_names) :]
        ]
        if recompiled or len(numbers.slot.items) > len(state.function_codes):
            self._link_slots(recompiled)

    def _link_slots(self, recompiled: Collection[Key]) -> None:
        slots, state = self.program.numbers.slot.items, self.state
        stale = [number for key in recompiled for number in self._slots_of.get(key, ())]
        state.functions.reserve(len(slots))
        for number in range(len(state.function_codes), len(slots)):
            slot = slots[number]
            self._slots_of.setdefault((slot.owner, slot.name), []).append(number)
            self._slots_of.setdefault((slot.library_owner, slot.library_name), []).append(number)
            state.function_names.append(slot.name or slot.library_name)
            stale.append(number)
        for number in stale:
            state.set_function(number, self._resolve_slot(slots[number]))

    def callee(self, kind: str, number: int) -> Callee:
        """Explains a call's operand d, whose `kind` is as `instructions.py` has it."""
        numbers, layout = self.program.numbers, 0
        if kind == "function":
            slot = numbers.slot.items[number]
            receiver = receiver_of(slot.owner, slot.library_owner)
            return Callee((*receiver, *slot.signature.parameters), slot.signature.result, number)
        if kind == "base method":
            layout, number = numbers.base_call.items[number]
        parameters, result = numbers.selector.items[number].signature
        return Callee((OBJECT, *parameters), result, number, layout)

    def _resolve_slot(self, slot: FunctionSlot) -> Code | None:
        compiled = self.program.compiled.get(self.program.slot_target(slot))
        return compiled.code if compiled else None

    def member(self, name_and_type: tuple[str, Type]) -> Member:
        number = self.program.numbers.member(name_and_type)
        if number >= len(self.state.members):
            self.link_numbers()
        return self.state.members[number]

    def _link_globals(self, changed_owners: set[str]) -> None:
        tables, layout = self.program.variables, self.state.globals.layout
        owners = tables.in_order(self._global_owners | changed_owners)
        variables = [each for owner in owners for each in tables[owner].values() if each.is_global]
        self._global_owners = {each.owner for each in variables}
        members = [self.member(each.member) for each in variables]
        if members != layout.members:
            layout.set_members(members)

    def _refresh_own_methods(self, edit: Edit) -> None:
        """Installs instances' own methods that were recompiled only as dependents.

        A method that the edit itself defines waits for its place among the effects.
        """
        defined = {
            (each.instance, each.name) for each in edit.effects if isinstance(each, SetOwnMethod)
        }
        for owner, name in edit.recompiled - defined:
            instance = self.instance(owner) if is_instance_key(owner) else None
            if instance is not None and name in self._own_of(instance).methods:
                selector, _ = self.own[instance].methods[name]
                code = self.program.compiled[owner, name].code
                self._set_own_method(instance, name, (selector, code))

    def _unlink_class(self, layout: Layout) -> None:
        """Removes a class, but leaves its instances what the remaining bases' destructors need."""
        state = self.state
        del state.classes[layout.key]
        for ancestor in layout.ancestors:
            ancestor.remove_descendant(layout)
        bases = tuple(each.key for each in layout.ancestors if each.key in self.program.classes)
        methods = self._resolver.methods_from(bases)
        layout.set_methods(method_table(methods))
        _set_destructor(layout, self._resolver.destructors_among(methods, bases))
        del self._methods[layout], self._destructors[layout]
        for classes in self._classes_defining.values():
            classes.pop(layout, None)
        for instance in self.own.instances(layout):
            del self.own[instance]
            instance.set_layout(layout)
        # A later class of this name starts with no instances, and numbers its own from 1.
        state.layouts[layout.number] = new_layout(state, layout.number, layout.key)

    def _link_class(self, layout: Layout, resolved: ResolvedClass, result: LinkResult) -> None:
        had_main, was_situated = layout.method(self.main) is not None, layout.situated
        is_rebased = self._link_ancestors(layout)
        changed = self._link_methods(layout, resolved)
        has_new_destructor = self._link_destructor(layout, resolved.destructors)
        has_new_attributes = self._link_attributes(layout, resolved.members, result)
        if not layout.instances:
            return
        if is_rebased or has_new_destructor or has_new_attributes:
            for instance in self.own.instances(layout):
                self._link_own(instance)
        else:
            for selector, code in changed.items():
                for instance in self.own.instances(layout, inheriting=selector):
                    instance.layout.set_method(selector, code)
        if layout.situated and not was_situated:
            for instance in layout.instances.values():
                on_created(self.state, instance)
        if not had_main and layout.method(self.main) is not None:
            result.gained_main += [
                each
                for each in layout.instances.values()
                if "main" not in self._own_of(each).methods
            ]

    def _link_ancestors(self, layout: Layout) -> bool:
        """Gives a class its ancestors, and tells whether they have changed."""
        owners = self.program.owners(layout.key)
        ancestors = [self.state.classes[each] for each in owners]
        if ancestors == layout.ancestors:
            return False
        for ancestor in ancestors:
            if ancestor not in layout.ancestors:
                ancestor.add_descendant(layout)
        for ancestor in layout.ancestors:
            if ancestor not in ancestors:
                ancestor.remove_descendant(layout)
        layout.set_ancestors(ancestors)
        layout.situated = SITUATED in owners
        layout.collectable = "Message" in owners
        return True

    def _link_methods(self, layout: Layout, resolved: ResolvedClass) -> dict[int, Code | None]:
        """Gives a class its methods and its builder, and returns the entries that have changed."""
        methods = resolved.methods
        old, self._methods[layout] = self._methods.get(layout), methods
        changed: dict[int, Code | None] = {}
        if old is None:
            layout.set_methods(resolved.table.copy())
        else:
            for selector in sorted({selector for selector, _ in old.items() ^ methods.items()}):
                changed[selector] = methods.get(selector)
                layout.set_method(selector, changed[selector])
        for selector, classes in self._classes_defining.items():
            if _is_from_program(layout, selector):
                classes[layout] = None
            else:
                classes.pop(layout, None)
        return changed

    def _link_destructor(self, layout: Layout, selectors: list[int]) -> bool:
        """Gives a class the routine that runs its destructors, and tells whether that is new."""
        if selectors == self._destructors.get(layout):
            return False
        self._destructors[layout] = selectors
        _set_destructor(layout, selectors)
        return True

    def _link_attributes(self, layout: Layout, numbers: list[int], result: LinkResult) -> bool:
        """Gives a class its attributes, and tells whether they have changed."""
        old, members = layout.members, [self.state.members[each] for each in numbers]
        if members == old:
            return False
        layout.set_members(members)
        gained = [member for member in members if member not in old]
        if gained and layout.instances:
            self._plan_initialisers(layout, gained, result)
        return True

    def _plan_initialisers(self, layout: Layout, gained: list[Member], result: LinkResult) -> None:
        """Groups instances by the attributes that they must initialise.

        An instance that had one of the new attributes as its own keeps its value.
        """
        groups: dict[tuple[str, ...], list[Instance]] = {}
        names = tuple(member.name for member in gained)
        owned = {each: self.own[each].attributes.values() for each in self.own.instances(layout)}
        for instance in layout.instances.values():
            own = owned.get(instance)
            missing = tuple(each.name for each in gained if each not in own) if own else names
            groups.setdefault(missing, []).append(instance)
        for missing, instances in groups.items():
            if code := self.attribute_initialiser(layout.key, missing):
                result.initialisers.append((code, instances))

    def attribute_initialiser(self, class_key: str, names: Collection[str]) -> Code | None:
        with compiling():
            routine = synthetic.attribute_initialiser(self.program, class_key, names)
            return self._generate(routine) if routine else None

    def builder(self, class_key: str, presets: Mapping[str, str]) -> Code:
        """Returns code that builds an instance, with `presets` as text for some initialisers."""
        with compiling():
            return self._generate(synthetic.builder(self.program, class_key, presets))

    def _generate(self, routine: Routine) -> Code:
        code = generate(routine)
        self.link_numbers()
        return code

    def set_own_member(self, instance: Instance, change: SetOwnMethod | SetOwnAttribute) -> None:
        if isinstance(change, SetOwnMethod):
            method = None if change.code is None else (change.selector, change.code)
            self._set_own_method(instance, change.name, method)
            return
        own = self._own_of(instance)
        attributes = {name: each for name, each in own.attributes.items() if name != change.name}
        if change.member is not None:
            attributes[change.name] = self.state.members[change.member]
        self.own[instance] = own._replace(attributes=attributes)
        self._link_own(instance)

    def _own_of(self, instance: Instance) -> OwnMembers:
        return self.own.get(instance) or OwnMembers()

    def _set_own_method(
        self, instance: Instance, name: str, method: tuple[int, Code] | None
    ) -> None:
        """Sets or removes an own method. One that only has a new body is replaced in place."""
        old = self._own_of(instance)
        methods = {key: each for key, each in old.methods.items() if key != name}
        own = old._replace(methods=methods | {name: method} if method else methods)
        self.own[instance] = own
        if method and own.selectors == old.selectors:
            instance.layout.set_method(*method)
            self._notify_observers()
        else:
            self._link_own(instance)

    def _link_own(self, instance: Instance) -> None:
        """Gives the instance a new hidden subclass, which has its own members."""
        kind, own = instance.kind, self.own[instance]
        layout = new_layout(self.state, kind.number, kind.key)
        layout.set_ancestors(kind.ancestors)
        layout.situated = kind.situated
        methods = {**self._methods[kind], **dict(own.methods.values())}
        layout.set_methods(method_table(methods))
        owners = "instance", *self.program.owners(kind.key)
        _set_destructor(layout, self._resolver.destructors_among(methods, owners))
        layout.set_members(list(dict.fromkeys([*kind.members, *own.attributes.values()])))
        instance.set_layout(layout)
        self._notify_observers()

    def _make_setter(self, member: Member) -> Code:
        return self._generate(synthetic.setter(self.program, member.number))

    def invoker(self, method: Function, given: int = 0) -> Code:
        """Returns code that calls a method with `given` arguments, and defaults for the rest."""
        key = method.key, given
        if key not in self._invokers:
            with compiling():
                self._invokers[key] = self._generate(synthetic.invoker(self.program, method, given))
        return self._invokers[key]

    def is_current(self, code: Code) -> bool:
        """Tells whether code is still the program's, and has not been replaced by an edit."""
        if self._current_code is None:
            self._current_code = {compiled.code for compiled in self.program.compiled.values()}
        return code.is_block or (code.current_version or code) in self._current_code

    def classes_defining(self, selector: int) -> list[Layout]:
        """Returns the classes for which the program, and not only the library, has that method."""
        if selector not in self._classes_defining:
            classes = (each for each in self._methods if _is_from_program(each, selector))
            self._classes_defining[selector] = dict.fromkeys(classes)
        return list(self._classes_defining[selector])

    def is_defined(self, selector: int) -> bool:
        """Tells whether the program has that method for any class or instance."""
        own = (_is_from_program(each.layout, selector) for each in self.own)
        return bool(self.classes_defining(selector)) or any(own)

    def function(self, name: str) -> Code | None:
        compiled = self.program.compiled.get(("", name))
        return compiled.code if compiled else None


def _is_from_program(layout: Layout, selector: int) -> bool:
    """Tells whether a class has that method from the program, and not from the library."""
    code = layout.method(selector)
    return code is not None and not code.sites[0].hidden


def _set_destructor(layout: Layout, selectors: list[int]) -> None:
    layout.destructor = generate(synthetic.destructor(layout.key, selectors)) if selectors else None
