"""Checks an installed oris through its command line: `python tools/smoke.py OUT`.

It runs every bundled world. Then it serves one, joins it, and saves a picture and a video in OUT.
"""

import json
import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from PIL import Image, ImageStat

from oris.gallery import examples
from oris.server.kernel.cache import code_folder

ORIS = Path(sysconfig.get_path("scripts")) / "oris"
SERVED = "plaza"  # It has models, textures, videos and sounds.
CYCLES = 50
TIMEOUT = 180  # Seconds for one command.
# A picture that has only sky and ground has fewer colours than this.
LEAST_COLOURS = 10_000
LEAST_CONTRAST = 10  # This is a standard deviation of grey levels, which run from 0 to 255.


def require_success(command: str, status: int, said: str) -> None:
    """Exits if a command failed or warned, since an asset that does not load is only a warning."""
    if status or any(word in said.lower() for word in ("warning", "error", "traceback")):
        sys.exit(f"`oris {command}` failed, with status {status}:\n{said}")


def oris(*arguments: object) -> str:
    line = [str(each) for each in arguments]
    run = subprocess.run([ORIS, *line], capture_output=True, text=True, timeout=TIMEOUT)
    require_success(" ".join(line), run.returncode, run.stderr)
    return run.stdout


@contextmanager
def served(world: str, folder: Path) -> Iterator[str]:
    """Serves a world for the block, and yields a spectator's link."""
    state, log = folder / "state", folder / "server.log"
    links, deadline = state / "links.json", time.monotonic() + TIMEOUT
    with log.open("wb") as file:
        server = subprocess.Popen(
            [ORIS, "serve", world, "--state", state], stdout=file, stderr=file
        )
    try:
        while not links.exists():
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"`oris serve {world}` did not start:\n{log.read_text('utf-8')}")
            time.sleep(0.1)
        yield json.loads(links.read_bytes())["spectator"]
    finally:
        server.terminate()
        server.wait(TIMEOUT)
    require_success(f"serve {world}", server.returncode, log.read_text("utf-8"))


def require_scene(image: Image.Image, path: Path) -> None:
    colours = len(image.getcolors(image.width * image.height) or ())
    contrast = ImageStat.Stat(image.convert("L")).stddev[0]
    found = f"{path} has {colours:,} colours and a contrast of {contrast:.0f}"
    if colours < LEAST_COLOURS or contrast < LEAST_CONTRAST:
        sys.exit(f"{found}, so it shows no scene")
    print(found)


def main(out: Path) -> None:
    print(f"Python {platform.python_version()}, PyAV {av.__version__}")
    for world in examples():
        digest = oris("run", world.name, "--cycles", CYCLES, "--digest").split()[-1]
        print(f"{world.name} ran, with digest {digest}")

    out.mkdir(parents=True, exist_ok=True)
    picture, video = out / f"{SERVED}.png", out / f"{SERVED}.mp4"
    for earlier in picture, video:
        earlier.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ORIS_CODE_CACHE"] = str(code_folder())
        os.environ["ORIS_CACHE"] = folder  # An empty cache has the client fetch every asset.
        with served(SERVED, Path(folder)) as link:
            oris("join", link, "--screenshot", picture, "--record", video, "--seconds", 0.1)
    with Image.open(picture) as image, av.open(video) as container:
        require_scene(image, picture)
        require_scene(next(container.decode(video=0)).to_image(), video)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
