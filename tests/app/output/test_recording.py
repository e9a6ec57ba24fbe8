import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from oris.client.render.capture.video import video_format
from oris.common.errors import OrisError
from oris.output.video import record_run, record_session
from oris.scene.loading import load_texture
from tests.client.render.harness import RED, Body, picture_of
from tests.support import world_of

SIZE = (96, 64)
CROSSING = """
class Ball : Object3d {
  void new(void) { sphere(0.5); setColor(1, 0, 0); setVelocity(vec3(6, 0, 0)); }
}
execute { setSpace(8, 4, false); (new Ball).setPosition(vec3(1, 0.5, -2)); %s }
"""


def frames_of(path):
    if path.suffix == ".gif":
        with Image.open(path) as image:
            return [np.asarray(each.convert("RGB")) for each in ImageSequence.Iterator(image)]
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def red_columns(frames):
    pixels = np.array(frames, int)
    return [np.nonzero(each)[1].mean() for each in pixels[..., 0] - pixels[..., 1] > 70]


def recorded_frames(path, cycles, setting=""):
    world = world_of(CROSSING % setting)
    with record_run(world.engine, path, SIZE) as after_cycle:
        for _ in range(cycles):
            world.step()
            after_cycle()
    return frames_of(path)


@pytest.mark.parametrize(
    ("name", "step", "cycles", "count"),
    [
        ("a.mp4", 1 / 30, 15, 16),
        ("a.mp4", 0.1, 5, 16),
        ("a.mp4", 0.01, 50, 16),
        ("a.gif", 0.1, 5, 11),
    ],
)
def test_a_video_keeps_world_time_whatever_the_step(tmp_path, name, step, cycles, count):
    frames = recorded_frames(tmp_path / name, cycles, f"setStep({step});")
    assert (len(frames), frames[0].shape) == (count, (64, 96, 3))
    assert np.diff(red_columns(frames)) == pytest.approx(30 / (count - 1), abs=1.2)


@pytest.mark.parametrize("size", [SIZE, (1280, 720)])
def test_a_video_has_the_colours_of_bt_709_and_says_so(tmp_path, size):
    green, path = (60, 180, 40), tmp_path / "a.mp4"
    with path.open("wb") as file, video_format(path).writer(file, size, 30) as add:
        add(Image.new("RGB", size, green))
    with av.open(path) as container:
        (frame,) = container.decode(video=0)
    assert (frame.colorspace, frame.color_primaries, frame.color_trc) == (1, 1, 1)
    luma = 16 + 219 * np.dot((0.2126, 0.7152, 0.0722), green) / 255
    assert bytes(frame.planes[0])[0] == pytest.approx(luma, abs=1)
    shown = load_texture("a.mp4", lambda name: path.read_bytes()).pixels
    assert shown[9, 9, :3] == pytest.approx(green, abs=3)


def test_a_world_with_long_steps_gets_a_frame_a_cycle(tmp_path):
    assert len(recorded_frames(tmp_path / "a.mp4", 3, "setStep(3600);")) == 4


@pytest.mark.parametrize(
    ("name", "cause"), [("a.avi", "end its name with"), ("no/a.gif", "no/a.gif")]
)
def test_a_bad_path_is_refused_before_the_run_and_leaves_nothing(tmp_path, name, cause):
    with pytest.raises(OrisError, match=cause), record_run(world_of().engine, tmp_path / name):
        pytest.fail("the run began")
    assert list(tmp_path.iterdir()) == []


async def test_a_visit_is_recorded_until_the_world_ends(tmp_path):
    class Visitor:
        avatar = agent = fetch = None
        picture = picture_of(Body(color=RED), Body(at=(9, 0, 0)))

        async def next_update(self):
            if (clock := self.picture.clock + 3) > 9:
                raise OrisError("the world has ended")
            self.picture = picture_of(
                Body(at=(clock / 2, 0, 0), color=RED), Body(at=(9, 0, 0)), clock=clock
            )

    await record_session(Visitor(), tmp_path / "a.mp4", 600, SIZE)
    columns = red_columns(frames_of(tmp_path / "a.mp4"))
    assert len(columns) == 10
    assert (np.diff(columns) > 1).all()
