"""Follows the recipes of CONTRIBUTING.md in a copy of the package, and uses what they add.

A block with `file=PATH` is that new file. With `above=TEXT` too, it goes into the old file, above
the first line that has the text.
"""

import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import oris
from tests.docs.pages import ROOT, blocks_of

PAGE = ROOT / "CONTRIBUTING.md"
FILES = [block for block in blocks_of(PAGE) if block.kind != "text"]


@pytest.fixture(scope="module")
def extended_package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contributing")
    shutil.copytree(oris.__path__[0], folder / "oris")
    for block in FILES:
        path, text = folder / "oris" / block.options["file"], block.text
        if "above" in block.options:
            old = path.read_text("utf-8")
            line = re.search(rf"(?m)^( *).*{re.escape(block.options['above'])}", old)
            text = old[: line.start()] + textwrap.indent(text, line[1]) + old[line.start() :]
        path.write_text(text, "utf-8")
    return folder


@pytest.fixture(autouse=True)
def use_extended_package(extended_package, in_a_scratch_folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(extended_package))


def python(*arguments):
    done = subprocess.run([sys.executable, "-P", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_native_prints_and_its_state_is_saved():
    Path("a.ors").write_text("Object thing = new Object; execute { thing.tally(); }")
    script = """
        import oris

        oris.World.open("a.ors").save("saved")
        oris.World.load("saved").eval("thing.tally(2)")
    """
    assert python("-c", textwrap.dedent(script)) == "Object.1 is at 1\nObject.1 is at 3\n"


def test_the_kernel_native_counts_and_refuses():
    script = """
        import oris

        world = oris.World()
        print(world.eval("shareAbove([0.5, 2.0, 1.0, 7.0], 1)"))
        try:
            world.eval("float[] none; shareAbove(none, 1);")
        except oris.RunError as error:
            print(error)
    """
    printed = python("-c", textwrap.dedent(script))
    assert printed.startswith("0.5\n")
    assert "an empty array has no share above 1.0" in printed


def test_the_message_changes_the_world_durably(serve):
    server = serve("execute { new Object3d; }")
    script = """
        import asyncio, sys, oris

        async def main():
            async with oris.connect(sys.argv[1]) as user:
                print(await user.resize("Object3d.1", 200))

        asyncio.run(main())
    """
    for scale in ("2.0\n", "4.0\n"):
        assert python("-c", textwrap.dedent(script), server.links["creator"]) == scale
        server.kill()
        server.start()


def test_the_effect_is_drawn_after_a_restart(serve):
    server = serve(
        "Object3d lamp = new Object3d;"
        "execute { lamp.sphere(0.5); lamp.setColor(1, 0, 0); lamp.setPosition(vec3(0, 1, 0)); }",
        "--paused",  # The ring pulses with the world's time.
    )

    def red_pixels():
        python("-m", "oris", "join", server.links["spectator"], "--screenshot", "a.png")
        red, green, _ = np.asarray(Image.open("a.png").convert("RGB"), int).T
        return np.count_nonzero(red > green + 50)

    plain = red_pixels()
    python("-m", "oris", "send", server.links["creator"], "-e", "lamp.setRing(0.8);")
    server.stop()
    server.start()
    assert red_pixels() > 1.2 * plain > 0


@pytest.mark.parametrize("page", [PAGE, ROOT / "docs/design.md"], ids=lambda page: page.name)
def test_the_source_files_that_a_page_names_exist(page):
    added = {block.options["file"] for block in FILES}
    named = set(re.findall(r"`([\w/]+\.py)`", page.read_text("utf-8"))) - added
    folders = ("app", "client", "common", "protocol", "scene", "server", "tests", "tools")
    paths = [ROOT / "setup.py", *(path for each in folders for path in (ROOT / each).rglob("*.py"))]
    assert named
    assert [name for name in named if not any(path.match(name) for path in paths)] == []
