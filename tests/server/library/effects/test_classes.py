"""These tests follow lights, flares, emitters and surfaces from oRis to the picture."""

import re

import pytest

from oris.client.render.effects.particles import live_particles
from oris.protocol.errors import RunError
from oris.protocol.picture import Flare, Light
from tests.server.library.effects.shapes import shape_of
from tests.support import world_of


def test_lights_and_flares_are_shapes_with_no_parts():
    world = world_of("""execute {
        SpotLight spot = new SpotLight; spot.setBeam(0.1, 0.2);
        spot.setReach(5); spot.setIntensity(2);
        (new DirectionalLight).setAmbient(0.1); (new LensFlare).setSourceRadius(3); }""")
    assert shape_of(world, "SpotLight.1").light == Light("spot", 2, 5, (0.1, 0.2))
    assert shape_of(world, "DirectionalLight.1").light == Light("directional", ambient=0.1)
    assert shape_of(world, "LensFlare.1").flare == Flare(1, 3)


def test_an_emitter_starts_changes_stops_and_bursts():
    world = world_of("execute { (new ParticleSystem).setLifetime(10); }")

    def alive_after(call, seconds):
        world.eval(f"ParticleSystem.1.{call}")
        world.step(round(seconds * 30))
        return live_particles(
            shape_of(world, "ParticleSystem.1").emitter, world.engine.picture().time
        )[2]

    assert alive_after("isEmitting()", 1) == 0
    assert alive_after("emit(10)", 2) == pytest.approx(20, abs=1)
    assert alive_after("emit(20)", 1) == pytest.approx(60, abs=1)
    assert alive_after("stopEmitting()", 2) == pytest.approx(60, abs=1)
    assert alive_after("burst(500)", 1) == 500
    assert world.eval("ParticleSystem.1.isEmitting()") is False


def test_a_fountain_reaches_its_height():
    emitter = shape_of(world_of("execute { new Fountain(5); }"), "Fountain.1").emitter
    assert emitter.speeds[1] ** 2 / (2 * -emitter.gravity[1]) == pytest.approx(5)


def test_levels_of_detail_follow_on_and_only_the_finest_is_a_contour():
    world = world_of("""execute { LevelOfDetail it = new LevelOfDetail;
        it.addLevel("bird.wrl", 20); it.addLevel("sheep.wrl", 50);
        it.sphere(9).setDistances(50); }""")
    distances = [part.distances for part in shape_of(world, "LevelOfDetail.1").parts]
    assert distances == [(0, 20), (20, 50), (50, 1e15)]
    assert world.eval("LevelOfDetail.1.contains(vec3(5, 0, 0))") is False


def test_a_panels_face_takes_a_moving_texture():
    world = world_of("""execute { Poster poster = new Poster("textures/grass.png", 2, 1);
        poster.face.setTextureRepeat(2, 3).setTextureFlow(0.5, 0).setGlow(1); }""")
    (face,) = shape_of(world, "Poster.1").parts
    assert (face.size, face.repeat, face.flow, face.glow) == ((2, 1, 0), (2, 3), (0.5, 0), 1)


def test_a_program_may_have_its_own_class_called_light():
    world = world_of("class Light { int watts = 60; } execute { new Light; new PointLight; }")
    assert world.eval("Light.1.watts") == 60


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("(new PointLight).setIntensity(-1)", "an intensity cannot be -1.0"),
        ("(new SpotLight).setBeam(1, 0.5)", "a beam's angles rise from 0 to PI / 2"),
        ("(new Fire).setLifetime(0)", "a lifetime is above 0 and at most 600 s"),
        ("(new Smoke).burst(0)", "a burst has from 1 to 20000 particles"),
        ("(new Smoke).emit(INFINITY)", "inf is no use in space"),
        ("new Fountain(-1)", "a fountain's height must be above 0"),
        ("(new Object3d).sphere(1).setDistances(5, 2)", "the far distance must be 5.0 or more"),
    ],
)
def test_a_mistake_is_named(statement, message):
    with pytest.raises(RunError, match=re.escape(message)):
        world_of(f"execute {{ {statement}; }}")


def test_later_parts_of_a_flat_shape_lie_on_top():
    world = world_of("execute { Object2d it = new Object2d; it.rectangle(3, 1); it.circle(0.4); }")
    under, over = shape_of(world, "Object2d.1").parts
    assert 0 == under.position[1] < over.position[1] < 0.01
