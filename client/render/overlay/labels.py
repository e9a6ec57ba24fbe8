"""This module places labels, such as users' names, above their bodies."""

import numpy as np

from oris.client.render.arrays import clamp
from oris.client.render.overlay import text
from oris.client.render.overlay.sprites import Sprite
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.scene import Scene
from oris.protocol.picture import Picture

MAX_LABELS = 48  # More would be unreadable, so only the nearest are shown.
_MAX_LABEL_LENGTH = 60


def label_sprites(picture: Picture, scene: Scene, camera: Camera, text_size: int) -> list[Sprite]:
    """Returns a sprite for each label in view, with the farthest first."""
    rows = np.fromiter(picture.labels, np.int64, len(picture.labels))
    pixels, depths = camera.project(clamp(picture.positions[rows]))
    # The view spans 0.5 each way. The margin is for a body whose head is in view but not its feet.
    near_view = (np.abs(pixels / camera.size - 0.5) < (0.6, 2.0)).all(axis=1)
    wanted = near_view & (depths > 0) & (rows != camera.hidden_row)
    rows = rows[wanted][np.argsort(depths[wanted])[:MAX_LABELS]][::-1]

    anchors = clamp(picture.positions[rows])
    anchors[:, 1] = np.maximum(anchors[:, 1], scene.top_heights(rows))
    sprites = []
    for row, (x, y), depth in zip(rows.tolist(), *camera.project(anchors), strict=True):
        label = picture.labels[row]
        if label and depth > 0:
            image = text.render_label(text.truncate(label, _MAX_LABEL_LENGTH), text_size)
            left, top = round(x - image.width / 2), round(y - image.height - text_size / 3)
            sprites.append(Sprite(image, left, top))
    return sprites
