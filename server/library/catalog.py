"""The whole library: its topics of natives, and its texts."""

from functools import cache
from importlib.resources import files

from oris.server.interp.syntax import tree
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.library import (
    console,
    containers,
    data,
    flows,
    gamepads,
    headset,
    json_calls,
    locks,
    maths,
    messages,
    objects,
    randomness,
    reflection,
    reflexes,
    regions,
    request_tasks,
    strings,
    users,
    vectors,
)
from oris.server.library.effects import animation, lights, particles, sounds, surfaces
from oris.server.library.spatial import (
    clearance,
    collisions,
    grid,
    kinematics,
    layer,
    perception,
    poses,
    shapes,
)
from oris.server.runtime import garbage_collector, installer

# In the order of the reference manual.
TOPICS = [
    module.topic
    for module in (
        *(
            console,
            data,
            maths,
            randomness,
            strings,
            vectors,
            containers,
            objects,
            garbage_collector,
        ),
        *(
            regions,
            reflection,
            json_calls,
            installer,
            request_tasks,
            flows,
            locks,
            messages,
            reflexes,
        ),
        *(poses, kinematics, shapes, perception, collisions, clearance, grid, layer, users),
        *(animation, surfaces, lights, particles, sounds, gamepads, headset),
    )
]


def library_source(name: str) -> Source:
    text = (files("oris.assets") / "lib" / name).read_text(encoding="utf-8")
    return Source(name, text, library=True)


@cache
def library_items(default_addons: bool) -> list[tree.Item]:
    sources = map(library_source, ["core.ors", "effects.ors", *["addons.ors"] * default_addons])
    natives = Source("<natives>", "\n".join(topic.declarations() for topic in TOPICS), library=True)
    return [item for source in (*sources, natives) for item in parse_items(source)]
