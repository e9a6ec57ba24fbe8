"""Rays, `contains` and `intersects` agree with fields that are negative inside each shape.

No field changes faster than distance does, so rays can be marched and overlaps searched for.
"""

import itertools
import random

import numpy as np
import pytest

import oris
from tests.server.space.geometry import rotation, set_space
from tests.support import world_of

THICKNESS = 0.1
PERIOD = np.array([12.0, 0.0, 11.0])
CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
MODEL = """#VRML V2.0 utf8
Shape { geometry Box { size 2 1 1 } }
Transform { translation 0.5 0.5 0 children Shape { geometry Box { size 1 2 1 } } }
Transform { translation -1 1.5 0 children Shape { geometry Box { size 0.5 0.5 0.5 } } }
"""


def box(*size, at=(0, 0, 0)):
    return lambda p: (np.abs(p - at) - np.divide(size, 2)).max(-1)


def frustum(bottom, top, height):
    slope = (top - bottom) / height

    def field(p):
        side = np.hypot(p[..., 0], p[..., 2]) - (bottom + top) / 2 - slope * p[..., 1]
        return np.maximum(side / np.hypot(1, slope), np.abs(p[..., 1]) - height / 2)

    return field


def union(*fields):
    return lambda p: np.min([field(p) for field in fields], axis=0)


def points(*corners):
    return f"[{', '.join(f'vec{len(each)}{each}' for each in corners)}]"


HORSESHOE = [(-1.5, -1), (1.5, -1), (1.5, 1), (1, 1), (1, -0.5), (-1, -0.5), (-1, 1), (-1.5, 1)]
HORSESHOE_FIELD = union(
    box(3, THICKNESS, 0.5, at=(0, 0, 0.75)),
    *(box(0.5, THICKNESS, 2, at=(x, 0, 0)) for x in (-1.25, 1.25)),
)
DIAMOND = points((1.5, 0, 0), (-1.5, 0, 0), (0, 1.5, 0), (0, -1.5, 0), (0, 0, 1.5), (0, 0, -1.5))
WOUND_ANYHOW = [list(face) for face in itertools.product((0, 1), (2, 3), (4, 5))]
TALL = {
    "box(1, 2, 3)": box(1, 2, 3),
    "sphere(1.2)": lambda p: np.linalg.norm(p, axis=-1) - 1.2,
    "cylinder(0.8, 3)": frustum(0.8, 0.8, 3),
    "cone(1.2, 2.5)": frustum(1.2, 0, 2.5),
    f"mesh({DIAMOND}, {WOUND_ANYHOW})": lambda p: (np.abs(p).sum(-1) - 1.5) / 3**0.5,
    'loadShape("steps.wrl")': union(
        box(2, 1, 1), box(1, 2, 1, at=(0.5, 0.5, 0)), box(0.5, 0.5, 0.5, at=(-1, 1.5, 0))
    ),
}
FLAT = {
    "circle(1.2)": frustum(1.2, 1.2, THICKNESS),
    "rectangle(5, 1)": box(5, THICKNESS, 1),
    f"polygon({points(*HORSESHOE)})": HORSESHOE_FIELD,
    f"polygon({points(*HORSESHOE[::-1])})": HORSESHOE_FIELD,
}
SHAPES = TALL | FLAT
each_shape = pytest.mark.parametrize("call", SHAPES, ids=lambda call: call.partition("(")[0])
each_space = pytest.mark.parametrize("wrap", [False, True], ids=["plane", "torus"])


class RandomLayout:
    """A layout's bodies stand round the origin, where a torus's seams cross."""

    def __init__(self, seed, wrap):
        self.rng = random.Random(seed)
        self.images = [PERIOD * (i, 0, k) for i in (-1, 0, 1) for k in (-1, 0, 1)] if wrap else [0]
        self.world = world_of(
            "class Tall : Object3d { } class Flat : Object2d { } Tall eye = new Tall;"
            + set_space(wrap and (12, 11, True))
        )

    def vector(self, size, is_flat=False):
        x, y, z = (self.rng.uniform(-size, size) for _ in range(3))
        return np.array([x, 0.0 if is_flat else y, z])

    def add(self, call):
        """Adds a body with one part, both posed at random, and returns its name and field."""
        is_flat, scale = call in FLAT, self.rng.uniform(0.5, 1.5)
        at, part_at = self.vector(1.5, is_flat), self.vector(0.7, is_flat)
        turn, part_turn = (self.vector(3) * ([1, 0, 0] if is_flat else 1) for _ in range(2))
        kind, vec = ("Flat", vec2) if is_flat else ("Tall", vec3)
        turning = f"setTheta({turn[0]})" if is_flat else f"setOrientation{tuple(turn.tolist())}"
        self.world.parse(f"""execute {{
            {kind} o = new {kind}; o.setPosition({vec(at)}); o.{turning}; o.setScale({scale});
            o.{call}.setPosition({vec(part_at)}).setOrientation{tuple(part_turn.tolist())};
        }}""")

        def single(p):
            return scale * SHAPES[call](
                ((p - at) @ rotation(*turn) / scale - part_at) @ rotation(*part_turn)
            )

        def field(p):
            return np.min([single(p + image) for image in self.images], axis=0)

        return self.world.eval(f'getInstances("{kind}").pop()'), field


def vec3(p):
    return f"vec3{tuple(p.tolist())}"


def vec2(p):
    return f"vec2({p[0]}, {-p[2]})"


@pytest.fixture(autouse=True)
def model_folder(tmp_path, monkeypatch):
    (tmp_path / "steps.wrl").write_text(MODEL)
    monkeypatch.chdir(tmp_path)


@each_space
@each_shape
def test_contains(call, wrap):
    layout = RandomLayout(1, wrap)
    name, field = layout.add(call)
    vec = vec2 if call in FLAT else vec3
    tried = np.array([layout.vector(3.5, call in FLAT) for _ in range(4000)])
    near = tried[np.argsort(field(tried))[:400:4]]
    probes = [*near, *tried[:20]]
    found = layout.world.eval(f"[{', '.join(f'{name}.contains({vec(p)})' for p in probes)}]")
    assert found == [field(p) <= 0 for p in probes]
    assert len(set(found)) == 2


def marched(field, origins, directions, reach):
    distances = np.zeros(len(origins))
    for _ in range(400):
        steps = field(origins + distances[:, None] * directions)
        distances = np.minimum(distances + steps, reach)
    return distances, (steps < 1e-9) | (distances == reach)


@each_space
@each_shape
def test_rays(call, wrap):
    layout, reach = RandomLayout(2, wrap), 8.0
    name, field = layout.add(call)
    origins = np.array([layout.vector(4.5, call in FLAT) for _ in range(40)])
    origins = origins[field(origins) > 0.01]
    directions = np.array([layout.vector(1.5, call in FLAT) for _ in origins]) - origins
    directions /= np.linalg.norm(directions, axis=1)[:, None]
    distances, settled = marched(field, origins, directions, reach)
    assert 3 < (distances[settled] < reach).sum() < settled.sum()
    for origin, way, distance in zip(
        origins[settled], directions[settled], distances[settled], strict=True
    ):
        layout.world.parse(f"""Hit hit; execute {{
            eye.setPosition({vec3(origin)}); hit = eye.throwRay("Object", {vec3(3 * way)}, {reach});
        }}""")
        if distance == reach:
            assert layout.world.eval("hit") is None
            continue
        assert layout.world.eval("hit.object") == name
        point, normal, found = layout.world.eval(
            "[hit.point, hit.normal, vec3(hit.distance, 0, 0)]"
        )
        there = origin + distance * way
        assert found[0] == pytest.approx(distance, abs=1e-5)
        assert min(np.abs(there + image - point).max() for image in layout.images) < 1e-5
        slope = field(there - 1e-5 * way + 1e-7 * np.eye(3)) - field(there - 1e-5 * way)
        assert normal == pytest.approx(slope / np.linalg.norm(slope), abs=1e-2)


def overlap(first, second):
    """Tells whether two fields overlap, by subdivision, or returns None if they nearly graze."""
    centres, half = np.zeros((1, 3)), 6.0
    while half > 0.002 and len(centres) < 20_000:
        half /= 2
        centres = (centres[:, None] + half * CORNERS).reshape(-1, 3)
        depth = np.maximum(first(centres), second(centres))
        centres = centres[depth <= half * 3**0.5]
        if depth.min() < 0 or not len(centres):
            return bool(len(centres))
    return None


@each_space
def test_intersects(wrap):
    layout = RandomLayout(3, wrap)
    bodies = [layout.add(call) for call in [*SHAPES, *SHAPES]]
    outcomes = []
    for (name, field), (other, other_field) in itertools.combinations(bodies, 2):
        if (expected := overlap(field, other_field)) is not None:
            both = layout.world.eval(f"[{name}.intersects({other}), {other}.intersects({name})]")
            assert both == [expected, expected], (name, other)
            outcomes.append(expected)
    assert min(outcomes.count(True), outcomes.count(False)) > 30


def scene(statements):
    return world_of(f"""
        class Tall : Object3d {{ }} class Flat : Object2d {{ }} class Wall : Object2d {{ }}
        Flat a = new Flat; Flat b = new Flat; Wall wall = new Wall;
        Tall t = new Tall; Tall u = new Tall;
        execute {{ {statements} }}""")


@pytest.mark.parametrize("first", ["circle(1)", "rectangle(2, 2)"])
@pytest.mark.parametrize("second", ["circle(1)", "rectangle(2, 6)"])
@pytest.mark.parametrize("x", [0, -113, 1e6])
def test_shapes_that_just_touch_intersect(first, second, x):
    world = scene(f"a.{first}; b.{second}; a.forward({x}); b.forward({x} + 2);")
    assert world.eval(f"[a.intersects(b), a.contains(vec2({x} + 1, 0))]") == [True, True]
    world.eval("b.forward(1e-5)")
    assert not world.eval("a.intersects(b)")


def test_a_shape_inside_another_intersects_it():
    world = scene('t.loadShape("steps.wrl"); u.loadShape("steps.wrl"); u.setScale(0.1);')
    assert world.eval("t.intersects(u) && u.intersects(t)")
    world.parse("execute { u.noShape(); u.sphere(1); u.setPosition(vec3(0.5, 0, 0)); }")
    assert world.eval("t.intersects(u)")
    world.eval("u.noShape()")
    assert not world.eval("t.intersects(u) || u.contains(vec3(0.5, 0, 0))")


def test_an_open_mesh_has_no_inside():
    world = scene(f"t.mesh({DIAMOND}, {WOUND_ANYHOW[1:]});")
    assert world.eval("[t.contains(vec3(0, 0, 0)), t.contains(vec3(0, -1.5, 0))]") == [False, True]


def test_a_long_shape_is_met_the_long_way_round_a_torus():
    world = scene("""setSpace(10, 10, true);
        wall.rectangle(8, 0.2).setPosition(vec2(4, 0)); wall.setPosition(vec2(1, 5));
        a.circle(0.5); a.setLocation(8, 5, PI / 2); b.setLocation(8, 3, PI / 2);""")
    assert world.eval("wall.contains(vec2(8, 5)) && wall.intersects(a)")
    assert world.eval('b.throwRay("Wall", vec2(1, 0), 5).distance') == pytest.approx(1.9)
    assert world.eval('b.throwRay("Wall", vec2(-1, 0), INFINITY).distance') == pytest.approx(7.9)
    assert world.eval('b.throwRay("Wall", vec2(0, 1), INFINITY)') is None


def test_a_torus_does_not_shorten_a_ray_that_goes_up():
    world = scene("setSpace(2, 2, true); u.sphere(0.5); u.setPosition(vec3(0, 100, 0));")
    assert world.eval('t.throwRay("Tall", vec3(0, 1, 0), INFINITY).distance') == 99.5


@pytest.mark.parametrize("shape", ["box(2, 2, 2)", "sphere(1)", "cylinder(1, 2)", "cone(2, 2)"])
@pytest.mark.parametrize("distance", [113.0, 123456789.1])
def test_a_far_shape_is_hit_and_the_end_of_the_range_counts(shape, distance):
    world = scene(f"u.{shape}; u.forward({distance});")
    found = world.eval('t.throwRay("Tall", vec3(0, 0, -1), INFINITY).distance')
    assert found == pytest.approx(distance - 1, abs=1e-6)
    assert world.eval(f't.throwRay("Tall", vec3(0, 0, -1), {found})') is not None
    assert world.eval(f't.throwRay("Tall", vec3(0, 0, -1), {found - 0.001})') is None


def test_a_ray_passes_its_thrower_what_it_carries_and_other_classes():
    world = scene("""a.circle(1); a.setTheta(PI / 2);
        b.circle(1); b.setPosition(vec2(0, 3)); b.attachTo(a);
        wall.rectangle(4, 2); wall.setPosition(vec2(0, 9)); t.sphere(1); t.forward(6);""")
    assert world.eval('a.throwRay("Flat", vec2(1, 0), 20)') is None
    assert world.eval('a.throwRay("Object", vec2(1, 0), 20).object') == "Tall.1"
    assert world.eval('b.throwRay("Flat", vec2(0, -1), 20).object') == "Flat.1"
    world.parse('Hit hit = a.throwRay("Wall", vec2(1, 0), 20);')
    assert world.eval("hit.point") == pytest.approx((0, 0, -8))
    assert world.eval("hit.point2d") == pytest.approx((0, 8))
    assert world.eval("hit.normal2d") == pytest.approx((0, -1))


def test_a_ray_from_inside_meets_the_way_out_and_a_tie_goes_to_the_oldest():
    world = scene("wall.circle(2); b.circle(2);")
    assert world.eval('a.throwRay("Object", vec2(1, 0), 9).object') == "Flat.2"
    assert world.eval('a.throwRay("Wall", vec2(1, 0), 9).normal') == (-1.0, 0.0, 0.0)


def test_can_see_is_stopped_only_by_a_third_contour_on_the_short_way():
    world = scene("""setSpace(20, 20, true); a.circle(1); b.circle(1); wall.rectangle(1, 4);
        a.setPosition(vec2(2, 5)); b.setPosition(vec2(16, 5)); wall.setPosition(vec2(9, 5));""")
    assert world.eval("a.canSee(b) && b.canSee(a) && a.canSee(a)")
    world.eval("wall.setPosition(vec2(19.9, 5))")
    assert not world.eval("a.canSee(b) || b.canSee(a)")
    world.eval("wall.setScale(0)")
    assert world.eval("a.canSee(b)")


def test_a_ray_needs_a_direction():
    with pytest.raises(oris.RunError, match="a direction that is not zero"):
        scene("").eval('a.throwRay("Flat", vec2(0, 0), 1)')
