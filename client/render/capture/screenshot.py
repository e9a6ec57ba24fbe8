"""This module saves screenshots of worlds and of models, with no display."""

from pathlib import Path

from PIL import Image

from oris.client import User
from oris.client.render.arrays import Size
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.capture.offscreen import offscreen_renderer
from oris.client.render.preview import ModelPreview
from oris.common.errors import OrisError, cause_of
from oris.scene.model import Model


async def save_screenshot(user: User, path: Path, size: Size = (1280, 720)) -> None:
    """Saves what the user would see on joining, once its assets have loaded."""
    with offscreen_renderer(AssetLoader(user.fetch), size) as renderer:
        _save(await renderer.capture(user.picture, user.agent or user.avatar), path)


def save_model_screenshot(model: Model, path: Path, size: Size = (1280, 720)) -> None:
    """Saves a view of the whole model at time 0, standing on the default ground."""
    preview = ModelPreview(model)
    with offscreen_renderer(preview.assets, size, from_viewpoint=False) as renderer:
        _save(renderer.capture_loaded(preview.picture(0.0)), path)


def _save(image: Image.Image, path: Path) -> None:
    if Image.registered_extensions().get(path.suffix.lower()) not in Image.SAVE:
        raise OrisError(f"cannot write {path}: end its name with .png, .jpg or .webp")
    try:
        image.save(path)
    except (OSError, ValueError) as error:
        raise OrisError(f"cannot write {path} ({cause_of(error)}): choose another path") from error
