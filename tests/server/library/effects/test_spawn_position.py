"""These tests check where a joining user's avatar is placed among a model's walls."""

import pytest

from oris.protocol.intents import Join


@pytest.mark.parametrize(
    ("wall", "spot"),
    [
        ("box(20, 6, 0.1)", (0, 0, 1)),
        ("box(0.1, 6, 20)", (-1, 0, 0)),
        ("box(20, 0.2, 20)", (0, 0, 0)),
        ("box(20, 6, 20)", (0, 0, 0)),
    ],
    ids=["across", "along", "a floor", "no way out"],
)
def test_a_newcomer_is_put_clear_of_solids(world, wall, spot):
    world.parse(f"execute {{ def wall = new Object3d; wall.{wall}; wall.setSolid(true); }}")
    world.engine.post(1, Join("Ada", "actor"))
    world.step()
    assert world.eval("Avatar.1.getPosition()") == spot
