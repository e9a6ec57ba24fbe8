"""These tests compare whole rendered images with the stored ones in `reference/`.

After a change that is meant to alter how things look, write the images again, look at them, and
commit them:

    python -m tests.client.render.test_reference_images

The stored ones are drawn by Mesa's software renderer, and NVIDIA's driver matches them too. To
write them on a machine with a GPU, set LIBGL_ALWAYS_SOFTWARE=1.
"""

import asyncio
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from msgspec import structs
from PIL import Image, ImageChops, ImageFilter, ImageFont

from oris.client.render.gl.context import gl_context
from oris.client.render.overlay import text
from oris.client.render.overlay.highlight import make_highlight
from oris.client.render.overlay.labels import label_sprites
from oris.client.render.quality import Quality
from oris.protocol.findings import Perception
from oris.protocol.picture import Emitter, Flare, Ground, Light, Part, Shape
from oris.scene import fonts
from tests.client.render.harness import (
    BALL,
    BLUE,
    CUBE,
    GREEN,
    RED,
    WHITE,
    Body,
    RenderHarness,
    camera_at,
    painted,
    picture_of,
    png,
    scene_of,
)

REFERENCE = Path(__file__).with_name("reference")
CAMERA = camera_at((0, 2.6, 5.5), pitch=-0.3, size=(240, 160))
QUALITY = Quality(samples=4, shadow_size=2048)
# Rasterisers disagree about single pixels along edges, so both images are blurred first. They
# match if few pixels then differ by more than a few levels in any channel.
BLUR_RADIUS = 1.5
MAX_LEVELS = 20
MAX_PIXELS = 40
YELLOW = (255, 200, 60, 255)


def models(files):
    """Primitives, a texture and a VRML model, in the sun and under a red lamp."""
    checks = files.add("t.png", png(np.kron([[[40], [230]], [[230], [40]]], np.ones((8, 8, 3)))))
    crown = painted("diffuseColor .1 .6 .2", "Cone { bottomRadius .7 height 1.6 }")
    trunk = painted("diffuseColor .5 .3 .1", "Cylinder { radius .15 height 1 }")
    tree = files.shape(f"{trunk} Transform {{ translation 0 1.2 0 children {crown} }}")
    return picture_of(
        Body(Shape(CUBE.parts, texture=checks), (-1.9, 0.5, 0.5), yaw=0.5),
        Body(BALL, (0, 0.9, 1), YELLOW, scale=1.2),
        Body(tree, (1.7, 0.5, 0)),
        Body(Shape((), light=Light("point", intensity=3, reach=2.5)), (1.6, 0.5, 1.6), RED),
    )


def transparency(files):
    """Three overlapping panes in front of a ball."""
    pane = Shape((Part("box", (1.8, 1.8, 0.05)),))
    return picture_of(
        Body(pane, (0, 0.9, 0.6), (*GREEN[:3], 120)),
        Body(pane, (-0.9, 0.9, 1.4), (*RED[:3], 120)),
        Body(pane, (0.9, 0.9, -0.2), (*BLUE[:3], 120)),
        Body(BALL, (0, 1, -1.5), WHITE, scale=2),
    )


def effects(files):
    """Sparks, smoke and a lens flare, at night."""
    fading = ((1.0, 0.7, 0.2, 1.0), (1.0, 0.1, 0.0, 0.3))
    sparks = Emitter(150, 1.2, speeds=(3, 4), gravity=(0, -5, 0), colors=fading, glow=True)
    smoke = Emitter(20, 2, speeds=(0.8, 1.2), sizes=(0.3, 0.9))
    return picture_of(
        Body(files.shape("Background { skyColor .05 .07 .2 }")),
        Body(Shape((), emitter=sparks), (0, 0, 0.5)),
        Body(Shape((), emitter=smoke), (2.2, 0, 0)),
        Body(Shape((), flare=Flare()), (-2, 2.3, 0), YELLOW),
        time=10,
    )


def layer_and_labels(files):
    """Two labelled bodies on a layer. The first is selected."""
    levels = (np.indices((4, 4)).sum(axis=0) * 42).astype(np.uint8)
    return picture_of(
        Body(CUBE, (-1.3, 0.5, 1), WHITE, yaw=0.4, label="Ada"),
        Body(BALL, (1.5, 0.5, -1), RED, label="Sheep 7"),
        grounds=(Ground(1, levels, low=(0.1, 0.3, 0.8, 1), high=(0.9, 0.9, 0.2, 1)),),
    )


PICTURES = models, transparency, effects, layer_and_labels


@contextmanager
def bundled_font():
    """Keeps the machine's own fonts and text shaping assets out of the images."""
    font = ImageFont.truetype(fonts.bundled_font("sans"), 13, layout_engine=ImageFont.Layout.BASIC)
    font.set_variation_by_name("Medium")
    with (
        mock.patch.object(text, "font", return_value=font),
        mock.patch.object(text, "render_label", text.render_label.__wrapped__),
    ):
        yield


async def render(harness, picture, quality=QUALITY):
    scene = await scene_of(picture, harness.files, CAMERA)
    with bundled_font():
        labels = label_sprites(picture, scene, CAMERA, 13)
    perception = Perception(range=2.5, aperture=1.2, flat=True)
    highlight = make_highlight(picture, 0, perception, 1.0) if picture.labels else None
    pixels = harness.draw(scene, CAMERA, labels, quality, highlight).pixels
    return Image.fromarray(pixels.astype(np.uint8))


def reference(make_picture):
    with Image.open(REFERENCE / f"{make_picture.__name__}.png") as image:
        return image.convert("RGB")


def count_differences(first, second):
    blurred = (each.filter(ImageFilter.GaussianBlur(BLUR_RADIUS)) for each in (first, second))
    return int((np.asarray(ImageChops.difference(*blurred)).max(axis=2) > MAX_LEVELS).sum())


@pytest.mark.parametrize("make_picture", PICTURES)
async def test_the_image_matches_its_reference(harness, make_picture, tmp_path):
    expected, actual = reference(make_picture), await render(harness, make_picture(harness.files))
    if (count := count_differences(expected, actual)) > MAX_PIXELS:
        path = tmp_path / f"{make_picture.__name__}.png"
        Image.fromarray(
            np.hstack([expected, actual, ImageChops.difference(expected, actual)])
        ).save(path)
        pytest.fail(f"{count} pixels differ: {path} shows expected, actual and their difference")


def without(field):
    def remove(picture):
        shapes = {
            key: structs.replace(each, **{field: None}) for key, each in picture.shapes.items()
        }
        return replace(picture, shapes=shapes)

    return remove


@pytest.mark.parametrize(
    ("make_picture", "spoil"),
    [
        (models, without("light")),
        (models, without("texture")),
        (effects, without("flare")),
        (effects, without("emitter")),
        (transparency, lambda each: replace(each, colors=each.colors | np.uint8([0, 0, 0, 255]))),
        (layer_and_labels, lambda each: replace(each, grounds=())),
        (layer_and_labels, lambda each: replace(each, labels={0: "Ada"})),
    ],
    ids=["light", "texture", "flare", "particles", "transparency", "layer", "label"],
)
async def test_the_tolerance_does_not_hide_a_missing_feature(harness, make_picture, spoil):
    spoilt = await render(harness, spoil(make_picture(harness.files)))
    assert count_differences(reference(make_picture), spoilt) > 10 * MAX_PIXELS


async def test_the_tolerance_does_not_hide_missing_shadows(harness):
    spoilt = await render(harness, models(harness.files), replace(QUALITY, shadow_size=0))
    assert count_differences(reference(models), spoilt) > 10 * MAX_PIXELS


async def write_references():
    with gl_context(headless=True) as context:
        harness = RenderHarness(context)
        for make_picture in PICTURES:
            image = await render(harness, make_picture(harness.files))
            image.save(REFERENCE / f"{make_picture.__name__}.png", optimize=True)


if __name__ == "__main__":
    asyncio.run(write_references())
