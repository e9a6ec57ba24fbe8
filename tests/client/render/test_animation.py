"""These tests draw animated models with real GL, and check what moves."""

import io
from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as changed
from PIL import Image

from oris.client.render.playback import interpolate
from oris.protocol.picture import FieldSetting, Part, Shape
from tests.client.render.harness import (
    BLUE,
    GREEN,
    RED,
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

RED_BOX = painted("diffuseColor 1 0 0", "Box { size .6 .6 .6 }")
GREEN_BOX = painted("diffuseColor 0 1 0", "Box { size .6 .6 .6 }")
ARM = f"DEF Arm Transform {{ children Transform {{ translation 1.5 0 0 children {RED_BOX} }} }}"


def driven(kind, values, target, keys="0 1"):
    return f"""DEF Clock TimeSensor {{ cycleInterval 2 loop TRUE }}
        DEF Keys {kind}Interpolator {{ key [ {keys} ] keyValue [ {values} ] }}
        ROUTE Clock.fraction_changed TO Keys.set_fraction ROUTE Keys.value_changed TO {target}"""


def with_settings(shape, *settings):
    return changed(shape, settings=tuple(FieldSetting(0, *each) for each in settings))


def video():
    file, frames = io.BytesIO(), [Image.new("RGB", (4, 4), each[:3]) for each in (RED, GREEN, BLUE)]
    frames[0].save(file, "gif", save_all=True, append_images=frames[1:], duration=1000)
    return file.getvalue()


async def test_a_routed_transform_follows_world_time(harness):
    shape = harness.files.shape(ARM + driven("Orientation", "0 0 1 0, 0 0 1 3.14", "Arm.rotation"))
    start, later = [await harness.render(Body(shape), time=time) for time in (0, 1)]
    assert (hue(start.at(1.5, 0, 0)), hue(start.at(0, 1.5, 0))) == ("r", None)
    assert (hue(later.at(1.5, 0, 0)), hue(later.at(0, 1.5, 0))) == (None, "r")


async def test_a_joint_is_posed_in_one_body_and_not_in_another(harness):
    shape = harness.files.shape(ARM)
    raised = with_settings(shape, ("Arm", "rotation", 0, (0, 0, 1, np.pi / 2)))
    frame = await harness.render(Body(shape, (-1, -1, 0)), Body(raised, (-1, -1, 0)))
    assert [hue(frame.at(*point)) for point in [(0.5, -1, 0), (-1, 0.5, 0)]] == ["r", "r"]


async def test_a_transform_that_is_set_is_the_one_that_a_file_would_give(harness):
    fields = "center 1 0 0 scale 1 2 .5 scaleOrientation 0 0 1 .6 translation -1 0 0"
    written = harness.files.shape(f"Transform {{ {fields} rotation 1 1 0 1 children {RED_BOX} }}")
    named = harness.files.shape(f"DEF P Transform {{ {fields} children {RED_BOX} }}")
    posed = with_settings(named, ("P", "rotation", 0, (1, 1, 0, 1)))
    frames = [await harness.render(Body(each, scale=2, at=(2, 1, 0))) for each in (written, posed)]
    assert np.mean(np.abs(frames[0].pixels - frames[1].pixels) > 3) < 0.002


async def test_a_joint_is_interpolated_between_two_pictures(harness):
    shape = harness.files.shape(ARM)
    before, after = (
        picture_of(Body(with_settings(shape, ("Arm", "translation", 0, (0, y, 0))))) for y in (2, 6)
    )
    (arm,) = (await scene_of(interpolate(before, after, 0.25), harness.files)).batches
    assert arm.centres[:, 0] == pytest.approx([1.5, 3, 0])


async def test_settings_that_do_not_fit_the_model_are_passed_over(harness):
    strays = ("Leg", "rotation", 0, (0, 0, 1, 1)), ("Arm", "rotation", 0, (1,)), ("Arm", "x", 0, ())
    frame = await harness.render(Body(with_settings(harness.files.shape(ARM), *strays)))
    assert hue(frame.at(1.5, 0, 0)) == "r"


async def test_draw_calls_do_not_grow_with_bodies_even_if_each_has_its_own_pose(harness):
    shape = harness.files.shape(ARM + GREEN_BOX)

    async def calls(count):
        poses = (with_settings(shape, ("Arm", "rotation", 0, (0, 0, 1, n))) for n in range(count))
        await harness.render(*(Body(pose, (0, 0, -n)) for n, pose in enumerate(poses)))
        return harness.renderer.draw_calls

    assert await calls(1) == await calls(200) == 4


async def test_many_billboards_in_one_file_take_one_draw_call(harness):
    tree = "Transform { translation 0 0 -%d children Billboard { children USE Tree } }"
    trees = " ".join(tree % n for n in range(100))
    await harness.render(
        Body(harness.files.shape(f"Switch {{ choice DEF Tree {RED_BOX} }} {trees}"))
    )
    assert harness.renderer.draw_calls == 2


@pytest.mark.parametrize("axis", ["0 1 0", "0 0 0"])
async def test_a_billboard_faces_the_eye(harness, axis):
    sign = painted("emissiveColor 1 0 0 diffuseColor 0 0 0", SQUARE % "")
    body = Body(
        harness.files.shape(f"Billboard {{ axisOfRotation {axis} children {sign} }}"), yaw=2
    )
    from_the_side = await harness.render(body, camera=camera_at((-5, 0, 0), yaw=-np.pi / 2))
    assert [hue(from_the_side.at(0, 0.9, z)) for z in (-0.9, 0.9, 1.1)] == ["r", "r", None]
    from_above = await harness.render(body, camera=camera_at((0, 5, 0.1), pitch=-np.pi / 2))
    assert (hue(from_above.at(0.8, 0, 0.8)) == "r") == (axis == "0 0 0")


async def test_each_body_has_the_level_of_detail_for_its_distance(harness):
    shape = harness.files.shape(f"LOD {{ range 7 level [ {RED_BOX} {GREEN_BOX} ] }}")
    frame = await harness.render(Body(shape, (-1, 0, 0)), Body(shape, (1, 0, -4)))
    assert (hue(frame.at(-1, 0, 0)), hue(frame.at(1, 0, -4))) == ("r", "g")


async def test_a_part_shows_only_between_its_distances(harness):
    levels = (
        Part("box", (1, 1, 1), color=(1, 0, 0, 1), distances=(0, 7)),
        Part("box", (1, 1, 1), color=(0, 1, 0, 1), distances=(7, 12)),
    )
    places = (-1, 0, 0), (1, 0, -4), (0, 3, -9)
    frame = await harness.render(*(Body(Shape(levels), at) for at in places))
    assert [hue(frame.at(*at)) for at in places] == ["r", "g", None]


async def test_a_distant_ball_has_fewer_triangles_and_the_same_outline(harness):
    ball = Shape((Part("sphere", (1,), color=(1, 0, 0, 1), glow=1),))
    frame = await harness.render(Body(ball, (0, 1, -25)), Body(ball, (-1, 0, 2), scale=0.8))
    assert harness.renderer.draw_calls == 4  # Two levels, for the sun and for the eye.
    assert [hue(frame.at(x, 1, -25)) for x in (0.7, 1.3)] == ["r", None]


async def test_a_switch_follows_its_setting(harness):
    shape = harness.files.shape(
        f"DEF S Switch {{ whichChoice 0 choice [ {RED_BOX} {GREEN_BOX} ] }}"
    )
    shapes = shape, *(with_settings(shape, ("S", "whichChoice", 0, (n,))) for n in (1, -1))
    frame = await harness.render(*(Body(each, (n - 1, 0, 0)) for n, each in enumerate(shapes)))
    assert [hue(frame.at(x, 0, 0)) for x in (-1, 0, 1)] == ["r", "g", None]


@pytest.mark.parametrize("field", ["diffuseColor", "emissiveColor"])
async def test_a_materials_colour_is_animated(harness, field):
    box = painted("diffuseColor 0 0 0").replace("Material", "DEF M Material")
    shape = harness.files.shape(
        box + driven("Color", "1 0 0, 0 1 0, 0 1 0", f"M.{field}", "0 .5 1")
    )
    assert [hue((await harness.render(Body(shape), time=t)).at(0, 0, 1)) for t in (0, 1)] == [
        "r",
        "g",
    ]


async def test_a_material_fades_away(harness):
    box = painted("diffuseColor 1 0 0").replace("Material", "DEF M Material")
    bodies = (
        Body(harness.files.shape(box + driven("Scalar", "0 1", "M.transparency"))),
        Body(at=(0, 0, -3), color=GREEN),
    )
    assert [hue((await harness.render(*bodies, time=t)).at(0, 0, 1)) for t in (0, 1.95)] == [
        "r",
        "g",
    ]


async def test_points_are_morphed_and_lit_as_they_lie(harness):
    def square(points):
        coord = f"coord DEF C Coordinate {{ point [ {points} ] }}"
        return painted("diffuseColor 1 0 0", f"IndexedFaceSet {{ {coord} coordIndex [ 0 1 2 3 ] }}")

    flat, leaning = "-1 0 0, 0 0 0, 0 1 0, -1 1 0", "1 0 0, 2 0 0, 2 1 -1, 1 1 -1"
    keys = driven("Coordinate", f"{flat}, {leaning}, {flat}", "C.point", "0 .5 1")
    body = Body(harness.files.shape(square(flat) + keys))
    halfway, there = [await harness.render(body, time=time) for time in (0.5, 1)]
    assert [hue(halfway.at(x, 0.5, -0.25)) for x in (-0.5, 0.5, 1.5)] == [None, "r", None]
    written = await harness.render(Body(harness.files.shape(square(leaning))))
    assert there.at(1.5, 0.5, -0.5) == near(written.at(1.5, 0.5, -0.5))


async def test_normals_are_morphed(harness):
    normal = "normal DEF N Normal { vector 0 0 1 } normalPerVertex FALSE"
    keys = driven("Normal", "-1 1 1, 1 -1 .1, 1 -1 .1", "N.vector", "0 .5 1")
    body = Body(harness.files.shape(painted("", SQUARE % normal) + keys))
    sunny, shaded = [(await harness.render(body, time=time)).at(0, 0, 0).sum() for time in (0, 1)]
    assert sunny > shaded + 120


async def test_a_texture_transform_is_animated_as_a_file_would_give_it(harness):
    def square(fields):
        return f"""Shape {{ geometry {SQUARE % ""} appearance Appearance {{
            texture PixelTexture {{ image 2 2 3 0xff0000 0xff00 0xff 0 }}
            textureTransform DEF T TextureTransform {{
                center .1 .2 scale 2 1 translation .3 0 {fields} }} }} }}"""

    turning = harness.files.shape(square("") + driven("Scalar", "0 2", "T.rotation"))
    turned = await harness.render(Body(harness.files.shape(square("rotation 1"))))
    assert np.abs((await harness.render(Body(turning), time=1)).pixels - turned.pixels).max() <= 4


@pytest.mark.parametrize(
    ("fields", "hues"), [("loop TRUE", "rgbr"), ("loop TRUE speed -1", "bgrb"), ("", "rrrr")]
)
async def test_a_movie_texture_plays_by_world_time(harness, fields, hues):
    screen = f"""Shape {{ geometry Box {{ }}
        appearance Appearance {{ texture MovieTexture {{ url "f.gif" {fields} }} }} }}"""
    body = Body(harness.files.shape(screen, {"f.gif": video()}))
    assert [hue((await harness.render(body, time=t + 0.5)).at(0, 0, 1)) for t in range(4)] == [
        *hues
    ]


async def test_an_animated_image_plays_on_a_primitive(harness):
    body = Body(Shape((Part("box", (2, 2, 2), texture=harness.files.add("f.gif", video())),)))
    assert [hue((await harness.render(body, time=t + 0.5)).at(0, 0, 1)) for t in range(3)] == [
        *"rgb"
    ]


async def test_a_texture_repeats_and_flows(harness):
    stripes = harness.files.add("t.png", png([[RED[:3]] * 8 + [BLUE[:3]] * 8]))
    body = Body(Shape((Part("box", (4, 2, 0), texture=stripes, repeat=(2, 1), flow=(0.25, 0)),)))
    for time, hues in (0, "rbrb"), (2, "brbr"):
        frame = await harness.render(body, time=time)
        assert [hue(frame.at(x, 0, 0)) for x in (-1.5, -0.5, 0.5, 1.5)] == [*hues]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [0, 1e30, -1e300])
async def test_extreme_settings_do_not_spoil_the_rest(harness, size):
    inner = f"Billboard {{ children LOD {{ range 5 level [ {RED_BOX} {RED_BOX} ] }} }}"
    nest = harness.files.shape(
        f"DEF A Transform {{ children DEF B Transform {{ children {inner} }} }}"
    )
    wild = ((node, name, size, (size,) * 3) for node in "AB" for name in ("scale", "translation"))
    bodies = Body(with_settings(nest, *wild), (0, 0, -9)), Body(color=GREEN)
    assert (
        hue(
            (await harness.render(*bodies, camera=replace(camera_at(), hidden_row=0))).at(0, 0, 0.5)
        )
        == "g"
    )
