"""This module has the base of the wrappers that stand between a server and its world."""

from collections.abc import Mapping

from oris.protocol.panels import Panel
from oris.protocol.picture import Picture
from oris.protocol.plots import Curve
from oris.protocol.queries import Query
from oris.protocol.roles import Role
from oris.server.world.simulation import ServedWorld, Simulation


class WorldProxy(ServedWorld):
    """A proxy forwards all that only reads a world. Its subclass handles inputs and events."""

    simulation: Simulation

    @property
    def step_seconds(self) -> float:
        return self.simulation.step_seconds

    def picture(self) -> Picture:
        return self.simulation.picture()

    def curves(self) -> tuple[Curve, ...]:
        return self.simulation.curves()

    def panels(self) -> Mapping[int, tuple[Panel, ...]]:
        return self.simulation.panels()

    def answer_query(self, role: Role, query: Query) -> object:
        return self.simulation.answer_query(role, query)

    def asset_bytes(self, sha256: str) -> bytes | None:
        return self.simulation.asset_bytes(sha256)

    def gauges(self) -> Mapping[str, float]:
        return self.simulation.gauges()
