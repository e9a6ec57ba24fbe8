"""This module changes a body's shape, and keeps account of the memory that shapes use."""

from typing import Any, Final

from msgspec.structs import replace

from oris.protocol.picture import Part, Shape
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import REMOTE, Instance, InstanceState
from oris.server.interp.vm.reachability import HeapWalk, on_state_visited
from oris.server.interp.vm.state import VmState, remote_error
from oris.server.interp.vm.values import CONTAINER_BYTES
from oris.server.kernel.directives import inline, noinline
from oris.server.kernel.heap import new
from oris.server.kernel.units import export
from oris.server.library.spatial.result_classes import result_classes
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, StateFormat
from oris.server.space.body import Body, body_of
from oris.server.space.shape_cache import ShapeCache
from oris.server.space.shape_record import (
    NO_SHAPE,
    PartRecord,
    PartSource,
    ShapeRecord,
    part_at,
    shape_record_of,
)
from oris.server.space.space import Space

MAX_PARTS: Final = 1000  # One body has at most this many.
SETTING_BYTES: Final = 250  # These are charged against the memory budget.
_APPEARANCE_BYTES: Final = 400
_POINT_BYTES: Final = 150
_CHANGE_WORK: Final = 40  # Changing a part costs this many micro-instructions,
_KEPT_PART_WORK: Final = 2  # and this for each other part, which is copied and measured again.
_PYTHON_CHANGE_WORK: Final = 3000
PART_DESCRIPTION_WORK: Final = 300  # `shape_of` may cost this for each part.


class Appearance(InstanceState, NativeState, tag=21):
    """An appearance records the memory that a body's shape uses, and the shape's generation.

    The generation rises when `noShape` removes the parts, which makes their handles stale.
    """

    format = StateFormat("appearance", 1, "generation points settings")

    generation: int
    points: int  # It counts the parts' points and faces, and 3 more for each part.
    settings: int  # It counts the fields that have been set in its models.


class PartHandle(InstanceState, NativeState, tag=22):
    """A part handle is the state of a `ShapePart`, which refers to one part of a body's shape."""

    format = StateFormat("shape part", 1, "owner generation index")

    owner: Instance | None
    generation: int
    index: int


@on_state_visited.listen
def _measure(walk: HeapWalk, state: InstanceState) -> None:
    if isinstance(state, Appearance):
        walk.byte_size += _APPEARANCE_BYTES + _POINT_BYTES * state.points
        walk.byte_size += SETTING_BYTES * state.settings
    elif isinstance(state, PartHandle):
        walk.byte_size += CONTAINER_BYTES


@inline
def parts_of(body: Body) -> ShapeRecord:
    """Returns a body's shape record, which is unpacked, or the empty one."""
    shape = body.shape_record
    if shape is None:
        return body.singleton(ShapeCache).empty
    shape.unpack()
    return shape


@export
@noinline
def add_part(env: Environment, this: Instance, part: PartRecord, points: int) -> Instance:
    """Adds a new part, which has that many points and faces, and returns its `ShapePart`."""
    body = body_of(this)
    count, appearance = parts_of(body).count, this.state(Appearance)
    if count >= MAX_PARTS:
        raise Fault(f"{this.name} has {MAX_PARTS} parts already; shapes add up until noShape()")
    env.state.charge(_POINT_BYTES * (3 + points))
    appearance.points += 3 + points
    put_part(body, count, part)
    handle = env.new_collectable(result_classes(env).shape_part)
    state = handle.state(PartHandle)
    state.owner, state.generation, state.index = this, appearance.generation, count
    return handle


@noinline
def put_part(body: Body, index: int, part: PartRecord) -> None:
    """Puts a new part in the place of one of a body's, or after the last."""
    space, shape = body.singleton(Space), parts_of(body)
    space.state.spend_little(_CHANGE_WORK + _KEPT_PART_WORK * shape.count)
    body.shape_record = body.singleton(ShapeCache).with_part(shape, index, part)
    space.mark_reshaped(body)


@noinline
def find_part(handle: Instance) -> tuple[Body, int]:
    """Returns the body and the index of the part that a `ShapePart` refers to."""
    state = handle.state(PartHandle)
    owner = state.owner
    if owner is not None:
        if owner.stage == REMOTE:
            raise remote_error("change the shape of", owner)
        body = body_of(owner)
        is_current = owner.state(Appearance).generation == state.generation
        if is_current and 0 <= state.index < parts_of(body).count:
            return body, state.index
    raise Fault(f"{handle.name} is no longer part of a shape")


@export
def _renew_source(handle: Instance) -> tuple[int, PartSource]:
    """Gives a part a blank source for Python to fill. Returns the old part's address, and that."""
    handle.singleton(VmState).spend_little(_PYTHON_CHANGE_WORK)
    body, index = find_part(handle)
    old = parts_of(body).parts[index]
    part = old.copy()
    part.source = source = new(body, PartSource)
    if old.source is not None:
        source.mesh, source.is_built = old.source.mesh, old.source.is_built
    put_part(body, index, part)
    return old.address, source


@export
def _renew_shape(body: Body, has_extras: bool, work: int) -> ShapeRecord:
    """Gives a body a new record of the same parts, whose extras Python must then describe."""
    body.singleton(VmState).spend(work)
    old = body.shape_record
    body.shape_record = record = (body.singleton(ShapeCache).empty if old is None else old).copy()
    record.base = record if has_extras else None
    return record


# The rest is for Python alone.


def shape_of(body: Body) -> Shape:
    """Returns a body's whole shape, which takes time for each part if one has just changed."""
    return body.shape or NO_SHAPE


def extras_of(body: Body) -> Shape:
    """Returns a body's shape without its parts."""
    record = body.shape_record
    return NO_SHAPE if record is None else record.extras


def set_shape(env: Environment, body: Body, shape: Shape) -> None:
    env.state.spend(_PYTHON_CHANGE_WORK * (1 + len(shape.parts)))
    body.shape_record = shape_record_of(body, shape)
    env.space.mark_reshaped(body)


def change_extras(body: Body, **fields: Any) -> None:
    """Changes fields of a body's shape other than its parts. Its contour stays as it was."""
    extras = replace(extras_of(body), **fields)
    work = _PYTHON_CHANGE_WORK + 10 * len(extras.settings)
    old = body.shape_record
    _renew_shape(body, extras != NO_SHAPE, work).describe(extras, old)


def change_part(handle: Instance, **fields: Any) -> Instance:
    """Changes fields of a part other than its geometry, and returns its handle."""
    old, source = _renew_source(handle)
    # A snapshot omits a field only if it holds the default object itself, as it does once restored.
    defaults = {name: getattr(Part("box"), name) for name in fields}
    changes = {
        name: defaults[name] if each == defaults[name] else each for name, each in fields.items()
    }
    source.part = replace(part_at(handle, old), **changes)
    return handle
