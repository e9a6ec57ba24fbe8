"""This module has the Matplotlib plumbing for the figures of runs and sweeps, with no display."""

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
MAX_SERIES = 10  # Matplotlib's cycle has this many colours.
_FORMATS = (".png", ".svg", ".pdf")
_STYLE: Any = {
    "text.parse_math": False,  # A $ in a label must not start a formula.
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


def truncate(limit: int, items: Sequence[T], what: str) -> Sequence[T]:
    """Returns the first items, with a warning if any are left out."""
    if len(items) > limit:
        tell(f"warning: the figure shows only the first {limit} of {len(items)} {what}")
    return items[:limit]


def label(name: str) -> str:
    """Returns a user's name for something as one short line."""
    line = escape_controls(" ".join(name.split()))
    return line if len(line) <= 60 else f"{line[:59]}…"


def add_legend(axes: "Axes", entries: Sequence[tuple["Artist", str]]) -> None:
    """Adds a legend beside the panel, where it covers nothing."""
    artists, names = zip(*entries, strict=True)
    axes.legend(artists, [*map(label, names)], loc="upper left", bbox_to_anchor=(1.01, 1))


@contextmanager
def panels(path: Path, count: int, title: str) -> Iterator[list["Axes"]]:
    """Yields the axes of a new figure, and saves the figure when the block ends."""
    # On a slow machine, Matplotlib's first use would log that it is listing the fonts.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    import matplotlib
    from matplotlib.figure import Figure

    columns = 1 if count <= 3 else 2
    rows = math.ceil(count / columns)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        # The size is in inches, with 1.6 for the title and the margins, and 2.6 for each row.
        figure = Figure((8 if columns == 1 else 14, 1.6 + 2.6 * rows), layout="constrained")
        figure.suptitle(title)
        yield [figure.add_subplot(rows, columns, at + 1) for at in range(count)]
        with replacing(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=150)
    if any("missing from font" in str(each.message) for each in caught):
        tell("warning: the figure's font lacks some letters of its names")
    tell(f"saved {path}")
