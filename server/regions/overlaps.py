"""This module finds the bodies that must be ghosts because of their shapes, not their origins.

Each region calls `onCollision` and throws rays for its own bodies, so it must see all that those
can touch. That holds in every world, since a prompt can add such code at any time.
"""

from collections.abc import Iterable, Mapping
from functools import cache

from oris.server.interp.vm.heap import REMOTE
from oris.server.interp.vm.types import OBJECT
from oris.server.regions.partition import Partition
from oris.server.runtime.environment import Environment
from oris.server.space.body import Body
from oris.server.space.broad_phase import bounding_radius


class Overlaps:
    """This finder tracks how far a region's shapes reach, and which halos they overlap.

    A body's reach is the radius of its bounding sphere, and the margin is the width of a halo.
    """

    def __init__(self, env: Environment, partition: Partition) -> None:
        self._env = env
        self._broad_phase = env.broad_phase
        self._partition = partition
        # Bodies wider than the margin are kept apart, or their reach would leave no interior.
        self._wide: set[Body] = set()
        self._narrow_reach = 0.0  # The greatest reach that a body not in `_wide` has ever had.

    def by_region(self, ghosts: Mapping[int, Iterable[Body]]) -> list[set[Body]]:
        """Returns the local bodies that each region needs. `ghosts` are listed by their owner."""
        here, known_to = self._env.state.region, cache(self._partition.known_to)
        near = self._near_ghosts(ghosts)
        found = [set(near) for _ in range(self._env.state.regions)]
        for body in _local(self._near_borders()):
            if not (reach := bounding_radius(body)):
                continue
            # Two shapes that stick out of their regions' halos may meet in a third region.
            sticks_out = not known_to(here).contains(body.position, reach)
            for region, bodies in enumerate(found):
                if sticks_out or known_to(region, reach).contains(body.position, 0.0):
                    bodies.add(body)
        return found

    def _near_borders(self) -> list[Body]:
        """Measures the reshaped bodies, and returns all that may reach out of the interior."""
        space = self._env.space
        for body in _local(space.take_reshaped()):
            if (reach := bounding_radius(body)) > self._partition.margin:
                self._wide.add(body)
            else:
                self._wide.discard(body)
                self._narrow_reach = max(self._narrow_reach, reach)
        self._wide = {body for body in self._wide if body.instance.body is body}
        private = self._partition.private_to(self._env.state.region, self._narrow_reach)
        return (
            [*self._wide, *space.bodies_outside(private)] if self._narrow_reach else [*self._wide]
        )

    def _near_ghosts(self, ghosts: Mapping[int, Iterable[Body]]) -> list[Body]:
        """Returns the local bodies near a colliding ghost that sticks out of its owner's halo.

        Such a ghost may move by the margin before it is seen again, and so be in any region by
        then.
        """
        env, partition, near = self._env, self._partition, set[Body]()
        on_collision = env.linker.selector("onCollision", OBJECT)
        for sender, bodies in ghosts.items():
            known = partition.known_to(sender)
            for ghost in (e for e in bodies if env.find_callback(e.instance.layout, on_collision)):
                reach = bounding_radius(ghost)
                if reach and not known.contains(ghost.position, reach):
                    near.update(
                        self._broad_phase.all_near(ghost.position, reach + partition.margin)
                    )
        return _local(near)


def _local(bodies: Iterable[Body]) -> list[Body]:
    return [each for each in bodies if each.instance.stage != REMOTE]
