"""Sound, speech and controllers, from end to end. Only the hardware is simulated."""

import os
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from oris.client.speech.model import SpeechModel
from tests.end_to_end.client_process import RATE, joined_client, run, running
from tests.scene.tones import tone, wav
from tests.support import wait_until

pytestmark = [pytest.mark.immersion, pytest.mark.window, pytest.mark.timeout(400)]

VOICE = "en_US-john-medium"
EV_KEY, EV_ABS, BTN_A, ABS_X, ABS_Y, ABS_Z, ABS_RX, ABS_HAT0Y = 1, 3, 0x130, 0, 1, 2, 3, 0x11


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """The environment of one with a screen, loudspeakers, and a microphone in a quiet room."""
    home = tmp_path_factory.mktemp("home")
    socket = home / "pulse.socket"
    modules = (
        *(f"module-null-sink sink_name={name} norewinds=1" for name in ("speakers", "room")),
        f"module-native-protocol-unix socket={socket} auth-anonymous=1",
    )
    pulse = "pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"
    own = {"PATH": os.environ["PATH"], "HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    screen = "Xvfb", "-displayfd", "1", "-screen", "0", "640x400x24", "-noreset"
    with (
        running(*screen, stdout=subprocess.PIPE) as xvfb,
        running(*pulse, *(f"--load={each}" for each in modules), env=own) as sound_server,
    ):
        environment = {
            "DISPLAY": f":{int(xvfb.stdout.readline())}",
            "WAYLAND_DISPLAY": "",
            "XDG_SESSION_TYPE": "x11",
            "PULSE_SERVER": f"unix:{socket}",
            "ALSOFT_DRIVERS": "pulse",
            "ORIS_CACHE": str(home / "cache"),
            "ORIS_WORKBENCH": str(home / "workbench"),
            "LP_NUM_THREADS": "1",
        }
        wait_until(lambda: socket.exists() or sound_server.poll() is not None)
        assert socket.exists()
        for choice in ("set-default-sink", "speakers"), ("set-default-source", "room.monitor"):
            subprocess.run(["pactl", *choice], env=own | environment, check=True)
        yield environment


def strengths(block, hertz):
    """Of that tone, on the left and on the right."""
    spectrum = abs(np.fft.rfft(block * np.hanning(len(block))[:, None], axis=0)) / len(block)
    return spectrum[round(hertz * len(block) / RATE)]


def has_both_tones(block):
    return min(strengths(block, 600).max(), strengths(block, 1000).max()) > 0.01


def is_silent(block):
    return abs(block).max() < 1e-3


async def test_a_late_joiner_hears_each_loop_where_it_is_and_from_its_side(tmp_path, machine):
    # Its first ten minutes are low, and the rest high. One who joins after them hears only that.
    song = np.concatenate([tone(200, 600, 2000), tone(600, 600, 2000)])
    (tmp_path / "song.wav").write_bytes(wav(song, 2000))
    (tmp_path / "hum.wav").write_bytes(wav(tone(1000, 1)))
    (tmp_path / "a.wrl").write_text(
        '#VRML V2.0 utf8\nSound { location 3 1.6 0 source AudioClip { url "hum.wav" loop TRUE } }'
    )
    (tmp_path / "a.ors").write_text("""
        Object3d radio = new Object3d;
        execute {
          (new Scenery).loadShape("a.wrl");
          radio.setPosition(vec3(-3, 1.6, 0));
          radio.loopSound("song.wav");
          setStep(305.0);
          start { yield(); setStep(0.05); }
        }""")
    async with joined_client(tmp_path, machine, cycles=3) as client, client.loudspeakers() as hear:
        assert 600 < client.host.picture.time % 1200 < 800
        # A tone may start or drop out within a block, so the median one is taken.
        blocks = [await hear(has_both_tones) for _ in range(7)]
        block = sorted(blocks, key=lambda block: strengths(block, 600)[0])[3]
        (left, right), (hum_left, hum_right) = strengths(block, 600), strengths(block, 1000)
        assert left > 3 * right
        assert hum_right > 3 * hum_left
        assert strengths(block, 200).max() < left / 10

        await client.host.eval("radio.setPosition(vec3(12, 1.6, 0))")
        await hear(
            lambda block: (
                left / 2 > strengths(block, 600)[1] > 3 * strengths(block, 600)[0] + left / 10
            )
        )

        await client.host.pause()
        await hear(is_silent)
        await client.host.resume()
        await hear(has_both_tones)
        await client.do("key n")
        await hear(is_silent)


async def test_a_spoken_command_is_obeyed_and_answered_from_where_the_agent_is(tmp_path, machine):
    (tmp_path / "a.ors").write_text("""
        class Dog : Object3d {
          string[] heard;
          void onHear(Object who, string text) {
            heard.push(text);
            if (text.lower().find("come here") >= 0) {
              setPosition(((Avatar) who).getPosition() + vec3(-3, 1.6, 0));
              say("Here I am, on your left, and I am very glad to see you.");
            }
          }
        }
        execute { (new Dog).setPosition(vec3(40, 0, 0)); }""")
    voice = SpeechModel("voice", VOICE)
    try:
        (command,) = [each async for each in voice.run("Come here, please.")]
    finally:
        await voice.close()

    settings = f'[speech]\nvoice = "{VOICE}"\nrecogniser = "openai/whisper-tiny"'
    async with joined_client(tmp_path, machine, settings) as client:
        assert await client.open_microphones() == 0
        await client.do("keydown m")
        await client.microphone_is(True)
        await client.speak(command.samples, command.rate)
        await client.do("keyup m")
        await client.microphone_is(False)
        async with client.loudspeakers() as hear:
            await client.until("Dog.1.heard.size() > 0")
            assert await client.host.eval("Dog.1.distanceTo(Avatar.1) < 4"), await client.host.eval(
                "Dog.1.heard"
            )
            left, right = (await hear(lambda block: block.std() > 0.01)).std(axis=0)
            assert left > 3 * right

        await client.do("keydown m")
        await client.microphone_is(True)
        opened = time.monotonic()
        root = await client.do("search --maxdepth 0 --name ^$")
        await client.do(f"windowfocus {root}")
        await client.microphone_is(False)
        assert time.monotonic() - opened < 25  # It was not the limit on a take that closed it.
        await client.do("keyup m")


@pytest.fixture
def devices(tmp_path, machine):
    """The environment in which a folder's pipes are /dev/input, and a way to plug one in."""
    shim, folder, opened = tmp_path / "evdev.so", tmp_path / "input", []
    source = Path(__file__).with_name("evdev.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", shim, source, "-ldl"], check=True)
    folder.mkdir()

    def plug(name):
        os.mkfifo(folder / name)
        opened.append(pipe := os.open(folder / name, os.O_RDWR))
        return lambda *event: os.write(pipe, struct.pack("llHHi", 0, 0, *event))

    yield machine | {"LD_PRELOAD": str(shim), "SIMULATED_INPUT": str(folder)}, plug
    for pipe in opened:
        os.close(pipe)


async def test_a_gamepad_and_a_wheel_come_and_go(tmp_path, devices):
    environment, plug = devices
    (tmp_path / "a.ors").write_text("""
        string[] pressed;
        class Avatar { void onButton(string button, bool down) { if (down) pressed.push(button); } }
        """)
    settings = '[[controller]]\nname = "wheel"\naxes.gas = { number = 2, pedal = true }'
    pad = plug("event0")
    async with joined_client(tmp_path, environment, settings) as client:
        for event in (EV_KEY, BTN_A, 1), (EV_ABS, ABS_HAT0Y, -1), (EV_ABS, ABS_Y, -1000):
            pad(*event)
        await client.until('pressed.size() == 2 && Avatar.1.getAxis("left_y") == 1.0')
        assert sorted(await client.host.eval("pressed")) == ["a", "dpad_up"]
        await client.until("Avatar.1.getPosition().z < -1")
        pad(EV_ABS, ABS_RX, 1000)
        await client.until("Avatar.1.getVelocity().x > 1")

        wheel = plug("event1")
        wheel(EV_ABS, ABS_Z, 560)
        await client.until('Avatar.1.getAxis("gas") == 0.5')
        (tmp_path / "input/event0").unlink()
        await client.until('!Avatar.1.isButtonDown("a") && Avatar.1.getVelocity().length() == 0.0')
        assert await client.host.eval('Avatar.1.getAxis("gas")') == 0.5


async def test_the_doctor_finds_the_devices(devices):
    environment, plug = devices
    plug("event1")
    parts = "audio", "microphone", "controllers"
    said = await run(os.environ | environment, sys.executable, "-P", "-m", "oris", "doctor", *parts)
    audio, microphone, controllers = said.splitlines()
    assert "ok  OpenAL Soft, on Null Output" in audio
    assert "ok  Monitor of Null Output" in microphone
    assert "ok  Simulated Wheel (not a known gamepad), axes 0=+0.00 1=+0.00 2=-1.00" in controllers
