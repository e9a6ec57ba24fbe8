"""Geometry whose points or normals an interpolator drives, as one frame for each key."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oris.scene.faces import Floats
from oris.scene.mesh import Mesh
from oris.scene.reading import LoadContext
from oris.scene.rig import Morph
from oris.scene.vrml.graph import VrmlNode
from oris.scene.vrml.meshes import MeshBuilder
from oris.scene.vrml.routing import Routing

_FIELDS = {"coord": "point", "normal": "vector"}


class MorphedMesh(NamedTuple):
    mesh: Mesh
    positions: Morph | None
    normals: Morph | None


class MorphBuilder:
    def __init__(self, routing: Routing, context: LoadContext) -> None:
        self._wiring = routing
        self._reading = context
        self._meshes = MeshBuilder(
            context, welded=False
        )  # So that every frame has the same vertices.

    def of(self, geometry: VrmlNode) -> MorphedMesh | None:
        points, vectors = self._keys(geometry, "coord"), self._keys(geometry, "normal")
        if not (points or vectors) or (mesh := self._meshes.of(geometry)) is None:
            return None
        positions = self._morph(geometry, "coord", points, "positions")
        if mesh.normals is None:
            return MorphedMesh(mesh, positions, None)
        if vectors:
            return MorphedMesh(mesh, positions, self._morph(geometry, "normal", vectors, "normals"))
        return MorphedMesh(mesh, positions, self._morph(geometry, "coord", points, "normals"))

    def _keys(self, geometry: VrmlNode, holder_field: str) -> dict[float, VrmlNode]:
        """The geometry as it is at each key that drives its Coordinate or its Normal."""
        holder = geometry.child(holder_field) if holder_field in geometry.type.defaults else None
        behaviour, field = self._wiring.behaviour, _FIELDS[holder_field]
        if holder is None or holder not in self._wiring.names:
            return {}
        keys = {}
        for driver, _ in behaviour.drivers.get((self._wiring.names[holder], field), ()):
            node, curve = self._wiring.nodes[driver], behaviour.keyframes[driver]
            values, size = node.floats("keyValue"), len(holder.floats(field))
            if len(values) != len(curve.keys) * size:
                cause = f"{node.kind} is ignored: it needs {size} values for each key"
                self._reading.warn(node.location, cause)
                continue
            frames: Floats = values.reshape(len(curve.keys), size, 3)
            for (number,), frame in zip(curve.values, frames, strict=True):
                posed = replace(holder, fields={field: frame})
                keys[number] = replace(geometry, fields=geometry.fields | {holder_field: [posed]})
        return dict(sorted(keys.items()))

    def _morph(
        self, geometry: VrmlNode, holder_field: str, keys: dict[float, VrmlNode], attribute: str
    ) -> Morph | None:
        holder = geometry.child(holder_field)
        if holder is None or not keys:
            return None
        frames = [getattr(self._meshes.of(each), attribute) for each in (geometry, *keys.values())]
        name = self._wiring.names[holder]
        return Morph(name, _FIELDS[holder_field], (0.0, *keys), np.stack(frames))
