"""This module converts Shape nodes to meshes and materials."""

from dataclasses import replace
from typing import NamedTuple

from oris.scene.mesh import Material, Mesh, Texture
from oris.scene.reading import LoadContext
from oris.scene.rig import AppearanceNodes
from oris.scene.vrml import materials
from oris.scene.vrml.graph import VrmlNode
from oris.scene.vrml.meshes import GEOMETRY_KINDS, MeshBuilder
from oris.scene.vrml.morphs import MorphBuilder
from oris.scene.vrml.routing import Routing, set_media_timing
from oris.scene.vrml.standard import default_node

_TEXTURE_KINDS = ("ImageTexture", "MovieTexture", "PixelTexture")


class BuiltShape(NamedTuple):
    """A built shape is a Shape node's mesh and material, with the nodes that animate them."""

    mesh: Mesh
    material: Material
    appearance: AppearanceNodes
    solid: bool  # Whether it is an obstacle. Lines, points and text are not.


class ShapeBuilder:
    """A shape builder converts each pair of geometry and appearance once, so meshes are shared."""

    def __init__(self, routing: Routing, context: LoadContext) -> None:
        self.textures = materials.TextureLoader(context)
        self._routing = routing
        self._context = context
        self._meshes = MeshBuilder(context)
        self._morphs = MorphBuilder(routing, context)
        self._built: dict[tuple[VrmlNode, VrmlNode | None], BuiltShape | None] = {}
        self._movies: dict[VrmlNode, str] = {}

    def build(self, shape: VrmlNode) -> BuiltShape | None:
        geometry = shape.child_in("geometry", GEOMETRY_KINDS, self._context)
        appearance = shape.child_in("appearance", ["Appearance"], self._context)
        if geometry is None:
            return None
        if (geometry, appearance) not in self._built:
            self._built[geometry, appearance] = self._build(geometry, appearance)
        return self._built[geometry, appearance]

    def _build(self, geometry: VrmlNode, appearance: VrmlNode | None) -> BuiltShape | None:
        context, names, texture = self._context, self._routing.names, None
        appearance = appearance or default_node("Appearance")
        mesh, nodes = self._morphs.of(geometry) or (self._meshes.of(geometry), AppearanceNodes())
        if mesh is None:
            return None
        is_surface = mesh.kind == "triangles"
        if is_surface and (node := appearance.child_in("texture", _TEXTURE_KINDS, context)):
            texture = self.textures.of(node)
            nodes = nodes._replace(movie=self._movie(node, texture))
        if texture is not None:
            if texture.components >= 3 and mesh.colors is not None:  # RGB replaces vertex colours.
                mesh = replace(mesh, colors=None)
            if transform := appearance.child_in("textureTransform", ["TextureTransform"], context):
                nodes = nodes._replace(texture_transform=names.get(transform), untransformed=mesh)
                mesh = materials.transform_uvs(mesh, transform)
        material = appearance.child_in("material", ["Material"], context)
        if material is not None and material in names:
            color_field = "diffuseColor" if is_surface else "emissiveColor"
            nodes = nodes._replace(
                material=names[material],
                color_field=color_field if materials.takes_color(texture, mesh) else None,
                fades=materials.takes_transparency(texture),
            )
        solid = is_surface and geometry.kind != "Text"
        return BuiltShape(mesh, materials.material_of(material, texture, mesh), nodes, solid)

    def _movie(self, node: VrmlNode, texture: Texture | None) -> str | None:
        """Makes a MovieTexture a timer whose cycle is its video, and returns the timer's name."""
        if texture is not None and texture.video is not None and node not in self._movies:
            name = self._movies[node] = self._routing.name(node)
            timer, speed = self._routing.behaviour.nodes[name], abs(node.number("speed"))
            set_media_timing(timer, node, texture.video.seconds / (speed or 1), enabled=speed > 0)
        return self._movies.get(node)
