"""This module adapts the quality of rendering to the frame rate that the GPU can keep."""

import math
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Quality:
    """A quality is the settings that trade an image's looks for the time that it takes."""

    samples: int  # MSAA samples for each pixel; 0 is no anti-aliasing.
    shadow_size: int  # The shadow map's side; 0 is no shadows.
    resolution: float = 1.0  # The share of the window's width and height that is drawn.


BEST = Quality(samples=4, shadow_size=4096)

# Each level has the longest frame time at which it is kept. The more noticeable a step down is, the
# slower the frames must be before it is taken.
_LEVELS = (
    (BEST, 1 / 40),
    (Quality(4, 2048), 1 / 30),
    (Quality(0, 2048), 1 / 14),
    (Quality(0, 1024, 0.75), 1 / 10),
    (Quality(0, 1024, 0.5), 1 / 6),
    (Quality(0, 0, 0.5), math.inf),
)
_SOFTWARE_START_LEVEL = 2  # An index into `_LEVELS`: the first with no anti-aliasing.
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "software", "basic render")
_WINDOW_FRAMES = 9  # The level is reviewed after this many frames.
_HEADROOM = 3  # Frames must be this many times quicker than a higher level needs, or it flickers.


def is_software_renderer(gl_renderer: str) -> bool:
    return any(name in gl_renderer.lower() for name in _SOFTWARE_RENDERERS)


class AdaptiveQuality:
    """Adaptive quality steps down when the median frame is slow, and up when it is quick."""

    def __init__(self, gl_renderer: str) -> None:
        self._level = _SOFTWARE_START_LEVEL if is_software_renderer(gl_renderer) else 0
        self._frame_times: list[float] = []

    @property
    def quality(self) -> Quality:
        return _LEVELS[self._level][0]

    def record(self, seconds: float) -> None:
        """Records how long a frame took to draw."""
        self._frame_times.append(seconds)
        if len(self._frame_times) < _WINDOW_FRAMES:
            return
        usual = median(self._frame_times)  # The median ignores a frame that compiles a shader.
        self._frame_times.clear()
        if usual > _LEVELS[self._level][1]:
            self._level += 1
        elif self._level > 0 and usual * _HEADROOM < _LEVELS[self._level - 1][1]:
            self._level -= 1
