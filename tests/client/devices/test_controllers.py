"""From what a controller reports, through its mapping and a real server, to oRis callbacks."""

import asyncio
import math

import pytest

import oris
from oris.client.devices.mapping import DeviceState, Joystick, filter_jitter, merge_devices
from oris.client.devices.settings import DeviceSettings, read_settings
from oris.protocol.intents import Join, Leave, Pad, Release, TakeOver
from oris.protocol.limits import PAD_BURST, PADS_PER_SECOND
from oris.server.net import Server
from tests.server.net.fakes import TcpProxy
from tests.support import EventLog, world_of

WHEEL = """# Mön volant
[[controller]]
name = "racing WHEEL"
dead_zone = 0.0
axes.steer = 0
axes.throttle = { number = 1, pedal = true, invert = true, dead_zone = 0.2 }
axes.clutch = 9
buttons = { horn = 1, gear = 50 }

[[controller]]
name = "mouse"
ignore = true
"""
PROGRAM = """
class Situated {
  void onAxis(string axis, float value) { println(this, " ", axis, " ", value); }
  void onButton(string button, bool down) { println(this, " ", button, " ", down); }
}
"""
ECHO = PROGRAM.replace("Situated", "Avatar") + PROGRAM.replace("Situated", "Car : Object2d")
ECHO += "Car car = new Car; execute { setRandomOrder(false); }"


def gamepad(*axes, down=()):
    return Joystick("Pad", DeviceState([], []), DeviceState(axes, [n in down for n in range(15)]))


@pytest.fixture
def settings_of(tmp_path, monkeypatch):
    def read(text):
        (tmp_path / "d.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_settings()

    monkeypatch.setenv("ORIS_DEVICES", str(tmp_path / "d.toml"))
    return read


def test_a_gamepad_that_drifts_is_at_rest():
    assert merge_devices([gamepad(0.08, -0.08, 0, 0.11, -1, -0.8)], ()) == Pad()


def test_a_stick_keeps_its_direction_and_up_is_positive():
    pad = merge_devices([gamepad(0.56, -0.05, 1, 1, 1, -1, down=(0, 11))], ())
    assert pad.buttons == ("a", "dpad_up")
    assert pad.axes["left_y"] / pad.axes["left_x"] == pytest.approx(0.05 / 0.56, abs=0.002)
    assert math.hypot(pad.axes["left_x"], pad.axes["left_y"]) == pytest.approx(0.5, abs=0.005)
    assert [pad.axes[name] for name in ("right_x", "right_y", "left_trigger")] == [0.707, -0.707, 1]


def test_an_unknown_device_has_numbers_for_names():
    stick = Joystick("Stick", DeviceState([0.1, -1.0], [False, False, True]))
    assert merge_devices([stick], ()) == Pad({"axis1": -1.0}, ("button2",))


@pytest.mark.parametrize("text", [WHEEL, "\ufeff" + WHEEL.replace("\n", "\r\n")])
def test_a_file_names_a_wheel_and_its_pedal(settings_of, text):
    mappings = settings_of(text).controller

    def read(*axes):
        wheel = Joystick("ACME Racing  Wheel 2", DeviceState(axes, [True, True]))
        return merge_devices([wheel, Joystick("Mouse", DeviceState([1.0], [True]))], mappings)

    assert read(0.0, 1.0) == Pad({}, ("horn",))
    assert read(-0.01, -0.2).axes == {"steer": -0.01, "throttle": 0.5}
    assert read(1.0, -1.0).axes == {"steer": 1.0, "throttle": 1.0}


def test_jitter_is_filtered_but_rest_and_full_travel_are_exact():
    before = Pad({"a": 0.5, "b": 0.998, "c": 0.004})
    assert filter_jitter(Pad({"a": 0.502, "b": 1.0, "d": 0.002}), before) == Pad(
        {"a": 0.5, "b": 1.0}
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[sound]\nvolume = 0,5", r"d\.toml: .*line 2"),
        ("[sound]\nvolume = 50", r"<= 1.0 - at `sound.volume`"),
        ("[sound]\nvolume = nan", r"at `sound.volume`"),
        ("[[controller]]\ndeadzone = 0.1", r"unknown field `deadzone` - at `controller\[0\]`"),
        ("[controller]\ndead_zone = 0.1", r"d\.toml: write \[\[controller\]\]"),
        ("[[controller]]\ndead_zone = 1", r"< 1.0 - at `controller\[0\].dead_zone`"),
        ("[[controller]]\naxes.steer = -1", r">= 0"),
        (f"[[controller]]\nbuttons.{'a' * 33} = 1", r"length <= 32"),
        (WHEEL.encode("utf-16"), "save it as UTF-8"),
        ("a = " + "[" * 5000, "nested"),
        ("#" * 300_000, "larger than 256 KiB"),
    ],
    ids=range(11),
)
def test_a_mistake_in_the_file_is_named(settings_of, text, cause):
    with pytest.raises(oris.OrisError, match=cause):
        settings_of(text)


def test_only_a_file_that_was_asked_for_must_exist(settings_of, monkeypatch, tmp_path):
    with pytest.raises(oris.OrisError, match=r"cannot read .*d\.toml"):
        read_settings()
    monkeypatch.delenv("ORIS_DEVICES")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert read_settings() == DeviceSettings()


def after(world, *inputs):
    world.report.clear()
    for each in inputs:
        world.engine.post(1, each)
    world.step(2)
    return world.report.lines


def test_only_what_changed_is_called_back_and_a_snapshot_knows_what_is_held(tmp_path):
    world = world_of(ECHO)
    after(world, Join("Ada", "actor"))
    assert after(world, Pad({"x": 0.5, "y": -1}, ("a",))) == [
        *("Avatar.1 x 0.5", "Avatar.1 y -1.0", "Avatar.1 a true")
    ]
    world.save(tmp_path / "saved")
    world = oris.World.load(tmp_path / "saved", report=EventLog())
    assert world.eval('[Avatar.1.getAxis("x"), Avatar.1.getAxis("z")]') == [0.5, 0]
    assert after(world, Pad({"x": 0.5}, ("a", "b"))) == ["Avatar.1 y 0.0", "Avatar.1 b true"]
    assert world.eval('[Avatar.1.isButtonDown("b"), car.isButtonDown("b")]') == [True, False]


def test_an_agent_that_is_taken_over_has_the_controls_and_is_left_at_rest():
    world = world_of(ECHO)
    after(world, Join("Ada", "actor"), Pad({"gas": 1.0}))
    assert after(world, TakeOver(1, "Car.1")) == ["Avatar.1 gas 0.0", "Car.1 gas 1.0"]
    assert after(world, Release(2)) == ["Car.1 gas 0.0", "Avatar.1 gas 1.0"]
    after(world, TakeOver(3, "Car.1"))
    assert after(world, Leave()) == ["Car.1 gas 0.0"]


async def test_a_flood_is_rate_limited_and_its_last_state_is_kept():
    world = world_of("int calls; class Avatar { void onAxis(string a, float v) { calls++; } }")
    now = asyncio.get_running_loop().time
    async with Server(world.engine) as server, oris.connect(server.links["creator"]) as user:
        began = now()
        for n in range(1, 1001):
            await user.pad({"x": n / 1000})
        while await user.eval('Avatar.1.getAxis("x")') != 1:
            await user.next_update()
        assert 0 < await user.eval("calls") <= PAD_BURST + PADS_PER_SECOND * (now() - began) + 1
        for axes in {"x": 1.5}, {"x": math.nan}, {"\n": 1}, dict.fromkeys(map(str, range(33)), 1):
            with pytest.raises(oris.OrisError, match=r"axis|axes"):
                await user.pad(axes)


async def test_a_drop_releases_the_axes_and_a_reconnection_restores_them():
    world = world_of(
        "float[] seen; class Avatar { void onAxis(string a, float v) { seen.push(v); } }"
    )
    async with (
        Server(world.engine) as server,
        TcpProxy(server) as proxy,
        oris.connect(proxy.link("creator")) as user,
    ):
        await user.pad({"gas": 1})
        await user.eval("0")
        proxy.cut()
        while not user.reconnecting:
            await asyncio.sleep(0)
        while len(seen := await user.eval("seen")) < 3:
            await user.next_update()
        assert seen == [1, 0, 1]
