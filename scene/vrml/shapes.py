"""Shape nodes to a mesh and a material. Nodes that are shared give shared meshes."""

from dataclasses import replace
from typing import NamedTuple

from oris.scene.mesh import Material, Mesh, Texture
from oris.scene.reading import LoadContext
from oris.scene.rig import AppearanceNodes
from oris.scene.vrml import appearance as looks
from oris.scene.vrml.children import checked_child
from oris.scene.vrml.graph import VrmlNode
from oris.scene.vrml.meshes import GEOMETRY_KINDS, MeshBuilder
from oris.scene.vrml.morphs import MorphBuilder
from oris.scene.vrml.routing import Routing, set_timing


class BuiltShape(NamedTuple):
    mesh: Mesh
    material: Material
    appearance: AppearanceNodes
    solid: bool


class ShapeBuilder:
    def __init__(self, routing: Routing, context: LoadContext) -> None:
        self.textures = looks.TextureLoader(context)
        self._wiring = routing
        self._reading = context
        self._meshes = MeshBuilder(context)
        self._morphs = MorphBuilder(routing, context)
        self._built: dict[tuple[VrmlNode, VrmlNode | None], BuiltShape | None] = {}
        self._movies: dict[VrmlNode, str] = {}

    def build(self, shape: VrmlNode) -> BuiltShape | None:
        geometry = checked_child(shape, "geometry", GEOMETRY_KINDS, self._reading)
        appearance = checked_child(shape, "appearance", ["Appearance"], self._reading)
        if geometry is None:
            return None
        if (geometry, appearance) not in self._built:
            self._built[geometry, appearance] = self._build(geometry, appearance)
        return self._built[geometry, appearance]

    def _build(self, geometry: VrmlNode, appearance: VrmlNode | None) -> BuiltShape | None:
        context, names, nodes, texture = self._reading, self._wiring.names, AppearanceNodes(), None
        mesh: Mesh | None
        if morphing := self._morphs.of(geometry):
            mesh, nodes = (
                morphing.mesh,
                AppearanceNodes(positions=morphing.positions, normals=morphing.normals),
            )
        elif (mesh := self._meshes.of(geometry)) is None:
            return None
        is_surface = mesh.kind == "triangles"
        if is_surface and (
            node := checked_child(appearance, "texture", looks.TEXTURE_KINDS, context)
        ):
            texture = self.textures.of(node)
            nodes = nodes._replace(movie=self._movie(node, texture))
        if texture is not None:
            if texture.components >= 3 and mesh.colors is not None:
                mesh = replace(mesh, colors=None)
            if transform := checked_child(
                appearance, "textureTransform", ["TextureTransform"], context
            ):
                nodes = nodes._replace(texture_transform=names.get(transform), untransformed=mesh)
                mesh = looks.transform_uvs(mesh, transform)
        material = checked_child(appearance, "material", ["Material"], context)
        if material is not None and material in names:
            color_field = "diffuseColor" if is_surface else "emissiveColor"
            nodes = nodes._replace(
                material=names[material],
                color_field=color_field if looks.takes_color(texture, mesh) else None,
                fades=looks.takes_transparency(texture),
            )
        solid = is_surface and geometry.kind != "Text"
        return BuiltShape(mesh, looks.material_of(material, texture, mesh), nodes, solid)

    def _movie(self, node: VrmlNode, texture: Texture | None) -> str | None:
        """A MovieTexture is a timer, whose cycle is its film."""
        if texture is not None and texture.film is not None and node not in self._movies:
            name = self._movies[node] = self._wiring.name(node)
            timer, speed = self._wiring.behaviour.nodes[name], abs(node.number("speed"))
            timer.values.update({end: (node.number(end),) for end in ("startTime", "stopTime")})
            timer.values["enabled"] = (float(speed > 0),)
            set_timing(timer, texture.film.seconds / (speed or 1))
        return self._movies.get(node)
