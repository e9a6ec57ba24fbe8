"""What the figures of runs and of sweeps share. They need no display."""

import logging
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from oris.common.control_chars import escape_controls
from oris.common.errors import OrisError
from oris.output.terminal import tell
from oris.system.files import replacing, require_writable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

T = TypeVar("T")
MAX_PANELS = 12
MAX_SERIES = 10  # As many as there are colours.
_FORMATS = (".png", ".svg", ".pdf")
_STYLE: Any = {
    "text.parse_math": False,  # A $ in a user's name is a dollar.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "0.92",
    "legend.frameon": False,
}


def require_figure_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise OrisError(f"cannot write {path}: end its name with {', '.join(_FORMATS)}")
    require_writable(path)


def truncate(most: int, items: Sequence[T], what: str) -> Sequence[T]:
    if len(items) > most:
        tell(f"warning: the figure shows only the first {most} of {len(items)} {what}")
    return items[:most]


def label(name: str) -> str:
    line = escape_controls(" ".join(name.split()))
    return line if len(line) <= 60 else f"{line[:59]}…"


def add_legend(axes: "Axes", entries: Sequence[tuple["Artist", str]]) -> None:
    """Beside the panel, where it covers nothing."""
    artists, names = zip(*entries, strict=True)
    axes.legend(artists, [*map(label, names)], loc="upper left", bbox_to_anchor=(1.01, 1))


@contextmanager
def panels(path: Path, count: int, title: str) -> Iterator[list["Axes"]]:
    """The figure is saved when the block ends."""
    # On a slow machine, its first use would say that it is listing the fonts.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    import matplotlib
    from matplotlib.figure import Figure

    columns = 1 if count <= 3 else 2
    rows = math.ceil(count / columns)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as complaints:
        figure = Figure((8 if columns == 1 else 14, 1.6 + 2.6 * rows), layout="constrained")
        figure.suptitle(title)
        yield [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
        with replacing(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=150)
    if any("missing from font" in str(each.message) for each in complaints):
        tell("warning: the figure's font lacks some letters of its names")
    tell(f"saved {path}")
