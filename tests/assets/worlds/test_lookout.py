import pytest

from oris.client.render.scene.framing import BodyView
from oris.protocol.intents import Move
from tests.assets.worlds.bundled import BundledWorld


@pytest.fixture
def run():
    return BundledWorld("ants")


def test_a_class_stands_on_the_deck_and_looks_down_at_the_field(run):
    names = [run.join() for _ in range(12)]
    run.wait(1)
    assert run.each("Avatar", "it.getPosition().y") == pytest.approx([21] * 12, abs=0.01)
    picture = run.engine.picture()
    for name in names:
        gaze = BodyView(1.0).aligned_with_body(picture, picture.names.index(name))
        assert (gaze.yaw, gaze.pitch) == pytest.approx((0, -0.74), abs=0.01)


def test_the_ramp_leads_down_and_up_again(run):
    run.join()
    run.eval("Avatar.1.translate(vec3(1.4, 0, 0));")
    for speed, height in (4.0, 0), (-4.0, 21):
        run.engine.post(1, Move((0.0, 0.0, speed), 0.0, False))
        run.wait(12)
        assert run.eval("Avatar.1.getPosition().y") == pytest.approx(height, abs=0.3)
    assert run.eval("Avatar.1.getOrientation()") == pytest.approx((0, 0, 0))
