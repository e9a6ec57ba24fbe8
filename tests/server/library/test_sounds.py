"""These tests cover the natives that play sounds, and the reading of sound files."""

import numpy as np
import pytest

import oris
from oris.scene.errors import SceneError
from oris.scene.limits import Limits
from oris.scene.loading import load_sound
from oris.server.net import Server
from tests.scene.tones import encoded, tone, wav
from tests.support import EventLog


@pytest.fixture
def world(tmp_path):
    for n in range(9):
        (tmp_path / f"{n}.wav").write_bytes(wav(tone(200, 3.0)))
    (tmp_path / "notes.wav").write_text("These are notes.")
    (tmp_path / "a.ors").write_text("Object2d it = new Object2d; execute { setStep(1.0); }")
    return oris.World.open(tmp_path / "a.ors", report=EventLog())


def test_a_sound_lasts_its_length_over_its_pitch(world):
    assert world.eval('it.playSound("0.wav", 1.0, 2.0)') == 1500
    world.step()
    assert world.eval('[it.isSounding(), it.isSounding("1.wav")]') == [True, False]
    world.step()
    assert world.eval("it.isSounding()") is False


def test_one_loop_is_stopped_and_the_other_outlives_a_snapshot(world, tmp_path):
    world.parse('execute { it.loopSound("0.wav"); it.loopSound("1.wav"); it.stopSound("0.wav"); }')
    world.step(50)
    world.save(tmp_path / "saved")
    loaded = oris.World.load(tmp_path / "saved")
    assert loaded.digest() == world.digest()
    assert loaded.eval('[it.isSounding("0.wav"), it.isSounding("1.wav")]') == [False, True]
    assert loaded.eval('it.playSound("1.wav")') == 3000
    loaded.eval("it.stopSound()")
    assert loaded.eval("it.isSounding()") is False


def test_a_body_that_plays_without_end_keeps_only_its_latest_sounds(world):
    world.parse(
        'execute { it.loopSound("1.wav"); for (int n = 0; n < 99; n++) it.playSound("0.wav"); }'
    )
    (shape,) = world.engine.picture().shapes.values()
    assert [each.clip.entry for each in shape.sounds] == ["1.wav", *["0.wav"] * 7]


def test_a_sound_effect_outlasts_its_maker_and_then_goes(world):
    world.parse('execute { new SoundEffect("0.wav", vec3(1, 2, 3)); delete it; }')
    world.step(3)
    assert world.eval('countInstances("SoundEffect")') == 1
    world.step(3)
    assert world.eval('countInstances("SoundEffect")') == 0


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ('it.playSound("gone.wav");', "there is no file 'gone.wav'"),
        ('it.playSound("notes.wav");', "notes.wav: not a WAV, Ogg"),
        ('it.playSound("0.wav", 2.0);', "a volume is from 0 to 1, found 2.0"),
        ('it.loopSound("0.wav", 1.0, 0.0);', "a pitch is from 0.1 to 10, found 0.0"),
        ('it.loopSound("0.wav", 1.0, 1.0, -1.0);', "a reach cannot be -1.0"),
        ("".join(f'it.loopSound("{n}.wav");' for n in range(9)), "loops 8 sounds already"),
    ],
)
def test_a_mistake_is_named(world, code, cause):
    with pytest.raises(oris.RunError, match=cause):
        world.parse(f"execute {{ {code} }}")


async def test_a_creator_uploads_a_sound_and_plays_it(world, tmp_path):
    async with Server(world.engine) as server, oris.connect(server.links["creator"]) as user:
        name = await user.upload(tmp_path / "0.wav")
        assert await user.eval(f'it.playSound("{name}")') == 3000
        with pytest.raises(oris.Denied, match="not a WAV"):
            await user.upload(tmp_path / "notes.wav")


@pytest.mark.parametrize(
    ("container", "codec", "layout", "channels"),
    [
        ("wav", "pcm_u8", "mono", 1),
        ("wav", "pcm_s24le", "stereo", 2),
        ("wav", "pcm_f32le", "5.1", 2),
        ("flac", "flac", "mono", 1),
        ("ogg", "libopus", "stereo", 2),
        ("mp3", "libmp3lame", "mono", 1),
        ("aiff", "pcm_s16be", "mono", 1),
        ("au", "pcm_mulaw", "mono", 1),
        ("mp4", "aac", "stereo", 2),
        ("mpeg", "mp2", "stereo", 2),
    ],
)
def test_each_format_gives_the_same_tone(container, codec, layout, channels):
    clip = load_sound("a", lambda _: encoded(container, codec, layout))
    assert (clip.samples.shape[1], clip.seconds) == (channels, pytest.approx(0.5, abs=0.03))
    peak = np.argmax(abs(np.fft.rfft(clip.samples[:, 0])))
    assert peak / clip.seconds == pytest.approx(440, abs=3)


@pytest.mark.parametrize("data", [b"", b"RIFF", wav(tone(200, 1))[:44], b"MThd\0\0\0\6\0\0\0\1\0`"])
def test_what_is_no_sound_is_refused(data):
    with pytest.raises(SceneError, match=r"a\.wav: .*sound"):
        load_sound("a.wav", lambda _: data)


@pytest.mark.parametrize(("container", "codec"), [("mp3", "libmp3lame"), ("wav", "pcm_s24le")])
def test_a_file_that_is_cut_short_or_padded_still_plays(container, codec):
    data = encoded(container, codec, "stereo")
    for damaged in data[:-301], data + b"LYRICSBEGIN" + bytes(2000):
        assert load_sound("a", {"a": damaged}.get).seconds == pytest.approx(0.5, abs=0.04)


def test_a_sound_past_the_limit_is_refused():
    with pytest.raises(SceneError, match="more than the limit of 1,000 samples"):
        load_sound("a.wav", lambda _: wav(tone(200, 1)), Limits(samples=1000))
