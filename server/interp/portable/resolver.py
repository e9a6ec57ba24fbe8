"""This module resolves stored calls against the present library, which may be a later one.

A library may move an overload, or give a function more parameters that have defaults. A stored call
then goes to the new definition, and passes those defaults.
"""

from collections.abc import Container, Sequence
from functools import cached_property

from oris.server.interp.check import typed
from oris.server.interp.check.calls import builder_selector, is_ordered
from oris.server.interp.check.numbering import FunctionSlot, Selector, Signature
from oris.server.interp.check.program import Function, Key, Program, demangle
from oris.server.interp.check.statements import Checker
from oris.server.interp.portable.routine import (
    BaseMethodRef,
    CallRef,
    FunctionRef,
    MethodRef,
    PortableRoutine,
)
from oris.server.interp.portable.type_data import decode_type, erased, is_value_type
from oris.server.interp.portable.well_formed import require
from oris.server.interp.vm.types import (
    BUILT_IN,
    ELEMENT,
    KEY,
    VOID,
    Type,
    array_of,
    class_type,
    enum_type,
    map_of,
    specialise,
)


class CallResolver:
    """A call resolver finds the present definition for each stored call."""

    def __init__(self, program: Program) -> None:
        self._program = program

    def resolve(
        self, callee: CallRef, is_new: bool, substitute: Key | None
    ) -> tuple[int, list[typed.Expression]]:
        """Returns a stored call's operand d, and the defaults that follow its stored arguments.

        The call goes to `substitute` if the library no longer has the function.
        """
        numbers = self._program.numbers
        if isinstance(callee, FunctionRef):
            slot, defaults = self._slot(callee, substitute)
            return numbers.slot(slot), defaults
        if isinstance(callee, MethodRef):
            selector, defaults = self._method(callee)
            return numbers.selector(selector), defaults
        selector, defaults = self._builder(callee) if is_new else self._method(callee.method)
        pair = numbers.layout(callee.class_key), numbers.selector(selector)
        return numbers.base_call(pair), defaults

    def library_function(self, callee: FunctionRef) -> Function | None:
        """Returns the present library's overload that fits a stored call, if there is one."""
        name, _, _ = callee.library_name.partition(" ")  # As in "NAME unwatched".
        overloads = self._program.find_functions((callee.library_owner,), demangle(name), True)
        return _best_fit(overloads, _signature(callee))

    def checked_arguments(
        self, callee: FunctionRef, table: Sequence[PortableRoutine], enums: Container[str]
    ) -> list[Type]:
        """Returns the types of a stored call's arguments, with its receiver's exact type.

        It raises `InvalidCode` unless they fit each definition that the call may reach: the
        program's, the library's, or a stored copy in `table`. `enums` has the names of the enums.
        """
        signature, receiver = _signature(callee), self._receiver(callee, enums)
        arguments = [*filter(None, [receiver]), *signature.parameters]
        own = self._program.function((callee.owner, callee.name))
        found = self.library_function(callee)
        definitions = []  # Each has the types of its parameters, and then of its result.
        for function in filter(None, [own if own and own.signature == signature else None, found]):
            parameters, result = function.signature
            given = parameters[: len(signature.parameters)]  # The others get their defaults.
            types = [*filter(None, [function.receiver]), *given, result]
            definitions.append([specialise(each, receiver or VOID) for each in types])
        if found is None:
            key = callee.library_owner, callee.library_name
            copies = (each for each in table if each.definition == key)
            definitions += [[*map(decode_type, [*e.parameters, e.result])] for e in copies]
        elif receiver and found.key == ("T[]", "@sort"):
            require(is_ordered(receiver.element), f"{receiver.element} has no order")
        expected = [*map(erased, [*arguments, signature.result])]
        is_fit = all([*map(erased, each)] == expected for each in definitions)
        require(is_fit, f"the call does not fit '{demangle(callee.name or callee.library_name)}'")
        return arguments

    def _receiver(self, callee: FunctionRef, enums: Container[str]) -> Type | None:
        """Returns the type of a call's receiver, which is stored only as its owner's name."""
        owner = callee.owner or callee.library_owner
        if callee.owner.isidentifier() and owner not in BUILT_IN:  # As `argument_types` says.
            require(owner not in self._program.classes, f"{owner} is a class")
            return enum_type(owner)
        receiver = _type_named(owner, enums) if owner else None
        is_valid = receiver is None or (is_value_type(receiver) and receiver.kind != "enum")
        require(is_valid, f"no method belongs to {owner}")
        return receiver

    def _slot(
        self, callee: FunctionRef, substitute: Key | None
    ) -> tuple[FunctionSlot, list[typed.Expression]]:
        signature, found = _signature(callee), self.library_function(callee)
        if found is None:
            return FunctionSlot(callee.owner, callee.name, signature, *(substitute or ("", ""))), []
        gained = found.signature.parameters[len(signature.parameters) :]
        own = self._program.function((callee.owner, callee.name))
        if gained and own is not None and own.signature == signature:  # The program's hides it.
            return FunctionSlot(callee.owner, callee.name, signature, "", ""), []
        # "NAME unwatched" is the variant of a native that fires no reflex links. The suffix stays.
        _, space, variant = callee.library_name.partition(" ")
        longer = Signature(signature.parameters + gained, signature.result)
        library_name = found.name + space + variant
        slot = FunctionSlot(callee.owner, callee.name, longer, found.owner, library_name)
        return slot, self._defaults(found, signature)

    def _method(self, method: MethodRef) -> tuple[Selector, list[typed.Expression]]:
        selector = Selector(method.name, _signature(method))
        candidates = self._methods.get(method.name, [])
        found = _best_fit(candidates, selector.signature)
        if found is None or not found.in_library:
            return selector, []
        return found.selector, self._defaults(found, selector.signature)

    def _builder(self, callee: BaseMethodRef) -> tuple[Selector, list[typed.Expression]]:
        program, key, signature = self._program, callee.class_key, _signature(callee.method)
        constructor = program.constructor(key) if key in program.classes else None
        if constructor and constructor.in_library and _best_fit([constructor], signature):
            return builder_selector(program, key), self._defaults(constructor, signature)
        return Selector(callee.method.name, signature), []

    @cached_property
    def _methods(self) -> dict[str, list[Function]]:
        """Returns every method of a class or an instance, by its selector's name."""
        methods: dict[str, list[Function]] = {}
        for functions in self._program.functions.values():
            for each in functions.values():
                if each.receiver is not None and each.receiver.kind == "class":
                    methods.setdefault(each.selector.name, []).append(each)
        return methods

    def _defaults(self, function: Function, stored: Signature) -> list[typed.Expression]:
        pairs = [*zip(function.defaults, function.signature.parameters, strict=True)]
        return [
            Checker(self._program).for_defaults_of(function.owner).value_as(default, type)
            for default, type in pairs[len(stored.parameters) :]
            if default is not None
        ]


def _type_named(name: str, enums: Container[str]) -> Type:
    if name.endswith("[]"):
        return array_of(_type_named(name.removesuffix("[]"), enums))
    if name.startswith("map<"):
        key, _, element = name.removeprefix("map<").removesuffix(">").partition(", ")
        return map_of(_type_named(key, enums), _type_named(element, enums))
    return enum_type(name) if name in enums else BUILT_IN.get(name) or class_type(name)


def _signature(callee: FunctionRef | MethodRef) -> Signature:
    return Signature(tuple(map(decode_type, callee.parameters)), decode_type(callee.result))


def _best_fit(functions: list[Function], stored: Signature) -> Function | None:
    """Returns the function that can take a stored call's arguments with the fewest defaults."""
    count = len(stored.parameters)
    fitting = [
        each
        for each in functions
        if len(each.signature.parameters) >= count
        and all(map(_fits, each.signature.parameters, stored.parameters))
        and _fits(each.signature.result, stored.result)
        and all(each.defaults[count:])  # Each further parameter has a default.
    ]
    return min(fitting, key=lambda each: len(each.defaults), default=None)


def _fits(declared: Type, stored: Type) -> bool:
    """Tells whether a stored type matches a declared one, in which T and K stand for any type."""
    if declared.is_container and declared.kind == stored.kind:
        keys_fit = declared.kind == "array" or _fits(declared.key, stored.key)
        return keys_fit and _fits(declared.element, stored.element)
    return declared in (stored, ELEMENT, KEY)
