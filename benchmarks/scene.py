"""How long a large model takes to load, and what a frame of many bodies costs the client.

python benchmarks/scene.py [--model FILE] [--bodies N]
"""

import argparse
import asyncio
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import resources
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import moderngl
import numpy as np

from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.render.gl.context import gl_context
from oris.client.render.overlay.labels import label_sprites
from oris.client.render.playback import Playback
from oris.client.render.quality import Quality
from oris.client.render.renderer import Renderer
from oris.client.render.scene.framing import BodyView
from oris.protocol.picture import Asset, FieldSetting, Part, Picture, Shape
from oris.scene.loading import load_model_file

SIZE = (1280, 720)
FRAMES = 120
ARM = b"""#VRML V2.0 utf8
DEF Shoulder Transform { children [ Shape { geometry Box { size .2 1 .2 } }
  DEF Elbow Transform { translation 0 .5 0 children Shape { geometry Box { size .1 .1 1 } } } ] }
"""
WINDMILL = (
    ARM
    + b"""DEF Clock TimeSensor { loop TRUE }
DEF Turn OrientationInterpolator { key [ 0 .5 1 ] keyValue [ 0 1 0 0, 0 1 0 2, 0 1 0 0 ] }
ROUTE Clock.fraction_changed TO Turn.set_fraction ROUTE Turn.value_changed TO Elbow.rotation
"""
)


def write_model(path: Path, megabytes: float) -> None:
    """Writes VRML as exporters do: named parts, each a smooth mesh with keyframes to move it."""
    random, side = np.random.default_rng(0), 40
    u, v = np.divmod(np.arange(side * side), side)
    cells = np.flatnonzero((u < side - 1) & (v < side - 1))[:, None]  # Each square's first corner.
    faces = np.concatenate([cells + np.array([0, 1, side]), cells + np.array([1, side + 1, side])])
    index = "\n".join(f"{a}, {b}, {c}, -1," for a, b, c in faces.tolist())
    keys = " ".join(f"{key:.5f}" for key in np.linspace(0, 1, 1000))

    def rows(values: np.ndarray) -> str:
        return ",\n".join(" ".join(f"{each:.5f}" for each in row) for row in values.tolist())

    with path.open("w") as file:
        file.write("#VRML V2.0 utf8\nDEF Clock TimeSensor { loop TRUE }\n")
        part = 0
        while file.tell() < megabytes * 1e6:
            points = np.column_stack([u, random.random(side * side), v])
            file.write(f"""DEF Part{part} Transform {{ translation {part} 0 0 children Shape {{
appearance Appearance {{ material Material {{ diffuseColor {rows(random.random((1, 3)))} }} }}
geometry IndexedFaceSet {{ creaseAngle 1 coord Coordinate {{ point [ {rows(points)} ] }}
coordIndex [ {index} ] }} }} }}
DEF Turn{part} OrientationInterpolator {{ key [ {keys} ]
keyValue [ {rows(random.random((1000, 4)))} ] }}
ROUTE Clock.fraction_changed TO Turn{part}.set_fraction
ROUTE Turn{part}.value_changed TO Part{part}.rotation\n""")
            part += 1


def load_seconds(path: Path, runs: int) -> float:
    def once() -> float:
        started = time.process_time()
        load_model_file(path)
        return time.process_time() - started

    return min(once() for _ in range(runs))


def measure_loading(model: Path | None) -> None:
    if model is not None:
        print(f"load {model.name}: {load_seconds(model, 3):.2f} s of CPU")
    with tempfile.TemporaryDirectory() as folder:
        path, seconds = Path(folder) / "large.wrl", []
        for megabytes, runs in (12, 3), (120, 1):
            write_model(path, megabytes)
            seconds.append(load_seconds(path, runs))
            print(f"load {megabytes} MB: {seconds[-1]:.2f} s of CPU")
    print(f"ten times the size takes {seconds[1] / seconds[0]:.1f} times as long")


async def fetch(asset: Asset) -> dict[str, bytes]:
    own = {"arm.wrl": ARM, "windmill.wrl": WINDMILL}.get(asset.entry)
    return {
        asset.entry: own or (resources.files("oris.assets") / "vrml" / asset.entry).read_bytes()
    }


def modelled(name: str) -> Shape:
    return Shape((Part("model", model=Asset(name, ())),))


def crowd(count: int, shapes: list[Shape], posed: int = 0) -> Iterator[Picture]:
    """Yields pictures of bodies that walk in circles. The first `posed` also move two joints."""
    random = np.random.default_rng(0)
    homes = random.uniform(-1, 1, (count, 3)) * (math.sqrt(count), 0, math.sqrt(count))
    phases, colors = random.uniform(0, math.tau, count), random.integers(99, 256, (count, 4))
    colors[:, 3] = 255
    serials, names = np.arange(1, count + 1), [f"Body.{n}" for n in range(count)]
    plain = dict(enumerate(shapes, start=1))
    for clock in range(FRAMES):
        angles, zeros, shape_ids = phases + clock / 30, np.zeros(count), serials % len(shapes) + 1
        shape_ids[:posed] = len(shapes) + 1 + clock * posed + np.arange(posed)
        poses = {int(shape_ids[row]): bent(shapes[0], float(angles[row])) for row in range(posed)}
        yield Picture(
            clock=clock,
            time=clock / 30,
            serials=serials,
            positions=homes + np.column_stack([np.cos(angles), zeros, np.sin(angles)]),
            orientations=np.column_stack([zeros, np.sin(angles / 2), zeros, np.cos(angles / 2)]),
            scales=np.ones(count),
            colors=colors.astype(np.uint8),
            shape_ids=shape_ids,
            names=names,
            labels={0: "guest"},
            shapes=plain | poses if posed else plain,
        )


def bent(shape: Shape, angle: float) -> Shape:
    joints = ("Shoulder", "Elbow")
    settings = tuple(FieldSetting(0, name, "rotation", 0.0, (0, 1, 0, angle)) for name in joints)
    return Shape(shape.parts, settings=settings)


@contextmanager
def without_drawing() -> Iterator[None]:
    """Skips the draw calls, which would swamp a software GPU. Buffers are still filled."""

    def nothing(*arguments: Any, **options: Any) -> None:
        return None

    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(moderngl.VertexArray, "render", nothing))
        stack.enter_context(mock.patch.object(moderngl.Framebuffer, "clear", nothing))
        yield


async def frame_cost(
    context: moderngl.Context, pictures: Iterator[Picture], drawn: bool
) -> tuple[float, int]:
    """Returns the median ms and the draw calls of a frame, at two frames for each update."""
    assets = AssetLoader(fetch)
    builder, playback, renderer = SceneBuilder(assets), Playback(), Renderer(context)
    target, known = context.framebuffer(context.renderbuffer(SIZE)), [next(pictures)]
    builder.build(known[0])
    await assets.wait_until_loaded()
    camera, costs, now = None, [], time.perf_counter if drawn else time.thread_time
    for newest in pictures:
        known, started = [*known[-7:], newest], now()
        for _ in range(2):
            picture = playback.advance(known, 1 / 60)
            scene = builder.build(picture, camera)
            camera = BodyView(0.0).avoiding_walls(picture, scene, 0).camera(picture, scene, 0, SIZE)
            renderer.draw(
                scene, camera, target, label_sprites(picture, scene, camera, 13), Quality(0, 2048)
            )
            context.finish()
        costs.append((now() - started) / 2)
    return median(costs) * 1000, renderer.draw_calls


async def measure_frames(bodies: int, drawn: bool) -> None:
    balls = [Shape((Part("sphere", (0.2 + n / 500,)),)) for n in range(100)]
    crowds: dict[str, Callable[[int], Iterator[Picture]]] = {
        "sheep": lambda count: crowd(count, [modelled("sheep.wrl")]),
        "balls of 100 sizes": lambda count: crowd(count, balls),
        "animated models": lambda count: crowd(count, [modelled("windmill.wrl")]),
        "arms, 100 of them posed": lambda count: crowd(count, [modelled("arm.wrl")], posed=100),
    }
    with gl_context(headless=True) as context, nullcontext() if drawn else without_drawing():
        print(context.info["GL_RENDERER"])
        for name, make in crowds.items():
            for count in bodies // 10, bodies:
                milliseconds, calls = await frame_cost(context, make(count), drawn)
                print(f"{count:>7,} {name}: {milliseconds:.2f} ms a frame, {calls} draw calls")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a file to time besides those it writes")
    parser.add_argument("--bodies", type=int, default=10_000, help="at least 1,000")
    parser.add_argument("--only", choices=("loading", "frames"))
    parser.add_argument("--drawn", action="store_true", help="time whole frames, for a real GPU")
    options = parser.parse_args()
    if options.only != "frames":
        measure_loading(options.model)
    if options.only != "loading":
        asyncio.run(measure_frames(max(options.bodies, 1000), options.drawn))


if __name__ == "__main__":
    main()
