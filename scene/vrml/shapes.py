"""Shape nodes to a mesh and a material. Nodes that are shared give shared meshes."""

from dataclasses import replace
from typing import NamedTuple

from oris.scene.mesh import Material, Mesh, Texture
from oris.scene.reading import Reading
from oris.scene.rig import Dress
from oris.scene.vrml import appearance as looks
from oris.scene.vrml.graph import Node
from oris.scene.vrml.meshes import GEOMETRY_KINDS, Meshes
from oris.scene.vrml.morphs import Morphs
from oris.scene.vrml.parts import part
from oris.scene.vrml.wiring import Wiring, set_timing


class Drawn(NamedTuple):
    mesh: Mesh
    material: Material
    dress: Dress
    solid: bool


class Shapes:
    def __init__(self, wiring: Wiring, reading: Reading) -> None:
        self.textures = looks.Textures(reading)
        self._wiring = wiring
        self._reading = reading
        self._meshes = Meshes(reading)
        self._morphs = Morphs(wiring, reading)
        self._drawn: dict[tuple[Node, Node | None], Drawn | None] = {}
        self._movies: dict[Node, str] = {}

    def draw(self, shape: Node) -> Drawn | None:
        geometry = part(shape, "geometry", GEOMETRY_KINDS, self._reading)
        appearance = part(shape, "appearance", ["Appearance"], self._reading)
        if geometry is None:
            return None
        if (geometry, appearance) not in self._drawn:
            self._drawn[geometry, appearance] = self._draw(geometry, appearance)
        return self._drawn[geometry, appearance]

    def _draw(self, geometry: Node, appearance: Node | None) -> Drawn | None:
        reading, names, dress, texture = self._reading, self._wiring.names, Dress(), None
        mesh: Mesh | None
        if morphing := self._morphs.of(geometry):
            mesh, dress = (
                morphing.mesh,
                Dress(positions=morphing.positions, normals=morphing.normals),
            )
        elif (mesh := self._meshes.of(geometry)) is None:
            return None
        is_surface = mesh.kind == "triangles"
        if is_surface and (node := part(appearance, "texture", looks.TEXTURE_KINDS, reading)):
            texture = self.textures.of(node)
            dress = dress._replace(movie=self._movie(node, texture))
        if texture is not None:
            if texture.components >= 3 and mesh.colors is not None:
                mesh = replace(mesh, colors=None)
            if transform := part(appearance, "textureTransform", ["TextureTransform"], reading):
                dress = dress._replace(texture_transform=names.get(transform), untransformed=mesh)
                mesh = looks.transform_uvs(mesh, transform)
        material = part(appearance, "material", ["Material"], reading)
        if material is not None and material in names:
            color_field = "diffuseColor" if is_surface else "emissiveColor"
            dress = dress._replace(
                material=names[material],
                color_field=color_field if looks.takes_color(texture, mesh) else None,
                fades=looks.takes_transparency(texture),
            )
        solid = is_surface and geometry.kind != "Text"
        return Drawn(mesh, looks.material_of(material, texture, mesh), dress, solid)

    def _movie(self, node: Node, texture: Texture | None) -> str | None:
        """A MovieTexture is a timer, whose cycle is its film."""
        if texture is not None and texture.film is not None and node not in self._movies:
            name = self._movies[node] = self._wiring.name(node)
            timer, speed = self._wiring.behaviour.actors[name], abs(node.number("speed"))
            timer.values.update({end: (node.number(end),) for end in ("startTime", "stopTime")})
            timer.values["enabled"] = (float(speed > 0),)
            set_timing(timer, texture.film.seconds / (speed or 1))
        return self._movies.get(node)
