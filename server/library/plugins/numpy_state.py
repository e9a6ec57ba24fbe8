"""This module turns the NumPy values in a plug-in object's state into plain data, and back.

Each becomes a tuple of a tag and the bytes of a `.npy` file, which keeps its type and shape.
"""

import io
import sys
from collections import deque
from collections.abc import Callable
from typing import Any

_ARRAY, _SCALAR = "\0numpy array", "\0numpy scalar"  # The NUL keeps these tags unlike real data.


def encoded(state: object) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy is None:  # No NumPy value can exist yet.
        return state

    def encode(value: Any) -> Any:
        if type(value) is not numpy.ndarray and not isinstance(value, numpy.generic):
            return value
        if value.dtype.hasobject:  # It is not plain data, as a snapshot will say.
            return value
        file = io.BytesIO()
        numpy.save(file, value, allow_pickle=False)
        return _SCALAR if isinstance(value, numpy.generic) else _ARRAY, file.getvalue()

    try:
        return _mapped(state, encode)
    except RecursionError:  # It holds itself, which a snapshot refuses.
        return state


def decoded(state: object) -> Any:
    return _mapped(state, _decode)


def _decode(value: Any) -> Any:
    match value:
        case tuple((str(tag), bytes(data))) if tag in (_ARRAY, _SCALAR):
            import numpy as np

            array = np.load(io.BytesIO(data), allow_pickle=False)
            return array if tag == _ARRAY else array[()]  # `[()]` takes the scalar out.
    return value


def _mapped(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Rebuilds nested containers, with `convert` applied to each item, list and tuple in them."""
    if type(value) is dict:
        return {_mapped(key, convert): _mapped(item, convert) for key, item in value.items()}
    if type(value) in (list, tuple, deque):
        value = type(value)([_mapped(item, convert) for item in value])
    return convert(value)
