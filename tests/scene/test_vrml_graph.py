"""These tests cover VRML's syntax, grouping nodes, PROTOs, and files that name other files."""

import base64
import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oris.scene import measure
from oris.scene.limits import Limits
from oris.scene.loading import load_model_file
from oris.scene.reading import LoadContext
from oris.scene.vrml.linker import VrmlLinker

HEADER = b"#VRML V2.0 utf8\n"
BOX = "Shape { geometry Box { } }"
SMALL = "Shape { geometry Box { size 1 1 1 } }"
CRATE = """PROTO Crate [ field SFVec3f size 1 1 1 exposedField SFVec3f at 0 0 0 ] {
    Transform { translation IS at children Shape { geometry Box { size IS size } } }
}"""


def area(model):
    return measure.summary(model)["area"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Shape\n{geometry\nBox{size 2,4 # a comment ]\n,6}}", 88),
        (f"DEF left-wall.01 {BOX} DEF _ Group {{ children USE left-wall.01 }} USE _", 72),
        (f"DEF A {BOX} DEF A {SMALL} USE A", 36),
        (f'WorldInfo {{ info [ "a \\" # }}", "two\nlines" ] }} {BOX}', 24),
        (f'Anchor {{ url "" children {BOX} }}', 24),
        (f"Billboard {{ children [ {BOX} NULL ] }}", 24),
        (f"Collision {{ proxy {SMALL} children {BOX} }}", 24),
        (f"LOD {{ level [ {BOX} {SMALL} ] range 1 }}", 24),
        (f"Switch {{ choice [ {BOX} {SMALL} ] whichChoice 1 }}", 6),
        (f"Switch {{ choice {BOX} }} Switch {{ choice {BOX} whichChoice 1 }}", 0),
        (f"Viewpoint {{ }} PointLight {{ on FALSE }} Sound {{ source AudioClip {{ }} }} {BOX}", 24),
        (f"{CRATE} Crate {{ }} Crate {{ size 2 2 2 }}", 30),
        (f"PROTO Two [ ] {{ {SMALL} {BOX} }} Two {{ }}", 6),
        (
            f"PROTO G [ field MFNode c {SMALL} ] {{ Group {{ children IS c }} }} G {{ c G {{ }} }}",
            6,
        ),
        ("PROTO Cube [ ] { Box { } } Shape { geometry Cube { } }", 24),
        (
            f"DEF S {SMALL} PROTO P [field MFNode c USE S] {{ Group {{ children IS c }} }} P {{ }}",
            12,
        ),
        (
            f"PROTO P [ field SFVec3f size 3 3 3 ] {{ {CRATE} Crate {{ size IS size }} }} P {{ }}",
            54,
        ),
    ],
)
def test_what_is_shown(vrml, text, expected):
    model = vrml(text)
    assert area(model) == pytest.approx(expected)
    assert model.warnings == []


@pytest.mark.parametrize(
    "save",
    [
        lambda data: gzip.compress(data),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b" ", "\N{NO-BREAK SPACE}".encode()),
        lambda data: data.replace(b"cafe", b"caf\xe9"),
    ],
)
def test_however_the_text_was_saved(vrml, save):
    assert area(vrml(save(HEADER + b"# cafe\n" + BOX.encode()))) == 24


def test_a_transform_scales_and_turns_about_its_centre_and_then_moves(vrml):
    model = vrml("""Transform {
        translation 10 0 0 rotation 0 0 1 1.5707963 center 1 0 0
        scale 3 1 1 scaleOrientation 0 0 1 0.7853982
        children Shape { geometry PointSet { coord Coordinate { point 2 1 5 } } }
    }""")
    assert_allclose(measure.bounds(model)[0], (8, 3, 5), atol=1e-5)


def test_a_mirrored_shape_keeps_its_front(vrml):
    model = vrml(f"Transform {{ scale 1 -1 1 children {BOX} }}")
    a, b, c = measure.triangles(model).transpose(1, 0, 2)
    assert ((np.cross(b - a, c - a) * a).sum(axis=1) > 0).all()
    assert np.linalg.det(model.pieces[0].transform) > 0


def test_instances_share_what_they_do_not_change(vrml):
    model = vrml("""PROTO Post [ field SFVec3f at 0 0 0 ] {
        Transform { translation IS at children Shape { geometry Extrusion { } } } }
        Post { } DEF Second Post { at 5 0 0 } USE Second""")
    assert len(model.pieces) == 3
    assert len({piece.mesh for piece in model.pieces}) == 1


def test_each_instance_has_routes_between_its_own_nodes(folder):
    text = b"""PROTO Spinner [ eventIn SFTime start ] {
        DEF Part Transform { }
        DEF Clock TimeSensor { set_startTime IS start }
        DEF Turn OrientationInterpolator { }
        ROUTE Clock.fraction_changed TO Turn.set_fraction
        ROUTE Turn . value_changed TO Part.rotation
    } Spinner { } Spinner { }"""
    one, two = VrmlLinker(LoadContext(folder.read, Limits())).link("a.wrl", HEADER + text).nodes
    for instance in (one, two):
        part, _, turn = instance.content.nodes
        assert instance.content.routes[1][:4] == (turn, "value_changed", part, "rotation")
    assert one.standard() is not two.standard()


def test_urls_are_relative_to_the_file_that_spells_them(folder, png):
    folder["rooms/a.wrl"] = """
        EXTERNPROTO Poster [ field MFString url ]
            [ "urn:x:poster" "gone.wrl" "../lib/p.wrl#Poster" ]
        Poster { } Poster { url "own%20picture.png" } Inline { url ".\\\\parts\\\\b.wrl" }"""
    folder["lib/p.wrl"] = """PROTO Other [ ] { Group { } }
        PROTO Poster [ field MFString url "plain.png" ] {
            Shape { geometry Box { } appearance Appearance { texture ImageTexture { url IS url } } }
        }"""
    folder["rooms/parts/b.wrl"] = BOX
    folder["lib/plain.png"] = folder["rooms/own picture.png"] = png([[0]])
    model = folder.load("rooms/a.wrl")
    assert (area(model), model.warnings) == (72, [])
    assert sorted(name for name in folder.asked if "gone" not in name.lower()) == sorted(folder)


def test_an_externproto_without_a_fragment_is_the_first_proto(folder, vrml):
    folder["crate.wrl"] = CRATE
    assert area(vrml('EXTERNPROTO C [ field SFVec3f size ] "crate.wrl" C { size 2 2 2 }')) == 24


def test_a_file_inlined_twice_is_read_once(folder, vrml):
    folder["b.wrl"] = BOX
    assert area(vrml('Inline { url "b.wrl" } Inline { url "x/../b.wrl" }')) == 48
    assert folder.asked == ["a.wrl", "b.wrl"]


def test_an_inlined_part_may_lack_the_header(folder, vrml):
    folder["b.wrl"] = BOX.encode()
    model = vrml('Inline { url "b.wrl" }')
    assert area(model) == 24
    assert model.warnings == ["b.wrl:1: the first line is not '#VRML V2.0 utf8'"]


def test_a_data_uri_needs_no_file(folder, vrml):
    data = base64.b64encode(HEADER + BOX.encode()).decode()
    assert area(vrml(f'Inline {{ url "data:model/vrml;base64,{data}" }}')) == 24
    assert folder.asked == ["a.wrl"]


def test_a_url_with_a_scheme_is_never_asked_for(folder, vrml):
    (warning,) = vrml('Inline { url "https://example.invalid/b.wrl" }').warnings
    assert warning.endswith("nothing is fetched from a network")
    assert folder.asked == ["a.wrl"]


@pytest.mark.parametrize("url", ["/home/ada/b.wrl", "C:/models/b.wrl", "file:///models/b.wrl"])
def test_an_absolute_path_is_looked_for_beside_the_model(folder, vrml, url):
    folder["b.wrl"] = BOX
    assert area(vrml(f'Inline {{ url "{url}" }}')) == 24


def test_files_on_disk(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.wrl").write_bytes(HEADER + b'Inline { url [ "." "../b.wrl" ] }')
    (tmp_path / "b.wrl").write_bytes(HEADER + BOX.encode())
    assert area(load_model_file(tmp_path / "sub/a.wrl")) == 24
