"""The one table of natives. The checker and the reference manual are both derived from it."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from oris.server.interp.vm.code import Native
from oris.server.interp.vm.types import Type
from oris.server.runtime.binding import Boxed, Raw

if TYPE_CHECKING:
    from oris.server.runtime.environment import Environment

F = TypeVar("F", bound=Callable[..., Any])
_NAME = re.compile(r"(?:([\w\[\]]+|map<K, T>)::)?(\w+)\(")


class NativeEntry(NamedTuple):
    name: str  # As `= native "math.sqrt"` gives it.
    signature: str  # In oRis. A name that starts with `_` is for the library's own code.
    doc: str
    implementation: Callable[..., Any]  # A subclass of `Raw`, or a function of boxed values.
    host_only: bool = False
    assigns: str = ""  # The attribute whose reflex links fire round it.
    subject: int = 0  # Which reference argument has that attribute.

    def bind(self, environment: "Environment", parameters: list[Type], result: Type) -> Native:
        if isinstance(self.implementation, type) and issubclass(self.implementation, Raw):
            return self.implementation(environment)
        permission = self.name.rpartition(".")[2] if self.host_only else ""
        return Boxed(environment, self.implementation, parameters, result, permission)


class Topic:
    """The natives of one module."""

    def __init__(self, name: str, title: str, classes: str = "") -> None:
        self.name = name
        self.title = title
        self.classes = classes  # oRis text for the classes that its natives are methods of.
        self.entries: dict[str, NativeEntry] = {}

    def add(
        self,
        signature: str,
        doc: str,
        implementation: Callable[..., Any],
        host_only: bool = False,
        assigns: str = "",
        subject: int = 0,
    ) -> None:
        match = _NAME.search(signature)
        assert match is not None
        first = name = ".".join(filter(None, (self.name, *match.groups())))
        overloads = 1
        while name in self.entries:
            overloads += 1
            name = f"{first}.{overloads}"
        self.entries[name] = NativeEntry(
            name, signature, doc, implementation, host_only, assigns, subject
        )

    def native(
        self,
        signature: str,
        doc: str = "",
        host_only: bool = False,
        assigns: str = "",
        subject: int = 0,
    ) -> Callable[[F], F]:
        """For a function that takes the environment and then the boxed arguments."""

        def register(function: F) -> F:
            self.add(signature, doc, function, host_only, assigns, subject)
            return function

        return register

    def declarations(self) -> str:
        natives = (f'{each.signature} = native "{each.name}";' for each in self.entries.values())
        return "\n".join([self.classes, *natives])
