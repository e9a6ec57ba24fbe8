"""This module draws speech bubbles, and the status lines of the speech models."""

import textwrap
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from oris.client.render.arrays import clamp
from oris.client.render.overlay import text
from oris.client.render.overlay.sprites import Sprite
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.scene import Scene
from oris.protocol.events import Speech
from oris.protocol.picture import Picture, row_of

MAX_CAPTIONS = 12
_MIN_SECONDS, _LETTERS_PER_SECOND = 4.0, 14.0  # They set how long a bubble is shown.
_LETTERS_PER_LINE, _MAX_LINES = 36, 5
_BUBBLE_COLOR, _TEXT_COLOR = (250, 248, 240, 235), (24, 28, 36)
_BAR_COLOR, _TRACK_COLOR = (120, 200, 255), (90, 100, 115)
_BAR_STEPS = 50  # The progress bar moves in this many steps, so that its image can be cached.


@dataclass
class _Caption:
    text: str
    seconds_left: float


class Captions:
    """Captions are the speech bubbles above the latest speakers, one for each."""

    def __init__(self) -> None:
        self._shown: dict[str, _Caption] = {}  # The keys are speakers, with the latest last.

    def show(self, speech: Speech) -> None:
        words = speech.text[: 2 * _LETTERS_PER_LINE * _MAX_LINES]  # This amply fills a bubble.
        self._shown.pop(speech.speaker, None)
        if words.strip():
            seconds = max(_MIN_SECONDS, len(words) / _LETTERS_PER_SECOND)
            self._shown[speech.speaker] = _Caption(words, seconds)
        if len(self._shown) > MAX_CAPTIONS:
            del self._shown[next(iter(self._shown))]

    def advance(self, seconds: float) -> None:
        for caption in self._shown.values():
            caption.seconds_left -= seconds
        self._shown = {name: each for name, each in self._shown.items() if each.seconds_left > 0}

    def sprites(self, picture: Picture, scene: Scene, camera: Camera, size: int) -> list[Sprite]:
        """Returns a bubble above each speaker in view. `size` is the text's, in pixels."""
        rows = {name: row_of(picture, name) for name in self._shown}
        seen = {row: name for name, row in rows.items() if row not in (None, camera.hidden_row)}
        if not seen:
            return []
        chosen = np.array(list(seen))
        anchors = clamp(picture.positions[chosen])
        anchors[:, 1] = np.maximum(anchors[:, 1], scene.top_heights(chosen))
        sprites = []
        for (row, name), (x, y), depth in zip(seen.items(), *camera.project(anchors), strict=True):
            if depth > 0 and 0 <= x <= camera.size[0] and y <= camera.size[1]:
                image = _bubble(self._shown[name].text, size)
                lift = size * (2.2 if row in picture.labels else 0.3)  # It clears a name label.
                top = max(round(y - lift - image.height), 0)
                sprites.append(Sprite(image, round(x - image.width / 2), top))
        return sprites


@lru_cache(maxsize=2 * MAX_CAPTIONS)
def _bubble(words: str, size: int) -> Image.Image:
    words = text.printable_line(words)
    lines = textwrap.wrap(words, _LETTERS_PER_LINE, max_lines=_MAX_LINES) or [""]
    font, leading, tail = text.font(size), size * 1.3, size // 2
    width = round(max(map(font.getlength, lines)) + 1.4 * size)
    height = round(len(lines) * leading + 0.8 * size)
    image = Image.new("RGBA", (width, height + tail), _BUBBLE_COLOR)
    image.putalpha(_bubble_mask(width, height, tail, size * 0.6))
    for number, line in enumerate(lines):
        middle = width / 2, 0.4 * size + (number + 0.5) * leading
        ImageDraw.Draw(image).text(middle, line, _TEXT_COLOR, font, anchor="mm")
    return image


def _bubble_mask(width: int, height: int, tail: int, radius: float) -> Image.Image:
    """Returns a bubble's alpha mask, supersampled because Pillow does not antialias shapes."""
    scale, opacity = 3, _BUBBLE_COLOR[3]
    mask = Image.new("L", (width * scale, (height + tail) * scale))
    draw, x, y, side = ImageDraw.Draw(mask), mask.width / 2, height * scale - 1, tail * scale
    draw.rounded_rectangle((0, 0, mask.width - 1, y), radius * scale, opacity)
    draw.polygon([(x - side, y), (x + side, y), (x, y + side)], opacity)
    return mask.reduce(scale)


def status_image(words: str, fraction: float | None, size: int) -> Image.Image:
    """Returns a line of text, with a progress bar if `fraction` is given."""
    if fraction is None:
        return text.render_label(words, size)
    return _progress_image(words, round(fraction * _BAR_STEPS), size)


@lru_cache(maxsize=4)
def _progress_image(words: str, steps: int, size: int) -> Image.Image:
    label = text.render_label(words, size)
    image = text.rounded_background((label.width, label.height + size // 2), size * 0.45)
    draw, margin = ImageDraw.Draw(image), size * 0.55
    draw.text((label.width / 2, label.height / 2), words, text.WHITE, text.font(size), anchor="mm")
    for color, fraction in (_TRACK_COLOR, 1.0), (_BAR_COLOR, steps / _BAR_STEPS):
        right = margin + (label.width - 2 * margin) * fraction
        draw.line((margin, label.height, right, label.height), color, max(size // 4, 2))
    return image
