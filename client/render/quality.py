"""Trades looks for frame rate on a slow GPU, and back again."""

import math
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Quality:
    samples: int  # For each pixel; 0 is no anti-aliasing.
    shadow_size: int  # The shadow map's side; 0 is no shadows.
    resolution: float = 1.0  # The share of the window's width and height that is drawn.


BEST = Quality(samples=4, shadow_size=4096)

# Each level, with the longest frame that it is worth. The more a step down would be noticed, the
# slower the frames must be before it is taken.
_LEVELS = (
    (BEST, 1 / 40),
    (Quality(4, 2048), 1 / 30),
    (Quality(0, 2048), 1 / 14),
    (Quality(0, 1024, 0.75), 1 / 10),
    (Quality(0, 1024, 0.5), 1 / 6),
    (Quality(0, 0, 0.5), math.inf),
)
_SOFTWARE_START_LEVEL = 2
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "software", "basic render")
_WINDOW_FRAMES = 9
_HEADROOM = 3  # A step up must leave this much, or the level would flicker.


def is_software_renderer(gl_renderer: str) -> bool:
    return any(name in gl_renderer.lower() for name in _SOFTWARE_RENDERERS)


class AdaptiveQuality:
    def __init__(self, gl_renderer: str) -> None:
        self._level = _SOFTWARE_START_LEVEL if is_software_renderer(gl_renderer) else 0
        self._frame_times: list[float] = []

    @property
    def quality(self) -> Quality:
        return _LEVELS[self._level][0]

    def record(self, seconds: float) -> None:
        """Notes how long a frame took to draw."""
        self._frame_times.append(seconds)
        if len(self._frame_times) < _WINDOW_FRAMES:
            return
        usual = median(self._frame_times)  # One frame that compiles a shader proves nothing.
        self._frame_times.clear()
        if usual > _LEVELS[self._level][1]:
            self._level += 1
        elif self._level > 0 and usual * _HEADROOM < _LEVELS[self._level - 1][1]:
            self._level -= 1
