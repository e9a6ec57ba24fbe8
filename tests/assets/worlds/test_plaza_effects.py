import numpy as np
import pytest

import oris
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.capture.offscreen import offscreen_renderer
from oris.protocol.intents import Join, Sense
from tests.server.library.effects.shapes import shape_of
from tests.support import EventLog


@pytest.fixture(scope="module")
def plaza():
    world = oris.World.open("plaza", report=EventLog())
    world.engine.post(1, Join("Ada", "actor"))
    world.step(45)
    return world


def test_it_has_every_effect_and_no_fault(plaza):
    shapes = plaza.engine.picture().shapes.values()
    parts = [part for shape in shapes for part in shape.parts]
    assert {shape.light.kind for shape in shapes if shape.light} == {"point", "spot", "directional"}
    for effect in "flare", "emitter", "settings", "scenery":
        assert any(getattr(shape, effect) for shape in shapes)
    assert any(any(part.flow) for part in parts)
    assert any(part.distances for part in parts)
    models = {plaza.engine.systems.content.model(part.model) for part in parts if part.model}
    assert [warning for model in models for warning in model.warnings] == []
    assert plaza.report.failures == []


def test_its_sensors_do_what_it_says(plaza):
    rockets, speed = (
        plaza.eval('countInstances("Rocket")'),
        shape_of(plaza, "Fountain.1").emitter.speeds,
    )
    for sense in (
        Sense("Square.1", "BellRope", "touch"),
        *(Sense("Waterworks.1", "Valve", *each) for each in [("press",), ("drag", (1.0,))]),
        *(Sense("Dimmer.1", "Slider", *each) for each in [("press",), ("drag", (-9.0, 0.0, 0.0))]),
    ):
        plaza.engine.post(1, sense)
    plaza.step(2)
    assert plaza.eval('Square.1.isPlaying("Peal")') is True
    assert plaza.eval('countInstances("Rocket")') == rockets + 4
    assert shape_of(plaza, "Fountain.1").emitter.speeds > speed
    assert plaza.eval("Lamp.1.light.getIntensity()") == 0


async def test_it_is_a_sunset_over_a_blue_sea(plaza, caplog):
    async def fetch(asset):
        return {name: plaza.engine.asset_bytes(digest) for name, digest in asset.files}

    with offscreen_renderer(AssetLoader(fetch), (160, 90)) as camera:
        pixels = np.asarray(await camera.capture(plaza.engine.picture()), int)
    sky, sea = pixels[40, 10], pixels[49, 4]
    assert sky[0] > sky[2] + 60
    assert sea[2] > sea[0] + 30
    assert caplog.text == ""
