"""Perception equals brute force, whatever has moved, been born or died."""

import math
import random
import re

import numpy as np
import pytest

import oris
from tests.server.space.geometry import rotation, set_space
from tests.support import world_of

CAST = """
class Seen { }
class Flat : Object2d, Seen { }
class Cub : Flat { }
class Tall : Object3d, Seen { }
"""
FAMILIES = {"Flat": ("Flat", "Cub"), "Cub": ("Cub",), "Tall": ("Tall",)}
FAMILIES["Seen"] = "Flat", "Cub", "Tall"


class ReferenceModel:
    """This model does the same things to a world and to a plain list of poses."""

    def __init__(self, seed, space, on_lattice):
        self.rng, self.space, self.on_lattice = random.Random(seed), space, on_lattice
        self.world = world_of(CAST + set_space(space))
        self.poses, self.births = {}, dict.fromkeys(FAMILIES["Seen"], 0)

    def number(self):
        return float(self.rng.randint(-4, 9)) if self.on_lattice else self.rng.uniform(-15, 45)

    def place(self, name):
        x, y, up = self.number(), self.number(), self.number() / 4
        angles = [self.rng.uniform(-3, 3) for _ in range(3)]
        is_tall = name.startswith("Tall")
        pose = f"setPosition(vec3({x}, {up}, {-y})); o.setOrientation{tuple(angles)}"
        pose = pose if is_tall else f"setLocation({x}, {y}, {angles[0]})"
        if self.space:
            width, height, wrap = self.space
            x, y = (x % width, y % height) if wrap else np.clip([x, y], 0, [width, height])
        ahead = rotation(*angles) @ [0, 0, -1] if is_tall else rotation(angles[0]) @ [1, 0, 0]
        self.poses[name] = np.array([x, up * is_tall, -y]), ahead
        return f"{{ def o = {name}; o.{pose}; }}"

    def stir(self, births, deaths):
        steps = []
        for name in self.rng.sample(list(self.poses), min(deaths, len(self.poses))):
            steps.append(f"delete {name};")
            del self.poses[name]
        steps += [self.place(name) for name in list(self.poses) if self.rng.random() < 0.5]
        for kind in self.rng.choices(FAMILIES["Seen"], k=births):
            self.births[kind] += 1
            steps += [f"new {kind};", self.place(f"{kind}.{self.births[kind]}")]
        self.world.parse(f"execute {{ {' '.join(steps)} }}")

    def seen(self, viewer, kind, aperture, reach):
        """Returns the bodies in view, oldest first, with their distances."""
        (here, ahead), found = self.poses[viewer], {}
        for name, (there, _) in self.poses.items():
            way = there - here
            way[1] *= viewer.startswith("Tall")
            if self.space and self.space[2]:
                period = np.array([self.space[0], 1e9, self.space[1]])
                way -= period * np.round(way / period)
            distance = math.sqrt(way @ way)
            angle = math.atan2(np.linalg.norm(np.cross(ahead, way)), ahead @ way + 0.0)
            is_kind = name.partition(".")[0] in FAMILIES[kind]
            if name != viewer and is_kind and distance <= reach and angle <= aperture / 2:
                found[name] = distance
        return found


@pytest.mark.parametrize("on_lattice", [False, True], ids=["scattered", "in ties"])
@pytest.mark.parametrize("space", [None, (31, 19, False), (31, 19, True), (5, 7, True)], ids=str)
def test_perception_equals_brute_force(space, on_lattice):
    model = ReferenceModel(7, space, on_lattice)
    rng = model.rng
    for births, deaths in [(150, 0), (30, 30), (5, 120), (60, 5)]:
        model.stir(births, deaths)
        for viewer in rng.choices(list(model.poses), k=25):
            kind, reach = rng.choice(list(FAMILIES)), rng.choice([0, 1, 3, 5, 12, 500])
            aperture = rng.choice([0.3, 1.5, math.pi, 5.0, 2 * math.pi])
            field = f'("{kind}", {aperture}, {reach})'
            view, first, around = model.world.eval(
                f'format({viewer}.view{field}, ";", {viewer}.viewFirst{field}, ";", '
                f'{viewer}.neighbors("{kind}", {reach}))'
            ).split(";")
            seen = model.seen(viewer, kind, aperture, reach)
            nearest = sorted(seen, key=lambda name: round(seen[name], 9))
            assert view == f"[{', '.join(nearest)}]"
            assert first == (nearest or ["NONE"])[0]
            assert sorted(re.findall(r"[\w.]+", around)) == sorted(
                model.seen(viewer, kind, 7, reach)
            )


def pair(first, second, before=""):
    """Returns a world with instances `a` and `b`, each made by a class name and a call."""
    made = (
        f"{kind} {name} = new {kind}; execute {{ {name}.{call}; }}"
        for name, (kind, call) in zip("ab", (first, second), strict=True)
    )
    return world_of(f"{CAST} execute {{ {before} }} {' '.join(made)}")


@pytest.mark.parametrize("eighths", range(8))
def test_the_edges_of_a_field_are_inside_it(eighths):
    x, y = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)][eighths]
    world = pair(("Flat", "rotate(0)"), ("Flat", f"setPosition(vec2({3 * x}, {3 * y}))"))
    for side in (1, -1):
        world.eval(f"a.setTheta({eighths + side} * PI / 4)")
        assert world.eval('a.view("Flat", PI / 2, a.distanceTo(b))') == ["Flat.2"]
        assert world.eval('a.view("Flat", PI / 2 - 1e-9, 9)') == []
    world.eval(f"a.setTheta({eighths + 4} * PI / 4)")
    assert world.eval("a.bearingTo(b)") == pytest.approx(math.pi)


def test_a_flat_viewer_ignores_height_and_a_tall_one_does_not():
    world = pair(("Flat", "setPosition(vec2(0, 4))"), ("Tall", "setPosition(vec3(3, 12, 0))"))
    assert world.eval("[a.distanceTo(b), b.distanceTo(a)]") == [5.0, 13.0]
    assert world.eval("a.offsetTo(b)") == (3.0, -4.0)
    assert world.eval("b.offsetTo(a)") == (-3.0, -12.0, -4.0)
    assert world.eval("b.bearingTo(a)") == pytest.approx(math.atan2(3, 4))
    assert world.eval("b.elevationTo(a)") == pytest.approx(-math.atan2(12, 5))
    assert world.eval("a.bearingTo(b)") == pytest.approx(-math.atan2(4, 3))


def test_frames_take_the_short_way_round_a_torus():
    world = pair(
        ("Flat", "setLocation(9, 1, PI / 2)"),
        ("Flat", "setPosition(vec2(11, -1))"),
        "setSpace(10, 10, true);",
    )
    assert world.eval("b.getPosition()") == (1.0, 9.0)
    assert world.eval("a.toLocal(b.getPosition())") == pytest.approx((-2, -2))
    assert world.eval("a.toWorld(vec2(-2, -2))") == pytest.approx((1, 9))
    assert world.eval("a.bearingTo(b)") == pytest.approx(-0.75 * math.pi)


def test_a_change_of_space_is_seen_at_once():
    world = world_of(
        CAST + "execute { for (int i = 0; i < 99; i++) (new Flat).setPosition(vec2(90 + i, 0)); }"
    )
    assert world.eval('Flat.1.neighbors("Flat", 1)') == ["Flat.2"]
    world.eval("setSpace(99, 99, true)")
    assert sorted(world.eval('Flat.1.neighbors("Flat", 1)')) == ["Flat.2", "Flat.99"]
    assert world.eval('Flat.10.neighbors("Flat", 1)') == ["Flat.9", "Flat.11"]


def test_a_class_that_gains_a_body_is_perceived():
    world = world_of(CAST + "class Rock { } execute { new Rock; new Flat; }")
    assert world.eval('Flat.1.neighbors("Object", 1)') == []
    world.parse("class Rock : Object3d { }")
    assert world.eval('Flat.1.neighbors("Object", 1)') == ["Rock.1"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('a.view("Flat", -1, 1)', "an aperture cannot be -1.0"),
        ('a.neighbors("Flat", -2)', "a range cannot be -2.0"),
        ('a.viewFirst("Flat", 1, INFINITY - INFINITY)', "a range cannot be nan"),
        ("a.distanceTo(NONE)", "NONE"),
        ("a.bearingTo(new Seen)", "Seen.1 is neither an Object2d nor an Object3d"),
        ("a.forward(INFINITY)", "inf is no use in space"),
        ("setSpace(0, 5, true)", "space cannot be 0.0 by 5.0"),
    ],
)
def test_nonsense_is_a_run_time_error(call, message):
    with pytest.raises(oris.RunError, match=message):
        pair(("Flat", "rotate(0)"), ("Flat", "rotate(0)")).eval(call)
