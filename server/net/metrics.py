"""This module has the server's Prometheus metrics. No name or label in them comes from a user."""

import re
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_CYCLE_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 1 / 30, 0.05, 0.1, 0.25, 0.5, 1.0)


class Metrics:
    """The metrics are one server's counters and gauges, together with its world's gauges."""

    def __init__(self, world_gauges: Callable[[], Mapping[str, float]]) -> None:
        self._registry = registry = CollectorRegistry()  # A process may run several servers.
        registry.register(_WorldGauges(world_gauges))
        ProcessCollector(registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, namespace="oris", registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, namespace="oris", registry=registry)

        self.users = gauge("users", "Users who are connected.", "role")
        self.away = gauge("users_away", "Users who were dropped, and may yet come back.")
        self.paused = gauge("paused", "1 while the world is paused.")
        self.speed = gauge("speed", "World seconds asked for in a physical one.")
        self.updates = counter("updates", "Updates made, one for all users.")
        self.skipped_updates = counter("skipped_updates", "Updates that slow clients missed.")
        self.sent_bytes = counter("sent_bytes", "Bytes of messages sent.")
        self.received_bytes = counter("received_bytes", "Bytes of messages from users.")
        self.drops = counter("drops", "Connections lost without a goodbye.")
        self.reconnections = counter("returns", "Users who came back after a drop.")
        self.refusals = counter("refusals", "Connections closed for a fault.", "code")
        self.uploads = counter("uploads", "Uploads decoded.", "outcome")
        self.cycle_seconds = Histogram(
            "oris_cycle_seconds",
            "From a cycle's start to its end.",
            buckets=_CYCLE_BUCKETS,
            registry=registry,
        )

    def text(self) -> str:
        return generate_latest(self._registry).decode()


class _WorldGauges(Collector):
    def __init__(self, read: Callable[[], Mapping[str, float]]) -> None:
        self._read = read

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, value in self._read().items():
            plain = re.sub(r"\W", "_", name, flags=re.ASCII)
            yield GaugeMetricFamily(f"oris_world_{plain}", f"The world's {name}.", value)
