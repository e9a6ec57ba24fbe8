"""The product's main job: a real server, several users, and a live edit that all of them see."""

import json
import re
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import oris
from oris.protocol.events import Failure
from tests.support import command, until

PASTURE = """
class Sheep : Object2d {
  void new(void) { circle(0.5); setPosition(vec2(random(0, 9), random(0, 9))); }
  void dress(void) { setColor(1, 1, 1); }
  void main(void) { dress(); rotate(0.1); }
}
execute { println("loaded"); for (int i = 0; i < 3; i++) new Sheep; }
"""
WHITE, RED, BLUE = (1, 1, 1, 1), (1, 0, 0, 1), (0, 0, 1, 1)


def colors(user):
    return [user.entities[f"Sheep.{number}"].color for number in (1, 2, 3)]


async def test_everyone_sees_a_live_edit_within_three_updates(serve):
    links = serve(PASTURE).links
    async with (
        oris.connect(links["creator"], name="ada") as ada,
        oris.connect(links["actor"], name="bob") as bob,
        oris.connect(links["spectator"]) as spectator,
    ):
        everyone = ada, bob, spectator
        for text, expected in [
            ("void Sheep.2::dress(void) { setColor(1, 0, 0); }", [WHITE, RED, WHITE]),
            ("void Sheep::dress(void) { setColor(0, 0, 1); }", [BLUE, RED, BLUE]),
        ]:
            await ada.submit(text)
            deadline = ada.clock + 3
            for user in everyone:
                await until(
                    lambda: colors(user) == expected or user.clock >= deadline,  # noqa: B023
                    user.next_update,
                    timeout=30,
                )
                assert colors(user) == expected

        with pytest.raises(oris.CodeError, match=r":2:12: error: expected int .* found bool"):
            await ada.submit("void Sheep::dress(void) { setColor(0, 0, 0); }\nint wool = true;")
        with pytest.raises(oris.Denied):
            await bob.submit("void Sheep::dress(void) { }")
        await ada.submit(
            "int zero;\nvoid Sheep.1::dress(void) {\n  setScale(1 / zero);\n}", "bad.ors"
        )
        failures = []
        await until(
            lambda: (
                failures.extend(e for e in ada.take_events() if isinstance(e, Failure)) or failures
            ),
            ada.next_update,
            timeout=30,
        )
        stack = [(call.function, call.line) for call in failures[0].stack]
        assert (failures[0].owner, stack) == (
            "Sheep.1",
            [("Sheep.1::dress", 3), ("Sheep::main", 5)],
        )
        headings = [await ada.eval("[Sheep.1.getTheta(), Sheep.3.getTheta()]") for _ in range(2)]
        assert headings[0][0] == headings[1][0]
        assert headings[0][1] != headings[1][1]
        assert colors(ada) == [BLUE, RED, BLUE]
        assert not [event for event in bob.take_events() if isinstance(event, Failure)]


async def test_avatars_are_seen_to_move_and_to_leave(serve):
    links = serve(PASTURE).links
    async with oris.connect(links["spectator"]) as spectator:
        async with oris.connect(links["actor"], name="Zoë") as actor:
            await actor.move(velocity=(3, 0, 0))
            avatar = actor.avatar
            await until(
                lambda: avatar in spectator.entities and spectator.entities[avatar].position[0] > 1,
                spectator.next_update,
                timeout=30,
            )
            assert spectator.entities[avatar].label == "Zoë"
            (part,) = spectator.entities[avatar].shape.parts
            assert (await spectator.fetch(part.model))[part.model.entry].startswith(b"#VRML")
        await until(lambda: avatar not in spectator.entities, spectator.next_update, timeout=30)


def test_the_links_are_private_and_stay_out_of_the_log(serve):
    served = serve(PASTURE)
    assert list(served.links) == ["spectator", "actor", "creator", "host"]
    assert stat.S_IMODE((served.state / "links.json").stat().st_mode) == 0o600
    assert served.stop() == 0
    for link in served.links.values():
        assert link.startswith("oris://127.0.0.1:")
        assert link.rpartition("/")[2] not in served.said


def test_send_show_history_undo_and_export(serve, tmp_path):
    served = serve(PASTURE)
    link, edit = served.links["creator"], tmp_path / "edit.ors"
    assert command("send", link, "-e", 'countInstances("Situated")').stdout == "3\n"
    edit.write_text(command("show", link, "Sheep::dress").stdout.replace("1, 1, 1", "0, 1, 0"))
    assert (
        command("send", link, "--name", "bob", "-e", "void Sheep::dress(void) { }").returncode == 0
    )
    refused = command("send", link, edit, "--name", "ada")
    assert (refused.returncode, "bob changed 'Sheep::dress'" in refused.stderr) == (2, True)
    assert command("send", link, edit, "--name", "ada", "--force").returncode == 0
    failed = command("send", link, "-e", 'println("a"); error("boom");')
    assert (failed.returncode, failed.stdout, "boom" in failed.stderr) == (1, "a\n", True)
    assert (
        command("undo", "-", "--name", "ada", input=link).stderr == "edit 2 is undone, by edit 4\n"
    )
    assert re.search(
        r"2 .* ada +Sheep::dress .*edit.ors  \(undone\)", command("history", link).stdout
    )
    ended = command("send", "-", "-", input=f"{served.links['host']}\nexecute {{ exit(); }}")
    assert (ended.returncode, served.process.wait()) == (0, 0)
    assert command("export", served.state, tmp_path / "out").returncode == 0
    assert "void Sheep::dress(void) { }" in (tmp_path / "out/Sheep.ors").read_text()
    assert command("check", *(tmp_path / "out").iterdir()).returncode == 0
    assert "exists" in command("export", served.state, tmp_path / "out").stderr


async def test_a_saved_file_is_applied_under_watch_and_at_a_restart(serve, tmp_path):
    served, source = serve(PASTURE, "--watch"), tmp_path / "world.ors"
    async with oris.connect(served.links["spectator"]) as user:
        source.write_text(PASTURE.replace("1, 1, 1", "1, 0, 0"))
        await until(lambda: colors(user) == [RED] * 3, user.next_update, timeout=30)
    served.kill()
    source.write_text(PASTURE.replace("1, 1, 1", "0, 0, 1"))
    async with oris.connect(served.start().links["spectator"]) as user:
        await until(lambda: colors(user) == [BLUE] * 3, user.next_update, timeout=30)
        assert len(user.entities) == 3
    assert served.said.count("loaded") == 1


@pytest.mark.timeout(400)
async def test_fifty_kills_lose_no_acknowledged_edit(serve):
    served = serve(PASTURE + "int[] kept;")
    links = served.links
    for round in range(50):
        async with oris.connect(links["creator"], avatar=False) as user:
            assert await user.eval("kept") == list(range(round))
            await user.submit(
                f"int f{round}(void) {{ return {round}; }} execute {{ kept.push(f{round}()); }}"
            )
            served.kill()
        assert served.start().links == links
    assert served.said.count("loaded") == 1


async def test_fresh_paused_and_other_worlds(serve, tmp_path):
    served = serve(PASTURE)
    second = command(*served.arguments)
    assert (second.returncode, "another server is using" in second.stderr) == (2, True)
    async with oris.connect(served.links["creator"]) as user:
        await user.submit("int added = 1;")
    served.stop()
    for other in (("serve", "meadow", "--state", served.state), (*served.arguments, "--seed", "9")):
        refused = command(*other)
        assert (refused.returncode, "--fresh starts anew" in refused.stderr) == (2, True)
    async with oris.connect(served.start("--paused").links["creator"]) as user:
        assert [await user.eval("getClock() * added") for _ in range(2)] == [user.clock] * 2
    served.stop()
    async with oris.connect(served.start("--fresh").links["creator"]) as user:
        with pytest.raises(oris.CodeError, match="unknown name 'added'"):
            await user.eval("added")
    (aside,) = served.state.glob("set-aside-*")
    assert "added" in command("history", aside).stdout


def test_the_state_goes_to_the_data_folder_by_default(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (tmp_path / "short.ors").write_text(
        'void onRunEnd(void) { println("end"); } start { exit(7); }'
    )
    for _ in range(2):
        run = command("serve", tmp_path / "short.ors")
        assert (run.returncode, run.stdout) == (7, "end\n")
        assert f"kept in {tmp_path}/data/oris/worlds/short-" in run.stderr


async def test_a_replay_ends_in_the_live_digest_and_can_be_forked(serve, tmp_path):
    served = serve(
        PASTURE + "execute { setPreemptive(0.1); } start { while (true) Sheep.1.forward(0.001); }"
    )
    async with oris.connect(served.links["host"]) as user:
        await until(lambda: user.clock >= 5, user.next_update, timeout=30)
        await user.submit("int late = (int) getWallTime();")
    served.stop()
    live = re.search(r"with digest (\w+)", served.said)[1]
    assert command("replay", served.state, "--digest").stdout == f"{live}\n"
    assert "no cycle" in command("replay", served.state, "--to", 10**6).stderr

    fork = serve(
        None,
        "replay",
        served.state,
        "--to",
        3,
        "--fork",
        tmp_path / "fork",
        "--paused",
        state=tmp_path / "fork",
    )
    assert fork.links != served.links
    async with oris.connect(fork.links["creator"]) as user:
        assert await user.eval('[getClock(), countInstances("Avatar")]') == [3, 1]
        await user.submit('string late = "never defined here";')


async def test_a_served_recording_keeps_its_links_out_of_a_log(serve):
    served = serve(PASTURE + "start { waitCycles(10); exit(); }")
    served.process.wait()
    line = [sys.executable, "-P", "-m", "oris", "replay", served.state, "--serve", "--paused"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as replay:
        try:
            said = replay.stderr.readline()
            links_file = Path(said.partition("the links are in ")[2].strip())
            async with oris.connect(json.loads(links_file.read_text())["host"]) as user:
                await user.seek(7)
                assert user.clock == 7
        finally:
            replay.terminate()
        assert "oris://" not in said + replay.stderr.read()
    assert (replay.returncode, links_file.exists()) == (0, False)


def test_a_replay_with_no_input_is_the_plain_run(serve, tmp_path):
    served = serve(PASTURE + "start { waitCycles(10); exit(); }")
    served.process.wait()
    run = command("run", tmp_path / "world.ors", "--cycles", 8, "--digest").stdout.splitlines()
    assert command("replay", served.state, "--to", 8, "--digest").stdout.splitlines() == run[-1:]


def test_a_served_model_is_drawn(serve, tmp_path):
    (tmp_path / "red box.wrl").write_text(
        "#VRML V2.0 utf8\nShape { geometry Box { }"
        " appearance Appearance { material Material { diffuseColor 1 0 0 } } }"
    )
    served = serve('execute { (new Object3d).loadShape("red box.wrl"); }')
    assert (
        command("join", served.links["spectator"], "--screenshot", tmp_path / "out.png").returncode
        == 0
    )
    red, green, _ = np.asarray(Image.open(tmp_path / "out.png"))[360, 640, :3]
    assert red > 100 > green


def test_the_demo_saves_a_picture_with_no_display(tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    run = command("demo", "--screenshot", "out.png", cwd=tmp_path)
    assert (run.returncode, run.stderr) == (0, "saved out.png\n")
    pixels = np.asarray(Image.open(tmp_path / "out.png").convert("RGB")).astype(int)
    assert pixels[20, 640, 2] > pixels[20, 640, 0]  # Sky.
    assert (pixels[380:480, 450:830].min(axis=2) > 200).mean() > 0.02  # Sheep.
