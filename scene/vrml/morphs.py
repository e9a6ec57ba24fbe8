"""This module bakes morph targets for geometry whose points or normals an interpolator drives."""

from dataclasses import replace

import numpy as np

from oris.scene.faces import Floats
from oris.scene.mesh import Mesh
from oris.scene.reading import LoadContext
from oris.scene.rig import AppearanceNodes, Morph
from oris.scene.vrml.graph import VrmlNode
from oris.scene.vrml.meshes import MeshBuilder
from oris.scene.vrml.routing import Routing

_FIELDS = {"coord": "point", "normal": "vector"}  # The list in the node that each field holds.


class MorphBuilder:
    """A morph builder makes one frame of a geometry for each key of its interpolators."""

    def __init__(self, routing: Routing, context: LoadContext) -> None:
        self._routing = routing
        self._context = context
        self._meshes = MeshBuilder(context, welded=False)  # Every frame needs the same vertices.

    def of(self, geometry: VrmlNode) -> tuple[Mesh, AppearanceNodes] | None:
        """Returns a geometry's mesh and its morphs, or None if no interpolator drives it."""
        points, vectors = self._keys(geometry, "coord"), self._keys(geometry, "normal")
        if not (points or vectors) or (mesh := self._meshes.of(geometry)) is None:
            return None
        positions = self._morph(geometry, "coord", points, "positions")
        driver = ("normal", vectors) if vectors else ("coord", points)
        normals = None if mesh.normals is None else self._morph(geometry, *driver, "normals")
        return mesh, AppearanceNodes(positions=positions, normals=normals)

    def _keys(self, geometry: VrmlNode, holder_field: str) -> dict[float, VrmlNode]:
        """Returns a copy of the geometry for each key that drives its Coordinate or its Normal."""
        holder = geometry.child(holder_field) if holder_field in geometry.type.defaults else None
        behaviour, field = self._routing.behaviour, _FIELDS[holder_field]
        if holder is None or holder not in self._routing.names:
            return {}
        keys = {}
        for driver, _ in behaviour.drivers.get((self._routing.names[holder], field), ()):
            node, keyframes = self._routing.nodes[driver], behaviour.keyframes[driver]
            values, size = node.floats("keyValue"), len(holder.floats(field))
            if len(values) != len(keyframes.keys) * size:
                cause = f"{node.kind} is ignored: it needs {size} values for each key"
                self._context.warn(node.location, cause)
                continue
            frames: Floats = values.reshape(len(keyframes.keys), size, 3)
            for (number,), frame in zip(keyframes.values, frames, strict=True):
                posed = replace(holder, fields={field: frame})
                keys[number] = replace(geometry, fields=geometry.fields | {holder_field: [posed]})
        return dict(sorted(keys.items()))

    def _morph(
        self, geometry: VrmlNode, holder_field: str, keys: dict[float, VrmlNode], attribute: str
    ) -> Morph | None:
        """Returns the positions or the normals (`attribute`) in the file and at each key."""
        holder = geometry.child(holder_field)
        if holder is None or not keys:
            return None
        frames = [getattr(self._meshes.of(each), attribute) for each in (geometry, *keys.values())]
        name = self._routing.names[holder]
        return Morph(name, _FIELDS[holder_field], (0.0, *keys), np.stack(frames))
