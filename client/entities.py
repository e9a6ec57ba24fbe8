"""This module presents vectors, and a picture's bodies by name, as plain Python values."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oris.common.errors import OrisError
from oris.protocol.picture import Color, Picture, Quaternion, Shape, Vector


@dataclass(frozen=True)
class Entity:
    """An entity is one body at one moment."""

    name: str
    position: Vector
    orientation: Quaternion
    color: Color
    scale: float
    label: str  # It is empty if the body has none.
    shape: Shape | None


class Entities(Mapping[str, Entity]):
    """This mapping is a lazy view of one picture's bodies, which costs nothing until it is read."""

    def __init__(self, picture: Picture, last: "Entities | None" = None) -> None:
        """Makes the view. It reuses `last._rows` if that is cached and no body came or went."""
        self._picture = picture
        if last is not None and picture.names is last._picture.names and "_rows" in vars(last):
            self._rows = last._rows

    @cached_property
    def _rows(self) -> dict[str, int]:
        """Returns each body's row of the picture, by name. A serial of 0 marks a free row."""
        names = self._picture.names
        return {names[row]: row for row in np.flatnonzero(self._picture.serials).tolist()}

    def __getitem__(self, name: str) -> Entity:
        picture, row = self._picture, self._rows[name]
        return Entity(
            name=name,
            position=tuple(picture.positions[row].tolist()),
            orientation=tuple(picture.orientations[row].tolist()),
            color=tuple((picture.colors[row] / 255).tolist()),
            scale=float(picture.scales[row]),
            label=picture.labels.get(row, ""),
            shape=picture.shapes.get(int(picture.shape_ids[row])),
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<{len(self)} entities at clock {self._picture.clock}>"


def to_vector(numbers: Iterable[float]) -> Vector:
    """Returns any three numbers, such as an array's, as a tuple of floats."""
    try:
        x, y, z = map(float, numbers)
    except (TypeError, ValueError):
        raise OrisError(f"expected three numbers, not {numbers!r}") from None
    return x, y, z
