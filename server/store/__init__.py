"""This package keeps a world on disk, as snapshots and a journal (a write-ahead log).

From those it recovers the world after a crash, and replays it. `docs/stored.md` has the formats.
"""

from oris.server.store.folder import StateFolder
from oris.server.store.persistent import PersistentWorld
from oris.server.store.player import LATEST, JournalPlayer
from oris.server.store.replay import Replay
from oris.server.store.segment import StoreError

__all__ = ["LATEST", "JournalPlayer", "PersistentWorld", "Replay", "StateFolder", "StoreError"]
