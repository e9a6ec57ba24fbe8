from math import pi

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oris.scene import measure

# Two triangles that meet at a right angle along the X axis, facing +Z and +Y.
FOLD = "coord Coordinate { point [ 0 0 0, 1 0 0, 0 1 0, 0 0 1 ] } coordIndex [ 0 1 2 -1 1 0 3 ]"
PALETTE = "color Color { color [ 1 0 0, 0 1 0, 0 0 1, 1 1 1 ] }"
R, G, B, W = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)


@pytest.fixture
def summary(vrml):
    return lambda geometry: measure.summary(vrml(f"Shape {{ geometry {geometry} }}"))


def at_corners(mesh, values):
    return values[mesh.indices.ravel()]


@pytest.mark.parametrize(
    ("geometry", "area"),
    [
        ("Cylinder { top FALSE bottom FALSE }", 4 * pi),
        ("Cylinder { side FALSE top FALSE }", pi),
        ("Cone { side FALSE bottomRadius 2 }", 4 * pi),
        ("Cone { side FALSE bottom FALSE }", 0),
        ("IndexedFaceSet { }", 0),
        (f"IndexedFaceSet {{ {FOLD} }}", 1),
        (f"IndexedFaceSet {{ {FOLD} coordIndex [ -1 0 1 -1 0x0 +1 2 -1 -1 ] }}", 0.5),
        (
            """IndexedFaceSet { coordIndex [ 0 1 2 3 4 5 6 7 ] coord Coordinate {
                point [ 0 0 0, 5 0 0, 5 4 0, 4 4 0, # ] the notch
                        4 1 0, 1 1 0, 1 4 0, 0 4 0 ] } }""",
            11,
        ),
        ("Extrusion { }", 16),
        ("Extrusion { beginCap FALSE endCap FALSE scale 2 1 }", 12),
        ("Extrusion { spine [ 0 0 0, 0 0 0, 0 1 0 ] scale [ 0 0, 1 1 ] endCap FALSE }", 12),
        ("Extrusion { spine [ 1 1 1 ] }", 0),
    ],
)
def test_area(summary, geometry, area):
    assert summary(geometry)["area"] == pytest.approx(area, rel=0.01)


def test_edges_are_smooth_only_below_the_crease_angle(mesh_of):
    sharp = mesh_of(f"IndexedFaceSet {{ {FOLD} creaseAngle 1.5 }}")
    assert_allclose(at_corners(sharp, sharp.normals), [B, B, B, G, G, G])
    smooth, mean = mesh_of(f"IndexedFaceSet {{ {FOLD} creaseAngle 1.6 }}"), (0, 0.5**0.5, 0.5**0.5)
    assert_allclose(at_corners(smooth, smooth.normals), [mean, mean, B, mean, mean, G], atol=1e-6)
    assert len(smooth.positions) == 4


def test_the_tip_of_a_fine_cone_points_along_its_axis(mesh_of):
    angles = np.linspace(0, 2 * pi, 960, endpoint=False)
    rim = " ".join(f"{np.cos(a)} {np.sin(a)} 0" for a in angles)
    faces = " ".join(f"0 {n + 1} {(n + 1) % 960 + 1} -1" for n in range(960))
    mesh = mesh_of(f"""IndexedFaceSet {{ creaseAngle 3
        coord Coordinate {{ point [ 0 0 1 {rim} ] }} coordIndex [ {faces} ] }}""")
    assert_allclose(mesh.normals[mesh.positions[:, 2] == 1], [B], atol=1e-6)


def test_ccw_false_turns_faces_round_and_solid_false_shows_both_sides(mesh_of, fronts):
    mesh = mesh_of(f"IndexedFaceSet {{ {FOLD} ccw FALSE solid FALSE }}")
    assert_allclose(fronts(mesh), np.negative([B, G]))
    assert_allclose(mesh.normals[mesh.indices[:, 0]], fronts(mesh))
    assert mesh.double_sided
    assert not mesh_of(f"IndexedFaceSet {{ {FOLD} }}").double_sided


@pytest.mark.parametrize(
    ("binding", "expected"),
    [
        ("", [R, G, B, G, R, B]),
        ("{}Index [ 2 2 1 -1 0 0 1 ]", [B, B, G, R, R, G]),
        ("{}PerVertex FALSE", [R, R, R, G, G, G]),
        ("{0}PerVertex FALSE {0}Index [ 2 0 ]", [B, B, B, R, R, R]),
    ],
)
def test_colour_and_normal_bindings(mesh_of, binding, expected):
    values = "[ 1 0 0, 0 1 0, 0 0 1, 0 0 1 ]"
    mesh = mesh_of(f"""IndexedFaceSet {{ {FOLD} color Color {{ color {values} }}
        normal Normal {{ vector {values} }}
        {binding.format("color")} {binding.format("normal")} }}""")
    assert_allclose(at_corners(mesh, mesh.colors)[:, :3], expected)
    assert_allclose(at_corners(mesh, mesh.normals), expected)


def test_a_face_too_short_to_draw_still_takes_its_colour(mesh_of):
    mesh = mesh_of(
        f"IndexedFaceSet {{ {FOLD} coordIndex [ 0 1 -1 0 1 2 ] {PALETTE} colorPerVertex FALSE }}"
    )
    assert_allclose(mesh.colors[:, :3], [G, G, G])


def test_texture_coordinates_by_their_own_index(mesh_of):
    mesh = mesh_of(f"""IndexedFaceSet {{ {FOLD} texCoordIndex [ 0 0 1 -1 1 1 0 ]
        texCoord TextureCoordinate {{ point [ 0 0, 2 3 ] }} }}""")
    assert at_corners(mesh, mesh.uvs)[:, 1].tolist() == [0, 0, 3, 3, 3, 0]


def test_default_texture_coordinates_follow_the_longest_sides(mesh_of):
    mesh = mesh_of("""IndexedFaceSet { coordIndex [ 0 1 2 ]
        coord Coordinate { point [ 1 0 1, 1 0 5, 3 0 1 ] } }""")
    assert_allclose(mesh.uvs, [(0, 0), (1, 0), (0, 0.5)])


def test_polylines_become_segments(mesh_of):
    mesh = mesh_of(f"IndexedLineSet {{ {FOLD} {PALETTE} colorPerVertex FALSE colorIndex [ 3 2 ] }}")
    assert (mesh.kind, mesh.indices.shape) == ("lines", (4, 2))
    assert_allclose(mesh.positions[mesh.indices[-1]], [(0, 0, 0), B])
    assert_allclose(mesh.colors[mesh.indices[:, 0], :3], [W, W, B, B])


def test_points_take_their_colours_in_order(mesh_of):
    mesh = mesh_of(f"PointSet {{ coord Coordinate {{ point [ 0 0 0, 1 1 1 ] }} {PALETTE} }}")
    assert (mesh.kind, mesh.indices.tolist()) == ("points", [[0], [1]])
    assert_allclose(mesh.colors[:, :3], [R, G])


def test_an_elevation_grid_faces_up_and_runs_along_x_first(mesh_of, fronts):
    mesh = mesh_of(f"""ElevationGrid {{ xDimension 3 zDimension 2 xSpacing 2 zSpacing 5
        height [ 0 0 1, 0 0 0 ] {PALETTE} colorPerVertex FALSE }}""")
    peak = mesh.positions[:, 1].argmax()
    assert mesh.positions[peak].tolist() == [4, 1, 0]
    assert (mesh.uvs[peak].tolist(), tuple(mesh.colors[peak, :3])) == ([1, 0], G)
    assert (fronts(mesh)[:, 1] > 0.8).all()


@pytest.mark.parametrize("spine", ["0 -1 0, 0 1 0", "0 1 0, 0 -1 0", "-1 0 0, 0 0 0, 1 0 0"])
def test_a_straight_extrusion_is_a_box_that_faces_outward(mesh_of, fronts, spine):
    mesh = mesh_of(f"Extrusion {{ spine [ {spine} ] }}")
    assert_allclose((fronts(mesh) * mesh.positions[mesh.indices[:, 0]]).sum(axis=1), 1, atol=1e-6)


def test_a_closed_spine_makes_a_smooth_ring(mesh_of):
    def circle(radius, form):
        angles = np.arange(25) % 24 * pi / 12
        return ",".join(form.format(radius * np.cos(a), -radius * np.sin(a)) for a in angles)

    mesh = mesh_of(f"""Extrusion {{ spine [ {circle(5, "{} {} 0")} ] creaseAngle 1
        crossSection [ {circle(1, "{} {}")} ] beginCap FALSE endCap FALSE }}""")
    across = mesh.positions * (1, 1, 0)
    from_spine = mesh.positions - 5 * across / np.linalg.norm(across, axis=1, keepdims=True)
    assert_allclose(mesh.normals, from_spine, atol=0.01)


def test_an_s_bend_does_not_twist(mesh_of):
    mesh = mesh_of("""Extrusion { spine [ 0 0 0, 0 5 0, 5 5 0, 5 10 0 ]
        crossSection [ 0 1, 0 2 ] }""")
    assert set(mesh.positions[:, 2]) == {-1, -2}


def test_orientation_turns_the_cross_section(summary):
    bounds = summary("Extrusion { scale 3 1 orientation 0 1 0 1.5707963 }")["bounds"]
    assert_allclose(bounds, [(-1, 0, -3), (1, 1, 3)], atol=1e-6)


@pytest.mark.parametrize(
    ("fields", "style", "bounds"),
    [
        ("length 4", "", [(0, 0), (4, 0.7)]),
        ("length 4", 'size 2 justify [ "MIDDLE" "END" ]', [(-2, 0.4), (2, 1.8)]),
        ("maxExtent 1", 'justify [ "END" "BEGIN" ]', [(-1, -0.8), (0, -0.1)]),
        ("length 4", "leftToRight FALSE", [(-4, 0), (0, 0.7)]),
        ("", "horizontal FALSE", [(0.15, -3.8), (0.85, -0.1)]),
        ('string [ "H" "H" ]', "spacing 2", [(0, -2), (0.7, 0.7)]),
        ('string [ "H" "H" ]', "topToBottom FALSE", [(0, 0), (0.7, 1.7)]),
    ],
)
def test_text_layout(summary, fields, style, bounds):
    text = summary(f'Text {{ string "HHHH" {fields} fontStyle FontStyle {{ {style} }} }}')
    assert_allclose(np.array(text["bounds"])[:, :2], bounds, atol=0.1)


def text_summary(vrml, string, style=""):
    model = vrml(
        f'Shape {{ geometry Text {{ string "{string}" fontStyle FontStyle {{ {style} }} }} }}'
    )
    return measure.summary(model), model.warnings


def test_a_letter_has_its_hole(vrml):
    ring, _ = text_summary(vrml, "O", 'family "SANS"')
    wide, tall, _ = np.ptp(ring["bounds"], axis=0)
    assert 0.2 < ring["area"] / (wide * tall) < 0.5


def test_accents_and_other_scripts_have_letters_of_their_own(vrml):
    shown = [text_summary(vrml, letter) for letter in "eéèŁЖλ"]
    assert len({round(summary["area"], 6) for summary, _ in shown}) == 6
    assert not any(warnings for _, warnings in shown)


def test_a_letter_that_no_font_has_is_a_box_and_a_warning(vrml):
    summary, warnings = text_summary(vrml, "\U00013000")
    assert summary["area"] > 0
    assert warnings == ["a.wrl:2: Text shows a box for each letter that no installed font has"]


def test_family_and_style_choose_the_face(vrml):
    def width(string, style):
        return text_summary(vrml, string, style)[0]["bounds"][1][0]

    assert width("iiiiM", 'family [ "Unknown" "TYPEWRITER" ]') == pytest.approx(
        width("MMMMM", 'family "TYPEWRITER"')
    )
    assert width("iiiiM", 'family "SANS"') < width("iiiiM", "") < width("MMMMM", "") / 2
    assert (
        text_summary(vrml, "l", 'style "BOLD"')[0]["area"]
        > text_summary(vrml, "l")[0]["area"] * 1.3
    )
    assert width("l", 'family "SANS" style "ITALIC"') > width("l", 'family "SANS"')
