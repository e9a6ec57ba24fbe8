"""This module compiles, caches and links kernel code, and lets Python call it.

A unit is the machine code for one module's roots, which are its exported functions and its natives.
It is linked when a root is first needed, and all worlds share it, since all state lies in a world's
memory. One unit is the base, which every world needs. Any other calls the base's functions, and has
its own copy of all else that it calls. So no unit needs more than one other.
"""

import ctypes
import functools
import importlib
import inspect
import os
import pkgutil
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple, TypeVar, cast

import msgspec

from oris.common.hashes import hash_of
from oris.server.kernel import cache, llvm, sources
from oris.server.kernel.callbacks import Callback, exchange_reader, target_of
from oris.server.kernel.directives import LISTENERS, full_name
from oris.server.kernel.ir import Function, module_text
from oris.server.kernel.records import bindings_of, type_of
from oris.server.kernel.types import VOID, Tuple, Type

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

# The checked kernel tests each index and each `assert`. It is for finding faults in the kernel.
IS_CHECKED: Final = os.environ.get("ORIS_CHECK_KERNEL") == "1"
SYMBOLS: Final[dict[str, int]] = {}  # The addresses of the process's data that IR refers to.

# If two threads made the same unit, one would be freed while its addresses were in use.
_lock: Final = threading.RLock()
llvm.hold_across_forks(_lock)


class _Root(NamedTuple):
    function: Callable[..., Any]
    arguments: Callable[[], Sequence[Type]]  # It gives the types, once all classes are defined.
    is_export: bool


class _Lowered(msgspec.Struct):
    """This record is a unit before LLVM has seen it. The JIT inlines from its functions."""

    roots: dict[str, str]  # The name of the function for each root.
    functions: dict[str, Function]
    callbacks: dict[str, Callback]


class _Linkable(msgspec.Struct):
    """This record is all that a start needs of a unit. It has no IR, which is many times larger."""

    image: bytes
    symbols: list[str]
    borrowed: list[str]  # It calls these functions of the base.
    roots: dict[str, tuple[str, tuple[str, ...]]]  # Each has its symbol, and its parameters' types.
    callbacks: dict[str, Callback]


_roots: Final[defaultdict[str, dict[str, _Root]]] = defaultdict(dict)  # By module, then by name.
_generic_methods: Final[defaultdict[str, list[Callable[..., Any]]]] = defaultdict(list)  # By class.
_base_module: str | None = None


class Unit:
    """A unit is one module's linked machine code. Its IR is read only if that is asked for."""

    def __init__(self, module: str) -> None:
        source = sources.module_hash(module.split()[0])
        self.module = module
        self._base = unit_of(_base_module) if _base_module and module != _base_module else None
        parts = module, source, sorted(_roots[module]), sorted(LISTENERS), IS_CHECKED
        self.key: str = hash_of(repr([parts, self._base and self._base.key]).encode())
        linkable = _cached(llvm.target_name() + self.key, _Linkable, self._compile)
        shared = self._base.addresses if self._base else {}
        imports = {symbol: id(target_of(each)) for symbol, each in linkable.callbacks.items()}
        imports |= {name: shared[name] for name in linkable.borrowed} | SYMBOLS
        self._library = llvm.Library(linkable.image, imports, linkable.symbols)
        self._entries = linkable.roots
        self.addresses: dict[str, int] = shared | self._library.addresses  # By function.

    def address_of(self, root: str) -> int:
        return self.addresses[self._entries[root][0]]

    def parameters_of(self, root: str) -> tuple[str, ...]:
        return self._entries[root][1]

    @functools.cached_property
    def functions(self) -> dict[str, Function]:
        """Returns its own functions and the base's, by name."""
        return self._base_functions() | self._lowered.functions

    def _base_functions(self) -> dict[str, Function]:
        return self._base.functions if self._base else {}

    @functools.cached_property
    def roots(self) -> dict[str, Function]:
        return {name: self.functions[each] for name, each in self._lowered.roots.items()}

    @functools.cached_property
    def _lowered(self) -> _Lowered:
        return _cached(self.key, _Lowered, lambda: _lower(self.module, self._base_functions()))

    def _compile(self) -> _Linkable:
        linked = [each for each in self._lowered.functions.values() if not each.is_inline]
        # The IR is the key of its object file, so an edit that leaves it as it was costs little.
        text, borrowed = module_text(linked, self.functions)
        image = cache.cached(llvm.target_name() + text, lambda: llvm.compile_module(text))
        roots = {name: (each.name, each.parameters) for name, each in self.roots.items()}
        symbols = [each.name for each in linked]
        return _Linkable(image, symbols, borrowed, roots, self._lowered.callbacks)


def _cached(key: str, record: type[T], make: Callable[[], T]) -> T:
    data = cache.cached(key, lambda: msgspec.msgpack.encode(make()))
    return msgspec.msgpack.decode(data, type=record)


def set_base(module: str) -> None:
    """Makes a module's unit the base of all that are linked from now on."""
    global _base_module
    _base_module = module


def link_all() -> None:
    """Links every unit of the engine, with those of the generic records specialised so far."""
    for module in sources.kernel_users():
        importlib.import_module(module)
    for name in _generic_methods:
        for record in pkgutil.resolve_name(name).__subclasses__():
            if bindings_of(record):
                _specialise(name, record)
    for module in [*_roots]:
        unit_of(module)


def unit_of(module: str) -> Unit:
    with _lock:
        return _unit(module, len(_roots[module]), len(LISTENERS))


@functools.cache
def _unit(module: str, roots: int, listeners: int) -> Unit:
    """Returns a module's unit. The two counts make a new one if more has been imported since."""
    return Unit(module)


def _lower(module: str, known: dict[str, Function]) -> _Lowered:
    from oris.server.kernel.lowering.compiler import Compiler, signature_of

    compiler, roots = Compiler(IS_CHECKED), {}
    compiler.functions |= known
    for name, (function, arguments, is_export) in _roots[module].items():
        if is_export:
            roots[name] = compiler.entry(name, function, arguments()).name
        else:
            roots[name] = compiler.lower(function, signature_of(function, arguments())).name
    own = {name: each for name, each in compiler.functions.items() if name not in known}
    return _Lowered(roots, own, compiler.callbacks)


def add_root(
    module: str, name: str, function: Callable[..., Any], types: Sequence[Type] | None = None
) -> None:
    """Has a module's unit hold a function, for other machine code to call or to inline.

    `types` are those of its arguments, if its annotations do not give them.
    """
    function = inspect.unwrap(function)
    _roots[module][name] = _Root(function, lambda: types or parameter_types(function), False)


def parameter_types(function: Callable[..., Any], generic: Any = None) -> list[Type]:
    """Returns the kernel types of a function's parameters, where `self` has that of its class."""
    owner, scope = generic or function.__qualname__.rpartition(".")[0], function.__globals__
    parameters = inspect.signature(function).parameters.values()
    hints = [owner if each.annotation is each.empty else each.annotation for each in parameters]
    return [type_of(hint, scope, bindings_of(generic) if generic else {}) for hint in hints]


def export(function: F, is_generic: bool = False) -> F:
    """Makes Python's calls of a function run its machine code.

    Its first argument must be a record, which says in which world it runs.
    """
    if is_generic:
        _generic_methods[_class_name(function)].append(function)
    else:
        _add_export(function.__module__, function, None)
    count, calls = function.__code__.co_argcount, dict[tuple[type, int], Callable[..., Any]]()

    @functools.wraps(function)
    def exported(*arguments: Any, **named: Any) -> Any:
        if len(arguments) != count:
            bound = inspect.signature(function).bind(*arguments, **named)
            bound.apply_defaults()
            arguments = bound.args
        key = type(arguments[0]), len(LISTENERS)
        if key not in calls:
            calls[key] = _bind(function, key[0] if is_generic else None)
        return calls[key](arguments[0].memory, arguments)

    return cast(F, exported)


def export_generic(method: F) -> F:
    """Exports a generic record's method, of which each specialisation has its own unit."""
    return export(method, is_generic=True)


def _specialise(class_name: str, record: type) -> str:
    """Adds a generic class's exports to the unit of one specialisation, and returns its name."""
    module = f"{record.__module__} {record.__name__}"
    for method in _generic_methods[class_name]:
        _add_export(module, method, record)
    return module


def _add_export(module: str, function: Callable[..., Any], generic: Any) -> None:
    root = _Root(function, lambda: parameter_types(function, generic), True)
    _roots[module][_export_name(function)] = root


def _export_name(function: Callable[..., Any]) -> str:
    return f"export {full_name(function)}"


def _class_name(method: Callable[..., Any]) -> str:
    return f"{method.__module__}:{method.__qualname__.rpartition('.')[0]}"


def _bind(function: Callable[..., Any], generic: Any) -> Callable[..., Any]:
    """Returns a function of a memory and the arguments, which calls an export through `ctypes`.

    The call keeps Python's global lock, so that a callback need not wait to take it again.
    """
    module = function.__module__ if generic is None else _specialise(_class_name(function), generic)
    unit, name, types = unit_of(module), _export_name(function), parameter_types(function, generic)
    scalars = unit.parameters_of(name)
    # `c_void_p` takes an int, a record or None alike.
    c_types = [ctypes.c_double if each == "double" else ctypes.c_void_p for each in scalars]
    run = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, *c_types)(unit.address_of(name))
    bindings = bindings_of(generic) if generic else {}
    result = type_of(function.__annotations__["return"], function.__globals__, bindings)
    read = None if result == VOID else exchange_reader(result)
    has_tuples = any(isinstance(each, Tuple) for each in types)

    def call(memory: Any, arguments: Sequence[Any]) -> Any:
        if has_tuples:
            pairs = zip(types, arguments, strict=True)
            arguments = [scalar for type, each in pairs for scalar in type.flatten(each) or [0]]
        run(memory.base, *arguments)
        return read and read(memory)

    return call
