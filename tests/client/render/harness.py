"""This module makes pictures for the renderer's tests, and has a harness that draws them."""

import hashlib
import io
import math
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image

from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.render.quality import Quality
from oris.client.render.renderer import Renderer
from oris.client.render.scene.camera import Camera, view_axes
from oris.protocol.picture import Asset, Part, Picture, Shape

SIZE = (200, 150)
QUICK = Quality(samples=0, shadow_size=512)
RED, GREEN, BLUE, WHITE = (255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255), (255,) * 4
CUBE = Shape((Part("box", (1, 1, 1)),))
BALL = Shape((Part("sphere", (0.5,)),))


@dataclass
class Body:
    shape: Shape | None = CUBE
    at: tuple = (0, 0, 0)
    color: tuple = WHITE
    yaw: float = 0.0
    scale: float = 1.0
    label: str | None = None
    serial: int | None = None
    name: str | None = None


def picture_of(*bodies, clock=0, time=None, **extras):
    shapes = {body.shape: abs(hash(body.shape)) % 2**31 + 1 for body in bodies if body.shape}
    rows = list(enumerate(bodies))
    return Picture(
        clock=clock,
        time=clock / 30 if time is None else time,
        serials=np.array([r + 1 if b.serial is None else b.serial for r, b in rows], np.int64),
        positions=np.array([body.at for body in bodies], float).reshape(-1, 3),
        orientations=np.array(
            [(0, math.sin(body.yaw / 2), 0, math.cos(body.yaw / 2)) for body in bodies]
        ).reshape(-1, 4),
        scales=np.array([body.scale for body in bodies], float),
        colors=np.array([body.color for body in bodies], np.uint8).reshape(-1, 4),
        shape_ids=np.array([shapes.get(body.shape, 0) for body in bodies], np.int64),
        names=[body.name or f"Body.{row + 1}" for row, body in rows],
        labels={row: body.label for row, body in rows if body.label},
        shapes={number: shape for shape, number in shapes.items()},
        **extras,
    )


def camera_at(eye=(0, 0, 5), yaw=0.0, pitch=0.0, size=SIZE):
    return Camera(np.array(eye, float), view_axes(yaw, pitch), math.radians(45), size, focus=5.0)


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.array(pixels, np.uint8)).save(file, "png")
    return file.getvalue()


class FakeAssets:
    """Stands in for a server's assets."""

    def __init__(self):
        self.by_hash = {}

    def add(self, name, data):
        sha256 = hashlib.sha256(data).hexdigest()
        self.by_hash[sha256] = data
        return Asset(name, ((name, sha256),))

    def shape(self, vrml, beside=None, **fields):
        """`beside` has the other files that the model names."""
        files = {"m.wrl": f"#VRML V2.0 utf8\n{vrml}".encode(), **(beside or {})}
        pairs = tuple(self.add(name, data).files[0] for name, data in files.items())
        return Shape((Part("model", model=Asset("m.wrl", pairs)),), **fields)

    async def fetch(self, asset):
        return {name: self.by_hash[sha256] for name, sha256 in asset.files}


async def scene_of(picture, files=None, camera=None):
    assets = AssetLoader((files or FakeAssets()).fetch)
    builder = SceneBuilder(assets)
    builder.build(picture)
    await assets.wait_until_loaded()
    return builder.build(picture, camera)


class RenderedImage:
    def __init__(self, pixels, camera):
        self.pixels, self.camera = pixels, camera

    def at(self, *point):
        """The colour where a point of the world is seen."""
        x, y = self.camera.project(np.array([point], float))[0][0].astype(int)
        return self.pixels[y, x]


class RenderHarness:
    def __init__(self, context):
        self.context = context
        self.renderer = Renderer(context)
        self.files = FakeAssets()

    async def render(self, *bodies, camera=None, quality=QUICK, sprites=(), **extras):
        camera = camera or camera_at()
        scene = await scene_of(picture_of(*bodies, **extras), self.files, camera)
        return self.draw(scene, camera, sprites, quality)

    def draw(self, scene, camera, sprites=(), quality=QUICK, highlight=None):
        target = self.context.framebuffer(self.context.renderbuffer(camera.size))
        self.renderer.draw(scene, camera, target, sprites, quality, highlight)
        assert self.context.error == "GL_NO_ERROR"
        pixels = np.frombuffer(target.read(), np.uint8).reshape(*camera.size[::-1], 3)
        return RenderedImage(pixels[::-1].astype(int), camera)


def hue(color):
    """The channel that clearly leads, if one does."""
    _, middle, high = np.argsort(color)
    return "rgb"[high] if color[high] - color[middle] > 60 else None


FROM_ABOVE = camera_at((0, 9, 0), pitch=-np.pi / 2)
SQUARE = """IndexedFaceSet {
    coord Coordinate { point [ -1 -1 0, 1 -1 0, 1 1 0, -1 1 0 ] } coordIndex [ 0 1 2 3 ] %s }"""


def near(color, tolerance=4):
    return pytest.approx(color, abs=tolerance)


def painted(material, geometry="Box {}"):
    return (
        f"Shape {{ appearance Appearance {{ material Material {{ {material} }} }}"
        f" geometry {geometry} }}"
    )
