"""This module makes the pictures of a world that clients draw."""

import numpy as np
from msgspec.structs import replace

from oris.protocol.picture import Ground, Part, Picture, Shape, SpaceBounds
from oris.server.interp.vm.heap import Instance
from oris.server.library.spatial.layer import LayerCells
from oris.server.library.spatial.shapes import shape_of
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import find_state
from oris.server.runtime.subsystems import Subsystem
from oris.server.space import algebra
from oris.server.space.body import Body
from oris.server.space.pose_buffers import FLOATS_PER_ROW, INTS_PER_ROW, PoseBuffers

_FLAT_TO_PICTURE = algebra.from_axis_angle(algebra.UP, np.pi / 2)  # This turns +X ahead to -Z.
_STACK_STEP = 0.002  # Metres by which each part of a flat shape lies above the one before.
_MAX_STACKED = 20  # Later parts rise no further.


class PictureBuilder(Subsystem):
    """A picture builder copies bodies' poses into arrays, and gives each distinct shape an id.

    Nothing that it keeps or changes is part of the world's state.
    """

    def __init__(self, env: Environment) -> None:
        self.env = env
        self._ids: dict[tuple[Shape, bool], int] = {}  # By shape, and whether the body is 2D.
        self._shapes: dict[int, Shape] = {}  # By id.
        self._last_id = 0
        self._serials = np.zeros(0, np.int64)  # This and `_names` are the last picture's, by row.
        self._names: list[str] = []

    def picture(self) -> Picture:
        """Returns a picture of the world as it is now.

        A body's row of floats has its position (3), orientation (4) and scale (1). Its colour is
        four bytes in one int, with red in the lowest.
        """
        env, plane = self.env, self.env.space.plane
        columns = PoseBuffers(env.space)
        floats = np.array(memoryview(columns.floats), np.float64).reshape(-1, FLOATS_PER_ROW)
        ints = np.array(memoryview(columns.ints), np.int64).reshape(-1, INTS_PER_ROW)
        serials, colors, shape_ids = ints.T.copy()
        for body in columns.reshaped:
            shape_ids[body.row] = body.shape_id = self._shape_id(body)
        self._drop_unused_shapes(set(np.unique(shape_ids).tolist()))
        return Picture(
            clock=env.clock.cycle,
            time=env.clock.time() / 1000,  # From milliseconds to seconds.
            serials=serials,
            positions=floats[:, :3].copy(),
            orientations=floats[:, 3:7].copy(),
            scales=floats[:, 7].copy(),
            colors=colors.astype("<u4").view(np.uint8).reshape(-1, 4),
            shape_ids=shape_ids,
            names=self._current_names(serials),
            labels=columns.labels,
            shapes=dict(self._shapes),
            grounds=tuple(filter(None, map(_ground, env.instances(env.state.classes["@Layer"])))),
            space=SpaceBounds(plane.width, plane.height, plane.wrap) if plane.width else None,
        )

    def _shape_id(self, body: Body) -> int:
        """Returns the id of a body's shape, which is 0 if there is nothing to draw or hear."""
        shape = shape_of(body)
        if not (shape.parts or shape.has_effects or shape.sounds):
            return 0
        if body.instance.kind.is_a(self.env.state.classes["@Scenery"]):
            shape = replace(shape, scenery=True)
        shape_id = self._ids.setdefault((shape, body.flat), self._last_id + 1)
        if shape_id > self._last_id:
            self._last_id = shape_id
            self._shapes[shape_id] = _flat_shape(shape) if body.flat else shape
        return shape_id

    def _drop_unused_shapes(self, in_use: set[int]) -> None:
        if not in_use.issuperset(self._shapes):
            self._shapes = {key: shape for key, shape in self._shapes.items() if key in in_use}
            self._ids = {key: shape_id for key, shape_id in self._ids.items() if shape_id in in_use}

    def _current_names(self, serials: np.ndarray) -> list[str]:
        """Returns each row's name, and looks up only the rows whose body has changed."""
        known = np.pad(self._serials, (0, len(serials) - len(self._serials)), constant_values=-1)
        changed = np.flatnonzero(serials != known).tolist()
        if changed:  # Earlier pictures hold the old list, so it is copied.
            self._names = self._names + [""] * (len(serials) - len(self._names))
            for row in changed:
                body = self.env.space.rows[row]
                self._names[row] = body.instance.name if body else ""
        self._serials = serials
        return self._names


def _flat_shape(shape: Shape) -> Shape:
    """Converts the shape of a 2D body, which faces +X, to a picture's frame, which faces -Z."""
    return replace(shape, parts=tuple(_flat_part(part, n) for n, part in enumerate(shape.parts)))


def _flat_part(part: Part, number: int) -> Part:
    x, y, z = part.position
    if part.model is None:  # Later parts lie a little higher, to avoid z-fighting.
        y += _STACK_STEP * min(number, _MAX_STACKED)
    orientation = algebra.composed(_FLAT_TO_PICTURE, part.orientation)
    return replace(part, position=(z, y, -x), orientation=orientation)


def _ground(layer: Instance) -> Ground | None:
    """Returns the image of a visible `Layer`, with its values scaled to levels from 0 to 255.

    Infinities become large numbers whose difference is still finite.
    """
    cells = find_state(layer, LayerCells)
    if cells is None or cells.is_hidden:
        return None
    values = np.nan_to_num(np.array(cells.values.raw(cells.size)), posinf=1e300, neginf=-1e300)
    low, high = cells.range
    if low == high:
        low, high = min(values.min(), 0.0), values.max()
    levels = np.clip(values, low, high) - low
    levels = np.rint(levels / (high - low) * 255 if high > low else levels).astype(np.uint8)
    bottom, top = cells.colors  # The colours of the lowest and the highest level.
    rows = levels.reshape(cells.rows, cells.columns)
    return Ground(layer.serial, rows, (*bottom, 1.0), (*top, 1.0))
