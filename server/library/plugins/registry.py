"""This module registers plug-ins' natives, which are Python functions and classes with hints."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from oris.common.errors import OrisError
from oris.server.interp.vm.types import Type
from oris.server.library.plugins.calls import PluginCalls, PluginNative
from oris.server.library.plugins.signatures import require_name, require_unused, signature_of
from oris.server.runtime.plugin_libraries import IncludableLibrary
from oris.server.runtime.topic import Topic

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class NativeOptions:
    """These options are the keywords of `@oris.native`."""

    name: str | None = None
    blocking: bool = False
    host_only: bool = False


class PluginLibrary(IncludableLibrary):
    """A plug-in library is what `oris.library` returns, and Python functions are added to it.

    One with a `guard` is off until `--allow NAME=WHAT`. The guard checks each WHAT.
    """

    def __init__(
        self, name: str, source: str, guard: Callable[[str], str] | None, host_only: bool
    ) -> None:
        super().__init__(name, source)
        self.guard = guard
        self.host_only = host_only or guard is not None

    def native(self, target: F) -> F:
        """Adds a function as a native. If its name starts with `_`, only libraries may call it."""
        if not inspect.isfunction(target):
            raise OrisError(f"a library's native is a function with type hints, found {target!r}")
        require_name(name := target.__name__, may_be_private=True)
        require_unused(name)
        _declare(self.topic, target, name, NativeOptions(), {}, self)
        return target


class Plugins:
    """This registry has the natives and native classes that plug-ins give to every program."""

    def __init__(self) -> None:
        self.topics: dict[str, Topic] = {}  # The keys are the names in oRis.
        self.classes: dict[str, type] = {}
        self.find_library: Callable[[str], PluginLibrary | None] = lambda name: None

    def copy(self) -> "Plugins":
        copy = Plugins()
        copy.topics, copy.classes = dict(self.topics), dict(self.classes)
        return copy

    def add(
        self,
        target: Callable[..., Any],
        options: NativeOptions,
        options_of_method: Callable[[object], NativeOptions],
    ) -> None:
        """Registers a function or a class. A rerun of a notebook's cell replaces the old one."""
        prefix, _, name = (options.name or target.__name__).rpartition(".")
        prefix = prefix or target.__module__.rpartition(".")[2]
        require_name(name)
        require_unused(name)
        if not isinstance(target, type):
            topic, classes = Topic(prefix, prefix), self.classes
            _declare(topic, target, name, options, classes)
        else:
            topic = Topic(prefix, prefix, f"class {name} {{ }}")
            classes = self.classes | {name: target}
            constructor = NativeOptions(host_only=options.host_only)
            _declare(topic, target, f"{name}::new", constructor, classes)
            for method_name, method in inspect.getmembers(target, inspect.isfunction):
                is_static = isinstance(inspect.getattr_static(target, method_name), staticmethod)
                if not method_name.startswith("_") and not is_static:
                    chosen = options_of_method(method)
                    require_name(method_name := chosen.name or method_name)
                    _declare(topic, method, f"{name}::{method_name}", chosen, classes)
        self.topics[name], self.classes = topic, classes


def _declare(
    topic: Topic,
    target: Callable[..., Any],
    name: str,
    options: NativeOptions,
    classes: dict[str, type],
    library: PluginLibrary | None = None,
) -> None:
    signature, is_async = signature_of(target, name, classes), inspect.iscoroutinefunction(target)
    if (options.blocking or is_async) and _names_class(signature.result):
        raise OrisError(
            f"native '{name}': a blocking call's result is journalled, so it must be plain data"
        )
    host_only, guarded = (library.host_only, bool(library.guard)) if library else (False, False)
    native = PluginNative(target, name, signature, topic.name, host_only, guarded, options.blocking)
    call = native.call_async if is_async else native.call
    doc = inspect.getdoc(target) or ""
    topic.add(signature.text, doc, call, host_only=options.host_only, uses=(PluginCalls,))


def _names_class(type: Type) -> bool:
    return type.kind == "class" or (type.is_container and _names_class(type.element))
