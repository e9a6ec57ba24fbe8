"""This module lays out a Text node by its FontStyle, as a flat triangle mesh."""

import unicodedata

import numpy as np

from oris.scene.faces import Floats
from oris.scene.fonts import Family, Glyph, Typeface, typeface
from oris.scene.limits import Quota
from oris.scene.mesh import Mesh
from oris.scene.reading import LoadContext
from oris.scene.vrml.graph import VrmlNode
from oris.scene.vrml.standard import default_node

_ASCENT = 0.8  # The fraction of a line that lies above its baseline.
_ALIGNMENTS = {"MIDDLE": 0.5, "END": 1.0}  # How much of the text comes before the origin.
_FAMILIES: dict[str, Family] = {"SERIF": "serif", "SANS": "sans", "TYPEWRITER": "mono"}
_LETTER_COST = 20  # In triangles: charged before a letter's own are known, and for a space too.


def text_mesh(text: VrmlNode, context: LoadContext, elements: Quota) -> Mesh | None:
    """Returns a Text node's mesh, or None if it shows nothing.

    VRML's major justification is along a line, and its minor one across the lines. Lengths are in
    ems until the mesh is scaled by the font's size.
    """
    style = text.child_in("fontStyle", ["FontStyle"], context) or default_node("FontStyle")
    strings = text.strings("string").items
    elements.spend(_LETTER_COST * sum(len(line) + 1 for line in strings), text.location)
    lines = [_glyphs(line, _face(style), text, context) for line in strings]
    triangles = sum(len(glyph.triangles) for line in lines for glyph in line)
    if not triangles:
        return None
    elements.spend(triangles, text.location)
    horizontal, size = style.flag("horizontal"), style.number("size")
    forward = [style.flag("leftToRight"), style.flag("topToBottom")]
    letters_forward, lines_forward = forward if horizontal else reversed(forward)
    major, minor = (*style.strings("justify").items, "", "")[:2]

    lines = [line if letters_forward else line[::-1] for line in lines]
    advances = [np.array([each.advance if horizontal else 1 for each in line]) for line in lines]
    natural = np.array([each.sum() for each in advances], float)
    lengths = _lengths(text, natural * size) / (size or 1)
    starts = -_alignment(major, letters_forward) * lengths
    # Where each line begins: downward for rows, rightward for columns.
    offsets = np.arange(len(lines))[:: 1 if lines_forward else -1] * style.number("spacing")
    if horizontal and minor not in ("BEGIN", *_ALIGNMENTS):
        offsets -= offsets[0] + _ASCENT  # FIRST: the first baseline passes through the origin.
    else:
        offsets -= _alignment(minor, lines_forward) * (offsets.max() + 1)

    placed = []
    for number, line in enumerate(lines):
        stretch = lengths[number] / (natural[number] or 1)
        for glyph, pen in zip(line, advances[number].cumsum() - advances[number], strict=True):
            x, y = glyph.points.T
            if horizontal:
                x, y = starts[number] + (pen + x) * stretch, y - _ASCENT - offsets[number]
            else:
                x = offsets[number] + x + (1 - glyph.advance) / 2
                y = (y - _ASCENT - pen) * stretch - starts[number]
            placed.append(glyph._replace(points=np.column_stack([x, y])))
    return _mesh(placed, size)


def _face(style: VrmlNode) -> Typeface:
    known = (_FAMILIES[name] for name in style.strings("family").items if name in _FAMILIES)
    weight = "".join(style.strings("style").items)
    return typeface(next(known, "serif"), bold="BOLD" in weight, italic="ITALIC" in weight)


def _glyphs(line: str, face: Typeface, text: VrmlNode, context: LoadContext) -> list[Glyph]:
    letters = (each if each.isprintable() else " " for each in unicodedata.normalize("NFC", line))
    glyphs = list(map(face.glyph, letters))
    if None in glyphs:
        context.warn(text.location, "Text shows a box for each letter that no installed font has")
    return [glyph or face.box for glyph in glyphs]


def _lengths(text: VrmlNode, natural: Floats) -> Floats:
    """Returns each line's length, as stretched by `length` and limited by `maxExtent`."""
    asked = np.append(text.floats("length"), 0 * natural)[: len(natural)]
    lengths, extent = np.where(asked > 0, asked, natural), text.number("maxExtent")
    return lengths * extent / lengths.max() if 0 < extent < lengths.max() else lengths


def _alignment(justify: str, forward: bool) -> float:
    fraction = _ALIGNMENTS.get(justify, 0.0)
    return fraction if forward else 1 - fraction


def _mesh(glyphs: list[Glyph], size: float) -> Mesh:
    """Joins placed glyphs into a mesh.

    A texture starts at the origin, and is as large as the font.
    """
    points = np.concatenate([glyph.points for glyph in glyphs])
    firsts = np.cumsum([0, *(len(glyph.points) for glyph in glyphs[:-1])])
    triangles = [glyph.triangles + first for glyph, first in zip(glyphs, firsts, strict=True)]
    return Mesh(
        np.column_stack([points * size, np.zeros(len(points))]).astype(np.float32),
        np.concatenate(triangles).astype(np.uint32),
        np.tile(np.array([0, 0, 1], np.float32), (len(points), 1)),
        points.astype(np.float32),
        double_sided=True,
    )
