"""This module delta-encodes the parts of a picture that are not columns of numbers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Annotated, TypeAlias, TypeVar

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import astuple, replace

from oris.protocol import limits
from oris.protocol.errors import ProtocolError
from oris.protocol.picture import MAX_SOUNDS, Color, FieldSetting, Ground, Part, Shape, SpaceBounds
from oris.protocol.serialisation import deflate, inflate, inflate_exactly, pack, unpack

V = TypeVar("V")
_Side = Annotated[int, Meta(ge=0, le=limits.MAX_GROUND_CELLS)]
_Grounds: TypeAlias = tuple[Ground, ...]
_SIZE_LENGTHS = {"box": 3, "sphere": 1, "cylinder": 2, "cone": 2}  # The numbers in `Part.size`.


@dataclass(frozen=True)
class SceneryState:
    """A scenery state holds the fields of a `Picture` that are not columns, by the same names."""

    names: Sequence[str] = ()
    labels: Mapping[int, str] = field(default_factory=dict)
    shapes: Mapping[int, Shape] = field(default_factory=dict)
    grounds: _Grounds = ()
    space: SpaceBounds | None = None


class _ShapeVariant(Struct, array_like=True):
    """A shape variant is a shape that the client holds, with some settings added or replaced."""

    base: int  # The id of the held shape.
    settings: tuple[FieldSetting, ...]


class _Details(Struct, omit_defaults=True):
    """The details are what has changed in the scenery, apart from the grounds."""

    names: tuple[str, ...] = ()  # The names of the new bodies, by ascending row.
    labels: dict[int, str | None] = {}  # None removes a label, or a shape.
    shapes: dict[int, Shape | None] = {}
    space: SpaceBounds | UnsetType | None = UNSET  # UNSET means that it has not changed.
    poses: dict[int, _ShapeVariant] = {}  # The new shapes that are sent as variants.


class _GroundChange(Struct, array_like=True):
    serial: int
    columns: _Side
    rows: _Side
    low: Color
    high: Color
    levels: bytes  # Deflated differences from the held levels, modulo 256; empty if there are none.


class SceneryChange(Struct, frozen=True, array_like=True):
    """A scenery change is the difference between two scenery states, as it is sent."""

    details: bytes  # A deflated `_Details`; empty if there are none.
    grounds: tuple[_GroundChange, ...] | None  # This lists every ground, if any has changed.


def diff_scenery(before: SceneryState, after: SceneryState, born: list[int]) -> SceneryChange:
    """Returns the change between two states. `born` lists the rows that have a new body."""
    shapes = _diff_mapping(before.shapes, after.shapes)
    variants = _as_variants(before.shapes, shapes)
    details = _Details(
        tuple(after.names[row] for row in born),
        _diff_mapping(before.labels, after.labels),
        {key: shape for key, shape in shapes.items() if key not in variants},
        UNSET if before.space == after.space else after.space,
        variants,
    )
    packed = b"" if details == _Details() else deflate(pack(details))
    return SceneryChange(packed, _diff_grounds(before.grounds, after.grounds))


def patch_scenery(
    before: SceneryState, change: SceneryChange, row_count: int, born: list[int], dead: list[int]
) -> SceneryState:
    """Applies a change. `born` lists the rows that have a new body, and `dead` those now free."""
    details = _Details()
    if change.details:
        data = inflate(change.details, limits.MAX_SERVER_MESSAGE_BYTES)
        details = unpack(data, _Details, limits.MAX_SERVER_MESSAGE_ITEMS)
    if len(details.names) != len(born):
        raise ProtocolError(f"{len(born)} bodies came with {len(details.names)} names")

    names = before.names
    if born or dead or len(names) != row_count:
        names = [*names[:row_count], *[""] * (row_count - len(names))]
        for row in dead:
            names[row] = ""
        for row, name in zip(born, details.names, strict=True):
            names[row] = name

    labels = _patch_mapping(before.labels, details.labels)
    if labels and not 0 <= min(labels) <= max(labels) < row_count:
        raise ProtocolError("a label is on a row outside its picture")

    shapes = {key: shape and _sanitise(shape) for key, shape in details.shapes.items()}
    shapes.update((key, _apply_variant(before.shapes, each)) for key, each in details.poses.items())
    space = before.space if details.space is UNSET else details.space
    grounds = _patch_grounds(before.grounds, change.grounds)
    return SceneryState(names, labels, _patch_mapping(before.shapes, shapes), grounds, space)


def _diff_mapping(before: Mapping[int, V], after: Mapping[int, V]) -> dict[int, V | None]:
    if before == after:
        return {}
    changed = {key: value for key, value in after.items() if before.get(key) != value}
    return {**dict.fromkeys(before.keys() - after.keys()), **changed}


def _patch_mapping(before: Mapping[int, V], changes: Mapping[int, V | None]) -> Mapping[int, V]:
    if not changes:
        return before
    return {key: value for key, value in {**before, **changes}.items() if value is not None}


def _as_variants(
    held: Mapping[int, Shape], changes: Mapping[int, Shape | None]
) -> dict[int, _ShapeVariant]:
    """Encodes as variants the new shapes that differ from a held one only in their settings.

    A moving joint then costs its own setting, and not its model's list of files.
    """
    moved = {key: shape for key, shape in sorted(changes.items()) if shape and shape.settings}
    if not moved:
        return {}
    # Bodies get new shapes in the order of their rows, so they likely drop the old in that order.
    # Each list of bases is therefore sorted for `pop` to give the dropped shapes, oldest first.
    bases: dict[Shape, list[int]] = {}
    for key in sorted(held, key=lambda key: (key in changes, -key)):
        bases.setdefault(replace(held[key], settings=()), []).append(key)
    variants = {}
    for key, shape in moved.items():
        if alike := bases.get(replace(shape, settings=())):
            base = alike.pop() if len(alike) > 1 else alike[0]
            known = set(held[base].settings)
            changed = tuple(each for each in shape.settings if each not in known)
            if held[base].with_settings(changed).settings == shape.settings:
                variants[key] = _ShapeVariant(base, changed)
    return variants


def _apply_variant(held: Mapping[int, Shape], variant: _ShapeVariant) -> Shape:
    if variant.base not in held:
        raise ProtocolError("a pose is of a shape that was never sent")
    return held[variant.base].with_settings(filter(_is_finite, variant.settings))


def _diff_grounds(before: _Grounds, after: _Grounds) -> tuple[_GroundChange, ...] | None:
    def headers(grounds: _Grounds) -> list[object]:
        return [(ground.serial, ground.levels.shape, ground.low, ground.high) for ground in grounds]

    held = {(ground.serial, ground.levels.shape): ground.levels for ground in before}
    changes = []
    for ground in after:
        rows, columns = ground.levels.shape
        difference = ground.levels - held.get((ground.serial, (rows, columns)), np.uint8(0))
        levels = deflate(difference.tobytes(), noisy=True) if difference.any() else b""
        changes.append(_GroundChange(ground.serial, columns, rows, ground.low, ground.high, levels))
    if headers(before) == headers(after) and not any(change.levels for change in changes):
        return None
    return tuple(changes)


def _patch_grounds(before: _Grounds, changes: tuple[_GroundChange, ...] | None) -> _Grounds:
    if changes is None:
        return before
    if sum(change.rows * change.columns for change in changes) > limits.MAX_GROUND_CELLS:
        raise ProtocolError(f"the grounds have more than {limits.MAX_GROUND_CELLS:,} cells")
    held = {(ground.serial, ground.levels.shape): ground.levels for ground in before}
    grounds = []
    for change in changes:
        size = change.rows, change.columns
        levels = held.get((change.serial, size), np.zeros(size, np.uint8))
        if change.levels:
            difference = np.frombuffer(inflate_exactly(change.levels, levels.size), np.uint8)
            levels = levels + difference.reshape(size)
        grounds.append(Ground(change.serial, levels, change.low, change.high))
    return tuple(grounds)


def _sanitise(shape: Shape) -> Shape:
    """Drops what is invalid in a shape. A refusal would let one bad shape disconnect everyone."""
    emitter = shape.emitter
    emits = emitter is not None and emitter.rate > 0 and emitter.lifetime > 0
    return replace(
        shape,
        # Settings name parts by number, so an invalid part leaves an empty mesh in its place.
        parts=tuple(
            part if _is_valid(part) else Part("mesh")
            for part in shape.parts
            if shape.settings or _is_valid(part)
        ),
        light=shape.light if _is_finite(shape.light) else None,
        flare=shape.flare if _is_finite(shape.flare) else None,
        emitter=emitter if emits and _is_finite(emitter) else None,
        settings=tuple(filter(_is_finite, shape.settings)),
        sounds=tuple(filter(_is_finite, shape.sounds[:MAX_SOUNDS])),
    )


def _is_valid(part: Part) -> bool:
    # A world may send thousands of parts a second, for which `_is_finite` would be too slow.
    numbers = part.size, part.position, part.orientation, part.repeat, part.flow, (part.glow,)
    optional = part.color or (), part.distances or ()
    return (
        len(part.size) == _SIZE_LENGTHS.get(part.kind, len(part.size))
        and (part.kind != "model" or part.model is not None)
        and all(map(math.isfinite, chain(*numbers, *optional, *part.points)))
        and all(0 <= corner < len(part.points) for face in part.faces for corner in face)
    )


def _is_finite(value: object) -> bool:
    """Returns whether every number in a value is finite. Decoded types nest only a few levels."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, Struct):
        value = astuple(value)
    return not isinstance(value, tuple) or all(map(_is_finite, value))
