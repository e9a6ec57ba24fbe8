"""This module encodes each update as a delta from the baseline that its client holds.

A small world is one stream of pictures. A large one is a stream of the landmarks, which everyone
sees, and one for each cell. A stream is encoded once for all its users, and only while it has any.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Literal, NamedTuple, TypeAlias

from oris.protocol.codec.delta import Encoder, PictureStream, SubsetEncoder
from oris.protocol.messages import Cell, Delta, Keyframe
from oris.protocol.picture import Picture
from oris.protocol.plots import Curve
from oris.protocol.serialisation import pack
from oris.server.net.interest import CellKey, InterestGrid, InterestPoint, Tiling, is_large
from oris.server.net.listener import encode_frame

_StreamKey: TypeAlias = Literal["landmarks"] | CellKey
# The streams that one user is sent: the whole world's, or else the landmarks' and some cells'.
Subscription: TypeAlias = tuple[PictureStream, ...]


class EncodedUpdate(NamedTuple):
    """An encoded update is a WebSocket frame that is ready for any number of clients."""

    frame: bytes
    has_keyframe: bool


class UpdateEncoder:
    """An update encoder makes and caches all the frames of one update.

    It takes over the streams that anyone watched in the update `before`, so that they can send
    deltas. A keyframe has all the curves that `plots` returns, and a delta only the `new_points`.
    """

    def __init__(
        self,
        picture: Picture,
        epoch: int,
        plots: Callable[[], tuple[Curve, ...]],
        new_points: tuple[Curve, ...],
        before: "UpdateEncoder | None",
    ) -> None:
        self._picture = picture
        self._epoch = epoch
        self._plots = cache(plots)
        self._new_points = new_points
        self._is_large: bool = is_large(picture, before is not None and before._is_large)
        self._tiling: Tiling = before._next_tiling(picture) if before else Tiling.of(picture.space)
        self._whole: Encoder = before._whole if before else Encoder()
        self._whole.push(picture)
        self._previous_subsets: dict[_StreamKey, SubsetEncoder | None] = {}
        if before and before._tiling == self._tiling:
            self._previous_subsets = before._subsets
        self._subsets: dict[_StreamKey, SubsetEncoder | None] = {}  # None for a cell that is empty.
        self._cells: dict[PictureStream, CellKey] = {}
        # A user's subscription depends on their middle cell. With none, they see the whole world.
        self._by_centre: dict[CellKey | None, Subscription] = {None: (self._whole,)}
        self._encode_stream = cache(_encode_stream)
        self._updates: dict[tuple[Subscription, Subscription], EncodedUpdate] = {}

    def subscription_for(self, interest: InterestPoint, body: str | None) -> Subscription:
        """Returns the streams in the area of interest of a user who steers this body."""
        centre = interest.centre(self._picture, body, self._tiling) if self._is_large else None
        if centre is not None and centre not in self._by_centre:
            keys: list[_StreamKey] = ["landmarks", *self._tiling.neighbourhood(centre)]
            self._by_centre[centre] = tuple(filter(None, map(self._subset, keys)))
        return self._by_centre[centre]

    def encode(self, subscription: Subscription, baseline: Subscription) -> EncodedUpdate:
        """Encodes the update for a client that holds the `baseline` streams' last pictures."""
        if (update := self._updates.get((subscription, baseline))) is None:
            fresh = [stream not in baseline for stream in subscription]
            frame = encode_frame(pack(self._compose(subscription, fresh)))
            update = self._updates[subscription, baseline] = EncodedUpdate(frame, any(fresh))
        return update

    def _next_tiling(self, next_picture: Picture) -> Tiling:
        metres = self._tiling.next_metres(len(self._cells), len(self._picture.serials))
        return Tiling.of(next_picture.space, metres)

    def _compose(self, subscription: Subscription, fresh: list[bool]) -> Keyframe | Delta:
        """Builds the message. `fresh` says which streams the client needs a keyframe of.

        The first stream is the message's own picture, and any others are its cells.
        """
        cells = None
        if subscription[0] is not self._whole:
            cells = tuple(
                Cell(*self._cells[stream], is_new, self._encode_stream(stream, is_new))
                for stream, is_new in zip(subscription[1:], fresh[1:], strict=True)
            )
        picture = self._encode_stream(subscription[0], fresh[0])
        if fresh[0]:
            return Keyframe(picture, self._plots(), cells, self._epoch)
        return Delta(picture, self._new_points, cells)

    def _subset(self, key: _StreamKey) -> SubsetEncoder | None:
        if key not in self._subsets:
            stream = self._previous_subsets.get(key)
            if key == "landmarks":
                stream = stream or SubsetEncoder(self._whole, with_grounds=True)
                stream.push(self._grid.landmarks)
            elif len(rows := self._grid.rows_in(key)):
                stream = stream or SubsetEncoder(self._whole, with_grounds=False)
                stream.push(rows)
                self._cells[stream] = key
            else:
                stream = None
            self._subsets[key] = stream
        return self._subsets[key]

    @cached_property
    def _grid(self) -> InterestGrid:
        return InterestGrid(self._picture, self._tiling)


def _encode_stream(stream: PictureStream, as_keyframe: bool) -> bytes:
    return stream.keyframe() if as_keyframe else stream.delta()
