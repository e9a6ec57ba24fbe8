"""This module sorts out, in compiled code, the agents that nothing ties to another object.

Most of a large crowd are such loners. Each is a group of its own, so a new region can drop those
that stand elsewhere without asking `MigrationGroups`.
"""

from oris.server.interp.vm.heap import ALIVE, Instance
from oris.server.kernel.heap import new
from oris.server.kernel.lists import List
from oris.server.kernel.units import export
from oris.server.library.spatial.appearance import Appearance
from oris.server.regions.directory import unlist
from oris.server.scheduler.flow_table import FlowTable
from oris.server.space.body import body_of
from oris.server.space.plane import Area


@export
def without_bodies(instances: List[Instance]) -> List[Instance]:
    found = new(instances, List[Instance])
    for instance in instances:
        if instance.body is None:
            found.append(instance)
    return found


@export
def drop_foreign_loners(
    instances: List[Instance], surely_here: Area, possibly_here: Area, may_carry: bool
) -> List[Instance]:
    """Makes stubs of the loners that stand elsewhere, and returns the instances left to decide.

    `may_carry` says that the world has objects which would move with an agent that refers to them.
    """
    undecided, foreign = new(instances, List[Instance]), new(instances, List[Instance])
    for instance in instances:
        if not _is_loner(instance, may_carry):
            undecided.append(instance)
        elif not possibly_here.contains(body_of(instance).position, 0.0):
            foreign.append(instance)
        elif not surely_here.contains(body_of(instance).position, 0.0):
            undecided.append(instance)
    for instance in foreign:  # This comes last, since it changes the list of their class.
        if instance.main is not None:
            instances.singleton(FlowTable).end(instance.main)
        unlist(instance)
    return undecided


def _is_loner(instance: Instance, may_carry: bool) -> bool:
    if instance.body is None or instance.stage != ALIVE or instance.layout is not instance.kind:
        return False
    state, main = instance.states, instance.main
    if instance.has_python_states or instance.flows is not None:
        return False
    if state is not None and (state.tag != Appearance.TAG or state.next is not None):
        return False
    if (
        main is not None
        and main.frame is not None
        and (may_carry or main.is_building_or_destroying())
    ):
        return False
    has_references = len(instance.layout.references) > 0
    return body_of(instance).attachment is None and not (may_carry and has_references)
