"""What a listener should hear of a real world, worked out with no audio device."""

import math
from dataclasses import replace

import numpy as np
import pytest

import oris
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.render.scene.camera import view_axes
from oris.client.sound.cues import MAX_CUES, AudioListener, Soundscape
from oris.protocol.intents import Join, Sense
from tests.scene.tones import encoded, tone, wav
from tests.support import EventLog

LOOP = 'source AudioClip { url "hum.wav" loop TRUE }'
BELL = """DEF Rope TouchSensor { } Shape { geometry Box { } }
Sound { source DEF Clip AudioClip { url "hum.wav" %s } }
ROUTE Rope.touchTime TO Clip.startTime
"""


class Listener:
    def __init__(self, world):
        self.world = world
        self.assets = AssetLoader(self._fetch)
        self._scene_builder = SceneBuilder(self.assets)
        self._soundscape = Soundscape(lambda asset: self.assets.clip(asset).item)

    async def _fetch(self, asset):
        return {name: self.world.engine.asset_bytes(digest) for name, digest in asset.files}

    async def hears(self, place=(0, 0, 0), yaw=0.0, time=None):
        picture = self.world.engine.picture()
        picture = picture if time is None else replace(picture, time=time)
        listener = AudioListener(np.array(place, float), view_axes(yaw, 0.0))
        for _ in range(2):
            await self.assets.wait_until_loaded()
            cues = self._soundscape.cues(picture, self._scene_builder.build(picture), listener)
        assert self.assets.take_problems() == self.world.report.failures == []
        return cues

    async def gain(self, place):
        return sum(cue.gain for cue in await self.hears(place))

    def touch(self):
        self.world.engine.post(1, Sense("Object3d.1", "Rope", "touch"))
        self.world.step()


@pytest.fixture
def listen(tmp_path):
    """Gives a function that opens a world with one-second cycles, where `it` has the model."""

    def open_world(model="", code=""):
        (tmp_path / "hum.wav").write_bytes(wav(tone(200, 4.0)))
        (tmp_path / "a.wrl").write_text(f"#VRML V2.0 utf8\n{model}")
        (tmp_path / "a.ors").write_text(
            f'Object3d it = new Object3d; execute {{ setStep(1.0); it.loadShape("a.wrl"); {code} }}'
        )
        world = oris.World.open(tmp_path / "a.ors", report=EventLog())
        world.engine.post(1, Join("Ada", "actor"))
        world.step()
        return Listener(world)

    return open_world


@pytest.mark.parametrize(
    ("place", "decibels"),
    [
        ((0, 0, 0), 0),
        ((3.9, 0, 0), 0),
        ((12, 0, 0), -10),
        ((20, 0, 0), -20),
        ((20.1, 0, 0), -math.inf),
        ((-0.9, 0, 0), 0),
        ((-3, 0, 0), -10),
        ((-5.1, 0, 0), -math.inf),
        # Across a focus, an ellipse is 2 * front * back / (front + back) wide: 1.6 and 8.
        ((0, 4.8, 0), -10),
        ((0, 0, -7.9999), -20),
        ((0, 0, 8.1), -math.inf),
    ],
)
async def test_a_sound_fades_from_its_inner_ellipsoid_to_its_outer(listen, place, decibels):
    fields = "direction 3 0 0 minFront 4 minBack 1 maxFront 20 maxBack 5 intensity 0.5"
    gain = await listen(f"Sound {{ {fields} {LOOP} }}").gain(place)
    assert gain == pytest.approx(0.5 * 10 ** (decibels / 20), abs=1e-4)


async def test_the_ellipsoids_follow_transforms_and_the_body(listen):
    sound = f"Sound {{ location 0 0 1 maxFront 3 maxBack 1 {LOOP} }}"
    listener = listen(
        f"Transform {{ scale 1 1 10 rotation 0 1 0 1.5707963 children {sound} }}",
        "it.setPosition(vec3(0, 5, 0));",
    )
    (cue,) = await listener.hears((30, 5, 0))
    assert cue.gain == pytest.approx(10**-0.5, abs=1e-4)
    assert cue.position == pytest.approx([-20, 0, 0], abs=1e-4)
    assert await listener.hears((30, 9, 0)) == []
    (cue,) = await listener.hears((30, 5, 0), yaw=math.pi / 2)
    assert cue.position == pytest.approx([0, 0, 20], abs=1e-4)


@pytest.mark.parametrize(
    "sound",
    [
        'Sound { source AudioClip { url "hum.wav" } }',
        'Sound { source AudioClip { url "hum.wav" startTime 1 loop TRUE stopTime 2 } }',
        'Sound { source AudioClip { url "hum.wav" loop TRUE pitch 0 } }',
        f"Sound {{ intensity 0 {LOOP} }}",
        f"Switch {{ choice Sound {{ {LOOP} }} }}",
        f"Collision {{ proxy Sound {{ {LOOP} }} }}",
        f"Transform {{ scale 1 0 1 children Sound {{ {LOOP} }} }}",
        "Sound { }",
    ],
)
async def test_what_the_standard_keeps_silent(listen, sound):
    assert await listen(sound).hears() == []


async def test_a_switch_lets_a_sound_be_heard_and_it_has_run_meanwhile(listen):
    listener = listen(f"DEF Radio Switch {{ choice Sound {{ spatialize FALSE {LOOP} }} }}")
    listener.world.eval('it.setField("Radio", "whichChoice", 0.0)')
    (cue,) = await listener.hears(time=9.5)
    assert (cue.loop, cue.position, cue.offset) == (True, None, pytest.approx(1.5))


async def test_a_touched_clip_plays_once_for_its_length_over_its_pitch(listen):
    listener = listen(BELL % "pitch 0.5")
    assert await listener.hears() == []
    listener.touch()
    (first,) = await listener.hears()
    assert (first.pitch, first.loop, first.offset) == (0.5, False, pytest.approx(first.age / 2))
    listener.touch()  # One that plays ignores a new start.
    listener.world.step(4)
    (later,) = await listener.hears()
    assert (later.key, later.age) == (first.key, first.age + 5)
    assert listener.world.eval('it.isPlaying("Clip")') is True
    listener.world.step(4)
    assert (await listener.hears(), listener.world.eval('it.isPlaying("Clip")')) == ([], False)
    listener.touch()
    assert (await listener.hears())[0].key != first.key


async def test_a_program_starts_retunes_and_stops_a_clip(listen):
    listener = listen(BELL % "")
    listener.world.eval('it.setField("Clip", "pitch", 0.25)')
    assert await listener.hears() == []
    listener.world.eval('it.playAnimation("Clip")')
    listener.world.step(10)
    (cue,) = await listener.hears()
    assert (cue.pitch, cue.offset) == (0.25, 2.5)
    listener.world.eval('it.stopAnimation("Clip")')
    listener.world.step()
    assert await listener.hears() == []


async def test_a_loop_that_is_told_to_end_finishes_its_cycle(listen):
    listener = listen(BELL % "", 'it.playAnimation("Clip", true);')
    listener.world.step(4)
    listener.world.eval('it.setField("Clip", "loop", false)')
    assert (await listener.hears(time=7.5))[0].offset == pytest.approx(3.5)
    assert await listener.hears(time=8.1) == []


@pytest.mark.parametrize(("beat", "ages"), [(5, [1, None, 1]), (3, [1, None, 0]), (1, [1, 0.8, 2])])
async def test_a_clock_starts_a_clip_again_only_once_it_has_ended(listen, beat, ages):
    clock = (
        f"DEF Clock TimeSensor {{ cycleInterval {beat} }} ROUTE Clock.cycleTime TO Clip.startTime"
    )
    listener = listen(BELL % "" + clock, 'it.playAnimation("Clock", true);')
    heard = [await listener.hears(time=time) for time in (1, 4.8, 6)]
    assert [round(cues[0].age, 6) if cues else None for cues in heard] == ages


async def test_a_video_s_sound_track_plays_at_its_speed(listen, tmp_path):
    (tmp_path / "video.mpg").write_bytes(encoded("mpeg", "mp2", "stereo"))
    model = 'Sound { source MovieTexture { url "video.mpg" loop TRUE speed 2 } }'
    (cue,) = await listen(model).hears()
    assert (cue.loop, cue.pitch, cue.clip.samples.shape[1]) == (True, 2, 2)


async def test_a_clip_gives_its_duration_to_a_timer(listen):
    route = "DEF Clock TimeSensor { } ROUTE Clip.duration_changed TO Clock.cycleInterval"
    world = listen(BELL % "" + route, 'it.playAnimation("Clock");').world
    world.step(2)
    assert world.eval('it.isPlaying("Clock")') is True
    world.step(2)
    assert world.eval('it.isPlaying("Clock")') is False


async def test_priority_and_then_loudness_choose_among_too_many(listen):
    crowd = "".join(f"Sound {{ intensity {n / 100} {LOOP} }}" for n in range(10, 60))
    cues = await listen(f"{crowd} Sound {{ priority 1 intensity 0.01 {LOOP} }}").hears()
    assert [round(cue.gain * 100) for cue in cues] == [1, *range(59, 60 - MAX_CUES, -1)]


async def test_an_agent_s_sound_halves_with_twice_the_distance_and_ends_at_its_reach(listen):
    listener = listen(code='it.loopSound("hum.wav", 0.8, 1.0, 50.0);')
    gains = [await listener.gain((0, 0, z)) for z in (0, 5, 10, 20, 49.9, 50)]
    assert gains == pytest.approx([0.8, 0.8, 0.4, 0.2, 0, 0], abs=0.006)


async def test_a_loop_that_is_retuned_goes_on(listen):
    listener = listen(code='it.loopSound("hum.wav");')
    (first,) = await listener.hears()
    listener.world.step(5)
    listener.world.eval('it.loopSound("hum.wav", 0.5)')
    (later,) = await listener.hears()
    assert (later.key, later.gain, later.offset) == (first.key, 0.5, 2.0)


async def test_a_sound_that_is_a_little_late_is_played_whole(listen):
    listener = listen(code='it.playSound("hum.wav");')
    offsets = [[cue.offset for cue in await listener.hears(time=t)] for t in (-1, 0.3, 3, 4.6)]
    assert offsets == [[], [0.0], [3.0], []]


async def test_the_plaza_has_water_surf_a_bell_and_fireworks():
    world = oris.World.open("plaza", report=EventLog())
    world.engine.post(1, Join("Ada", "actor"))
    world.step(60)
    world.engine.post(1, Sense("Square.1", "BellRope", "touch"))
    world.step(2)
    cues = await Listener(world).hears((-2, 1.6, 14))
    heard = {cue.clip.seconds: cue for cue in cues}
    assert heard.keys() == {4, 7, 3, 1.4}
    assert heard[7].position[0] < 0 < heard[4].position[0]
