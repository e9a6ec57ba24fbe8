"""A model as it is drawn or measured, whatever file it came from."""

from dataclasses import dataclass, field

from oris.scene.mesh import ModelPiece, Sky
from oris.scene.rig import Rig


@dataclass(frozen=True, eq=False)
class Model:
    pieces: list[ModelPiece]  # What shows at time 0, in full detail.
    sky: Sky | None = None  # The one that shows at time 0.
    warnings: list[str] = field(default_factory=list)
    obstacles: list[ModelPiece] | None = None  # What is solid, if that is not just `pieces`.
    rig: Rig | None = None  # All that may show at any time, and what makes it move.
