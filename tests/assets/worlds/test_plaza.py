"""The plaza's sliders and edits. test_plaza_effects.py has the rest."""

from oris.protocol.intents import Click
from tests.assets.worlds.bundled import BundledWorld


def test_fireworks_follow_their_slider():
    run = BundledWorld("plaza", fireworks=0)
    run.wait(20)
    assert run.eval("Pyrotechnist.1.fired") == 1
    run.slide("fireworks", 60)
    run.wait(20)
    assert 17 <= run.finish()["rockets"] <= 25


def test_its_edits():
    run = BundledWorld("plaza")
    run.join()
    run.edit("dusk")
    assert run.eval("[sun.getIntensity(), Lamp.1.light.getIntensity()]") == [0.3, 4]
    run.edit("salute")
    run.engine.post(1, Click("Stroller.1"))
    run.step(2)
    assert run.each("Rocket", "it.distanceTo(Stroller.1)").min() < 3
