"""This module encodes each picture as a delta from the one before, with linear prediction.

Both ends hold each body's quantised pose and its last step, and predict that it will step so again.
Only the error of that prediction is sent: a few bits for a body that steers smoothly, and nothing
for one at rest. A keyframe is the delta from an empty picture.
"""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from oris.protocol.codec import quantise
from oris.protocol.codec.quantise import LOOK_COLUMNS, POSE_COLUMNS, wrap_angles
from oris.protocol.codec.scenery import SceneryChange, SceneryState, diff_scenery, patch_scenery
from oris.protocol.codec.subsets import assign_rows
from oris.protocol.codec.tables import Integers, PackedTable, pack_table, unpack_table
from oris.protocol.errors import ProtocolError
from oris.protocol.limits import MAX_ROWS, MAX_SERVER_MESSAGE_ITEMS
from oris.protocol.picture import Picture
from oris.protocol.serialisation import pack, unpack

_MAX_CLOCK = 1 << 62
# These are the columns of `_State._rows`, after the serial in column 0.
_POSES = slice(1, 1 + POSE_COLUMNS)
_STEPS = slice(_POSES.stop, _POSES.stop + POSE_COLUMNS)
_LOOKS = slice(_STEPS.stop, _STEPS.stop + LOOK_COLUMNS)


class _Delta(Struct, array_like=True):
    """A delta is the wire form of one picture. `docs/protocol.md` describes its layout."""

    clock: Annotated[int, Meta(ge=0, le=_MAX_CLOCK)]
    span: Annotated[int, Meta(ge=-_MAX_CLOCK, le=_MAX_CLOCK)]  # Cycles since the last picture.
    time: Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
    row_count: Annotated[int, Meta(ge=0, le=MAX_ROWS)]
    replaced: PackedTable | None  # Where the serial changed: the new serial, pose and step.
    steered: PackedTable | None  # The step, minus the predicted step.
    restyled: PackedTable | None  # The look, minus the previous look.
    scenery: SceneryChange


@dataclass(frozen=True)
class _State:
    """The state is what both ends hold after an update. A free row is zero in every column.

    `poses` and `looks` are as `quantise.py` makes them, and `steps` is each pose's last change.
    """

    clock: int
    span: int  # How many cycles the `steps` took.
    time: float
    serials: Integers
    poses: Integers
    steps: Integers
    looks: Integers
    scenery: SceneryState

    def resized(self, row_count: int) -> "_State":
        if row_count == len(self.serials):
            return self

        def fit(columns: Integers) -> Integers:
            fitted = np.zeros((*columns.shape[:-1], row_count), np.int64)
            fitted[..., : len(self.serials)] = columns[..., :row_count]
            return fitted

        serials, poses, steps, looks = map(fit, (self.serials, self.poses, self.steps, self.looks))
        return _State(self.clock, self.span, self.time, serials, poses, steps, looks, self.scenery)

    def subset(self, sources: Integers, names: list[str], with_grounds: bool) -> "_State":
        """Returns the state of some bodies. `sources` has each new row's old row, or -1."""
        columns = self._rows.take(sources, axis=0).T.copy()
        serials, poses, steps = columns[0], columns[_POSES], columns[_STEPS]
        looks, whole = columns[_LOOKS], self.scenery
        labelled = columns[-1].nonzero()[0].tolist()
        scenery = SceneryState(
            names,
            {row: whole.labels[int(sources[row])] for row in labelled},
            {key: whole.shapes[key] for key in set(quantise.shape_ids_of(looks).tolist()) if key},
            whole.grounds if with_grounds else (),
            whole.space if with_grounds else None,
        )
        return _State(self.clock, self.span, self.time, serials, poses, steps, looks, scenery)

    @cached_property
    def _rows(self) -> Integers:
        """Returns each body's columns side by side, with a last one that flags a label.

        An extra free row at the end is what the source -1 selects.
        """
        rows = np.zeros((len(self.serials) + 1, _LOOKS.stop + 1), np.int64)
        rows[:-1, 0], rows[:-1, _POSES] = self.serials, self.poses.T
        rows[:-1, _STEPS], rows[:-1, _LOOKS] = self.steps.T, self.looks.T
        rows[list(self.scenery.labels), -1] = 1
        return rows

    def predicted_steps(self, span: int) -> Integers:
        """Returns the last steps, scaled to an update that covers `span` cycles.

        Updates cover unequal numbers of cycles, unless the world's step divides their period.
        """
        if span == self.span:
            return self.steps
        last_span = max(1, self.span)
        return (self.steps * span + last_span // 2) // last_span  # It rounds to the nearest.


_EMPTY = _State(
    clock=0,
    span=0,
    time=0.0,
    serials=np.zeros(0, np.int64),
    poses=np.zeros((POSE_COLUMNS, 0), np.int64),
    steps=np.zeros((POSE_COLUMNS, 0), np.int64),
    looks=np.zeros((LOOK_COLUMNS, 0), np.int64),
    scenery=SceneryState(),
)


class PictureStream:
    """A picture stream serves any number of decoders, each of which may join at any picture."""

    def __init__(self) -> None:
        self._before = self._after = _EMPTY

    def delta(self) -> bytes:
        """Encodes the last picture pushed, for a decoder that holds the one before."""
        return pack(_diff(self._before, self._after))

    def keyframe(self) -> bytes:
        """Encodes the last picture pushed, for any decoder."""
        return pack(_diff(_EMPTY.resized(len(self._after.serials)), self._after))


class Encoder(PictureStream):
    """An encoder is the stream of a whole world's pictures."""

    def push(self, picture: Picture) -> None:
        clock, time, serials = picture.clock, picture.time, picture.serials
        before = self._before = self._after.resized(len(serials))
        poses, looks = quantise.poses_of(picture), quantise.looks_of(picture)
        steps, span = wrap_angles(poses - before.poses), clock - before.clock
        steps[:, serials != before.serials] = 0  # A body that is new in its row has not moved.
        scenery = SceneryState(
            picture.names, picture.labels, picture.shapes, picture.grounds, picture.space
        )
        self._after = _State(clock, span, time, serials, poses, steps, looks, scenery)


class SubsetEncoder(PictureStream):
    """A subset encoder is the stream of some of a world's bodies, such as those in one cell.

    It gives them rows of their own, and reuses the whole stream's quantisation. For each of those
    rows, `_sources` has the body's row in the whole stream, or -1 if the row is free.
    """

    def __init__(self, whole: Encoder, with_grounds: bool) -> None:
        super().__init__()
        self._whole = whole
        self._with_grounds = with_grounds
        self._serials = self._sources = _EMPTY.serials
        self._names: list[str] = []

    def push(self, rows: Integers) -> None:
        """Pushes these rows of the whole stream's last picture. Call it after each push there."""
        whole = self._whole._after
        members = whole.serials.take(rows)
        if not np.array_equal(members, self._serials):
            self._serials = members
            self._sources, newcomers = assign_rows(rows, members, self._after.serials)
            self._names += [""] * (len(self._sources) - len(self._names))
            sources = self._sources[newcomers].tolist()
            for row, source in zip(newcomers.tolist(), sources, strict=True):
                self._names[row] = whole.scenery.names[source]
        self._before = self._after.resized(len(self._sources))
        self._after = whole.subset(self._sources, self._names, self._with_grounds)


class Decoder:
    """A decoder rebuilds the pictures of one stream.

    It raises `ProtocolError` for bytes that no encoder would write, and is then unchanged.
    """

    def __init__(self) -> None:
        self._state = _EMPTY

    def keyframe(self, data: bytes) -> Picture:
        self._state = _patch(_EMPTY, unpack(data, _Delta, MAX_SERVER_MESSAGE_ITEMS))
        return _picture(self._state)

    def delta(self, data: bytes) -> Picture:
        change: _Delta = unpack(data, _Delta, MAX_SERVER_MESSAGE_ITEMS)
        if self._state is _EMPTY or change.clock - change.span != self._state.clock:
            raise ProtocolError("a delta came without the picture that it changes")
        self._state = _patch(self._state, change)
        return _picture(self._state)


def _diff(before: _State, after: _State) -> _Delta:
    replaced = (after.serials != before.serials).nonzero()[0]
    errors = wrap_angles(after.steps - before.predicted_steps(after.span))
    newcomers, born = None, []
    if len(replaced):
        serials = after.serials[replaced]
        poses, steps = after.poses.take(replaced, axis=1), after.steps.take(replaced, axis=1)
        newcomers = pack_table(replaced, np.concatenate([[serials], poses, steps]))
        born = replaced[serials != 0].tolist()
        errors[:, replaced] = 0
    steered, restyled = _pack_nonzero(errors), _pack_nonzero(after.looks - before.looks)
    rows, scenery = len(after.serials), diff_scenery(before.scenery, after.scenery, born)
    return _Delta(after.clock, after.span, after.time, rows, newcomers, steered, restyled, scenery)


def _pack_nonzero(values: Integers) -> PackedTable | None:
    rows = np.bitwise_or.reduce(values).nonzero()[0]  # The rows where any column is not zero.
    return pack_table(rows, values.take(rows, axis=1))


def _patch(before: _State, change: _Delta) -> _State:
    row_count = change.row_count
    before = before.resized(row_count)

    steps = before.predicted_steps(change.span).copy()
    rows, errors = unpack_table(change.steered, POSE_COLUMNS, row_count)
    steps[:, rows] += errors
    poses = before.poses + steps

    looks = before.looks.copy()
    rows, differences = unpack_table(change.restyled, LOOK_COLUMNS, row_count)
    looks[:, rows] += differences

    serials = before.serials.copy()
    rows, newcomers = unpack_table(change.replaced, 1 + 2 * POSE_COLUMNS, row_count)
    serials[rows] = newcomers[0]  # The serial comes first, and then the pose and the step.
    poses[:, rows], steps[:, rows] = np.split(newcomers[1:], 2)

    born, dead = rows[newcomers[0] != 0].tolist(), rows[newcomers[0] == 0].tolist()
    scenery = patch_scenery(before.scenery, change.scenery, row_count, born, dead)
    if change.restyled or scenery.shapes is not before.scenery.shapes:
        used = set(np.unique(quantise.shape_ids_of(looks)).tolist())
        if not used <= {0, *scenery.shapes}:  # 0 is no shape.
            raise ProtocolError("a body has a shape that was not sent")

    poses, steps = wrap_angles(poses), wrap_angles(steps)
    return _State(change.clock, change.span, change.time, serials, poses, steps, looks, scenery)


def _picture(state: _State) -> Picture:
    return Picture(
        clock=state.clock,
        time=state.time,
        serials=state.serials,
        positions=quantise.positions_of(state.poses),
        orientations=quantise.orientations_of(state.poses),
        scales=quantise.scales_of(state.looks),
        colors=quantise.colors_of(state.looks),
        shape_ids=quantise.shape_ids_of(state.looks),
        **vars(state.scenery),
    )
