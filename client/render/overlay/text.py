"""This module renders lines of text as small images, with Pillow."""

import unicodedata
from contextlib import suppress
from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

from oris.scene.fonts import bundled_font

Font = ImageFont.FreeTypeFont
TextColor = tuple[int, int, int]

WHITE: TextColor = (255, 255, 255)
BACKGROUND_COLOR = (16, 22, 32, 165)

# Pillow looks for these in the system's font folders. They cover more scripts than oris's font.
_FONT_FILES = "DejaVuSans.ttf", "NotoSans-Regular.ttf", "segoeui.ttf", "Arial.ttf", "Helvetica.ttc"


@cache
def system_font() -> Font | None:
    for name in _FONT_FILES:
        with suppress(OSError):
            return ImageFont.truetype(name)
    return None


@cache
def font(size: int) -> Font:
    if (face := system_font()) is not None:
        return face.font_variant(size=size)
    face = ImageFont.truetype(bundled_font("sans"), size)
    face.set_variation_by_name("Medium")
    return face


def printable_line(text: str) -> str:
    """Returns the text with spaces for unprintable characters, and with accents composed."""
    line = "".join(each if each.isprintable() else " " for each in text)
    return unicodedata.normalize("NFC", line)


def truncate(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


@lru_cache(maxsize=512)
def render_label(text: str, size: int, color: TextColor = WHITE) -> Image.Image:
    """Returns the text on a dark, rounded background. The image is cached: do not draw on it."""
    line = printable_line(text)
    width, height = round(font(size).getlength(line) + size * 1.1), round(size * 1.7)
    image = rounded_background((width, height), size * 0.45)
    ImageDraw.Draw(image).text((width / 2, height / 2), line, color, font(size), anchor="mm")
    return image


def rounded_background(size: tuple[int, int], radius: float) -> Image.Image:
    # Pillow does not smooth a shape's edge, so the outline is drawn large and reduced.
    outline = Image.new("L", (size[0] * 3, size[1] * 3))
    corners = (0, 0, outline.width - 1, outline.height - 1)
    ImageDraw.Draw(outline).rounded_rectangle(corners, radius * 3, fill=BACKGROUND_COLOR[3])
    image = Image.new("RGBA", size, BACKGROUND_COLOR)
    image.putalpha(outline.reduce(3))
    return image
