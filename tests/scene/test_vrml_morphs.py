"""These tests cover geometry that a CoordinateInterpolator or a NormalInterpolator drives."""

from numpy.testing import assert_allclose

TRIANGLE = """
DEF Clock TimeSensor { loop TRUE }
Shape { geometry IndexedFaceSet {
  coord DEF Corners Coordinate { point [ 0 0 0, 1 0 0, 0 1 0 ] } coordIndex [ 0 1 2 ] NORMALS } }
"""


def driven(interpolator, target, values):
    return f"""DEF {interpolator} {interpolator} {{ key [ 0 1 ] keyValue [ {values} ] }}
        ROUTE Clock.fraction_changed TO {interpolator}.set_fraction
        ROUTE {interpolator}.value_changed TO {target} """


def test_moving_points_give_a_frame_for_each_key_and_normals_that_follow(vrml):
    values = "0 0 0, 2 0 0, 0 2 0,  0 0 0, 1 0 0, 0 0 -1"
    text = TRIANGLE.replace("NORMALS", "") + driven(
        "CoordinateInterpolator", "Corners.point", values
    )
    (piece,) = vrml(text).rig.pieces
    positions, normals = piece.appearance.positions, piece.appearance.normals
    assert_allclose(positions.frames[:, 2], [(0, 1, 0), (0, 2, 0), (0, 0, -1)])
    assert_allclose(normals.frames[:, 0], [(0, 0, 1), (0, 0, 1), (0, 1, 0)])


def test_normals_can_be_driven_while_the_points_stay(vrml):
    text = TRIANGLE.replace("NORMALS", "normalPerVertex FALSE normal DEF N Normal { vector 0 0 1 }")
    (piece,) = vrml(text + driven("NormalInterpolator", "N.vector", "1 0 0, 0 1 0")).rig.pieces
    assert piece.appearance.positions is None
    assert_allclose(piece.appearance.normals.frames[:, 0], [(0, 0, 1), (1, 0, 0), (0, 1, 0)])


def test_an_interpolator_with_too_few_points_is_ignored_with_a_warning(vrml):
    text = TRIANGLE.replace("NORMALS", "")
    model = vrml(text + driven("CoordinateInterpolator", "Corners.point", "0 0 0, 1 1 1"))
    assert model.rig.pieces[0].appearance.positions is None
    assert model.warnings == [
        "a.wrl:6: CoordinateInterpolator is ignored: it needs 3 values for each key"
    ]
