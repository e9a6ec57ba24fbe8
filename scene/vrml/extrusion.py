"""This module builds the Extrusion node's geometry, a cross-section swept along a spine."""

import numpy as np

from oris.scene.faces import Faces, Floats, grid_quads
from oris.scene.transforms import matrices, quaternions_of, rotation, unit
from oris.scene.vrml.graph import VrmlNode

_STRAIGHT = 1e-7  # The sine of a bend too slight to give a direction.


def extrude(node: VrmlNode) -> tuple[Faces, Floats]:
    """Returns an extrusion's faces, and a texture coordinate for each of their corners."""
    spine, section = node.floats("spine"), node.floats("crossSection")
    rings = _rings(node)
    numbers = np.arange(len(spine) * len(section)).reshape(len(spine), len(section))
    outline = len(section)  # The number of corners in a cap.
    # Where a curve closes, its ends share points, so that shading is smooth across the seam.
    if _is_closed(section):
        numbers[:, -1] = numbers[:, 0]
        outline -= 1
    if np.allclose(rings[0], rings[-1], rtol=0, atol=1e-9):
        numbers[-1] = numbers[0]

    quads = grid_quads(len(spine), len(section))
    side_uvs = np.dstack(np.meshgrid(_progress(section), _progress(spine))).reshape(-1, 2)
    corners, uvs = [numbers.ravel()[quads.ravel()]], [side_uvs[quads.ravel()]]
    sizes = [np.full(len(quads), 4)]
    cap_uvs = (section - section.min(axis=0)) / (np.ptp(section, axis=0).max() or 1)
    for cap, ring, step in (("beginCap", 0, -1), ("endCap", -1, 1)):
        if node.flag(cap) and outline >= 3:
            corners.append(numbers[ring, :outline][::step])
            uvs.append(cap_uvs[:outline][::step])
            sizes.append(np.array([outline]))
    faces = Faces(rings.reshape(-1, 3), np.concatenate(corners), np.concatenate(sizes))
    return faces, np.concatenate(uvs)


def _rings(node: VrmlNode) -> Floats:
    """Returns the cross-section at each point of the spine: scaled, oriented, and then aligned.

    A cross-section and its scale have X and Z only, so a Y is inserted in each.
    """
    spine, section = node.floats("spine"), node.floats("crossSection")
    scales = _per_spine_point(spine, node.floats("scale"), (1, 1))
    turns = _per_spine_point(spine, node.floats("orientation"), (0, 0, 1, 0))
    shaping = matrices(0 * spine, quaternions_of(turns), np.insert(scales, 1, 1, axis=1))[:, :3, :3]
    return np.insert(section, 1, 0, axis=1) @ (shaping @ _frames(spine)) + spine[:, None]


def _per_spine_point(spine: Floats, values: Floats, default: tuple[float, ...]) -> Floats:
    """Returns a value for each point of the spine. A short list repeats its last value."""
    values = values if len(values) else np.array([default], float)
    return values[np.minimum(np.arange(len(spine)), len(values) - 1)]


def _frames(spine: Floats) -> Floats:
    """Returns the X, Y and Z axes of the spine-aligned cross-section plane at each point."""
    is_new = np.append(True, np.diff(spine, axis=0).any(axis=1))
    path = spine[is_new]  # Points that coincide share a frame.
    if len(path) == 1:
        return np.tile(np.eye(3), (len(spine), 1, 1))
    steps = np.diff(path, axis=0)
    closed = _is_closed(path)
    arriving = np.vstack([steps[-1] * closed, steps])  # An open spine has no step before its start.
    leaving = np.vstack([steps, steps[0] * closed])
    y = unit(arriving + leaving)
    y = np.where(y.any(axis=1, keepdims=True), y, unit(arriving))  # The spine doubles back.
    bends = np.cross(unit(arriving), unit(leaving))
    bent = np.linalg.norm(bends, axis=1) > _STRAIGHT
    if bent.any():
        z = unit(bends[bent])
        flips = np.where((z[1:] * z[:-1]).sum(axis=1) < 0, -1, 1)
        z[1:] *= np.cumprod(flips)[:, None]  # Z must not flip where the spine bends back.
        z = z[np.maximum(np.cumsum(bent) - 1, 0)]  # A straight stretch keeps the last bend's axis.
    else:
        y = np.tile(unit(steps[0]), (len(path), 1))
        z = np.tile(_from_y_to(y[0])[2], (len(path), 1))
    frames: Floats = np.stack([np.cross(y, z), y, z], axis=1)[np.cumsum(is_new) - 1]
    return frames


def _from_y_to(direction: Floats) -> Floats:
    """Returns the rotation that turns +Y to the direction."""
    x, y, z = direction
    axis = (z, 0, -x) if x or z else (1, 0, 0)
    return rotation(axis, np.arctan2(np.hypot(x, z), y))[:3, :3]


def _is_closed(curve: Floats) -> bool:
    return len(curve) > 2 and bool((curve[0] == curve[-1]).all())


def _progress(curve: Floats) -> Floats:
    """Returns how far along the curve each point lies, from 0 to 1."""
    lengths: Floats = np.append(0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum())
    return lengths / (float(lengths[-1]) or 1)
