"""These tests add an effect as a contributor would, and check what the client does with it."""

import re
import subprocess
import sys

import pytest
from msgspec import Struct, defstruct

from oris.client.render.builder.effects import MAX_EFFECTS
from oris.client.render.effects.base import QUAD, Effect, registered_effects
from oris.protocol.picture import EFFECT_PART, FieldSetting, Light, Shape
from tests.client.render.harness import CUBE, GREEN, RED, Body, hue, picture_of, scene_of

SHADER = """
#ifdef VERTEX_SHADER
uniform mat4 view_projection;
uniform mat3 camera_axes;
in vec2 in_corner;
in vec3 in_origin;
in vec2 in_size;
in vec3 in_color;
out vec3 color;
void main() {
    color = in_color;
    gl_Position = view_projection * vec4(in_origin + camera_axes * vec3(in_corner * in_size, 0), 1);
}
#else
in vec3 color;
out vec4 pixel;
void main() { pixel = vec4(color, 1.0); }
#endif
"""


class Card(Struct):
    size: tuple[float, float] = (0.3, 0.3)
    lift: float = 0.0


@pytest.fixture(autouse=True)
def cards(harness):
    class Cards(Effect[Card]):
        name, parameters = "card", Card

        def draw(self, render_pass):
            cards = self.instances
            instances = {
                "in_origin": [each.origin + each.axes[1] * each.parameters.lift for each in cards],
                "in_size": [each.parameters.size for each in cards],
                "in_color": [each.color for each in cards],
            }
            render_pass.draw("card", {"in_corner": QUAD}, instances)

    harness.context.includes["card.glsl"] = SHADER
    yield
    del registered_effects()["card"]


def card(at=(0, 0, 0), name="card", **parameters):
    settings = (FieldSetting(EFFECT_PART, name, key, 0.0, each) for key, each in parameters.items())
    return Body(Shape((), settings=tuple(settings)), at, RED)


async def test_an_effect_is_drawn_with_its_parameters_and_its_defaults(harness):
    image = await harness.render(card((-1, 0, 0), lift=(1.0,)), card((1, 0, 0), size=(0.1, 1.2)))
    points = (-1, 1), (-1, 0), (1, 1), (1.25, 0)
    assert [hue(image.at(x, y, 0)) for x, y in points] == ["r", None, "r", None]
    assert harness.renderer.draw_calls == 1


async def test_what_stands_in_front_hides_an_effect(harness):
    image = await harness.render(card(size=(1.5, 1.5)), Body(CUBE, (0, 0, 1), GREEN))
    assert (hue(image.at(0, 0, 0)), hue(image.at(1.3, 1.3, 0))) == ("g", "r")


async def test_what_a_later_server_may_send_is_passed_over():
    unknown_effect, wrong_type = card(name="aurora", lift=(1.0,)), card(lift=(1.0, 2.0))
    scene = await scene_of(picture_of(unknown_effect, wrong_type, card(shine=(1.0,))))
    (effect,) = scene.effects
    assert [(each.serial, each.parameters) for each in effect.instances] == [(3, Card())]


def define_effect(*field):
    attributes = {"name": "card", "parameters": defstruct("Ring", [("bands", *field)])}
    return type("Rings", (Effect,), attributes)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ((int, 3), "must be a float or a tuple of floats"),
        ((bool, False), "must be a float or a tuple of floats"),
        ((float | None, None), "must be a float or a tuple of floats"),
        ((tuple[float, int], (1.0, 2)), "must be a float or a tuple of floats"),
        ((tuple[int, ...], ()), "must be a float or a tuple of floats"),
        ((float,), "needs a default"),
    ],
)
def test_a_parameter_that_settings_cannot_fill_is_refused_at_definition(field, message):
    with pytest.raises(TypeError, match=rf"Ring\.bands {message}"):
        define_effect(*field)
    assert registered_effects()["card"].parameters is Card


def test_parameters_that_are_no_struct_are_refused_at_definition():
    with pytest.raises(TypeError, match=r"dict must be a msgspec\.Struct"):
        type("Rings", (Effect,), {"name": "card", "parameters": dict})


@pytest.mark.parametrize("bands", [(), (1.0,), (1.0, 2.0)])
async def test_a_tuple_of_any_length_reaches_its_effect(bands):
    define_effect(tuple[float, ...], (9.0,))
    (effect,) = (await scene_of(picture_of(card(bands=bands)))).effects
    assert effect.instances[0].parameters.bands == bands


async def test_the_uniforms_that_the_docstring_lists_are_those_of_the_pass(harness):
    passes = []
    define_effect(float, 0.0).draw = lambda _, render_pass: passes.append(render_pass)
    await harness.render(card(bands=(1.0,)))
    listed = set(re.findall(r"`(?:\w+ )?(\w+)`", Effect.__doc__.partition("\n    - ")[2]))
    expected = {*passes[0].uniforms, "depths"} - {"shadow_matrix", "shadow_texel"}
    assert listed - {"draw_overlay"} == expected


async def test_a_setting_cannot_stand_in_for_an_effect_that_has_its_own_field():
    assert (await scene_of(picture_of(card(name="emitter", rate=(0.0,))))).effects == []


@pytest.mark.filterwarnings("error")
async def test_huge_parameters_do_not_overflow(harness):
    assert hue((await harness.render(card(size=(1e300, 1.0)))).at(0, 0, 0)) == "r"


async def test_of_too_many_effects_the_nearest_and_the_sun_are_kept():
    sun = Body(Shape((), light=Light("directional", intensity=2)), (0, 0, -9999))
    row = [card((0, 0, -n - 1), lift=(0.0,)) for n in range(MAX_EFFECTS + 9)]
    scene = await scene_of(picture_of(*row, sun))
    assert scene.daylight.sunlight == pytest.approx([2, 2, 2])
    assert [each.serial for each in scene.effects[-1].instances] == list(range(1, MAX_EFFECTS))


def test_the_scene_package_imports_no_gl():
    program = """
import importlib, pkgutil, sys
from oris.client.render import scene
for module in pkgutil.iter_modules(scene.__path__):
    importlib.import_module(f"{scene.__name__}.{module.name}")
print("oris.client.render.scene.picking" in sys.modules, "moderngl" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n"
