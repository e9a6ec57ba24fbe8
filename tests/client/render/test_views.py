"""These tests cover framing, picking, labels and adaptive quality, which need no GL."""

import numpy as np
import pytest

from oris.client.render.overlay import text
from oris.client.render.overlay.labels import MAX_LABELS, label_sprites
from oris.client.render.quality import BEST, AdaptiveQuality
from oris.client.render.scene.framing import (
    BodyView,
    bound_viewpoint,
    orbit_from,
    overview,
    viewpoint_camera,
)
from oris.client.render.scene.picking import pick
from oris.client.render.scene.raycast import RayAccelerator
from oris.protocol.picture import Part, Shape, SpaceBounds
from tests.client.render.harness import (
    BALL,
    CUBE,
    SIZE,
    Body,
    FakeAssets,
    camera_at,
    picture_of,
    scene_of,
)

PERSON = Shape((Part("box", (0.5, 1.75, 0.3), position=(0, 0.875, 0)),))


@pytest.mark.parametrize("size", [(1280, 720), (500, 900)])
@pytest.mark.parametrize("spread", [(90, 0, 60), (90, 25, 90), (2, 70, 2), (0.01, 0.01, 0.01)])
async def test_the_overview_holds_everything_and_wastes_no_room(size, spread):
    places = np.random.default_rng(0).uniform(0, spread, (40, 3)) + np.array([300, 0, -50])
    scene = await scene_of(picture_of(*(Body(at=at, scale=max(spread) / 50) for at in places)))
    pixels, depths = overview(scene, size).camera(size).project(scene.hull_points())
    assert (depths > 0).all()
    assert ((pixels > 0) & (pixels < size)).all()
    assert (np.ptp(pixels, axis=0) / size).max() > 0.93


async def test_the_overview_holds_the_whole_space():
    scene = await scene_of(picture_of(Body(), space=SpaceBounds(80, 50, wrap=False)))
    pixels, _ = overview(scene, SIZE).camera(SIZE).project(np.array([(80, 0, -50), (80, 0, 0)]))
    assert ((pixels > 0) & (pixels < SIZE)).all()


async def test_an_empty_world_is_seen_from_above_the_ground():
    assert overview(await scene_of(picture_of()), SIZE).camera(SIZE).eye[1] > 1


async def test_a_body_view_is_from_behind_the_body_or_from_its_eyes():
    picture = picture_of(Body(PERSON, (10, 2, 0)))
    scene = await scene_of(picture)
    behind = BodyView(yaw=np.pi / 2).camera(picture, scene, 0, SIZE)
    assert behind.eye[0] > 13
    assert pick(scene, behind.ray((100, 100))).row == 0
    inside = BodyView(yaw=0, boom=0).camera(picture, scene, 0, SIZE)
    assert (inside.eye, inside.hidden_row) == (pytest.approx([10, 3.6, 0], abs=0.01), 0)


def test_a_ray_leads_back_to_its_pixel():
    camera = camera_at((1, 2, 3), yaw=0.7, pitch=-0.4)
    assert camera.project(camera.ray((31, 120)).at(9)[None])[0][0] == pytest.approx([31, 120])


async def test_the_nearest_body_is_picked_at_its_surface():
    scene = await scene_of(picture_of(Body(BALL, (0, 0, -4)), Body(CUBE, scale=2)))
    ray = camera_at().ray((100.3, 75.1))
    assert (pick(scene, ray).row, pick(scene, ray).distance) == (1, pytest.approx(4, abs=0.01))
    assert pick(scene, ray, ignored=1).row == 0
    assert pick(scene, camera_at().ray((5, 5))) is None


async def test_a_near_body_is_picked_by_its_faces_and_a_far_one_with_some_slack():
    pole = Shape((Part("box", (0.05, 2, 0.05)),))
    ray = camera_at().ray((100, 75))
    assert pick(await scene_of(picture_of(Body(pole, (0.5, 0, 0)))), ray) is None
    assert pick(await scene_of(picture_of(Body(pole, (0.5, 0, -90)))), ray).row == 0


async def test_a_label_sits_over_its_body_and_only_in_front_of_the_camera():
    picture = picture_of(Body(CUBE, (1, 0, 0), label="Ada"), Body(CUBE, (0, 0, 9), label="Behind"))
    ((image, left, top),) = label_sprites(picture, await scene_of(picture), camera_at(), 12)
    x, y = camera_at().project(np.array([(1, 0.5, 0)]))[0][0]
    assert left + image.width / 2 == pytest.approx(x, abs=1)
    assert y - 10 < top + image.height < y


async def test_only_the_nearest_labels_are_shown():
    picture = picture_of(*(Body(None, (0, 0, -n), label=str(n)) for n in range(200)))
    sprites = label_sprites(picture, await scene_of(picture), camera_at(), 12)
    assert len(sprites) == MAX_LABELS
    assert sprites[-1].image is text.render_label("0", 12)


def test_accented_and_cyrillic_letters_have_glyphs_of_their_own():
    letters = "eéèëЖШ"
    assert len({text.render_label(letter, 16).tobytes() for letter in letters}) == len(letters)


def test_with_no_system_font_the_bundled_one_has_them_too(monkeypatch):
    monkeypatch.setattr(text, "system_font", lambda: None)
    font = text.font.__wrapped__(16)
    assert len({bytes(font.getmask(letter)) for letter in "eéèëЖШ"}) == 6


def settle(adaptive, seconds):
    for _ in range(100):
        adaptive.record(seconds)
    return adaptive.quality


def test_quality_steps_down_for_slow_frames_and_back_up_for_quick_ones():
    adaptive = AdaptiveQuality("Some GPU")
    assert settle(adaptive, 1 / 60) == BEST
    slow = settle(adaptive, 1 / 8)
    assert slow.resolution < 1
    assert slow.shadow_size > 0
    assert settle(adaptive, 1.0).shadow_size == 0
    assert settle(adaptive, 1 / 500) == BEST


def test_a_hitch_does_not_lower_the_quality():
    adaptive = AdaptiveQuality("Some GPU")
    for seconds in [0.01] * 8 + [2.0]:
        adaptive.record(seconds)
    assert adaptive.quality == BEST


def test_a_software_gpu_starts_lower():
    assert AdaptiveQuality("llvmpipe (LLVM 15.0.6, 256 bits)").quality.samples == 0


async def test_a_wall_draws_the_camera_in_but_glass_and_small_things_do_not():
    async def behind(*others):
        picture = picture_of(Body(PERSON), *others)
        scene = await scene_of(picture)
        return (
            BodyView(yaw=0).avoiding_walls(picture, scene, 0).camera(picture, scene, 0, SIZE).eye[2]
        )

    wall, free = Shape((Part("box", (9, 9, 0.2)),)), await behind()
    assert 2 < await behind(Body(wall, (0, 0, 3))) < 2.8 < free
    assert await behind(Body(wall, (0, 0, 3), (255, 255, 255, 99))) == free
    assert await behind(Body(BALL, (0, 2.2, 3))) == free


def test_the_ray_accelerator_finds_what_testing_every_triangle_would():
    random = np.random.default_rng(0)
    triangles = (random.uniform(-5, 5, (900, 1, 3)) + random.normal(0, 0.5, (900, 3, 3))).astype(
        "f4"
    )
    accelerator, singles = (
        RayAccelerator(triangles),
        [RayAccelerator(each[None]) for each in triangles],
    )
    for origin, direction in [*random.normal(0, 2, (4, 2, 3)), np.array([(0, 0, 9), (0, 0, -1.0)])]:
        assert accelerator.distance(origin, direction) == min(
            each.distance(origin, direction) for each in singles
        )


async def test_a_viewpoint_is_seen_through_and_an_orbit_starts_from_it():
    files = FakeAssets()
    view = "Viewpoint { position 0 1 4 orientation 1 0 0 -.3 fieldOfView .5 }"
    shape = files.shape(f"Transform {{ rotation 0 1 0 1.5708 children {view} }}", scenery=True)
    scene = await scene_of(picture_of(Body(shape, (0, 0, 2)), Body()), files)
    camera = viewpoint_camera(bound_viewpoint(scene), scene, SIZE)
    assert (*camera.eye, camera.field_of_view) == pytest.approx((4, 1, 2, 0.5), abs=1e-4)
    assert camera.axes[2] == pytest.approx([-np.cos(0.3), -np.sin(0.3), 0], abs=1e-4)
    orbiting = orbit_from(camera).camera(SIZE)
    assert [*orbiting.eye, *orbiting.axes.flat] == pytest.approx([*camera.eye, *camera.axes.flat])
