"""This module makes the pictures of a world that clients draw."""

from collections import Counter
from itertools import compress, starmap
from typing import cast

import numpy as np
from msgspec.structs import replace

from oris.protocol.events import HOST, Notice
from oris.protocol.picture import Ground, Part, Picture, Shape, SpaceBounds
from oris.server.interp.vm.heap import Instance
from oris.server.kernel.heap import new
from oris.server.library.spatial.layer import LayerCells
from oris.server.runtime.environment import Environment
from oris.server.runtime.event_queue import EventQueue
from oris.server.runtime.native_state import find_state
from oris.server.runtime.subsystems import Subsystem
from oris.server.space import algebra
from oris.server.space.body import Body
from oris.server.space.pose_buffers import IS_FLAT, IS_SCENERY, LOOK_FLAGS, PoseBuffers, names_of
from oris.server.space.shape_record import ShapeRecord

_FLAT_TO_PICTURE = algebra.from_axis_angle(algebra.UP, np.pi / 2)  # This turns +X ahead to -Z.
_STACK_STEP = 0.002  # Metres by which each part of a flat shape lies above the one before.
_MAX_STACKED = 20  # Later parts rise no further.
# A served world's pictures describe new shapes at a rate that clients can follow: a token bucket.
PARTS_PER_PICTURE = 500
MAX_SAVED_PARTS = 5000
_FIRST_PARTS = 50_000  # The first picture may describe this many, to show the world as it loaded.
# A keyframe describes every shape at once, so each user's bodies may show only so many parts.
MAX_SHOWN_PARTS = 25_000
# Each update goes through all labels and grounds, so a user's objects may show only so many.
MAX_SHOWN_LABELS = 2000
MAX_SHOWN_CELLS = 1 << 21
_ITEMS_PER_PART = 20  # This many points, faces or settings count as one part.
_WAITING = -1  # This stands for the id of a shape that a later picture will describe.


class PictureBuilder(Subsystem):
    """A picture builder copies bodies' poses into arrays, and gives each distinct shape an id.

    Nothing that it keeps or changes is part of the world's state.
    """

    def __init__(self, env: Environment, events: EventQueue) -> None:
        self.env = env
        self._quotas = _ShapeQuotas(events)
        self._buffers = new(env, PoseBuffers)
        self._ids: dict[tuple[Shape, bool], int] = {}  # By shape, and whether the body is 2D.
        self._shapes: dict[int, Shape] = {}  # By id.
        self._last_id = 0
        # Each look in use has its id, and its record, which keeps its address from being reused.
        self._known_looks: dict[int, tuple[int, ShapeRecord | None]] = {}
        self._room = _FIRST_PARTS  # This many parts may be described now.
        self._next_row: int | None = None  # If shapes are waiting, the row whose turn comes next.
        # These are the last picture's, by row.
        self._looks = np.zeros(0, np.uint32)
        self._shape_ids = np.zeros(0, np.int64)
        self._serials = np.zeros(0, np.int64)
        self._names: list[str] = []

    def picture(self) -> Picture:
        """Returns a picture of the world as it is now."""
        env, plane, buffers = self.env, self.env.space.plane, self._buffers
        buffers.fill(env.space, env.state.classes["@Scenery"])
        serials = buffers.column(buffers.serials, "i8")
        shape_ids = self._current_shape_ids(buffers.column(buffers.looks, "u4"), serials)
        return Picture(
            clock=env.clock.cycle,
            time=env.clock.time() / 1000,  # From milliseconds to seconds.
            serials=serials,
            positions=buffers.column(buffers.positions, "f8").reshape(-1, 3),
            orientations=buffers.column(buffers.orientations, "f8").reshape(-1, 4),
            scales=buffers.column(buffers.scales, "f8"),
            colors=buffers.column(buffers.colors, "u1").reshape(-1, 4),
            shape_ids=shape_ids,
            names=self._current_names(serials),
            labels=self._labels(),
            shapes=dict(self._shapes),
            grounds=self._grounds(),
            space=SpaceBounds(plane.width, plane.height, plane.wrap) if plane.width else None,
        )

    def _labels(self) -> dict[int, str]:
        buffers, bodies = self._buffers, self.env.space.rows
        if len(buffers.labelled) == 0:
            return {}
        rows = np.array(buffers.labelled.items.raw(len(buffers.labelled)))
        makers = buffers.column(buffers.makers, "u4")[rows]
        shown = rows[self._within_quotas(makers, np.ones(len(rows)), MAX_SHOWN_LABELS)]
        return {row: cast(Body, bodies[row]).label for row in shown.tolist()}

    def _grounds(self) -> tuple[Ground, ...]:
        layers = self.env.instances(self.env.state.classes["@Layer"])
        found = [(each, find_state(each, LayerCells)) for each in layers]
        visible = [(each, cells) for each, cells in found if cells and not cells.is_hidden]
        makers = np.array([each.account.user if each.account else HOST for each, _ in visible])
        sizes = np.array([cells.size for _, cells in visible])
        shown = compress(visible, self._within_quotas(makers, sizes, MAX_SHOWN_CELLS))
        return tuple(starmap(_ground, shown))

    def _within_quotas(self, makers: np.ndarray, sizes: np.ndarray, quota: int) -> np.ndarray:
        """Returns whether each item fits in its maker's quota, after those before it."""
        fits = np.ones(len(makers), bool)
        if self.env.state.limits.has_quotas():
            for user in set(np.unique(makers).tolist()) - {HOST}:
                fits[makers == user] = sizes[makers == user].cumsum() <= quota
        return fits

    def _current_shape_ids(self, looks: np.ndarray, serials: np.ndarray) -> np.ndarray:
        """Returns each row's shape id. A body whose new shape must wait keeps the one it showed."""
        if self._next_row is not None or not np.array_equal(looks, self._looks):
            distinct, firsts, rows = np.unique(looks, return_index=True, return_inverse=True)
            # Ids are given in the order of the rows, so that no address shows in them.
            order = np.argsort((firsts - (self._next_row or 0)) % max(len(looks), 1))
            ids = np.empty(len(distinct), np.int64)
            payers, refused = self._payers(firsts, rows), len(self._quotas.refused)
            ids[order] = self._ids_of(
                *(each[order].tolist() for each in (distinct, firsts, payers))
            )
            if len(self._quotas.refused) > refused:  # Others may pay for some of those shapes.
                self._next_row = self._next_row or 0
            shape_ids = ids[rows]
            if self._next_row is not None:
                more = 0, len(looks) - len(self._looks)
                shown = np.pad(self._shape_ids, more) * (np.pad(self._serials, more) == serials)
                ids = shape_ids = np.where(shape_ids == _WAITING, shown, shape_ids)
            self._looks, self._shape_ids = looks, shape_ids
            self._drop_unused_shapes(set(ids.tolist()))
        if self._next_row is None and self.env.scheduler.meter.is_fitted:
            self._quotas.fit()
        self._room = min(max(self._room, -MAX_SAVED_PARTS) + PARTS_PER_PICTURE, MAX_SAVED_PARTS)
        return self._shape_ids.copy()

    def _payers(self, firsts: np.ndarray, indexes: np.ndarray) -> np.ndarray:
        """Returns for each look a maker of its bodies, who has room for it if any of them has.

        `firsts` has each look's first row, and `indexes` has each row's look.
        """
        makers = self._buffers.column(self._buffers.makers, "u4")
        payers: np.ndarray = makers[firsts]
        if self._quotas.refused:
            has_room = ~np.isin(makers, [*self._quotas.refused])
            found, at = np.unique(indexes[has_room], return_index=True)
            payers[found] = makers[has_room][at]
        return payers

    def _ids_of(self, looks: list[int], first_rows: list[int], makers: list[int]) -> list[int]:
        """Returns the looks' ids, and looks up only those that are new, as far as there is room."""
        known, self._known_looks, self._next_row = self._known_looks, {}, None
        is_limited, refused = self.env.state.limits.has_quotas(), set()
        for look, row, maker in zip(looks, first_rows, makers, strict=True):
            if look in known:
                self._known_looks[look] = known[look]
            elif is_limited and look != 0 and self._quotas.refuses(maker):
                refused.add(look)  # It shows nothing, so that an old shape does not keep the room.
            elif self._room > 0 or look == 0 or not is_limited:
                _, record = self._known_looks[look] = self._look_up(look, maker)
                self._room -= _size_in_parts(record.shape) if record else 0
            elif self._next_row is None:
                self._next_row = row
        return [0 if e in refused else self._known_looks.get(e, (_WAITING,))[0] for e in looks]

    def _look_up(self, look: int, maker: int) -> tuple[int, ShapeRecord | None]:
        """Returns a look's id, which is 0 if there is nothing to draw or hear, and its record."""
        if look == 0:
            return 0, None
        record, is_flat = self.env.at(ShapeRecord, look & ~LOOK_FLAGS), bool(look & IS_FLAT)
        shape = record.shape
        if not (shape.parts or shape.has_effects or shape.sounds):
            return 0, record
        if look & IS_SCENERY:
            shape = replace(shape, scenery=True)
        shape_id = self._ids.setdefault((shape, is_flat), self._last_id + 1)
        if shape_id > self._last_id:
            self._last_id = shape_id
            self._quotas.add(shape_id, maker, _size_in_parts(shape))
            self._shapes[shape_id] = _flat_shape(shape) if is_flat else shape
        return shape_id, record

    def _drop_unused_shapes(self, in_use: set[int]) -> None:
        if not in_use.issuperset(self._shapes):
            if self._quotas.remove(self._shapes.keys() - in_use):
                self._next_row = self._next_row or 0  # The refused shapes have another turn.
            self._shapes = {key: shape for key, shape in self._shapes.items() if key in in_use}
            self._ids = {key: shape_id for key, shape_id in self._ids.items() if shape_id in in_use}

    def _current_names(self, serials: np.ndarray) -> list[str]:
        """Returns each row's name, and looks up only the rows whose body has changed."""
        known = np.pad(self._serials, (0, len(serials) - len(self._serials)), constant_values=-1)
        changed = np.flatnonzero(serials != known)
        if len(changed):  # Earlier pictures hold the old list, so it is copied.
            self._names = self._names + [""] * (len(serials) - len(self._names))
            for row, name in zip(changed.tolist(), names_of(self.env.space, changed), strict=True):
                self._names[row] = name
        self._serials = serials
        return self._names


class _ShapeQuotas:
    """These quotas count each shape's parts against the maker of one body that showed it.

    The host's bodies have their quota on top of what the world showed before users could change it.
    """

    def __init__(self, events: EventQueue) -> None:
        self._events = events
        self._charges: dict[int, tuple[int, int]] = {}  # By a shape's id, its maker and its parts.
        self._used = Counter[int]()
        self.refused: set[int] = set()  # These makers have shapes that wait for room.
        self._told: set[int] = set()
        self._is_fitted = False

    def fit(self) -> None:
        if not self._is_fitted:
            self._is_fitted, self._used[HOST] = True, 0

    def refuses(self, maker: int) -> bool:
        if self._used[maker] < MAX_SHOWN_PARTS or (maker == HOST and not self._is_fitted):
            return False
        self.refused.add(maker)
        if maker not in self._told:
            self._told.add(maker)
            text = f"shapes that differ may have {MAX_SHOWN_PARTS:,} parts; more are not shown"
            self._events.send(maker, Notice(text))
        return True

    def add(self, shape_id: int, maker: int, parts: int) -> None:
        self._charges[shape_id] = maker, parts
        self._used[maker] += parts

    def remove(self, shape_ids: set[int]) -> bool:
        """Forgets those shapes, and tells whether that makes room for some that were refused."""
        for maker, parts in map(self._charges.pop, shape_ids):
            self._used[maker] -= parts
        freed = {maker for maker in self.refused if self._used[maker] < MAX_SHOWN_PARTS}
        self.refused -= freed
        return bool(freed)


def _size_in_parts(shape: Shape) -> int:
    items = len(shape.settings) + sum(len(part.points) + len(part.faces) for part in shape.parts)
    return max(len(shape.parts), 1) + items // _ITEMS_PER_PART


def _flat_shape(shape: Shape) -> Shape:
    """Converts the shape of a 2D body, which faces +X, to a picture's frame, which faces -Z."""
    return replace(shape, parts=tuple(_flat_part(part, n) for n, part in enumerate(shape.parts)))


def _flat_part(part: Part, number: int) -> Part:
    x, y, z = part.position
    if part.model is None:  # Later parts lie a little higher, to avoid z-fighting.
        y += _STACK_STEP * min(number, _MAX_STACKED)
    orientation = algebra.composed(_FLAT_TO_PICTURE, part.orientation)
    return replace(part, position=(z, y, -x), orientation=orientation)


def _ground(layer: Instance, cells: LayerCells) -> Ground:
    """Returns the image of a `Layer`, with its values scaled to levels from 0 to 255.

    Infinities become large numbers whose difference is still finite.
    """
    values = np.nan_to_num(np.array(cells.values.raw(cells.size)), posinf=1e300, neginf=-1e300)
    low, high = cells.range
    if low == high:
        low, high = min(values.min(), 0.0), values.max()
    levels = np.clip(values, low, high) - low
    levels = np.rint(levels / (high - low) * 255 if high > low else levels).astype(np.uint8)
    bottom, top = cells.colors  # The colours of the lowest and the highest level.
    rows = levels.reshape(cells.rows, cells.columns)
    return Ground(layer.serial, rows, (*bottom, 1.0), (*top, 1.0))
