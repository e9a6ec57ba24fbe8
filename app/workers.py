"""This module says where the regions of the worlds that are opened from now on will run."""

from contextvars import ContextVar

from oris.server.regions.workers import LocalWorkers, WorkerFactory

# They run in this process, unless `cluster.placement.on_cluster` has set another factory.
worker_factory = ContextVar[WorkerFactory]("worker_factory", default=LocalWorkers)
