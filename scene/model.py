"""This module defines the model, which is what every file format loads to."""

from dataclasses import dataclass, field

from oris.scene.mesh import ModelPiece, Sky
from oris.scene.rig import Rig


@dataclass(frozen=True, eq=False)
class Model:
    """A model is what a file shows at time 0, with the rig that animates it, if it has one."""

    pieces: list[ModelPiece]  # The pieces that show at time 0, in full detail.
    sky: Sky | None = None  # The sky that shows at time 0.
    warnings: list[str] = field(default_factory=list)
    obstacles: list[ModelPiece] | None = None  # The solid pieces, if they differ from `pieces`.
    rig: Rig | None = None  # All that may show at any time, and what makes it move.
