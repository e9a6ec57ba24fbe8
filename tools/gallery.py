"""Writes docs/gallery.md from the bundled worlds' own comments, and takes their pictures."""

import asyncio
import re
from pathlib import Path

import click

import oris
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.capture.offscreen import offscreen_renderer
from oris.gallery import Example, edits_in, example, examples, opening_comment
from oris.protocol.intents import Join
from oris.protocol.picture import Asset

DOCS = Path(__file__).parent.parent / "docs"
DRAWN, SAVED = (1280, 720), (640, 360)  # Pictures are scaled down, which smooths their edges.
# A world runs for 150 cycles before its picture, unless this says when it looks its best.
WARM_UP = {
    "factory": 1200,
    "firefighters": 425,
    "ants": 1200,
    "flocking": 600,
    "immune": 1125,
    "race": 3316,
    "schelling": 900,
}
# This matches a class's opening, or a line such as `def speed = [0.0, 9.0].number(2.0); // Why.`
SLIDER = re.compile(
    r"^(?:class (\w+)|( *)(?:static )?def (\w+) = \[(.+), (.+)\]\.(?:number\((.+)\)|(random));"
    r" +// (.+))",
    re.MULTILINE,
)
INTRODUCTION = """\
# Gallery

<!-- Made by tools/gallery.py. To change it, edit the comments in assets/worlds. -->

These worlds come with oris. Each is ordinary oRis, and a place to start from.

| Command | Effect |
|---|---|
| `oris demo --list` | Lists them. |
| `oris demo NAME` | Serves one, opens it in a window, and prints its links and its edits. |
| `oris new NAME [FOLDER]` | Copies one to a new or empty folder. It never replaces a file. |
| `oris send LINK NAME/edits/EDIT.ors` | Tries one of a copy's edits on the running world. |
| `oris run NAME --cycles N --set SLIDER=VALUE` | [Runs](worlds.md#running) one with no window, \
and prints its results. |

A slider is a [bounded number](language.md#bounded-numbers), and moving it takes effect at once.
Each picture is what the first user to join sees. In a checkout, `make gallery` takes them again.
"""


def sliders(world: Example) -> list[tuple[str, str, str, str]]:
    """Returns the name, range, start and meaning of each bounded number that has a comment."""
    rows, owner = [], ""
    for found in SLIDER.findall(world.model.read_text(encoding="utf-8")):
        opened, indent, name, low, high, start, drawn, meaning = found
        if opened:
            owner = opened
        else:
            name = f"{owner}.{name}" if indent else name
            rows.append((f"`{name}`", f"{low} to {high}", start or drawn, meaning))
    return rows


def section(world: Example) -> str:
    title, _, summary = world.headline.partition(": ")
    folder = f"../assets/worlds/{world.name}"
    parts = [
        f"## {title}",
        f"![{summary[0].upper()}{summary[1:-1]}](images/gallery/{world.name}.jpg)",
        f"`oris demo {world.name}` · [{world.model.name}]({folder}/{world.model.name})",
        opening_comment(world.model).partition("\n\n")[2],
    ]
    if rows := sliders(world):
        table = ["| Slider | Range | Starts at | Meaning |", "|---|---|---|---|"]
        parts.append("\n".join([*table, *(f"| {' | '.join(row)} |" for row in rows)]))
    table = ["| Edit | Effect |", "|---|---|"]
    for edit in edits_in(world.folder):
        effect = opening_comment(edit).replace("\n", " ")
        table.append(f"| [{edit.stem}]({folder}/edits/{edit.name}) | {effect} |")
    return "\n\n".join([*parts, "\n".join(table)]) + "\n"


def page() -> str:
    index = ["| Name | World |", "|---|---|"]
    for world in examples():
        title, _, summary = world.headline.partition(": ")
        anchor = re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-")
        index.append(f"| `{world.name}` | [{title}](#{anchor}): {summary} |")
    return "\n".join([INTRODUCTION, "\n".join(index) + "\n", *map(section, examples())])


async def photograph(world: Example, path: Path) -> None:
    running = oris.World.open(world.folder)
    running.step(WARM_UP.get(world.name, 150))
    running.engine.post(1, Join("Ada", "actor"))  # She is user 1, whose view is taken.
    running.step(2)

    async def fetch(asset: Asset) -> dict[str, bytes]:
        return {name: running.engine.asset_bytes(digest) for name, digest in asset.files}

    with offscreen_renderer(AssetLoader(fetch), DRAWN) as camera:
        image = await camera.capture(
            running.engine.picture(), running.engine.systems.users.avatars[1].name
        )
    image.resize(SAVED).save(path, quality=88)


@click.command()
@click.argument("names", nargs=-1)
@click.option("--text", is_flag=True, help="Take no pictures.")
def main(names: tuple[str, ...], text: bool) -> None:
    """Writes the gallery's page, and the pictures of the named worlds or of all."""
    (DOCS / "gallery.md").write_text(page(), encoding="utf-8")
    if not text:
        for world in map(example, names) if names else examples():
            asyncio.run(photograph(world, DOCS / "images" / "gallery" / f"{world.name}.jpg"))


if __name__ == "__main__":
    main()
