"""This module defines the table of natives, from which the checker and the manual are derived."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from oris.server.interp.vm.code import Native
from oris.server.interp.vm.natives import kernel_native
from oris.server.interp.vm.types import Type
from oris.server.runtime.binding import PythonNative
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import InRegion
from oris.server.runtime.subsystems import dependencies, python_signature

F = TypeVar("F", bound=Callable[..., Any])
_NAME = re.compile(r"(?:([\w\[\]]+|map<K, T>)::)?(\w+)\(")


class NativeEntry(NamedTuple):
    """An entry declares one native: its oRis signature, its documentation and its Python code."""

    name: str  # A declaration refers to it by this, as in `= native "math.sqrt"`.
    signature: str  # A name that starts with `_` is for the library's own oRis code.
    doc: str
    implementation: Callable[..., Any]  # It is a plain function, or one for the kernel.
    host_only: bool = False
    assigns: str = ""  # The reflex links of this attribute fire round a call.
    subject: int = 0  # This reference argument has that attribute.
    is_kernel: bool = False  # The function is compiled, as `vm/natives.py` describes.
    # A lambda has no annotations. It gets these subsystems, or with none the environment alone.
    uses: tuple[type, ...] = ()
    in_region: InRegion | None = None  # It says how a world with regions differs.

    def implement(self, parameters: list[Type], result: Type) -> tuple[Native, int, str]:
        return self._native(parameters, result), self.subject if self.assigns else -1, self.assigns

    def _native(self, parameters: list[Type], result: Type) -> Native:
        """Raises `TypeError` unless the function takes its subsystems, and then those arguments."""
        function = self.implementation
        if self.is_kernel:
            native = kernel_native(function)
            if self.host_only or not native.fits(tuple(parameters), result):
                raise TypeError(f"the native {self.name} does not fit {self.signature}")
            return native
        uses = subsystems_of(function, self.uses)
        if error := _call_error(function, len(uses) + len(parameters)):
            given = ", ".join([*(each.__name__ for each in uses), *map(str, parameters)])
            raise TypeError(f"the native {self.name} is given ({given}): {error}")
        return PythonNative(function, uses, self.name.rpartition(".")[2] if self.host_only else "")


def _call_error(function: Callable[..., Any], count: int) -> str:
    """Returns why a function cannot take that many arguments, or "" if it can."""
    try:
        python_signature(function).bind(*range(count))
    except TypeError as error:
        return str(error)
    return ""


def subsystems_of(function: Callable[..., Any], uses: tuple[type, ...]) -> Sequence[type]:
    """Returns the subsystems that a native's function takes before its oRis arguments."""
    is_annotated = bool(getattr(function, "__annotations__", {}))
    return uses or (dependencies(function) if is_annotated else [Environment])


class Topic:
    """A topic is the natives of one module. Its title is their heading in the manual."""

    def __init__(self, name: str, title: str, classes: str = "") -> None:
        self.name = name
        self.title = title
        # This oRis text declares the classes that its natives are methods of.
        self.classes = classes
        self.entries: dict[str, NativeEntry] = {}

    def add(
        self, signature: str, doc: str, implementation: Callable[..., Any], **options: Any
    ) -> None:
        """Declares a native. The options are the optional fields of `NativeEntry`."""
        match = _NAME.search(signature)
        assert match is not None, f"{signature!r} is not the signature of a function"
        first = name = ".".join(filter(None, (self.name, *match.groups())))
        overloads = 1
        while name in self.entries:
            overloads += 1
            name = f"{first}.{overloads}"
        self.entries[name] = NativeEntry(name, signature, doc, implementation, **options)
        if self.entries[name].is_kernel:
            kernel_native(implementation)  # Its module's unit must hold all of them from the start.

    def native(self, signature: str, doc: str = "", **options: Any) -> Callable[[F], F]:
        """Declares the decorated function as a native, as `add` does.

        The function takes the environment and the subsystems that it needs, if any, and then the
        oRis arguments, of which a method's first is `this`.
        """

        def register(function: F) -> F:
            self.add(signature, doc, function, **options)
            return function

        return register

    def kernel(self, signature: str, doc: str = "", **options: Any) -> Callable[[F], F]:
        """Declares the decorated function as a native that is compiled to machine code.

        `vm/natives.py` says what it takes. Several of these may decorate one function.
        """
        return self.native(signature, doc, is_kernel=True, **options)

    def declarations(self) -> str:
        """Returns the oRis text that declares the topic's classes and natives."""
        natives = (f'{each.signature} = native "{each.name}";' for each in self.entries.values())
        return "\n".join([self.classes, *natives])
