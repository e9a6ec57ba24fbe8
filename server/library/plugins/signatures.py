"""This module derives an oRis signature from the type hints of a Python callable."""

import inspect
import math
import typing
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from oris.common.errors import OrisError
from oris.common.keywords import KEYWORDS
from oris.protocol.values import to_builtin
from oris.server.interp.syntax import tree
from oris.server.interp.vm import types
from oris.server.interp.vm.types import LIBRARY_PREFIX, Type
from oris.server.interp.vm.value_printer import quote
from oris.server.library.catalog import library_items
from oris.server.runtime.handles import Call, Handle

SIMPLE_TYPES: dict[object, Type] = {
    int: types.INT,
    float: types.FLOAT,
    bool: types.BOOL,
    str: types.STRING,
    type(None): types.VOID,
    tuple[float, float]: types.VEC2,
    tuple[float, float, float]: types.VEC3,
}
_POSITIONAL = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.POSITIONAL_ONLY


class NativeSignature(NamedTuple):
    """A native's signature has its oRis text, and the types of its parameters and its result."""

    text: str
    parameters: list[Type]
    result: Type
    takes_call: bool = False  # An `oris.Call` comes before its parameters.


def require_name(name: str, may_be_private: bool = False) -> None:
    is_word = name.isidentifier() and name.isascii() and (may_be_private or name[0] != "_")
    if not is_word or name in KEYWORDS or name in types.BUILT_IN:
        raise OrisError(f"'{name}' cannot be the name of a native: give another with name=")


def require_unused(name: str) -> None:
    """Refuses a name that the library has, since one meaning would hide or change the other."""
    for item in library_items(default_addons=True):
        match item:
            case tree.FunctionDefinition(owner=None) | tree.ClassDefinition() if item.name == name:
                raise OrisError(f"the library has a '{name}' already: give another with name=")


def signature_of(
    target: Callable[..., Any], name: str, classes: Mapping[str, type]
) -> NativeSignature:
    """Returns the signature of a function, or of a class's constructor.

    `classes` has the native classes, by their names in oRis.
    """
    is_class = isinstance(target, type)
    scope = {each.__name__: each for each in classes.values()}
    try:
        hints = typing.get_type_hints(target.__init__ if is_class else target, localns=scope)
        parameters = list(inspect.signature(target).parameters.values())
    except (NameError, SyntaxError, TypeError, ValueError) as error:
        raise OrisError(f"native '{name}': its hints cannot be read: {error}") from None
    is_async = inspect.iscoroutinefunction(target)
    if not is_async and any(hint in (Call, Handle) for hint in hints.values()):
        raise OrisError(f"native '{name}': only an async one can take a Call or a Handle")
    parameters = parameters[1:] if "::" in name and not is_class else parameters  # Drops `self`.
    takes_call = bool(parameters) and hints.get(parameters[0].name) is Call

    def hinted(key: str) -> Type:
        if hints.get(key) is Handle and key != "return":
            return types.OBJECT
        type = _type_of(hints[key], classes) if key in hints else None
        if type is None or (type is types.VOID and key != "return"):
            raise OrisError(
                f"native '{name}': '{key}' needs a type hint that oRis knows: int, float, "
                "bool, str, a tuple of 2 or 3 floats, a native class, or a list or dict of these"
            )
        return type

    given, written = [], []
    for parameter in parameters[1:] if takes_call else parameters:
        if parameter.kind not in _POSITIONAL:
            raise OrisError(f"native '{name}': '{parameter.name}' must be one positional value")
        given.append(hinted(parameter.name))
        word = parameter.name if parameter.name.isascii() else f"argument{len(given)}"
        word += "_" if word in KEYWORDS or word in types.BUILT_IN else ""
        written.append(f"{given[-1]} {word}{_default(name, parameter, given[-1])}")
    result = types.VOID if is_class else hinted("return")
    return NativeSignature(f"{result} {name}({', '.join(written)})", given, result, takes_call)


def _type_of(hint: object, classes: Mapping[str, type]) -> Type | None:
    for known, type in SIMPLE_TYPES.items():
        if hint == known:
            return type
    for name, known in classes.items():
        if hint in (known, known | None):
            return types.class_type(LIBRARY_PREFIX + name)
    origin = typing.get_origin(hint)
    match [_type_of(each, classes) for each in typing.get_args(hint)]:
        case [Type() as element] if origin is list and element is not types.VOID:
            return types.array_of(element)
        case [Type() as key, Type() as element] if origin is dict and element is not types.VOID:
            is_key = key.kind in ("int", "string", "bool", "float")
            return types.map_of(key, element) if is_key else None
    return None


def _default(name: str, parameter: inspect.Parameter, type: Type) -> str:
    """Returns a parameter's default as oRis text, such as " = 1.5", or "" if it has none."""
    value = to_builtin(parameter.default)
    if value is inspect.Parameter.empty:
        return ""
    if isinstance(value, str) and type is types.STRING:
        return f" = {quote(value)}"
    if isinstance(value, bool) and type is types.BOOL:
        return f" = {str(value).lower()}"
    if isinstance(value, int) and type is types.INT and abs(value) < 1 << 63:
        return f" = {value:d}"
    if isinstance(value, int | float) and type is types.FLOAT and not math.isnan(value):
        return f" = {float(value)!r}".replace("inf", "INFINITY")
    raise OrisError(
        f"native '{name}': the default of '{parameter.name}' must be a literal of type {type}"
    )
