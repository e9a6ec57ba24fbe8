"""This module loads the clips that Sound nodes play, and sets their timing."""

from collections.abc import Set

from oris.scene.behaviour import TIMERS
from oris.scene.clips import Clip, decode_clip
from oris.scene.errors import FileLocation
from oris.scene.reading import LoadContext
from oris.scene.vrml.graph import VrmlNode
from oris.scene.vrml.routing import Routing, set_media_timing, set_timing

# A clip's times move this many cycles back, so that lowering its pitch cannot revive a spent one.
_CYCLES_AGO = 1000


class ClipLoader:
    """A clip loader decodes each sound file of a model once."""

    def __init__(self, routing: Routing, context: LoadContext) -> None:
        self._routing = routing
        self._context = context
        self._by_file: dict[str, Clip] = {}
        self._by_source: dict[VrmlNode, Clip | None] = {}

    def of(self, source: VrmlNode) -> Clip | None:
        """Returns the clip at a source node's first usable URL."""
        if source not in self._by_source:
            urls, location = source.strings("url")
            self._by_source[source] = self._context.first_usable(
                urls, location, "a sound", lambda name: self._decode(name, location)
            )
        return self._by_source[source]

    def _decode(self, name: str, location: FileLocation) -> Clip:
        if name not in self._by_file:
            self._by_file[name] = decode_clip(self._context.contents(name), location, self._context)
        return self._by_file[name]

    def set_cycles(self, videos_shown: Set[str | None]) -> None:
        """Makes each source a timer whose cycle is its clip.

        A MovieTexture in `videos_shown` is left alone, since its video has set its cycle.
        """
        for source, clip in self._by_source.items():
            if clip is not None and (name := self._routing.name(source)) not in videos_shown:
                self._set_cycle(source, name, clip.seconds)

    def _set_cycle(self, source: VrmlNode, name: str, seconds: float) -> None:
        behaviour = self._routing.behaviour
        timer, is_clip = behaviour.nodes[name], source.kind == "AudioClip"
        pitch = source.number("pitch" if is_clip else "speed")
        cycle = seconds / pitch if pitch > 0 else seconds
        set_media_timing(timer, source, cycle, enabled=pitch > 0)
        if is_clip:  # Its pitch can change, so timers divide by it as they run.
            timer.values["cycleInterval"] = (seconds,)
            for end in "startTime", "stopTime":
                timer.values[end] = (timer.values[end][0] - _CYCLES_AGO * cycle,)
        for node, field in behaviour.downstream((name, "duration_changed")):
            if field == "cycleInterval" and behaviour.nodes[node].kind in TIMERS:
                set_timing(behaviour.nodes[node], seconds)
