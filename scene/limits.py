"""This module bounds the resources that loading one model may use."""

from dataclasses import dataclass

from oris.scene.errors import FileLocation, SceneError
from oris.scene.faces import Faces

MAX_FLOAT32 = 3.4028234663852886e38


@dataclass(frozen=True)
class Limits:
    """Limits are the most that one model may hold, counted over all the files that it names."""

    size: int = 256 * 2**20  # Bytes, once unpacked.
    files: int = 4_000
    depth: int = 128  # Loading recurses this deep, so it must stay well below Python's own limit.
    nodes: int = 500_000  # Counted as written, with PROTOs expanded, and with each USE expanded.
    elements: int = 5_000_000  # Triangles, line segments and points.
    concave_corners: int = 10_000  # In one face.
    pixels: int = 8192 * 8192
    samples: int = 64_000_000  # Eleven minutes of stereo sound at 48 kHz.


DEFAULT_LIMITS = Limits()


class Quota:
    """A quota is a running total that refuses to pass its limit. Work is charged beforehand."""

    def __init__(self, limit: int, unit: str) -> None:
        self.remaining = limit
        self._cause = f"more than the limit of {limit:,} {unit}"

    def spend(self, amount: int, location: FileLocation) -> None:
        self.require(amount, location)
        self.remaining -= amount

    def require(self, amount: int, location: FileLocation) -> None:
        """Raises `SceneError` unless that much remains, without spending it."""
        if amount > self.remaining:
            raise SceneError(location, self._cause)


def element_quota(limits: Limits) -> Quota:
    return Quota(limits.elements, "triangles, line segments and points")


def check_concave_faces(faces: Faces, limits: Limits, location: FileLocation) -> None:
    """Refuses a very large concave face, since ear clipping takes more than linear time."""
    if (faces.sizes[faces.concave] > limits.concave_corners).any():
        cause = f"more than the limit of {limits.concave_corners:,} corners in a concave face"
        raise SceneError(location, cause)
