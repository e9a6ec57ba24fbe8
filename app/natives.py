"""This module has the plug-in API, `@oris.native` and `oris.library`, and loads plug-ins."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, overload

from oris.bridges import BUNDLED_LIBRARIES
from oris.common.errors import OrisError
from oris.server.interp.syntax.diagnostics import did_you_mean
from oris.server.library.plugins.registry import NativeOptions, PluginLibrary, Plugins
from oris.system.entry_points import entry_point_modules

ENTRY_POINTS = "oris.plugins"  # An installed package declares its plug-ins in this group.
T = TypeVar("T", bound=Callable[..., Any])

_registered = Plugins()
_libraries: dict[str, PluginLibrary] = {}
_loaded: set[str] = set()  # These are the names that `load_plugin` has been given.
_OPTIONS = "_oris_options"  # A decorated method keeps its `NativeOptions` in this attribute.


@overload
def native(target: T, /) -> T: ...
@overload
def native(
    target: str | None = None,
    /,
    *,
    name: str | None = None,
    blocking: bool = False,
    host_only: bool = False,
) -> Callable[[T], T]: ...
def native(
    target: Any = None,
    /,
    *,
    name: str | None = None,
    blocking: bool = False,
    host_only: bool = False,
) -> Any:
    """Registers a function or a class, by its type hints, with every world that is made afterwards.

    A `blocking` native runs in a thread, and an async native on an event loop, while only the
    calling flow waits. Any other native must be quick, and give the same result for the same
    arguments. On a method, the decorator only sets those options.
    """
    options = NativeOptions(target if isinstance(target, str) else name, blocking, host_only)

    def register(target: T) -> T:
        if not (inspect.isfunction(inspect.unwrap(target)) or inspect.isclass(target)):
            raise OrisError(f"a native is a class or a function with type hints, found {target!r}")
        enclosing = target.__qualname__.rpartition(".")[0]
        # A method is only marked here. It is registered with its class.
        if enclosing and not enclosing.endswith("<locals>") and not isinstance(target, type):
            setattr(target, _OPTIONS, options)
        else:
            inherited = NativeOptions(host_only=host_only)
            _registered.add(target, options, lambda method: getattr(method, _OPTIONS, inherited))
        return target

    return register(target) if callable(target) else register


def library(
    name: str,
    source: str = "",
    *,
    guard: Callable[[str], str] | None = None,
    host_only: bool = False,
) -> PluginLibrary:
    """Registers oRis code, and the natives added to it, for programs that include NAME.ors.

    With `host_only`, its natives are for the host's code alone. With a `guard`, its async natives
    are also off until `--allow NAME[=WHAT]`. The guard is given each WHAT, or "", and raises
    `OrisError` or returns what `Call.allowed` is to hold.
    """
    if not (name.isidentifier() and name.isascii()):
        raise OrisError(f"a library's name is one word, found {name!r}")
    _libraries[name] = PluginLibrary(name, source, guard, host_only)
    return _libraries[name]


def find_library(name: str) -> PluginLibrary | None:
    """Returns the library of that name. A bundled bridge is imported when it is first asked for."""
    if name in BUNDLED_LIBRARIES and name not in _libraries:
        importlib.import_module(f"oris.bridges.{name}")
    return _libraries.get(name)


def allowances(given: Iterable[str]) -> dict[str, list[str]]:
    """Returns what each guarded library may do, given words such as "prolog" and "files=data"."""
    _load_installed()
    allowed: dict[str, list[str]] = {}
    for word in [given] if isinstance(given, str) else given:
        name, equals, what = word.partition("=")
        found = find_library(name)
        if found is None or found.guard is None:
            libraries = filter(None, map(find_library, sorted({*BUNDLED_LIBRARIES, *_libraries})))
            names = [each.name for each in libraries if each.guard]
            hint = did_you_mean(name, names) or f"give one of: {', '.join(names)}"
            raise OrisError(f"cannot allow '{name}', which is no bridge; {hint}")
        if equals and not what:  # An unset shell variable must not allow everything.
            raise OrisError(f"cannot allow '{word}': nothing follows the =")
        try:
            allowed.setdefault(name, []).append(found.guard(what))
        except OrisError as error:
            raise OrisError(f"cannot allow '{word}': {error}") from None
    return allowed


def load_plugin(name: str) -> None:
    """Imports a plug-in, given the path of a Python file or the name of a module."""
    _loaded.add(name)
    try:
        if name.endswith(".py"):
            _run_file(name)
        else:
            importlib.import_module(name)
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, OrisError) else f"{type(error).__name__}: {error}"
        raise OrisError(f"cannot load the plug-in {name}: {cause}") from error


def has_loaded_plugins() -> bool:
    return bool(_loaded)


def _run_file(path: str) -> None:
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)  # Type hints and dataclasses look their module up.
    try:
        spec.loader.exec_module(module)
    except BaseException:
        if sys.modules.get(spec.name) is module:
            del sys.modules[spec.name]
        raise


@cache
def _load_installed() -> None:
    """Loads the plug-ins that installed packages declare as entry points."""
    for module in entry_point_modules(ENTRY_POINTS):
        load_plugin(module)


def plugins() -> Plugins:
    """Returns a copy of the plug-ins that are registered now."""
    _load_installed()
    current = _registered.copy()
    current.find_library = find_library
    return current
