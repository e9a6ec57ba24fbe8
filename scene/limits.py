"""What one model may cost, over all the files that it names."""

from dataclasses import dataclass

from oris.scene.errors import FileLocation, SceneError
from oris.scene.faces import Faces

MAX_FLOAT32 = 3.4028234663852886e38


@dataclass(frozen=True)
class Limits:
    size: int = 256 * 2**20  # Bytes, once unpacked.
    files: int = 4_000
    depth: int = 128  # Reading recurses this deep, so it must stay well below Python's own limit.
    nodes: int = 500_000  # As written; again with PROTOs expanded; again with each USE counted.
    elements: int = 5_000_000  # Triangles, line segments and points.
    concave_corners: int = 10_000  # In one face.
    pixels: int = 8192 * 8192
    samples: int = 64_000_000  # Of sound: eleven minutes in stereo, at 48 kHz.


DEFAULT_LIMITS = Limits()


class Quota:
    """A running total, charged before the work is done, that refuses to pass its limit."""

    def __init__(self, limit: int, unit: str) -> None:
        self.remaining = limit
        self._cause = f"more than the limit of {limit:,} {unit}"

    def spend(self, amount: int, location: FileLocation) -> None:
        self.require(amount, location)
        self.remaining -= amount

    def require(self, amount: int, location: FileLocation) -> None:
        """Refuses at once what is sure to be spent bit by bit."""
        if amount > self.remaining:
            raise SceneError(location, self._cause)


def element_quota(limits: Limits) -> Quota:
    return Quota(limits.elements, "triangles, line segments and points")


def check_concave_faces(faces: Faces, limits: Limits, location: FileLocation) -> None:
    """Clipping ears takes more than linear time."""
    if (faces.sizes[faces.concave] > limits.concave_corners).any():
        cause = f"more than the limit of {limits.concave_corners:,} corners in a concave face"
        raise SceneError(location, cause)
