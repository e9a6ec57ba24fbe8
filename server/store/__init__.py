"""A world on disk: its journal and snapshots, so that it survives a crash and can be replayed."""

from oris.server.store.folder import StateFolder
from oris.server.store.persistent import PersistentWorld
from oris.server.store.player import LATEST, JournalPlayer
from oris.server.store.replay import Replay
from oris.server.store.segment import StoreError

__all__ = ["LATEST", "JournalPlayer", "PersistentWorld", "Replay", "StateFolder", "StoreError"]
