"""This module tessellates the glyph outlines in font files into triangles.

Three font families come with oris, so that Latin, Greek and Cyrillic look the same on every
machine. Other scripts are taken from the system's fonts.
"""

from functools import cache, cached_property
from importlib import resources
from itertools import chain, pairwise
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from PIL import ImageFont

from oris.scene.faces import Floats, Integers

Family: TypeAlias = Literal["serif", "sans", "mono"]

_PACKAGES: dict[Family, str] = {
    "serif": "fontpkg_source_serif_4",
    "sans": "fontpkg_source_sans_3",
    "mono": "fontpkg_source_code_pro",
}
# Pillow looks for these in the system's font folders.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "DroidSansFallbackFull.ttf",
    "Arial Unicode.ttf",
    "segoeui.ttf",
    "msgothic.ttc",
    "msyh.ttc",
    "malgun.ttf",
)
_STEPS = np.array([1 / 3, 2 / 3, 1])[:, None]  # The parameters at which a curve is sampled.


class Glyph(NamedTuple):
    """A glyph is one letter's triangles.

    Lengths are in ems, from the pen position on the baseline.
    """

    advance: float  # How far the pen moves on to the next letter.
    points: Floats
    triangles: Integers


class _Font:
    def __init__(self, path: str, weight: int = 400) -> None:
        from fontTools.ttLib import TTFont  # Slow to import, and few models have any text.

        font = TTFont(path, fontNumber=0)
        self.names: dict[int, str] = font.getBestCmap() or {}  # Glyph names, by code point.
        self._outlines = font.getGlyphSet(location={"wght": weight})
        self._em: int = font["head"].unitsPerEm

    def glyph(self, name: str) -> Glyph:
        from fontTools.pens.basePen import decomposeQuadraticSegment
        from fontTools.pens.recordingPen import DecomposingRecordingPen

        outline, pen = self._outlines[name], DecomposingRecordingPen(self._outlines)
        outline.draw(pen)
        rings: list[list[Any]] = []
        for verb, points in pen.value:
            if verb == "qCurveTo" and points[-1] is None:  # A ring with no point on the curve.
                points = *points[:-1], np.add(points[0], points[-2]) / 2
                rings.append([points[-1]])
            if verb == "moveTo":
                rings.append([*points])
            elif verb == "lineTo":
                rings[-1] += points
            elif verb in ("curveTo", "qCurveTo"):  # Cubic and quadratic.
                for curve in decomposeQuadraticSegment(points) if verb[0] == "q" else [points]:
                    rings[-1].extend(_bezier_points(np.array([rings[-1][-1], *curve], float)))
        closed = [np.array(ring, float) / self._em for ring in rings if len(ring) > 2]
        return Glyph(outline.width / self._em, *_tessellate(closed))


class Typeface:
    """A typeface caches the glyphs of one bundled font, and falls back on the system's fonts."""

    def __init__(self, own: _Font) -> None:
        self._own = own
        self._glyphs: dict[str, Glyph | None] = {}

    @cached_property
    def box(self) -> Glyph:
        """Returns the glyph that is shown for a letter which no font has."""
        return self._own.glyph(".notdef")

    def glyph(self, letter: str) -> Glyph | None:
        if letter not in self._glyphs:
            fonts = chain([self._own], filter(None, map(_system_font, _SYSTEM_FONTS)))
            font = next((each for each in fonts if ord(letter) in each.names), None)
            self._glyphs[letter] = font.glyph(font.names[ord(letter)]) if font else None
        return self._glyphs[letter]


def bundled_font(family: Family, *, italic: bool = False) -> str:
    """Returns the path of a bundled variable font, which has every weight."""
    files = (resources.files(_PACKAGES[family]) / "files").iterdir()
    return next(str(each) for each in files if ("Italic" in each.name) == italic)


@cache
def typeface(family: Family, *, bold: bool, italic: bool) -> Typeface:
    return Typeface(_Font(bundled_font(family, italic=italic), weight=700 if bold else 400))


@cache
def _system_font(name: str) -> _Font | None:
    from fontTools.ttLib import TTLibError

    try:
        return _Font(str(ImageFont.truetype(name).path))
    except (OSError, TTLibError):
        return None


def _bezier_points(controls: Floats) -> Floats:
    """Returns points on a Bézier curve, without its start, by de Casteljau's algorithm."""
    points = controls[:, None]
    while len(points) > 1:
        points = points[:-1] * (1 - _STEPS) + points[1:] * _STEPS
    result: Floats = points[0]
    return result


def _tessellate(rings: list[Floats]) -> tuple[Floats, Integers]:
    """Fills an outline with trapezoids, by the non-zero winding rule.

    Ear clipping would fail here, because the strokes of a variable font overlap and cross
    themselves.

    Each edge is the line x = base + slope * y, from its low to its high. The outline is cut at
    every level where an edge ends or two cross. A trapezoid is its left edge, its right edge, its
    bottom and its top, and becomes two triangles.
    """
    edges = np.concatenate([np.empty((0, 4)), *(np.hstack([r, np.roll(r, -1, 0)]) for r in rings)])
    x, y, end_x, end_y = edges[edges[:, 1] != edges[:, 3]].T
    slopes = (end_x - x) / (end_y - y)
    bases, lows, highs = x - slopes * y, np.minimum(y, end_y), np.maximum(y, end_y)
    with np.errstate(all="ignore"):
        crossings = (bases[:, None] - bases) / (slopes - slopes[:, None])
    within = (lows + 1e-9 < crossings) & (crossings < highs - 1e-9)
    levels = np.unique(np.concatenate([lows, highs, crossings[within & within.T]])).tolist()

    # A trapezoid grows upward for as long as the same two edges bound it.
    trapezoids: list[tuple[int, int, float, float]] = []
    growing: dict[tuple[int, int], float] = {}
    # Few edges cross any one level, so plain lists are quicker here than arrays.
    base, slope, low, high = bases.tolist(), slopes.tolist(), lows.tolist(), highs.tolist()
    windings, waiting = np.sign(end_y - y).tolist(), np.argsort(-lows).tolist()
    crossed: list[int] = []
    for bottom, top in pairwise([*levels, np.inf]):
        while waiting and low[waiting[-1]] <= bottom:
            crossed.append(waiting.pop())
        crossed = [edge for edge in crossed if top <= high[edge]]
        order = sorted((base[edge] + slope[edge] * (bottom + top) / 2, edge) for edge in crossed)
        bounds, winding = [], 0
        for _, edge in order:
            if winding == 0 or winding + windings[edge] == 0:
                bounds.append(edge)
            winding += windings[edge]
        spans = {
            pair: growing.pop(pair, bottom) for pair in zip(bounds[::2], bounds[1::2], strict=True)
        }
        trapezoids += [(*pair, start, bottom) for pair, start in growing.items()]
        growing = spans

    table = np.array(trapezoids).reshape(-1, 4)
    sides, heights = table[:, [0, 1, 1, 0]].astype(np.int64), table[:, [2, 2, 3, 3]]
    points = np.dstack([bases[sides] + slopes[sides] * heights, heights]).reshape(-1, 2)
    return points, np.arange(len(points)).reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
