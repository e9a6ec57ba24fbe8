import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from oris.client.render.capture.screenshot import save_model_screenshot, save_screenshot
from oris.common.errors import OrisError
from oris.scene import geometry, transforms
from oris.scene.loading import load_model
from oris.scene.mesh import Material, ModelPiece
from oris.scene.model import Model
from tests.client.render.harness import BALL, GREEN, RED, SIZE, Body, FakeAssets, picture_of

RED_BOX = (
    "Shape { appearance Appearance { material Material { diffuseColor 1 0 0 } } geometry Box {} }"
)


def share(path, channel):
    """How much of the picture is plainly of one colour."""
    pixels = np.asarray(Image.open(path), int)
    return np.mean(pixels[..., channel] * 2 - pixels.sum(axis=2) > 60)


def user_of(files, *bodies, avatar=None):
    picture = picture_of(*bodies)
    return SimpleNamespace(picture=picture, fetch=files.fetch, avatar=avatar, agent=None)


async def test_a_spectator_sees_everything_once_it_has_loaded(tmp_path):
    files, path = FakeAssets(), tmp_path / "out.png"
    bodies = Body(files.shape(RED_BOX), (-5, 1, 0)), Body(BALL, (5, 1, 0), GREEN, scale=2)
    await save_screenshot(user_of(files, *bodies), path, SIZE)
    assert Image.open(path).size == SIZE
    assert share(path, 0) > 0.01
    assert share(path, 1) > 0.005


async def test_an_avatar_sees_what_it_faces(tmp_path):
    path = tmp_path / "out.png"
    ahead, behind = Body(BALL, (-9, 1, 0), RED, scale=4), Body(BALL, (19, 1, 0), GREEN, scale=4)
    avatar = Body(yaw=np.pi / 2, name="Avatar.1")
    await save_screenshot(
        user_of(FakeAssets(), ahead, behind, avatar, avatar="Avatar.1"), path, SIZE
    )
    assert share(path, 0) > 0.02
    assert share(path, 1) == 0


async def test_a_broken_asset_is_a_warning(tmp_path, caplog):
    files = FakeAssets()
    await save_screenshot(user_of(files, Body(files.shape("}"))), tmp_path / "out.png", SIZE)
    assert "cannot show m.wrl" in caplog.text
    assert (tmp_path / "out.png").exists()


@pytest.mark.parametrize("side", [1e-4, 1, 1e5])
def test_a_model_fills_the_frame_whatever_its_unit(tmp_path, side):
    place = transforms.translation((side * 9, side * 50, 0))
    model = Model([ModelPiece(geometry.box(side, side, side), Material(diffuse=(1, 0, 0)), place)])
    save_model_screenshot(model, tmp_path / "out.png", SIZE)
    assert share(tmp_path / "out.png", 0) > 0.4


@pytest.mark.parametrize(
    ("name", "cause"), [("missing/out.png", "No such file"), ("out.txt", "end its name with .png")]
)
def test_a_path_that_cannot_be_written_is_named(tmp_path, name, cause):
    with pytest.raises(OrisError, match=f"cannot write .*{name}.*{cause}"):
        save_model_screenshot(Model([]), tmp_path / name, SIZE)


def test_missing_gl_is_one_line_with_the_remedy(tmp_path):
    program = (
        "from pathlib import Path\n"
        "from oris.client.render.capture.screenshot import Model, OrisError\n"
        "from oris.client.render.capture.screenshot import save_model_screenshot\n"
        "try: save_model_screenshot(Model([]), Path('out.png'))\n"
        "except OrisError as error: print(error)"
    )
    environment = {**os.environ, "GLCONTEXT_LINUX_LIBEGL": str(tmp_path / "absent.so")}
    result = subprocess.run(
        [sys.executable, "-c", program], env=environment, cwd=tmp_path, capture_output=True
    )
    (line,) = result.stdout.decode().splitlines()
    assert line.startswith("cannot start OpenGL")
    assert line.endswith("apt install libegl1 libgl1")


def model_of(text):
    return load_model("m.wrl", lambda name: f"#VRML V2.0 utf8\n{text}".encode())


def test_a_models_own_fog_does_not_hide_it_from_an_overview(tmp_path):
    save_model_screenshot(
        model_of(RED_BOX + "Fog { visibilityRange 2 }"), tmp_path / "out.png", SIZE
    )
    assert share(tmp_path / "out.png", 0) > 0.3


def test_a_model_whose_viewpoint_has_z_up_is_stood_upright(tmp_path):
    mast = f"Transform {{ scale 1 1 9 children {RED_BOX} }}"
    view = "Viewpoint { position 0 -20 0 orientation 1 0 0 1.57 }"
    save_model_screenshot(model_of(mast + view), tmp_path / "out.png", SIZE)
    pixels = np.asarray(Image.open(tmp_path / "out.png"), int)
    tall, wide = np.ptp(np.nonzero(pixels[..., 0] - pixels[..., 1] > 100), axis=1)
    assert tall > 5 * wide


def test_a_size_beyond_the_gpu_is_refused(tmp_path):
    model = load_model("m.wrl", lambda name: b"#VRML V2.0 utf8\nShape { geometry Box { } }")
    with pytest.raises(OrisError, match="cannot draw a picture over"):
        save_model_screenshot(model, tmp_path / "m.png", (10**6, 10))
