"""A native's entry decides what it does in a region, and changes nothing in a single world."""

import pytest

import oris
from oris.server.library import objects
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import InRegion
from tests.server.regions.worlds import WALKER

# Walker.2 is a ghost in the first region, and Walker.3 is only a stub there.
TRIO = WALKER + "execute { new Walker(48); new Walker(52); new Walker(75); }"


def name_the_region(env: Environment, this: object):
    return f"region {env.state.region}"


@pytest.mark.parametrize(
    ("declared", "outcomes"),
    [
        (None, ["Walker", "another region", "another region"]),
        (InRegion(receiver="ghost"), ["Walker", "Walker", "another region"]),
        (InRegion(receiver="remote"), ["Walker"] * 3),
        (InRegion("no reason", receiver="remote"), ["regions: no reason"] * 3),
        (InRegion(implementation=name_the_region, receiver="remote"), ["region 0"] * 3),
    ],
)
def test_each_kind_of_declaration(split, monkeypatch, declared, outcomes):
    name, entries = "object.Object.getClass", objects.topic.entries
    monkeypatch.setitem(entries, name, entries[name]._replace(in_region=declared))

    def class_of(world, number):
        try:
            return world.eval(f'findObject("Walker." + {number}).getClass()')
        except oris.RunError as error:
            return str(error)

    world, single = split(TRIO), split(TRIO, "")
    for number, expected in enumerate(outcomes, 1):
        found = class_of(world, number)
        assert found == expected if expected == "Walker" else expected in found
        assert class_of(single, number) == "Walker"
