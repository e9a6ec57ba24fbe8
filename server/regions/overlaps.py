"""This module finds the bodies that must be ghosts because of their shapes, not their origins.

Each region calls `onCollision` and throws rays for its own bodies, so it must see all that those
can touch. That holds in every world, since a prompt can add such code at any time.

A body's reach is the radius of its bounding sphere, and the margin is the width of a halo.
"""

from collections.abc import Mapping

from oris.server.interp.vm.heap import REMOTE, Instance, sort_oldest_first
from oris.server.interp.vm.types import OBJECT
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.units import export
from oris.server.regions.partition import Partition, is_near
from oris.server.runtime.environment import Environment
from oris.server.space.body import Body, body_of
from oris.server.space.broad_phase import bounding_radius
from oris.server.space.plane import Area
from oris.server.space.space import Space


class Overlaps:
    """This finder tracks how far a region's shapes reach, and which halos they overlap."""

    def __init__(self, env: Environment, partition: Partition, known: list[Area]) -> None:
        """Takes the area that each region sees."""
        self._env = env
        self._partition = partition
        self._known = known
        # Bodies wider than the margin are kept apart, or their reach would leave no interior.
        self._wide = new(env, List[Instance])
        self._narrow_reach = 0.0  # The greatest reach that a body not in `_wide` has ever had.

    def near_borders(self) -> List[Instance]:
        """Returns the local bodies that may lie or reach outside the interior, oldest first."""
        space, partition = self._env.space, self._partition
        reach = _measure_reshaped(space, self._wide, partition.margin)
        self._narrow_reach = max(self._narrow_reach, reach)
        private = partition.private_to(self._env.state.region, self._narrow_reach)
        return _local_outside(space, private, self._wide)

    def by_region(
        self, near_borders: List[Instance], ghosts: Mapping[int, List[Body]]
    ) -> list[List[Instance]]:
        """Returns the local bodies that each region needs, some perhaps twice.

        `ghosts` are listed by their owner.
        """
        near, here = self._near_ghosts(ghosts), self._known[self._env.state.region]
        found = [_overlapping(near_borders, here, known) for known in self._known]
        for each in found:
            each.extend(near)
        return found

    def _near_ghosts(self, ghosts: Mapping[int, List[Body]]) -> set[Instance]:
        """Returns the local bodies near a colliding ghost that sticks out of its owner's halo.

        Such a ghost may move by the margin before it is seen again, and so be in any region by
        then.
        """
        env, near = self._env, set[Body]()
        on_collision = env.linker.selector("onCollision", OBJECT)
        for sender, bodies in ghosts.items():
            for ghost in _sticking_out(bodies, self._known[sender]):
                if env.find_callback(ghost.instance.layout, on_collision):
                    reach = bounding_radius(ghost) + self._partition.margin
                    near.update(env.broad_phase.all_near(ghost.position, reach))
        return {each.instance for each in near if each.instance.stage != REMOTE}


@export
def sort_once_each(instances: List[Instance]) -> None:
    """Puts the oldest first, and drops repeats."""
    sort_oldest_first(instances)
    kept = 0
    for instance in instances:
        if kept == 0 or instances[kept - 1] is not instance:
            instances[kept] = instance
            kept += 1
    instances.length = kept


@export
def _measure_reshaped(space: Space, wide: List[Instance], margin: float) -> float:
    """Brings the list of wide bodies up to date, and returns the greatest reach of the others."""
    for body in space.take_reshaped():
        wide.append(body.instance)
    kept, narrow_reach = 0, 0.0
    for instance in wide:
        if instance.body is not None and instance.stage != REMOTE:
            reach = bounding_radius(body_of(instance))
            if reach > margin:
                wide[kept] = instance
                kept += 1
            else:
                narrow_reach = max(narrow_reach, reach)
    wide.length = kept
    wide.shrink()
    sort_once_each(wide)
    return narrow_reach


@export
def _local_outside(space: Space, area: Area, wide: List[Instance]) -> List[Instance]:
    found = new(space, List[Instance])
    for instance in wide:
        found.append(instance)
    for body in space.bodies_outside(area):
        if body.instance.stage != REMOTE:
            found.append(body.instance)
    sort_once_each(found)
    return found


@export
def _overlapping(local: List[Instance], here: Area, there: Area) -> List[Instance]:
    found = new(local, List[Instance])
    for instance in local:
        body = body_of(instance)
        reach = bounding_radius(body)
        # Two shapes that stick out of their regions' halos may meet in a third region.
        if reach > 0.0 and (
            not here.contains(body.position, reach) or is_near(there, body.position, reach)
        ):
            found.append(instance)
    return found


@export
def _sticking_out(bodies: List[Body], area: Area) -> List[Body]:
    found = new(bodies, List[Body])
    for body in bodies:
        reach = bounding_radius(body)
        if reach > 0.0 and not area.contains(body.position, reach):
            found.append(body)
    return found
