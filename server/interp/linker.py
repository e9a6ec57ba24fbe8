"""This module links compiled edits into a running VM, which is the second half of hot reload.

It updates the tables that code refers to by number, and moves live instances to their classes' new
layouts.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

from oris.server.interp.check import synthetic
from oris.server.interp.check.calls import builder_selector
from oris.server.interp.check.numbering import FunctionSlot, Selector, Signature
from oris.server.interp.check.program import Function, Key, Program, is_instance_key
from oris.server.interp.check.typed import Routine
from oris.server.interp.compiler import BUILDER, compiling
from oris.server.interp.edit import Edit, SetOwnAttribute, SetOwnMethod
from oris.server.interp.emit.codegen import generate
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.heap import Instance, Layout, Member
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.types import LIBRARY_PREFIX, VOID, Type

SITUATED = "@Situated"  # The library's base class of all instances that have bodies.


@dataclass
class OwnMembers:
    """Own members are the methods and attributes that one instance has beyond its class's.

    Both are by name, and a method is its selector and its code.
    """

    methods: dict[str, tuple[int, Code]] = field(default_factory=dict)
    attributes: dict[str, Member] = field(default_factory=dict)


class _ClassTable(dict[str, Layout]):
    """A class table holds the layouts of the program's classes, by key."""

    def __missing__(self, key: str) -> Layout:
        """Returns an empty layout, as a deleted instance may outlast a class after an undo."""
        if key.startswith(LIBRARY_PREFIX):
            raise KeyError(key)
        return Layout(-1, key)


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

    `main` is that method's selector. `reactions` is the message bus's cache of the code that
    handles a message, by the subscriber's layout, the method's name and the message's class. It is
    kept here because each edit must empty it.
    """

    def __init__(self, program: Program, state: VmState) -> None:
        self.program = program
        self.state = state
        state.classes = _ClassTable()
        self.main = self.selector("main")
        self.own: dict[Instance, OwnMembers] = {}
        self.setter = cache(self._make_setter)
        self._invokers: dict[tuple[Key, int], Code] = {}  # By method and count of arguments.
        self._classes_defining: dict[int, list[Layout]] = {}
        self._current_code: set[Code] | None = None
        self.reactions: dict[tuple[Layout, str, Layout], Code] = {}

    def selector(self, name: str, *parameters: Type) -> int:
        """Returns the selector number of a void method that the engine calls."""
        return self.program.numbers.selector(Selector(name, Signature(parameters, VOID)))

    @cached_property
    def on_message(self) -> int:
        return self.selector("onMessage")

    def instance(self, owner: str) -> Instance | None:
        """Returns the live instance that a key such as "Sheep.3" names."""
        class_key, _, number = owner.partition(".")
        layout = self.state.classes.get(class_key)
        return layout.instances.get(int(number)) if layout and number else None

    def link(self, edit: Edit) -> LinkResult:
        program, state, result = self.program, self.state, LinkResult()
        self._invokers, self._current_code = {}, None
        for key in edit.classes:
            program.numbers.layout(key)  # This gives a new class its number.
        self.link_numbers(relink=any(owner not in program.classes for owner, _ in edit.recompiled))
        state.enums = {name: enum.values for name, enum in program.enums.items()}
        if edit.globals_changed:
            self._link_globals()
        result.removed = [kind for key, kind in state.classes.items() if key not in program.classes]
        for layout in result.removed:
            self._unlink_class(layout)
        self._refresh_own_methods(edit)
        classes = [key for key in program.classes if key in edit.classes]
        for key in classes:
            state.classes[key] = state.layouts[program.numbers.layout(key)]
        for key in classes:
            self._link_class(state.classes[key], result)
        self.link_numbers()
        self._classes_defining, self.reactions = {}, {}
        result.gained_main.sort(key=lambda instance: instance.serial)
        return result

    def link_numbers(self, relink: bool = False) -> None:
        """Gives the VM a table entry for each number that the compiler has handed out since.

        With `relink`, every function slot is resolved again.
        """
        numbers, state = self.program.numbers, self.state
        for name, type in numbers.member.items[len(state.members) :]:
            state.members.append(Member(len(state.members), name, type))
        for key in numbers.layout.items[len(state.layouts) :]:
            state.layouts.append(Layout(len(state.layouts), key))
        for layout, selector in numbers.base_call.items[len(state.base_calls) :]:
            state.base_calls.append((state.layouts[layout], selector))
        state.selector_names += [
            each.name for each in numbers.selector.items[len(state.selector_names) :]
        ]
        slots = numbers.slot.items
        if relink or len(slots) > len(state.functions):
            state.set_functions([*map(self._resolve_slot, slots)])
            state.function_names = [slot.name or slot.library_name for slot in slots]

    def _resolve_slot(self, slot: FunctionSlot) -> Code | None:
        compiled = self.program.compiled.get(self.program.slot_target(slot))
        return compiled.code if compiled else None

    def member(self, name_and_type: tuple[str, Type]) -> Member:
        number = self.program.numbers.member(name_and_type)
        if number >= len(self.state.members):
            self.link_numbers()
        return self.state.members[number]

    def _link_globals(self) -> None:
        variables = [each for table in self.program.variables.values() for each in table.values()]
        layout = self.state.globals.layout
        layout.set_members([self.member(each.member) for each in variables if each.is_global])
        self.state.globals.set_layout(layout)

    def _refresh_own_methods(self, edit: Edit) -> None:
        """Installs instances' own methods that were recompiled only as dependents.

        A method that the edit itself defines waits for its place among the effects.
        """
        defined = {
            (each.instance, each.name) for each in edit.effects if isinstance(each, SetOwnMethod)
        }
        for owner, name in edit.recompiled - defined:
            instance = self.instance(owner) if is_instance_key(owner) else None
            if instance in self.own and name in self.own[instance].methods:
                selector, _ = self.own[instance].methods[name]
                self.own[instance].methods[name] = selector, self.program.compiled[owner, name].code
                self._link_own(instance)

    def _unlink_class(self, layout: Layout) -> None:
        """Removes a class, but leaves its instances what the remaining bases' destructors need."""
        state = self.state
        del state.classes[layout.key]
        for ancestor in layout.ancestors:
            ancestor.descendants.remove(layout)
        bases = tuple(each.key for each in layout.ancestors if each.key in self.program.classes)
        self._set_methods(layout, self._methods_from(bases), bases)
        for instance in [each for each in self.own if each.kind is layout]:
            del self.own[instance]
            instance.set_layout(layout)
        # A later class of this name starts with no instances, and numbers its own from 1.
        fresh = state.layouts[layout.number] = Layout(layout.number, layout.key)
        state.base_calls = [
            (fresh if base is layout else base, selector) for base, selector in state.base_calls
        ]

    def _link_class(self, layout: Layout, result: LinkResult) -> None:
        program, key = self.program, layout.key
        had_main, was_situated = layout.method(self.main) is not None, layout.situated
        old_members = layout.members
        ancestors = [self.state.classes[each] for each in program.owners(key)]
        for ancestor in ancestors:
            if ancestor not in layout.ancestors:
                ancestor.descendants.append(layout)
        for ancestor in layout.ancestors:
            if ancestor not in ancestors:
                ancestor.descendants.remove(layout)
        layout.set_ancestors(ancestors)
        layout.situated = SITUATED in program.owners(key)
        layout.collectable = "Message" in program.owners(key)
        self._set_methods(layout, self._methods_of(key), program.owners(key))
        members = list(dict.fromkeys(self.member(each.member) for each in program.attributes(key)))
        if members != old_members:
            layout.set_members(members)
            gained = [member for member in members if member not in old_members]
            if gained and layout.instances:
                self._plan_initialisers(layout, gained, result)
        for instance in [each for each in self.own if each.kind is layout]:
            self._link_own(instance)
        if layout.situated and not was_situated:
            for instance in layout.instances.values():
                self.state.hooks.on_created(instance)
        if not had_main and layout.method(self.main) is not None:
            result.gained_main += [
                each
                for each in layout.instances.values()
                if "main" not in self.own.get(each, OwnMembers()).methods
            ]

    def _methods_of(self, class_key: str) -> dict[int, Code]:
        """Returns a class's methods by selector, with the builder that `new` calls."""
        program = self.program
        builder = program.numbers.selector(builder_selector(program, class_key))
        methods = self._methods_from(program.owners(class_key))
        return methods | {builder: program.compiled[class_key, BUILDER].code}

    def _methods_from(self, ancestors: tuple[str, ...]) -> dict[int, Code]:
        """Builds a method table, in which any of the program's methods hides the library's."""
        program = self.program
        functions = [
            function
            for owner in reversed(ancestors)
            for function in program.functions.get(owner, {}).values()
        ]
        return {
            program.numbers.selector(function.selector): program.compiled[function.key].code
            for function in sorted(functions, key=lambda function: not function.in_library)
        }

    def _set_methods(
        self, layout: Layout, methods: dict[int, Code], owners: tuple[str, ...]
    ) -> None:
        """Sets a layout's method table, and generates the routine that runs its destructors.

        Among `owners`, "instance" stands for the destructor that a single instance has as its own.
        """
        layout.set_methods([*map(methods.get, range(max(methods) + 1))])
        selectors = [
            self.selector(f"{owner}::delete")
            for owner in owners
            if owner == "instance" or self.program.find_functions((owner,), "delete", False)
        ]
        destructors = [selector for selector in selectors if selector in methods]
        layout.destructor = (
            generate(synthetic.destructor(layout.key, destructors)) if destructors else None
        )

    def _plan_initialisers(self, layout: Layout, gained: list[Member], result: LinkResult) -> None:
        """Groups instances by the attributes that they must initialise.

        An instance that had one of the new attributes as its own keeps its value.
        """
        groups: dict[tuple[str, ...], list[Instance]] = {}
        names = tuple(member.name for member in gained)
        for instance in layout.instances.values():
            own = self.own[instance].attributes.values() if instance in self.own else None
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
        own = self.own.setdefault(instance, OwnMembers())
        if isinstance(change, SetOwnMethod):
            own.methods.pop(change.name, None)
            if change.code is not None:
                own.methods[change.name] = change.selector, change.code
        else:
            own.attributes.pop(change.name, None)
            if change.member is not None:
                own.attributes[change.name] = self.state.members[change.member]
        self._link_own(instance)

    def _link_own(self, instance: Instance) -> None:
        """Gives the instance a new hidden subclass, which has its own members."""
        kind, own = instance.kind, self.own[instance]
        layout = Layout(kind.number, kind.key)
        layout.set_ancestors(kind.ancestors)
        layout.situated = kind.situated
        inherited = {number: code for number, code in enumerate(kind.methods) if code is not None}
        owners = "instance", *self.program.owners(kind.key)
        self._set_methods(layout, inherited | dict(own.methods.values()), owners)
        layout.set_members(list(dict.fromkeys([*kind.members, *own.attributes.values()])))
        instance.set_layout(layout)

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
            methods = ((kind, kind.method(selector)) for kind in self.state.classes.values())
            self._classes_defining[selector] = [
                kind for kind, code in methods if code and not code.sites[0].hidden
            ]
        return self._classes_defining[selector]

    def function(self, name: str) -> Code | None:
        compiled = self.program.compiled.get(("", name))
        return compiled.code if compiled else None
