"""This module is imported once by the fork server, so that no run repeats its work."""

import gc
import importlib.metadata

import oris.sweeps.pool  # noqa: F401
from oris.engine_code import link_engine
from oris.server.library.catalog import library_items

importlib.metadata.entry_points()  # This warms its imports. Each run loads the plug-ins itself.
library_items(True)  # This parses the standard library, and caches it.
link_engine()
gc.freeze()  # A child's collector then leaves these objects' shared pages alone.
