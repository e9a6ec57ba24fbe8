"""Imported once by the process that runs are forked from, so that no run repeats this work."""

import gc
import importlib.metadata

import oris.sweeps.pool  # noqa: F401
from oris.server.library.catalog import library_items

importlib.metadata.entry_points()  # For what it imports. The plug-ins are each run's to load.
library_items(True)
gc.freeze()
