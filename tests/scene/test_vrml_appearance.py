from math import pi

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oris.scene.errors import SceneError
from oris.scene.loading import load_texture
from oris.scene.mesh import Material

RED = "material Material { diffuseColor 1 0 0 emissiveColor 0 0 1 transparency 0.25 }"
POINTS = "coord Coordinate { point [ 0 0 0, 1 0 0, 0 1 0 ] } coordIndex [ 0 1 2 ]"
PAINTED = f"IndexedFaceSet {{ {POINTS} color Color {{ color 0 1 0 }} colorPerVertex FALSE }}"


@pytest.fixture
def piece(vrml):
    def load(appearance, geometry="Box { }"):
        shape = f"Shape {{ appearance Appearance {{ {appearance} }} geometry {geometry} }}"
        return vrml(shape).pieces[0]

    return load


def pixel_texture(image):
    return f"texture PixelTexture {{ image {image} }}"


def test_without_a_material_a_shape_is_white_and_unlit(piece):
    assert piece("").material == Material((1, 1, 1), lit=False)


def test_values_out_of_range_are_clamped(piece):
    material = piece("material Material { diffuseColor 2 0.5 -1 shininess 9 }").material
    assert material == Material((1, 0.5, 0), shininess=1)


@pytest.mark.parametrize(
    ("image", "pixel", "diffuse", "opacity"),
    [
        ("1 1 1 0x80", [128, 128, 128, 255], (1, 0, 0), 0.75),
        ("1 1 2 0x8040", [128, 128, 128, 64], (1, 0, 0), 1),
        ("1 1 3 0x010203", [1, 2, 3, 255], (1, 1, 1), 0.75),
        ("1 1 4 0xFF020304", [255, 2, 3, 4], (1, 1, 1), 1),
    ],
)
def test_how_textures_and_materials_combine(piece, image, pixel, diffuse, opacity):
    material = piece(RED + pixel_texture(image)).material
    assert material.texture.pixels.tolist() == [[pixel]]
    assert (material.diffuse, material.opacity) == (diffuse, opacity)


def test_vertex_colours_replace_the_diffuse_colour_and_yield_to_an_rgb_texture(piece):
    assert piece(RED, PAINTED).material.diffuse == (1, 1, 1)
    assert piece(RED + pixel_texture("1 1 1 0"), PAINTED).mesh.colors is not None
    assert piece(RED + pixel_texture("1 1 3 0"), PAINTED).mesh.colors is None


def test_lines_are_unlit_in_the_emissive_colour(piece):
    material = piece(RED, f"IndexedLineSet {{ {POINTS} }}").material
    assert material == Material((0, 0, 1), opacity=0.75, lit=False)


def test_images_start_at_their_bottom_row(folder, piece, png):
    folder["t.png"] = png([[10], [20]])
    texture = piece(
        'texture ImageTexture { url [ "x.png" "t.png" ] repeatT FALSE }'
    ).material.texture
    assert texture.pixels[:, 0, 0].tolist() == [20, 10]
    assert (texture.repeat, texture.components) == ((True, False), 1)
    assert piece(pixel_texture("1 2 1 20 10")).material.texture.pixels[:, 0, 0].tolist() == [20, 10]


def test_an_image_named_twice_is_one_texture(folder, vrml, png):
    folder["t.png"] = png([[0]])
    shape = (
        'Shape { geometry Box { } appearance Appearance { texture ImageTexture { url "t.png" } } }'
    )
    one, two = vrml(shape * 2).pieces
    assert one.material.texture is two.material.texture


def test_a_texture_transform_translates_then_turns_then_scales(piece):
    transform = "textureTransform TextureTransform { translation 1 0 rotation 1.5707963 scale 1 3 }"
    mesh = piece(pixel_texture("1 1 1 0") + transform, f"IndexedFaceSet {{ {POINTS} }}").mesh
    assert_allclose(mesh.uvs, [(0, 3), (0, 6), (-1, 3)], atol=1e-6)


def test_the_first_background_is_the_sky(vrml):
    sky = vrml("""Background { skyColor [ 0 0 1, 1 1 1 ] skyAngle 1
        groundColor [ 0 0 0, 0 1 0 ] groundAngle 1.5 } Background { skyColor 1 0 0 }""").sky
    assert_allclose(sky.angles, [0, 1, pi - 1.5, pi - 1.5, pi], atol=1e-3)
    assert sky.colors == ((0, 0, 1), (1, 1, 1), (1, 1, 1), (0, 1, 0), (0, 0, 0))


def test_an_inlined_background_is_not_bound(folder, vrml):
    folder["b.wrl"] = "Background { }"
    assert vrml('Inline { url "b.wrl" }').sky is None


def test_sixteen_bit_images_are_scaled(folder, png):
    folder["t.png"] = png([[0x8000]], np.uint16)
    assert load_texture("t.png", folder.read).pixels.tolist() == [[[128, 128, 128, 255]]]


@pytest.mark.parametrize(
    ("name", "message"),
    [("x.png", "no such file"), ("t.png", "not an image or a video in a known format")],
)
def test_a_texture_that_cannot_be_loaded_is_refused(folder, name, message):
    folder["t.png"] = b"words"
    with pytest.raises(SceneError, match=f"^{name}: {message}$"):
        load_texture(name, folder.read)
