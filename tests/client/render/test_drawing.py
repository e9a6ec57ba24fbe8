"""These tests draw pictures with real GL, and check single pixels."""

import gc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from oris.client.render.overlay.highlight import make_highlight
from oris.client.render.overlay.sprites import Sprite
from oris.client.render.quality import Quality
from oris.client.render.scene.framing import overview
from oris.client.render.scene.lighting import SUN
from oris.protocol.findings import Perception
from oris.protocol.picture import Ground, Part, Shape, SpaceBounds
from tests.client.render.harness import (
    BALL,
    BLUE,
    CUBE,
    FROM_ABOVE,
    GREEN,
    RED,
    SIZE,
    SQUARE,
    Body,
    camera_at,
    hue,
    near,
    painted,
    picture_of,
    png,
    scene_of,
)


async def test_an_empty_world_has_a_blue_sky_over_a_grey_ground(harness):
    frame = await harness.render(camera=camera_at((0, 2, 0)))
    sky, ground = frame.pixels[0, 100], frame.pixels[-1, 90]
    assert sky[2] > sky[0] + 60
    assert np.ptp(ground) < 25


async def test_bodies_are_drawn_in_their_places_and_colours(harness):
    frame = await harness.render(Body(CUBE, (-1.5, 0, 0), RED), Body(BALL, (1.5, 1, 0), GREEN))
    assert [hue(frame.at(*point)) for point in [(-1.5, 0, 0), (1.5, 1, 0)]] == ["r", "g"]
    assert hue(frame.at(1.5, -0.2, 0)) is None


async def test_parts_turn_and_scale_with_their_body_and_may_keep_their_own_colour(harness):
    nose = Part("sphere", (0.2,), position=(0, 0, -0.8), color=(0, 0, 1, 1))
    shape = Shape((Part("box", (0.4, 0.4, 0.4)), nose))
    frame = await harness.render(Body(shape, color=RED, yaw=np.pi / 2, scale=2))
    assert (hue(frame.at(0, 0, 0)), hue(frame.at(-1.6, 0, 0))) == ("r", "b")


async def test_free_rows_and_shapeless_bodies_are_not_drawn(harness):
    frame = await harness.render(Body(serial=0), Body(None), camera=camera_at((0, 1, 5)))
    empty = await harness.render(camera=camera_at((0, 1, 5)))
    assert np.array_equal(frame.pixels, empty.pixels)


async def test_the_side_towards_the_sun_is_brighter(harness):
    frame = await harness.render(Body(BALL, scale=3))
    assert frame.at(*SUN * 1.5).sum() > frame.at(0.9, -0.9, 0.8).sum() + 150


async def test_a_shadow_falls_away_from_the_sun(harness):
    ball = Body(BALL, (0, 2, 0))
    x, _, z = -SUN * 2 / SUN[1]
    frame = await harness.render(ball, camera=FROM_ABOVE)
    plain = await harness.render(ball, camera=FROM_ABOVE, quality=Quality(0, shadow_size=0))
    assert frame.at(x, 0, z).sum() < plain.at(x, 0, z).sum() - 80
    assert frame.at(-x, 0, -z) == near(plain.at(-x, 0, -z))


async def test_a_lit_face_does_not_shadow_itself(harness):
    slab = Body(Shape((Part("box", (12, 0.2, 12)),)))
    frame = await harness.render(slab, camera=FROM_ABOVE)
    plain = await harness.render(slab, camera=FROM_ABOVE, quality=Quality(0, shadow_size=0))
    assert np.abs(frame.pixels - plain.pixels).max() <= 2


async def test_light_is_multiplied_in_linear_terms(harness):
    async def shade(level):
        shape = harness.files.shape(painted(f"diffuseColor {level} {level} {level}"))
        srgb = (await harness.render(Body(shape))).at(0, 0, 1) / 255
        return ((srgb + 0.055) / 1.055) ** 2.4

    # Mid grey in sRGB reflects 4.2 times as much as quarter grey.
    assert await shade(0.5) / await shade(0.25) == pytest.approx([4.2] * 3, rel=0.06)


async def test_a_glowing_colour_comes_out_as_it_went_in(harness):
    shape = harness.files.shape(painted("diffuseColor 0 0 0 emissiveColor .2 .4 .8"))
    assert (await harness.render(Body(shape))).at(0, 0, 1) == near((51, 102, 204))


async def test_a_body_tints_its_model(harness):
    shape = harness.files.shape(painted("diffuseColor 1 1 0"))
    assert hue((await harness.render(Body(shape, color=(0, 255, 255, 255)))).at(0, 0, 1)) == "g"


async def test_a_texture_is_the_right_way_up(harness):
    image = harness.files.add("t.png", png([[RED[:3]] * 8] * 4 + [[BLUE[:3]] * 8] * 4))
    frame = await harness.render(Body(Shape(CUBE.parts, texture=image), scale=2))
    assert (hue(frame.at(0, 0.5, 1)), hue(frame.at(0, -0.5, 1))) == ("r", "b")


async def test_holes_in_a_texture_show_what_is_behind(harness):
    image = harness.files.add("t.png", png([[RED] * 8] * 4 + [[(0, 0, 0, 0)] * 8] * 4))
    screen = Body(Shape((Part("box", (2, 2, 0), texture=image),)))
    frame = await harness.render(screen, Body(CUBE, (0, 0, -3), GREEN, scale=3))
    assert (hue(frame.at(0, 0.5, 0)), hue(frame.at(0, -0.5, 0))) == ("r", "g")


@pytest.mark.parametrize("order", [1, -1])
async def test_transparent_bodies_blend_from_back_to_front(harness, order):
    bodies = [
        Body(CUBE, (0, 0, 2), (255, 0, 0, 128)),
        Body(CUBE, (0, 0, 0), (0, 255, 0, 128)),
        Body(CUBE, (0, 0, -2), BLUE),
    ]
    red, green, blue = (await harness.render(*bodies[::order])).at(0, 0, 2.5)
    assert red > green * 1.3 > 50
    assert blue > 35


async def test_mirroring_keeps_a_model_lit_and_right_side_out(harness):
    box = painted("diffuseColor 1 .5 0")
    plain = await harness.render(Body(harness.files.shape(box)))
    in_model = Body(harness.files.shape(f"Transform {{ scale -1 1 1 children {box} }}"))
    in_body = Body(harness.files.shape(box), scale=-1)
    for body in in_model, in_body:
        assert (await harness.render(body)).at(0, 0, 1) == near(plain.at(0, 0, 1))


async def test_only_a_double_sided_face_is_seen_from_behind(harness):
    async def back(solid):
        shape = harness.files.shape(painted("diffuseColor 1 0 0", SQUARE % f"solid {solid}"))
        return hue((await harness.render(Body(shape, yaw=np.pi))).at(0, 0.5, 0))

    assert (await back("FALSE"), await back("TRUE")) == ("r", None)


async def test_a_mesh_part_may_be_concave(harness):
    points = ((-1, -1, 0), (1, -1, 0), (1, 1, 0), (0, -0.5, 0), (-1, 1, 0))
    shape = Shape((Part("mesh", points=points, faces=((0, 1, 2, 3, 4),)),))
    frame = await harness.render(Body(shape, color=RED))
    assert (hue(frame.at(0.8, 0, 0)), hue(frame.at(0, 0.2, 0))) == ("r", None)


async def test_lines_and_points_are_drawn_in_their_own_colour(harness):
    ends = "coord Coordinate { point [ -1 0 0, 1 1 0 ] }"
    line = painted("emissiveColor 1 0 0", f"IndexedLineSet {{ {ends} coordIndex [ 0 1 ] }}")
    dots = painted("emissiveColor 0 1 0", f"PointSet {{ {ends} }}")
    frame = await harness.render(
        Body(harness.files.shape(line)), Body(harness.files.shape(dots), (0, -1, 0))
    )
    assert (np.abs(frame.pixels - RED[:3]).max(axis=2) < 8).sum() > 60
    assert (np.abs(frame.pixels - GREEN[:3]).max(axis=2) < 8).sum() >= 2


async def test_a_models_sky_replaces_the_default_and_colours_the_ground(harness):
    shape = harness.files.shape(
        "Background { skyColor .8 .2 .2 groundColor [ 0 .6 0, 0 .6 0 ] groundAngle 1.57 }"
    )
    frame = await harness.render(Body(shape), camera=camera_at((0, 2, 0)))
    assert frame.pixels[5, 100] == near((204, 51, 51))
    assert hue(frame.pixels[-1, 100]) == "g"


async def test_distant_things_fade_into_the_haze(harness):
    black = (0, 0, 0, 255)
    frame = await harness.render(
        Body(CUBE, (-1, 0, 0), black), Body(CUBE, (90, 0, -400), black, 0, 60)
    )
    assert frame.at(90, 15, -370).sum() > frame.at(-1, 0, 0.5).sum() + 60


async def test_a_grounds_cells_cover_their_squares_and_follow_its_levels(harness):
    levels = np.zeros((3, 2), np.uint8)
    levels[2, 1] = 255
    ground = Ground(1, levels, low=(0, 0, 1, 1), high=(1, 0, 0, 1))
    frame = await harness.render(camera=FROM_ABOVE, grounds=(ground,))
    places = (1.1, 0, -2.1), (0.9, 0, -2.5), (1.5, 0, -1.9), (2.2, 0, -2.5)
    assert [hue(frame.at(*place)) for place in places] == ["r", "b", "b", None]

    later = await harness.render(camera=FROM_ABOVE, grounds=(replace(ground, levels=~levels),))
    assert [hue(later.at(*place)) for place in places] == ["b", "r", "r", None]


async def test_a_ground_covers_a_floor_at_its_height_but_not_what_stands_on_it(harness):
    ground = Ground(2, np.zeros((4, 4), np.uint8), low=(0, 0, 1, 1), high=(0, 0, 1, 1))
    floor = Body(Shape((Part("box", (20, 1, 20)),)), (0, -0.5, 0), GREEN)
    coin = Body(Shape((Part("cylinder", (0.5, 0.05)),)), (1, 0.025, -1), RED)
    frame = await harness.render(floor, coin, camera=FROM_ABOVE, grounds=(ground,))
    assert [hue(frame.at(x, 0, -1)) for x in (-1, 1, 3)] == ["g", "r", "b"]


async def test_anti_aliasing_blends_edges(harness):
    async def shades(samples):
        square = harness.files.shape(painted("diffuseColor 0 0 0", SQUARE % ""))
        sky = harness.files.shape("Background { skyColor 1 1 1 }")
        bodies = Body(square, (0, 1.2, 0), yaw=1.0), Body(sky)
        upper = (await harness.render(*bodies, quality=Quality(samples, 0))).pixels[:70, :, 0]
        return ((upper > 40) & (upper < 215)).sum()

    assert await shades(0) == 0
    assert await shades(4) > 15


async def test_a_lower_resolution_shows_the_same_view(harness):
    bodies = Body(CUBE, (-1, 1, 0), RED), Body(BALL, (1, 0, 0), GREEN)
    full = await harness.render(*bodies)
    half = await harness.render(*bodies, quality=Quality(0, 512, resolution=0.5))
    assert np.abs(full.pixels - half.pixels).mean() < 4


async def test_a_camera_does_not_see_the_body_that_it_is_in(harness):
    frame = await harness.render(Body(color=RED), camera=replace(camera_at(), hidden_row=0))
    assert hue(frame.at(0, 0, 0)) is None


async def test_draw_calls_do_not_grow_with_bodies_even_if_all_differ_in_size(harness):
    tree = harness.files.shape(
        " ".join(painted(f"diffuseColor {shade / 9} 1 0", "Box {}") for shade in range(9))
    )

    async def calls(count):
        boxes = [Body(Shape((Part("box", (1, 1, 1 + n / 99)),)), (0, 0, -n)) for n in range(count)]
        await harness.render(*boxes, *(Body(tree, (2, 0, -n)) for n in range(count)))
        return harness.renderer.draw_calls

    assert await calls(1) == await calls(300) == 4  # Two meshes, for the sun and for the eye.


async def test_extreme_poses_do_not_spoil_the_rest(harness):
    strays = Body(at=(1e300, 0, 0)), Body(at=(9, 0, 0), scale=1e-300), Body(scale=0)
    assert hue((await harness.render(Body(color=RED), *strays)).at(0, 0, 0.5)) == "r"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("huge", [1e300, -1e300, 1e-300])
async def test_extreme_shapes_and_spaces_are_drawn_without_a_fault(harness, huge):
    corners = ((0, 0, 0), (huge, 0, 0), (0, huge, 0))
    parts = (
        Part("box", (huge, 1, huge), position=(huge, 0, 0)),
        Part("mesh", points=corners, faces=((0, 1, 2),)),
        Part("mesh"),
    )
    bodies = Body(Shape(parts), (0, huge, 0), scale=huge, label="far"), Body(color=RED)
    space = SpaceBounds(abs(huge), abs(huge), wrap=True)
    scene = await scene_of(picture_of(*bodies, space=space))
    frame = await harness.render(*bodies, camera=overview(scene, SIZE).camera(SIZE), space=space)
    assert frame.pixels.any()


async def test_sprites_are_all_drawn_though_they_overflow_the_atlas(harness):
    colors = RED, GREEN, BLUE
    sprites = [Sprite(Image.new("RGBA", (1500, 1500), c), 60 * n, 0) for n, c in enumerate(colors)]
    frame = await harness.render(sprites=sprites)
    assert [hue(frame.pixels[70, x]) for x in (30, 90, 150)] == ["r", "g", "b"]


async def test_a_mesh_that_is_no_longer_used_leaves_the_gpu(harness):
    await harness.render(Body(harness.files.shape(painted("diffuseColor .1 .2 .3"))))
    gc.collect()
    assert sum(type(each).__name__ == "Buffer" for each in harness.context.objects) >= 3
    await harness.render()
    assert not any(type(each).__name__ == "Buffer" for each in harness.context.objects)


async def test_a_cone_of_perception_is_drawn_ahead_of_the_selected_body(harness):
    picture, camera = picture_of(Body(BALL, (-1.5, 0, 0), yaw=-np.pi / 2)), camera_at()
    highlight = make_highlight(picture, 0, Perception(aperture=1, range=3, flat=False), 1.0)
    scene = await scene_of(picture)
    plain, marked = (harness.draw(scene, camera, highlight=each) for each in (None, highlight))
    assert marked.at(0.7, 0.6, 0)[0] > plain.at(0.7, 0.6, 0)[0] + 5
    assert marked.at(-0.7, 1.5, 0) == near(plain.at(-0.7, 1.5, 0), 0)
