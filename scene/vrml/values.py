"""This module parses the values of the field types that hold no nodes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from oris.scene.errors import SceneError
from oris.scene.faces import Floats, Integers
from oris.scene.vrml.graph import FieldValue, Strings
from oris.scene.vrml.scanner import Scanner

# Exporters also spell booleans as X3D and Inventor do.
FLAGS = {"TRUE": True, "true": True, "1": True, "FALSE": False, "false": False, "0": False}


def _flag(scanner: Scanner) -> bool:
    if scanner.token not in FLAGS:
        scanner.fail("TRUE or FALSE")
    return FLAGS[scanner.take()]


def strings(scanner: Scanner) -> Strings:
    location = scanner.location
    if not scanner.accept("["):
        return Strings((scanner.string(),), location)
    items = []
    while not scanner.accept("]"):
        items.append(scanner.string())
    return Strings(tuple(items), location)


def _vector(scanner: Scanner, width: int) -> Floats:
    return np.array([scanner.number() for _ in range(width)])


def _vectors(scanner: Scanner, width: int) -> Floats:
    location = scanner.location
    values = scanner.numbers_to_bracket() if scanner.accept("[") else _vector(scanner, width)
    if len(values) % width:
        cause = f"this list has {len(values)} numbers, not a multiple of {width}"
        raise SceneError(location, cause)
    return values.reshape(-1, width)


def _floats(scanner: Scanner) -> Floats:
    return _vectors(scanner, 1).ravel()


def _integers(scanner: Scanner) -> Integers:
    if scanner.accept("["):
        return scanner.numbers_to_bracket(whole=True).astype(np.int64)
    return np.array([scanner.number(whole=True)], np.int64)


def _image(scanner: Scanner) -> Integers:
    """Parses an SFImage: its width, height and components, and then one number for each pixel.

    An image with no pixels may have 0 components.
    """
    location = scanner.location
    width, height, components = (int(scanner.number(whole=True)) for _ in range(3))
    if min(width, height) < 0 or not (1 if width * height else 0) <= components <= 4:
        cause = "an image starts with its width, its height and 1 to 4 components"
        raise SceneError(location, cause)
    pixels = [scanner.number(whole=True) for _ in range(width * height)]
    return np.array([width, height, components, *pixels], np.int64)


READERS: dict[str, Callable[[Scanner], FieldValue]] = {
    "SFBool": _flag,
    "SFColor": partial(_vector, width=3),
    "SFFloat": Scanner.number,
    "SFImage": _image,
    "SFInt32": partial(Scanner.number, whole=True),
    "SFRotation": partial(_vector, width=4),
    "SFString": strings,  # Authors put brackets round single strings too.
    "SFTime": Scanner.number,
    "SFVec2f": partial(_vector, width=2),
    "SFVec3f": partial(_vector, width=3),
    "MFColor": partial(_vectors, width=3),
    "MFFloat": _floats,
    "MFInt32": _integers,
    "MFRotation": partial(_vectors, width=4),
    "MFString": strings,
    "MFTime": _floats,
    "MFVec2f": partial(_vectors, width=2),
    "MFVec3f": partial(_vectors, width=3),
}
