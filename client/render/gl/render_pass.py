"""This module has what every draw call needs: the GPU's shared resources, and the current pass."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import moderngl

from oris.client.render.arrays import clamp
from oris.client.render.gl import programs
from oris.client.render.gl.programs import Attributes, ProgramCache, Uniforms, set_uniforms
from oris.client.render.gl.textures import TextureCache
from oris.client.render.scene.camera import Camera


class Gpu:
    """A `Gpu` is an OpenGL context with its caches of programs and textures."""

    def __init__(self, context: moderngl.Context) -> None:
        self.context = context
        self.programs = ProgramCache(context)
        self.textures = TextureCache(context)
        self.draw_calls = 0  # Counts the calls for meshes and effects in the current frame.


@dataclass(frozen=True)
class RenderPass:
    """A render pass is one drawing of the scene, such as the shadow pass or the main pass.

    Every program that is used in the pass gets the pass's uniforms, once, and its features, which
    are preprocessor defines.
    """

    gpu: Gpu
    camera: Camera
    mesh_shader: str  # The name of the shader that meshes are drawn with.
    uniforms: Uniforms
    features: frozenset[str] = frozenset()
    _initialised: set[moderngl.Program] = field(default_factory=set)

    def program(self, shader: str, features: Iterable[str], uniforms: Uniforms) -> moderngl.Program:
        """Returns a program that has these features and uniforms, and those of the pass."""
        program = self.gpu.programs.get(shader, self.features.union(features))
        if program not in self._initialised:
            set_uniforms(program, self.uniforms)
            self._initialised.add(program)
        set_uniforms(program, uniforms)
        return program

    def draw(
        self,
        shader: str,
        vertices: Attributes,
        instances: Attributes | None = None,
        uniforms: Uniforms | None = None,
        features: Iterable[str] = (),
    ) -> None:
        """Draws two-sided triangles for an effect, with the program in the file `SHADER.glsl`."""
        self.gpu.context.disable(moderngl.CULL_FACE)
        clamped = {name: clamp(each) for name, each in (instances or {}).items()}
        programs.draw_arrays(self.program(shader, features, uniforms or {}), vertices, clamped)
        self.gpu.draw_calls += 1
