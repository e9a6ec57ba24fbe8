"""Bodies that look alike share a shape record, and sharing never shows."""

import pytest

from oris.protocol.events import HOST
from oris.protocol.picture import Part
from oris.server.space.body import body_of
from oris.server.space.broad_phase import bounding_radius
from oris.server.world.hot_reload.data_files import FilesChanged
from tests.server.world.harness import FUEL, loaded
from tests.support import world_of

ARROW = "polygon([vec2(1, 0), vec2(-1, 0.5), vec2(-0.5, 0), vec2(-1, -0.5)]);"
DRAWINGS = [
    "circle(1);",
    "rectangle(2, 1); circle(0.2).setPosition(vec2(1, 0)).setTheta(1).setColor(0, 0, 1);",
    ARROW,
    'loadShape("bird.wrl");',
]


def bodies_of(world, name="Dot"):
    env = world.engine.env
    return [body_of(each) for each in env.instances(env.state.classes[name])]


def dots(drawing, count=3):
    return world_of(f"""
        class Dot : Object2d {{ ShapePart part; void new() {{ {drawing} }} }}
        execute {{ for (int i = 0; i < {count}; i++) new Dot; }}""")


@pytest.mark.parametrize("drawing", DRAWINGS)
def test_bodies_that_are_drawn_alike_share_one_record(drawing):
    first, *others = bodies_of(dots(drawing))
    assert first.shape.parts
    assert [each.shape_record for each in others] == [first.shape_record] * 2


@pytest.mark.parametrize(
    ("change", "field", "value"),
    [
        ("setPosition(vec2(1, 2))", "position", (1, 0, -2)),
        ("setColor(0, 0.5, 2, 0)", "color", (0, 0.5, 1, 0)),
        ("setGlow(0.5)", "glow", 0.5),
    ],
)
def test_a_change_to_a_shared_part_shows_in_one_body(change, field, value):
    world = dots("part = circle(1); circle(2);")
    world.parse(f"execute {{ Dot.2.part.{change}; }}")
    plain = Part("cylinder", (1, 0.1)), Part("cylinder", (2, 0.1))
    changed = Part("cylinder", (1, 0.1), **{field: value}), plain[1]
    assert [body.shape.parts for body in bodies_of(world)] == [plain, changed, plain]


def test_more_shapes_than_the_cache_holds_stay_apart():
    drawing = """int n = countInstances("Dot") % 700; circle(n);
        polygon([vec2(n, 0), vec2(0, 1), vec2(0, -1)]);"""
    found = [body.shape.parts for body in bodies_of(dots(drawing, 1400))]
    sizes = [(disc.size[0], polygon.points[0][0]) for disc, polygon in found]
    assert sizes == [(n % 700, n % 700) for n in range(1, 1401)]


def test_the_two_zeros_are_not_shared():
    world = dots("part = circle(1);", 2)
    world.parse("""execute {
        Dot.1.part.setPosition(vec3(0.0, 1, 1)); Dot.2.part.setPosition(vec3(-1 / INFINITY, 1, 1));
    }""")
    assert [repr(body.shape.parts[0].position[0]) for body in bodies_of(world)] == ["0.0", "-0.0"]


def test_parts_and_extras_keep_each_other():
    world = dots('part = circle(1).setGlow(1); setTexture("textures/planks.png"); circle(2);', 1)
    world.parse("execute { Dot.1.part.setPosition(vec2(3, 0)); }")
    (body,) = bodies_of(world)
    assert (texture := body.shape.texture)
    assert [(each.glow, each.position[0]) for each in body.shape.parts] == [(1, 3), (0, 0)]
    assert world.eval("Dot.1.contains(vec2(3.9, 0))")
    world.parse("execute { Dot.1.noShape(); }")
    assert (body.shape.parts, body.shape.texture) == ((), texture)
    assert not world.eval("Dot.1.contains(vec2(3.9, 0))")


def test_a_call_that_has_loaded_a_model_gets_its_next_version(tmp_path):
    def box(size):
        return f"#VRML V2.0 utf8\nShape {{ geometry Box {{ size {size} 1 1 }} }}".encode()

    (tmp_path / "box.wrl").write_bytes(box(1))
    text = """
        class Crate : Object3d { void main() { noShape(); loadShape("box.wrl"); } }
        execute { new Crate; }"""
    world, radii = loaded(text, tmp_path), []
    for size in 7, 9:
        while not world.advance(FUEL):
            pass
        radii.append(bounding_radius(body_of(world.env.state.find("Crate.1"))))
        world.post(HOST, FilesChanged({"box.wrl": box(size)}))
    assert radii == pytest.approx([3**0.5 / 2, 51**0.5 / 2])
