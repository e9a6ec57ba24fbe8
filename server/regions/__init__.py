"""A world that is split into regions: worlds that step together, and trade plain data."""

from oris.server.regions.calls import RegionCall, RegionSpec, RegionStep, Save, StepReply
from oris.server.regions.region import Region
from oris.server.regions.split_world import SplitWorld
from oris.server.regions.workers import LocalWorkers, WorkerFactory, Workers

__all__ = [
    "LocalWorkers",
    "Region",
    "RegionCall",
    "RegionSpec",
    "RegionStep",
    "Save",
    "SplitWorld",
    "StepReply",
    "WorkerFactory",
    "Workers",
]
