"""The engine's version must change whenever a seed comes to give another run."""

from pathlib import Path

import oris
from oris.server.world.snapshot.engine import REVISION


def test_the_revision_is_raised_with_any_change_of_digest():
    """If the digest has changed on purpose, raise `REVISION`, and write both here."""
    world = oris.World.open(Path(__file__).parent / "programs" / "flows.ors", seed=1)
    world.parse("execute { setDeepParallel(7); }")
    world.step(200)
    assert (REVISION, world.digest()[:16]) == (4, "3804164cad19799b")
