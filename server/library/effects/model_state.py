"""This module keeps the state of a body's models in its shape, as the last event on each field."""

from collections.abc import Iterator
from typing import NamedTuple

from oris.protocol.picture import FieldSetting
from oris.scene.behaviour import Behaviour, Event, State
from oris.server.interp.vm.code import Fault
from oris.server.library.spatial.appearance import (
    SETTING_BYTES,
    Appearance,
    change_extras,
    extras_of,
    shape_of,
)
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import state_of
from oris.server.space.body import Body

MAX_SETTINGS = 2000  # One body's models may have this many fields set.


class BodyModel(NamedTuple):
    """A body model is one of a body's parts that is a model with named nodes."""

    body: Body
    part: int  # This is its index among the shape's parts.
    behaviour: Behaviour

    def state(self) -> State:
        settings = (each for each in extras_of(self.body).settings if each.part == self.part)
        return {(each.node, each.field): Event(each.time, each.value) for each in settings}


def models_of(content: ContentStore, body: Body) -> Iterator[BodyModel]:
    for number, part in enumerate(shape_of(body).parts):
        if part.model is not None and (rig := content.model(part.model).rig):
            yield BodyModel(body, number, rig.behaviour)


def store_events(env: Environment, model: BodyModel, events: State) -> None:
    """Makes these the last events on their fields. The contour stays as it was."""
    body, part, _ = model
    old = extras_of(body)
    changed = [FieldSetting(part, *port, *event) for port, event in events.items()]
    settings = old.with_settings(changed).settings
    if settings == old.settings:
        return
    if added := len(settings) - len(old.settings):
        if len(settings) > MAX_SETTINGS:
            raise Fault(f"{body.instance.name} would have more than {MAX_SETTINGS} fields set")
        env.state.charge(SETTING_BYTES * added)
        state_of(body.instance, Appearance).settings = len(settings)
    change_extras(body, settings=settings)


def world_seconds(env: Environment) -> float:
    return env.clock.time() / 1000.0
