"""Captions, downloads and missing parts, with no window."""

import asyncio
import sys
from contextlib import asynccontextmanager

import pytest

import oris
from oris.client.devices.settings import DeviceSettings
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.sound import openal
from oris.client.speech.captions import MAX_CAPTIONS, Captions
from oris.client.speech.model import SpeechModel, require_speech
from oris.client.ui.interaction.gestures import SceneView
from oris.client.ui.peripherals import Peripherals
from oris.protocol.events import Speech
from oris.server.net import Server
from tests.client.render.harness import Body, camera_at, picture_of
from tests.scene.tones import tone, wav
from tests.support import EventLog, world_of

SIZE = (800, 600)


def captions_of(captions, *bodies):
    picture = picture_of(*bodies)
    scene = SceneBuilder(AssetLoader(None)).build(picture)
    return captions.sprites(picture, scene, camera_at(size=SIZE), 14)


def test_a_caption_stands_above_its_speaker_for_as_long_as_it_takes_to_read():
    captions, bodies = Captions(), (Body(at=(-1, 0, 0)), Body(at=(1, 0, 0)), Body(at=(0, 0, 9)))
    for number, text in enumerate(["Hi\n\x1b%s", "Many words. " * 500, "Behind you."], 1):
        captions.show(Speech(f"Body.{number}", "", text))
    short, long = captions_of(captions, *bodies)
    x, y = camera_at(size=SIZE).project(picture_of(Body(at=(-1, 0.5, 0))).positions)[0][0]
    assert short.left + short.image.width / 2 == pytest.approx(x, abs=1)
    assert y - 10 < short.top + short.image.height <= y
    assert short.image.height < long.image.height < 120
    captions.advance(5)
    assert captions_of(captions, *bodies) == [long]
    captions.advance(30)
    assert captions_of(captions, *bodies) == []


def test_a_crowd_has_only_its_latest_captions():
    captions = Captions()
    for number in range(50):
        captions.show(Speech(f"Body.{number + 1}", "", "Baa"))
    assert len(captions_of(captions, *[Body()] * 50)) == MAX_CAPTIONS


@pytest.fixture
def base_install(monkeypatch):
    for name in "cyal", "piper":
        monkeypatch.setitem(sys.modules, name, None)
    for cached in openal.load_openal, require_speech:
        cached.cache_clear()


@asynccontextmanager
async def open_peripherals(world, role):
    """Yields the user, and a function that runs some frames and returns all notices so far."""
    async with Server(world.engine) as server, oris.connect(server.links[role]) as user:
        assets, notices = AssetLoader(user.fetch), EventLog()
        scene_builder = SceneBuilder(assets)

        async def frames(talking=False):
            for _ in range(5):
                await user.next_update()
                for event in user.take_events():
                    peripherals.handle_event(event)
                view = SceneView(user.picture, scene_builder.build(user.picture), camera_at(), None)
                peripherals.advance(view, 0.03, talking=talking, muted=False)
                await assets.wait_until_loaded()
            return [notice.partition(" (")[0] for notice in notices]

        async with Peripherals(user, assets, DeviceSettings(), notices) as peripherals:
            yield user, frames


async def test_a_base_install_is_told_once_what_it_lacks(base_install, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(tone(200, 1)))
    (tmp_path / "a.ors").write_text(
        'class Parrot : Object3d { void main() { say("Hello"); } } Parrot polly = new Parrot;'
    )
    world = oris.World.open(tmp_path / "a.ors", report=EventLog())
    async with open_peripherals(world, "host") as (user, frames):
        assert await frames() == ["Speech needs the speech extra"]
        await user.eval('polly.loopSound("a.wav")')
        assert await frames() == ["Speech needs the speech extra", "Sound needs the sound extra"]


async def test_a_silent_world_needs_no_extra_until_the_talk_key(base_install):
    async with open_peripherals(world_of(), "actor") as (_, frames):
        assert await frames() == []
        assert await frames(talking=True) == ["Speech needs the speech extra"]
    async with open_peripherals(world_of(), "spectator") as (_, frames):
        assert await frames(talking=True) == []


@pytest.mark.immersion
@pytest.mark.timeout(400)
async def test_a_model_is_downloaded_once_with_its_progress(tmp_path, monkeypatch):
    class Watched(SpeechModel):
        def __setattr__(self, name, value):
            if name == "progress" and value:
                seen.append(value)
            super().__setattr__(name, value)

    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    seen, voice = [], Watched("voice", DeviceSettings().speech.voice)
    try:
        await voice.load()
        shares = [each.fraction for each in seen if each.activity.endswith("medium (64 MB)")]
        assert (shares[0], shares[-1], voice.progress) == (0, 1, None)
        assert shares == sorted(shares)
        await voice.close()

        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        seen.clear()
        assert [each async for each in voice.run("")] == []
        first, second = [each async for each in voice.run("One [[\0. Two, three and four.")]
        assert 0.2 < len(first.samples) / 2 / first.rate < len(second.samples) / 2 / second.rate
        assert {each.fraction for each in seen} == {None}
    finally:
        await voice.close()


@pytest.mark.immersion
async def test_a_model_that_cannot_be_had_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "a.onnx").write_text("no model")
    causes = {
        "en_US-nobody-low": "cannot download the voice en_US-nobody-low from Hugging Face",
        "Bob": "'Bob' is neither a voice",
        str(tmp_path / "a.onnx"): "a.onnx failed (FileNotFoundError",
    }
    loads = (SpeechModel("voice", name).load() for name in causes)
    errors = await asyncio.gather(*loads, return_exceptions=True)
    for error, cause in zip(errors, causes.values(), strict=True):
        assert isinstance(error, oris.OrisError)
        assert cause in str(error)
