"""This module presents a picture's bodies by name, as plain Python values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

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

    def __init__(self, picture: Picture) -> None:
        self._picture = picture

    def successor(self, picture: Picture) -> "Entities":
        """Returns the view of a later picture, which reuses the index if no body came or went."""
        entities = Entities(picture)
        if picture.names is self._picture.names and "_rows" in vars(self):
            entities._rows = self._rows
        return entities

    @cached_property
    def _rows(self) -> dict[str, int]:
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
