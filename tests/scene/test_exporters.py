"""These tests load the VRML that real exporters write, whether or not the standard allows it."""

import numpy as np
import pytest

from oris.scene import measure

BOX = "Shape { geometry Box { } }"


def triangle(fields="", points="0 0 0, 2 0 0, 0 1 0", index="0 1 2"):
    return f"""Shape {{ geometry IndexedFaceSet {{
        coord Coordinate {{ point [ {points} ] }} coordIndex [ {index} ] {fields} }} }}"""


def area(model):
    return pytest.approx(measure.summary(model)["area"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (triangle(points="0 0 0, 2.e0 +.0 -0., 0 1E+000 1e-320", index="0x0 0X1 +2 -0x1"), 1),
        (triangle(points="0 0 0 # 1.#1\n2 0 0.#two\n0 1 0"), 1),
        (triangle("solid false ccw 1 shiny true"), 1),
        (f"Switch {{ whichChoice 1 children [ {triangle()} {BOX} ] }}", 24),
        (f"LOD {{ range 9 children [ {triangle()} {BOX} ] }}", 1),
        (f'WorldInfo {{ title [ "a" ] }} {BOX}', 24),
        (f"DEF Transform {{ children {BOX} }}", 24),
        (f"DEF Cube.001 {BOX} USE Cube.001", 48),
        (f"DEF Part {triangle()} DEF Part 1 of 2 {BOX} USE Part 1 of 2 USE Part {BOX}", 74),
        (b"#VRML V2.0 utf8\r# CR\rShape { geometry Box { } }\r\x1a\0", 24),
        (b"#VRML v2.0utf8\nShape { geometry Box { } }", 24),
    ],
)
def test_nonstandard_syntax_loads(vrml, text, expected):
    assert area(vrml(text)) == expected


def test_a_name_with_spaces_can_be_routed(vrml):
    model = vrml("""DEF Left arm Transform { } DEF Arm mover PositionInterpolator { }
        ROUTE Arm mover.value_changed TO Left arm.translation""")
    assert model.warnings == []
    assert {"Left arm", "Arm mover"} <= model.rig.behaviour.nodes.keys()


def test_names_in_an_older_encoding_stay_apart(vrml):
    text = f"#VRML V2.0 utf8\n# café\nDEF Pièce {BOX} DEF Piéce {triangle()} USE Pièce"
    assert area(vrml(text.encode("latin-1"))) == 49


@pytest.mark.parametrize("word", ["nan", "-nan(ind)", "-1.#IND00", "1.#QNAN0e+000", "Inf", "1e99"])
def test_a_number_that_is_not_finite_costs_only_its_field(vrml, word):
    normals = f"normal Normal {{ vector [ 1 0 0, 1 0 0,\n{word} {word} {word} ] }}"
    model = vrml(
        f"Transform {{ rotation 0 {word} 0 1 translation 5 0 0 children {triangle(normals)} }}"
    )
    assert model.warnings == [
        f"a.wrl:2: Transform.rotation is ignored: {word} is no finite number of 32 bits",
        f"a.wrl:4: Normal.vector is ignored: {word} is no finite number of 32 bits",
    ]
    assert measure.bounds(model).tolist() == [[5, 0, 0], [7, 1, 0]]
    assert np.allclose(model.pieces[0].mesh.normals, (0, 0, 1))


@pytest.mark.parametrize(
    ("url", "name"),
    [
        (r"parts\Arm.WRL", "parts/Arm.wrl"),
        (r"Parts\ARM.WRL", "Parts/arm.wrl"),
        (r"PARTS\ARM.WRL", "parts/arm.wrl"),
        ("arm.wrl", "ARM.WRL"),
        (r"C:\work\robot\parts\arm.wrl", "parts/arm.wrl"),
        ("file:///C|/work/arm.wrl", "arm.wrl"),
    ],
)
def test_files_are_found_as_on_their_authors_disk(folder, url, name):
    folder["Robot/a.wrl"] = f'Inline {{ url "{url}" }}'
    folder[f"Robot/{name}"] = f"#VRML V2.0 utf8\n{BOX}"
    assert area(folder.load("Robot/a.wrl")) == 24


def test_the_exact_spelling_comes_first(folder, vrml):
    folder.update({"B.wrl": BOX, "b.wrl": triangle()})
    assert area(vrml('Inline { url "B.wrl" }')) == 24
