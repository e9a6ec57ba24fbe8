"""This module keeps a client's copy of the world up to date from the server's messages."""

from collections import deque
from dataclasses import replace

import numpy as np

from oris.client.entities import Entities, to_vector
from oris.protocol.codec.delta import Decoder
from oris.protocol.codec.subsets import merge_pictures
from oris.protocol.events import Embodied, Event
from oris.protocol.messages import Cell, Delta, Keyframe, News
from oris.protocol.picture import Picture, Vector, row_of
from oris.protocol.plots import PlotHistory
from oris.protocol.wire import dropped_notice

MAX_PICTURES = 8
MAX_BUFFERED_NEWS = 10_000
MAX_BUFFERED_NEWS_BYTES = 16 << 20  # 16 MiB.


class Replica:
    """A replica holds the latest pictures, the plots and the unread news. It does no I/O.

    The server starts a new epoch when its serials and shape ids may have changed their meaning, so
    pictures of two epochs are never held together.
    """

    def __init__(self) -> None:
        self.pictures: tuple[Picture, ...] = ()
        self.entities: Entities | None = None
        self.plots = PlotHistory()
        self.body: Embodied | None = None  # It names the user's avatar, and any agent taken over.
        self._decoder = Decoder()
        self._cells: dict[tuple[int, int], Decoder] = {}  # Each cell's decoder, by its x and z.
        self._epoch: int | None = None
        self._shape_offset = self._max_shape_id = 0  # See `_with_stable_shape_ids`.
        self._avatar_row = 0  # Where the avatar was last found, to look there first.
        self._news: deque[tuple[News, int]] = deque()  # Each event, with its estimated bytes.
        self._news_bytes = 0
        self._news_dropped = 0

    def forget_epoch(self) -> None:
        """Treats the next keyframe as unrelated to the pictures that are held."""
        self._epoch = None

    def update(self, message: Keyframe | Delta) -> None:
        earlier = self.pictures
        if isinstance(message, Keyframe):
            picture = self._decoder.keyframe(message.picture)
            self.plots, self._cells = PlotHistory(), {}
            if message.epoch != self._epoch:
                earlier, self._epoch, self._shape_offset = (), message.epoch, self._max_shape_id
        else:
            picture = self._decoder.delta(message.picture)
        if message.cells is not None:
            parts = [picture, *self._update_cells(message.cells)]
            picture = merge_pictures(parts, earlier[-1] if earlier else None)
        picture = self._with_stable_shape_ids(picture)

        self.plots.extend(message.plots)
        earlier = tuple(each for each in earlier if each.clock < picture.clock)
        self.pictures = (*earlier, picture)[-MAX_PICTURES:]
        self.entities = Entities(picture, self.entities)

    def avatar_position(self) -> Vector | None:
        """Returns the avatar's position, or None unless the user steers their own avatar."""
        if not (self.pictures and self.body and self.body.avatar) or self.body.agent:
            return None
        picture = self.pictures[-1]
        row = row_of(picture, self.body.avatar, self._avatar_row)
        if row is None:
            return None
        self._avatar_row = row
        return to_vector(picture.positions[row])

    def add_news(self, news: list[News], size: int) -> None:
        """Buffers the news from a message of `size` bytes. Beyond the limits, the oldest goes."""
        for event in news:
            share = size // len(news)
            self._news.append((event, share))
            self._news_bytes += share
        while len(self._news) > MAX_BUFFERED_NEWS or self._news_bytes > MAX_BUFFERED_NEWS_BYTES:
            _, share = self._news.popleft()
            self._news_bytes -= share
            self._news_dropped += 1

    def take_news(self) -> list[Event]:
        news: list[Event] = [event for event, _ in self._news]
        if self._news_dropped:
            news.insert(0, dropped_notice(self._news_dropped, "they were not read in time"))
        self._news.clear()
        self._news_bytes = self._news_dropped = 0
        return news

    def _update_cells(self, cells: tuple[Cell, ...]) -> list[Picture]:
        """Decodes the picture of each cell, and forgets the cells that are not listed."""
        previous, self._cells = self._cells, {}
        pictures = []
        for cell in cells:
            decoder = self._cells[cell.x, cell.z] = previous.get((cell.x, cell.z)) or Decoder()
            pictures.append((decoder.keyframe if cell.is_keyframe else decoder.delta)(cell.picture))
        return pictures

    def _with_stable_shape_ids(self, picture: Picture) -> Picture:
        """Offsets the shape ids so that none is reused, which renderers count on.

        The server's own ids may mean other shapes in a new epoch.
        """
        if offset := self._shape_offset:
            shape_ids = np.where(picture.shape_ids, picture.shape_ids + offset, 0)
            shapes = {key + offset: shape for key, shape in picture.shapes.items()}
            picture = replace(picture, shape_ids=shape_ids, shapes=shapes)
        self._max_shape_id = max(self._max_shape_id, max(picture.shapes, default=0))
        return picture
