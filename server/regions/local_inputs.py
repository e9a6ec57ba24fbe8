"""This module applies one region's own part of an input that reaches all regions."""

from collections.abc import Iterator
from contextlib import contextmanager

from oris.protocol import intents
from oris.server.interp.check.program import is_instance_key
from oris.server.interp.edit import Effect, InitNewAttributes
from oris.server.interp.vm.heap import REMOTE, Instance
from oris.server.regions.routing import routing_of
from oris.server.runtime.edit_task import instance_status
from oris.server.runtime.environment import Environment
from oris.server.world.input.dispatch import apply_input
from oris.server.world.journal import AnyInput
from oris.server.world.lookup import declarations
from oris.server.world.subsystems import Subsystems


def apply_locally(
    systems: Subsystems, user: int, input: AnyInput, leads: bool, remote_avatar: Instance | None
) -> None:
    """Applies this region's part of an input.

    The one region that `leads` also does the part that belongs to no instance. `remote_avatar` is
    the user's avatar, if another region has it.
    """
    if routing_of(input) == "edit":
        with _keeping_own_effects(systems, leads):
            apply_input(systems, user, input)
    elif isinstance(input, intents.Gesture):
        _apply_gesture(systems, user, input, leads, remote_avatar)
    elif isinstance(input, intents.Join) and not leads:
        systems.history.join(user, input.name, input.role)
    elif leads or not (isinstance(input, intents.Assign) and _is_static(systems.env, input)):
        apply_input(systems, user, input)


def forget_unborn(env: Environment) -> None:
    """Drops the members that an edit defined for an instance which the lead then failed to make."""
    program = env.program
    for owner in {*program.functions, *program.variables}:
        if is_instance_key(owner) and instance_status(env.state, owner) == "unborn":
            program.remove_instance(owner)


@contextmanager
def _keeping_own_effects(systems: Subsystems, leads: bool) -> Iterator[None]:
    """Filters an edit's effects: a block runs where its instance is, or else in the lead."""

    def is_own(effect: Effect) -> bool:
        if isinstance(effect, InitNewAttributes):
            return True
        key, _, number = effect.instance.partition(".")
        kind = systems.env.state.classes.get(key)
        instance = kind.find_instance(int(number)) if kind and number else None
        return leads if instance is None else instance.stage != REMOTE

    systems.installer.effect_filter = is_own
    try:
        yield
    finally:
        systems.installer.effect_filter = None


def _apply_gesture(
    systems: Subsystems,
    user: int,
    gesture: intents.Gesture,
    leads: bool,
    remote_avatar: Instance | None,
) -> None:
    """Applies a gesture in its target's region, if it has a target, or else in the avatar's."""
    avatars, name = systems.users.avatars, ""
    if gesture.policy.routing == "aimed":
        name = getattr(gesture, "widget", "") or getattr(gesture, "target", "")
    target = systems.env.state.find(name)
    if leads or (user in avatars and not (target and target.stage == REMOTE)):
        apply_input(systems, user, gesture)
    elif remote_avatar and target and target.stage != REMOTE:
        avatars[user] = remote_avatar  # The stub stands in for the avatar during this gesture.
        try:
            apply_input(systems, user, gesture)
        finally:
            del avatars[user]


def _is_static(env: Environment, request: intents.Assign) -> bool:
    kind = env.state.find_class(request.target)
    variable = declarations(env, kind.key).get(request.attribute) if kind else None
    return variable is not None and variable.is_global
