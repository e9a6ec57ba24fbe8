"""These tests draw particles and lens flares with real GL."""

import numpy as np
import pytest

from oris.client.render.effects.particles import EmitterPath, live_particles
from oris.client.render.quality import Quality
from oris.protocol.picture import MAX_PARTICLES, Emitter, Flare, Light, Part, Shape
from tests.client.render.harness import BLUE, CUBE, GREEN, RED, Body, RenderHarness, hue, png

REDS = ((1.0, 0.0, 0.0, 1.0),) * 2
BLACK = (0, 0, 0, 255)


def jet(at=(0, -1, 0), texture=None, **fields):
    plain = {"rate": 200, "lifetime": 1, "speeds": (2, 2), "spread": 0, "sizes": (0.3, 0.3)}
    return Body(Shape((), texture, emitter=Emitter(**{"colors": REDS} | plain | fields)), at)


@pytest.fixture
def dark(harness):
    return Body(harness.files.shape("Background { }"))


def column(frame, heights=(-1.5, -0.5, 0.5, 1.5)):
    return "".join(hue(frame.at(0, y, 0)) or "." for y in heights)


async def test_a_jet_grows_from_its_start_and_ends_at_its_lifetime(harness, dark):
    frames = [await harness.render(jet(since=10), dark, time=time) for time in (9, 10.5, 99)]
    assert list(map(column, frames)) == ["....", ".r..", ".rr."]


async def test_a_stopped_jet_lets_its_particles_finish(harness, dark):
    frames = [await harness.render(jet(until=5), dark, time=time) for time in (5.5, 6.5)]
    assert list(map(column, frames)) == ["..r.", "...."]


async def test_gravity_bends_a_jet_and_drag_shortens_it(harness, dark):
    bent = await harness.render(jet(gravity=(4, 0, 0)), dark, time=5)
    assert (hue(bent.at(1.28, 0.6, 0)), hue(bent.at(0, 0.6, 0))) == ("r", None)
    assert column(await harness.render(jet(drag=2), dark, time=5)) == ".r.."


async def test_colour_changes_over_a_life(harness, dark):
    frame = await harness.render(jet(colors=((1, 0, 0, 1), (0, 0, 1, 1))), dark, time=5)
    assert column(frame, (-0.9, 0.75)) == "rb"


async def test_everyone_sees_the_same_particles(harness, dark):
    emitter = jet(spread=1, speeds=(1, 3), sizes=(0.1, 0.1))
    await harness.render(emitter, dark, time=6)
    newcomer = RenderHarness(harness.context)
    newcomer.files = harness.files
    seen, late = [await each.render(emitter, dark, time=7) for each in (harness, newcomer)]
    assert np.array_equal(seen.pixels, late.pixels)
    assert np.ptp(np.nonzero(seen.pixels[..., 0] > 100)[1]) > 80


async def test_glowing_particles_add_light_and_others_hide(harness):
    wall = Body(CUBE, (0, 0, -2), GREEN, scale=3)
    smoke, sparks = [await harness.render(jet(glow=glow), wall, time=5) for glow in (False, True)]
    assert smoke.at(0, 0, 0)[1] < 40 < 150 < sparks.at(0, 0, 0)[:2].min()


async def test_particles_are_hidden_by_walls_and_sorted_with_glass(harness, dark):
    def frame(opacity):
        return harness.render(jet(), Body(CUBE, (0, 0, 2), (0, 0, 255, opacity)), dark, time=5)

    assert hue((await frame(255)).at(0, 0, 0)) == "b"
    assert (await frame(128)).at(0, 0, 0)[[0, 2]].min() > 90


async def test_particles_use_their_bodys_texture(harness, dark):
    image = harness.files.add("t.png", png([[BLUE]]))
    white = ((1, 1, 1, 1),) * 2
    assert column(await harness.render(jet(texture=image, colors=white), dark, time=5)) == ".bb."


async def test_all_emitters_share_one_call(harness):
    await harness.render(*(jet((n / 9, 0, -n), rate=5 + n) for n in range(60)), time=5)
    assert harness.renderer.draw_calls == 1


def test_live_particles_are_counted():
    steady = Emitter(rate=10, lifetime=2, since=1)
    assert [live_particles(steady, now)[2] for now in (0, 1.55, 1e7 + 0.05)] == [0, 6, 20]
    assert live_particles(Emitter(rate=1e300, lifetime=1e300), 1e300)[2] == MAX_PARTICLES


def test_particles_stay_where_a_moving_emitter_let_them_go():
    history = EmitterPath()
    for frame in range(300):
        path = history.follow(frame / 60, np.array([frame / 60, 0, 0]), np.array([0.0, 1, 0]), 2.0)
    assert path[[0, -1], 0, 0] == pytest.approx([299 / 60, 299 / 60 - 2])


def flare(at=(-1.5, 1, 0), **fields):
    return Body(Shape((), flare=Flare(**fields)), at, RED)


async def test_a_flare_glares_at_its_source_and_has_ghosts_across_the_centre(harness, dark):
    frame = await harness.render(flare(), dark)
    assert hue(frame.at(-1.5, 1, 0)) == "r"
    assert frame.at(1.05, -0.7, 0)[0] > frame.at(1.05, 1.2, 0)[0] + 40


@pytest.mark.parametrize("samples", [0, 4])
async def test_a_flare_is_hidden_by_what_is_in_front_but_not_by_its_own_lamp(
    harness, dark, samples
):
    async def glares(body, source):
        frame = await harness.render(source, body, dark, quality=Quality(samples, 0))
        return frame.pixels[..., 0].max() > 200

    screen, globe = Body(CUBE, (0, 0, 2), BLACK), Body(CUBE, color=BLACK)
    assert not await glares(screen, flare((0, 0, 0), radius=0.9))
    assert await glares(globe, flare((0, 0, 0), radius=0.9))
    assert await glares(screen, flare((1500, 1000, -5000)))
    assert not await glares(screen, flare((1, 0, 50)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("huge", [1e300, -1e300, 0.0])
async def test_extreme_effects_are_drawn_without_a_fault(harness, huge):
    pair, lasting = (huge, huge), abs(huge) or 1e-300
    shape = Shape(
        (Part("box", (1, 1, 1), repeat=pair, flow=pair, glow=huge, distances=pair),),
        light=Light("spot", huge, huge, pair, huge),
        flare=Flare(huge, huge),
        emitter=Emitter(lasting, lasting, -huge, None, pair, huge, huge, (huge,) * 3, huge, pair),
    )
    assert (await harness.render(Body(shape, (0, 0, -3)), time=1)).pixels.any()
