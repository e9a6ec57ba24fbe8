"""Finds the bodies that another region must see for their shapes, wherever their origins are.

Each region calls `onCollision` and throws rays for its own bodies, so each must see all that those
can touch. Any world may do so at any moment, since code also comes from a prompt.
"""

from collections.abc import Iterable, Mapping
from functools import cache

from oris.server.interp.vm.heap import REMOTE
from oris.server.interp.vm.types import OBJECT
from oris.server.regions.partition import Partition
from oris.server.runtime.environment import Environment
from oris.server.space.body import Body


class Overlaps:
    def __init__(self, env: Environment, partition: Partition) -> None:
        self._env = env
        self._outlines = env.broad_phase
        self._partition = partition
        # The few that reach farther than the margin are kept apart, or all would be near a border.
        self._wide: set[Body] = set()
        self._usual_reach = 0.0  # No other body has ever reached farther.

    def by_region(self, ghosts: Mapping[int, Iterable[Body]]) -> list[set[Body]]:
        """`ghosts` has the copies of bodies that each region last sent to this one."""
        here, known_to = self._env.state.region, cache(self._partition.known_to)
        near = self._near_ghosts(ghosts)
        found = [set(near) for _ in range(self._env.state.regions)]
        for body in _own(self._near_borders()):
            if not (reach := self._outlines.bounding_radius(body)):
                continue
            # Two shapes that stick out of what their regions know may meet in a third region.
            sticks_out = not known_to(here).contains(body.position, reach)
            for region, bodies in enumerate(found):
                if sticks_out or known_to(region, reach).contains(body.position, 0.0):
                    bodies.add(body)
        return found

    def _near_borders(self) -> list[Body]:
        """Gives all whose shapes may leave the part that no other region knows of."""
        space = self._env.space
        for body in _own(space.bodies() if space.reshaped is None else space.reshaped):
            if (reach := self._outlines.bounding_radius(body)) > self._partition.margin:
                self._wide.add(body)
            else:
                self._wide.discard(body)
                self._usual_reach = max(self._usual_reach, reach)
        space.reshaped = {}
        self._wide = {body for body in self._wide if body.instance.body is body}
        private = self._partition.private_to(self._env.state.region, self._usual_reach)
        return [*self._wide, *space.bodies_outside(private)] if self._usual_reach else [*self._wide]

    def _near_ghosts(self, ghosts: Mapping[int, Iterable[Body]]) -> list[Body]:
        """A shape that sticks out of what its region knows may touch what that one cannot see.

        It may move by the margin before it is seen again, and so be in any region by then.
        """
        env, partition, near = self._env, self._partition, set[Body]()
        on_collision = env.linker.selector("onCollision", OBJECT)
        for sender, bodies in ghosts.items():
            known = partition.known_to(sender)
            for ghost in (e for e in bodies if env.find_callback(e.instance.layout, on_collision)):
                if (reach := self._outlines.bounding_radius(ghost)) and not known.contains(
                    ghost.position, reach
                ):
                    near.update(self._outlines.near(ghost.position, reach + partition.margin))
        return _own(near)


def _own(bodies: Iterable[Body]) -> list[Body]:
    return [each for each in bodies if each.instance.stage != REMOTE]
