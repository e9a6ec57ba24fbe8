"""These tests draw lights, fog, skies, PBR materials and transparency with real GL."""

import base64
import json

import numpy as np
import pytest

from oris.client.render.scene.lighting import MAX_LIGHTS, SUN
from oris.client.render.scene.transparency import MAX_RUNS
from oris.protocol.picture import Light, Part, Shape
from tests.client.render.harness import (
    BALL,
    BLUE,
    CUBE,
    FROM_ABOVE,
    GREEN,
    RED,
    SQUARE,
    WHITE,
    Body,
    camera_at,
    hue,
    near,
    painted,
    png,
)

WALL = Body(Shape((Part("box", (20, 20, 1)),)), (0, 0, -1))
NIGHT = Body(Shape((), light=Light("directional", intensity=0, ambient=0)))
NO_HEADLIGHT = "NavigationInfo { headlight FALSE }"
PAINTED_WALL = f"Transform {{ translation 0 0 -1 children {painted('', 'Box { size 20 20 1 }')} }}"


def lamp(kind="point", at=(0, 0, 0.5), color=WHITE, yaw=0.0, **fields):
    return Body(Shape((), light=Light(kind, **fields)), at, color, yaw)


async def test_a_point_light_has_its_bodys_colour_and_fades_within_its_reach(harness):
    frame = await harness.render(
        WALL, NIGHT, lamp(at=(-1, 0, 0.5), color=RED, reach=3, intensity=2)
    )
    under, aside, beyond = (frame.at(x, 0, -0.5) for x in (-1, 0.5, 2.5))
    assert hue(under) == "r"
    assert under[0] > aside[0] + 60 > beyond[0] + 80
    assert beyond.max() < 45


async def test_a_spot_light_lights_its_cone(harness):
    frame = await harness.render(
        WALL, NIGHT, lamp("spot", (0, 0, 3.5), GREEN, beam=(0.2, 0.25), reach=30)
    )
    assert [hue(frame.at(x, 0, -0.5)) for x in (0, 0.7, 1.2)] == ["g", "g", None]


async def test_a_directional_light_takes_the_suns_place_and_casts_the_shadows(harness):
    post = Body(Shape((Part("box", (1, 1, 1)),)), (0, 0, 1))
    frame = await harness.render(WALL, post, lamp("directional", yaw=0.9, ambient=0.05))
    assert frame.at(-1.9, 0, -0.5).sum() < frame.at(1.9, 0, -0.5).sum() - 250


async def test_the_lights_nearest_the_view_are_kept(harness):
    distant = [lamp(at=(50 + n, 0, 0), reach=3) for n in range(3 * MAX_LIGHTS)]
    frame = await harness.render(WALL, NIGHT, *distant, lamp(color=BLUE, reach=5, intensity=2))
    assert hue(frame.at(0, 0, -0.5)) == "b"


async def test_a_part_glows_in_the_dark(harness):
    frame = await harness.render(NIGHT, Body(Shape((Part("box", (1, 1, 1), glow=1),)), color=GREEN))
    assert frame.at(0, 0, 0.5) == near(GREEN[:3])


async def test_a_files_lights_move_with_it_and_follow_their_fields(harness):
    lights = """PointLight { color 1 0 0 location -2 0 .5 attenuation 0 0 1 }
        PointLight { color 0 0 1 location 0 0 .5 on FALSE }
        Transform { translation 2 0 0 children
            SpotLight { color 0 1 0 location 0 0 2 cutOffAngle .3 } }"""
    scenery = harness.files.shape(PAINTED_WALL + NO_HEADLIGHT + lights, scenery=True)
    frame = await harness.render(Body(scenery, (0, 1, 0)))
    assert [hue(frame.at(x, 1, -0.5)) for x in (-2, 0.5, 2)] == ["r", None, "g"]
    assert frame.at(0.5, -1, -0.5).max() < 70


async def test_only_the_scenerys_directional_light_and_fog_are_the_worlds(harness):
    text = PAINTED_WALL + "DirectionalLight { color 1 0 0 } Fog { color 1 0 0 visibilityRange 7 }"
    frames = [
        await harness.render(Body(harness.files.shape(text, scenery=s))) for s in (True, False)
    ]
    assert [hue(each.at(0, 0, -0.5)) for each in frames] == ["r", None]


@pytest.mark.parametrize(("kind", "hidden"), [("LINEAR", 0.5), ("EXPONENTIAL", 1 - np.exp(-1))])
async def test_fog_thickens_as_the_standard_says(harness, kind, hidden):
    black = painted("diffuseColor 0 0 0", SQUARE % "")
    shape = harness.files.shape(
        f'{black} Fog {{ fogType "{kind}" visibilityRange 10 }}', scenery=True
    )
    assert (await harness.render(Body(shape))).at(0, 0, 0) == near([255 * hidden] * 3, 10)


@pytest.mark.parametrize(
    ("side", "yaw", "pitch"),
    [
        ("front", 0, 0),
        ("left", 1, 0),
        ("back", 2, 0),
        ("right", 3, 0),
        ("top", 0, 1),
        ("bottom", 0, -1),
    ],
)
async def test_each_side_of_a_panorama_is_upright_and_unmirrored(harness, side, yaw, pitch):
    clear = (0, 0, 0, 0)
    image = png([[RED] * 8 + [GREEN] * 8] * 8 + [[BLUE] * 8 + [clear] * 8] * 8)
    sky = harness.files.shape(f'Background {{ {side}Url "p.png" }}', {"p.png": image})
    frame = await harness.render(
        Body(sky), camera=camera_at((0, 1, 0), yaw * np.pi / 2, pitch * np.pi / 2)
    )
    assert [hue(frame.pixels[y, x]) for y in (20, 130) for x in (30, 170)] == ["r", "g", "b", None]


async def test_transparent_colours_are_blended_in_linear_light(harness):
    glass = harness.files.shape(painted("emissiveColor 1 1 1 transparency .5", SQUARE % ""))
    frame = await harness.render(NIGHT, Body(glass), Body(CUBE, (0, 0, -2), (0, 0, 0, 255)))
    assert frame.at(0, 0, 0) == near([188] * 3)


def pane(color, z):
    square = painted(f"diffuseColor 0 0 0 emissiveColor {color} transparency .5", SQUARE % "")
    return f"Transform {{ translation 0 0 {z} children {square} }}"


async def test_a_body_is_sorted_between_the_panes_of_another_model(harness):
    panes = Body(harness.files.shape(pane("1 0 0", 1) + pane("1 0 0", -1)))
    wall = Body(CUBE, (0, 0, -3), (0, 0, 0, 255))
    frame = await harness.render(NIGHT, panes, Body(harness.files.shape(pane("0 1 0", 0))), wall)
    # A half of red, a quarter of green, and an eighth of red.
    assert frame.at(0, 0, 1) == near([207, 137, 0], 8)


async def test_sorting_many_interleaved_materials_takes_a_bounded_number_of_calls(harness):
    looks = [harness.files.shape(pane(color, 0)) for color in ("1 0 0", "0 1 0")]
    frame = await harness.render(
        *(Body(looks[n % 2], (0, 0, -n / 50)) for n in range(500)),
        Body(BALL, (0, 0, 2), (0, 0, 255, 240)),
    )
    assert harness.renderer.draw_calls <= MAX_RUNS
    assert hue(frame.at(0, 0, 2.5)) == "b"


def gltf(harness, material, **images):
    """A square that faces +Z, as a body."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, -1), (1, 1), (-1, 1)], "f4")
    data = (
        np.insert(corners, 2, 0, axis=1).tobytes()
        + (corners * (0.5, -0.5) + 0.5).astype("f4").tobytes()
    )

    def uri(content):
        return "data:application/octet-stream;base64," + base64.b64encode(content).decode()

    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [
            {"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": 0}]}
        ],
        "buffers": [{"uri": uri(data), "byteLength": len(data)}],
        "bufferViews": [
            {"buffer": 0, "byteLength": 72},
            {"buffer": 0, "byteOffset": 72, "byteLength": 48},
        ],
        "accessors": [
            {"bufferView": n, "componentType": 5126, "count": 6, "type": kind}
            for n, kind in enumerate(("VEC3", "VEC2"))
        ],
        "materials": [material],
        "textures": [{"source": n} for n in range(len(images))],
        "images": [{"uri": uri(png(pixels))} for pixels in images.values()],
    }
    return Body(
        Shape((Part("model", model=harness.files.add("m.gltf", json.dumps(document).encode())),))
    )


def halves(left, right):
    return [[left] * 8 + [right] * 8]


MATTE = {"metallicFactor": 0, "baseColorFactor": [0.5, 0.5, 0.5, 1]}


async def test_smooth_metal_mirrors_the_sky_and_plastic_does_not(harness):
    sky = Body(harness.files.shape("Background { skyColor 0 1 0 }"))
    pbr = {"metallicRoughnessTexture": {"index": 0}}
    square = gltf(harness, {"pbrMetallicRoughness": pbr}, map=halves((0, 0, 255), (0, 255, 0)))
    frame = await harness.render(square, sky)
    assert (hue(frame.at(-0.5, 0, 0)), hue(frame.at(0.5, 0, 0))) == ("g", None)


async def test_a_smooth_surface_has_a_tighter_highlight(harness):
    async def contrast(roughness):
        pbr = {
            "metallicFactor": 0,
            "baseColorFactor": [0, 0, 0, 1],
            "roughnessFactor": roughness,
        }
        square = gltf(harness, {"pbrMetallicRoughness": pbr})
        frame = await harness.render(square, NIGHT, lamp(at=(0, 0, 2), reach=50))
        return frame.at(0, 0, 0)[0] - frame.at(0.9, 0, 0)[0]

    assert await contrast(0.3) > await contrast(0.9) + 100


@pytest.mark.parametrize("axis", [0, 1])
async def test_a_normal_map_tilts_towards_the_sun_or_away(harness, axis):
    tilts = np.array([[128, 128, 200]] * 2)
    tilts[:, axis] += np.array([100, -100]) * int(np.sign(SUN[axis]))
    material = {"pbrMetallicRoughness": MATTE, "normalTexture": {"index": 0}}
    frame = await harness.render(gltf(harness, material, map=halves(*tilts)))
    assert frame.at(-0.5, 0, 0).sum() > frame.at(0.5, 0, 0).sum() + 100


async def test_occlusion_darkens_and_an_emissive_map_glows(harness):
    material = {
        "pbrMetallicRoughness": MATTE,
        "occlusionTexture": {"index": 0},
        "emissiveTexture": {"index": 1},
        "emissiveFactor": [0.25, 0, 0],
        "extensions": {"KHR_materials_emissive_strength": {"emissiveStrength": 4}},
    }
    square = gltf(harness, material, shade=[[(0, 0, 0)]], glow=halves((255,) * 3, (0,) * 3))
    overcast = lamp("directional", intensity=0, ambient=0.8)
    frame = await harness.render(square, overcast)
    assert [*frame.at(-0.5, 0, 0), *frame.at(0.5, 0, 0)] == near([255, 0, 0, 0, 0, 0], 8)


async def test_lights_reach_the_default_ground(harness):
    frame = await harness.render(
        NIGHT, lamp(at=(0, 1, 0), color=RED, reach=4, intensity=3), camera=FROM_ABOVE
    )
    assert (hue(frame.at(0.3, 0, 0.3)), hue(frame.at(4.3, 0, 0.3))) == ("r", None)
