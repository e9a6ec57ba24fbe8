"""Takes the pictures of docs/workbench.md, by working a real window under Xvfb."""

import asyncio
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

import click
from imgui_bundle import imgui
from PIL import Image

from oris.client import User, connect
from oris.client.render.arrays import Size
from oris.client.render.quality import BEST, AdaptiveQuality, Quality

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))

from tests.app.serving.processes import ServerProcess  # noqa: E402
from tests.client.ui import tutorial  # noqa: E402
from tests.client.ui.driver import Driver, driving, xvfb  # noqa: E402

# Another user adds this to the meadow, so that every panel has something to show.
SHEPHERDS_EDIT = """
include "panels.ors";

enum Mood { CALM, HUNGRY, LOST }
class Call : Message { string word = "Come by!"; }

class Sheep {
  Mood mood = Mood.CALM;
  bool shorn = false;
  Sheep mother;
}

class Shepherd : Object {
  int rounds;
  void main(void) { rounds++; count(getInstances("Sheep").size()); }
  void count(int expected) {
    int missing = expected - countInstances("Sheep");
    sleep(3000);
  }
}
"""
PANEL = """
execute {
  Panel panel = new Panel("Shepherd's desk");
  panel.addText("Keep the flock calm. Привет, Zoë!");
  panel.addSlider("Whistle", 0.4, 0, 1);
  panel.addCheckBox("Gate open", true);
  panel.addButton("Call the dog");
  panel.addInspector(Sheep.3, ["fear", "mood"]);
  panel.show();
}
"""


class Tour:
    """A tour works the workbench's panels and saves their pictures. `other` is a second user."""

    def __init__(self, window: Driver, other: User, folder: Path, whole: bool) -> None:
        self._window, self._other, self._folder, self._whole = window, other, folder, whole

    async def save(self, name: str, panel: str | None = None) -> None:
        """Saves a picture of one panel, or of the whole window."""
        window = self._window
        await window.do("mousemove 600 8")  # The pointer goes where it lights up no control.
        await window.settled()
        with patch.object(AdaptiveQuality, "quality", BEST):
            await window.frames(2)
            image = window.picture()
        if panel is None or self._whole:
            image.save(self._folder / f"{name}.jpg", quality=78, optimize=True)
        else:
            found = imgui.internal.find_window_by_name(panel)
            part = image.crop((*map(int, found.pos), *map(int, found.pos + found.size)))
            part = part.quantize(96, dither=Image.Dither.NONE)
            part.save(self._folder / f"{name}.png", optimize=True)

    async def show(self, panel: str, *awaited: str) -> None:
        await self._window.tab(panel)
        for text in awaited:
            await self._window.see(text, panel)
        await self.save(panel.lower(), panel)

    async def follow_the_tutorial(self) -> None:
        await self._window.until(lambda: not self._window.workbench.loading)
        await tutorial.change_one_sheep(self._window)
        await self.save("tutorial")

    async def open_a_sheep(self) -> None:
        window, other = self._window, self._other
        await other.submit(SHEPHERDS_EDIT, "shepherd.ors")
        await other.submit(
            "execute { Sheep.3.mother = Sheep.1; new Shepherd; (new Call).sendTo(Sheep.3); }"
        )
        await window.until(lambda: not window.workbench.loading and other.clock > 240)
        await window.do("key F8 ctrl+b")
        await window.type("Sheep.3\n")
        await window.see("Attributes", "Inspector")
        await window.do("key F3 ctrl+e")
        await window.until(lambda: window.document and window.document.definition)
        await window.do("key Down End")
        await window.type("\nsetColor(1, 0.75, 0.1);")
        await window.do("key ctrl+Return")
        await window.see("Applied to Sheep.3.")
        await window.do("key F10")
        await window.tab("Plots")

    async def visit_the_panels(self) -> None:
        window, other = self._window, self._other
        await self.show("Inspector")
        await window.do("key ctrl+e End")
        await window.type("\nsetScale(1 + feer);")
        await window.see("Line 4")
        await self.save("editor", "Editor")
        await window.click("Revert")

        await window.do("key ctrl+j")
        for line, value in ('countInstances("Sheep")', "260"), ("Sheep.3.mother.pace", "0.9"):
            await window.type(f"{line}\n")
            await window.see(value, "Console")
        await window.type("Sheep.3.mother.mother.react()\nSheep.3.setL")
        await window.see("run-time error", "Console")
        await self.save("console", "Console")
        await window.do("key ctrl+a BackSpace")

        await self.show("History", "Undo edit")
        await window.do("key F8")
        await self.show("Profile", "Sheep::flock")
        await window.do("key F8")
        await window.tab("Flows")
        await window.click("flows")
        await window.type("Shepherd")
        await window.until(lambda: len(window.spy.texts("Flows")) < 12)
        await window.click(window.spy.texts("Flows")[2])
        await self.show("Flows", "expected")
        await self.show("Host", "instances")

        await window.tab("Parameters")
        await window.click("class", kind="begin_combo")
        await window.click("Sheep", kind="selectable")
        await self.show("Parameters", "Add Sheep")
        await self.show("Plots")
        await window.do("key ctrl+b")
        await window.click("Sheep", "Browser")
        await self.show("Browser", "Sheep.2")
        await other.say("Смотри, золотая овца!")
        await window.do("key Escape Return")
        await window.type("Try it on the whole flock?\n")
        await self.show("People", "whole flock")

        await other.submit(PANEL)
        await window.see("Call the dog")
        await window.tab("Inspector")
        await window.do("key F2 F6")
        await self.save("above")
        await window.do("key F1")
        await self.save("keys", "Keys")


@asynccontextmanager
async def tour_of(world: str, size: Size, folder: Path, whole: bool) -> AsyncIterator[Tour]:
    """Serves a world, and yields a tour of it. Between pictures it draws as cheaply as it can."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        xvfb(*size) as display,
        patch.object(AdaptiveQuality, "quality", Quality(0, 0, 0.25)),
    ):
        os.environ.update(DISPLAY=display, ORIS_WORKBENCH=scratch, ORIS_CACHE=scratch)
        os.environ.pop("WAYLAND_DISPLAY", None)
        state = Path(scratch) / "state"
        served = ServerProcess(state, "serve", world, "--state", state).start()
        try:
            async with (
                connect(served.links["creator"], "Борис") as other,
                connect(served.links["host"], "Zoë") as user,
                driving(user, size) as window,
            ):
                yield Tour(window, other, folder, whole)
        finally:
            served.kill()


async def take(folder: Path, whole: Size | None) -> None:
    async with tour_of("meadow", whole or (1280, 720), folder, bool(whole)) as tour:
        await tour.open_a_sheep()
        await tour.save("window")
        await tour.visit_the_panels()
    if whole:
        return
    async with tour_of("meadow", (1920, 1080), folder, False) as tour:
        await tour.open_a_sheep()
        await tour.save("window-large")
    with tempfile.TemporaryDirectory() as scratch:
        field = Path(scratch) / "field.ors"
        field.write_text(tutorial.FIELD, encoding="utf-8")
        async with tour_of(str(field), (1280, 720), folder, False) as tour:
            await tour.follow_the_tutorial()


@click.command()
@click.option("--to", type=Path, default=ROOT / "docs/images/workbench", help="The folder.")
@click.option("--whole", type=(int, int), help="Every panel in a whole window of this size.")
def main(to: Path, whole: Size | None) -> None:
    to.mkdir(parents=True, exist_ok=True)
    asyncio.run(take(to, whole))


if __name__ == "__main__":
    main()
