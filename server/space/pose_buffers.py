"""This module copies the bodies' poses into flat arrays, from which pictures are built."""

import math
from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from oris.server.space.body import Body
from oris.server.space.space import Space

FLOATS_PER_ROW: Final = 8  # Position (0 to 2), quaternion x, y, z, w (3 to 6) and scale (7).
INTS_PER_ROW: Final = 3  # Serial, colour, shape id.


class PoseBuffers:
    """Pose buffers have a row for each body, and NumPy reads them through the buffer protocol."""

    def __init__(self, space: Space) -> None:
        rows: i64 = len(space.rows)
        self.floats = floats = vec[float]([0.0] * (FLOATS_PER_ROW * rows))
        self.ints = ints = vec[i64]([0] * (INTS_PER_ROW * rows))
        self.labels: dict[int, str] = {}
        self.reshaped: list[Body] = []  # The bodies that need a new shape id.
        for row in range(rows):
            body, at = space.rows[row], FLOATS_PER_ROW * row
            floats[at + 6] = 1.0  # Even an unused row has a valid quaternion.
            if body is None:
                continue
            floats[at], floats[at + 1], floats[at + 2] = body.position
            if body.flat:
                # A flat body faces +X, but in a picture all face -Z, so its yaw is theta - PI / 2.
                # A picture is not world state, so the C library's sine will do.
                half_yaw = 0.5 * body.theta - 0.25 * math.pi
                floats[at + 4], floats[at + 6] = math.sin(half_yaw), math.cos(half_yaw)
            else:
                floats[at + 3], floats[at + 4], floats[at + 5], floats[at + 6] = body.rotation
            floats[at + 7] = body.scale
            at = INTS_PER_ROW * row
            ints[at], ints[at + 1], ints[at + 2] = body.instance.serial, body.color, body.shape_id
            if body.label:
                self.labels[row] = body.label
            if body.shape_id < 0:
                self.reshaped.append(body)
