"""This module applies users' input to the VRML sensors in bodies' models, and finds callbacks."""

from contextlib import suppress
from typing import NamedTuple

from oris.protocol.picture import split_sensor
from oris.scene.behaviour import Value
from oris.scene.sensors import Holders, SensorInput, release_event
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import ALIVE, Instance
from oris.server.interp.vm.types import FLOAT, STRING, VEC3, class_type
from oris.server.library.effects import model_state
from oris.server.library.effects.model_state import BodyModel, models_of, world_seconds
from oris.server.library.spatial.appearance import Appearance
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, StateFormat, find_state, state_of
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.space.body import body_of

MAX_HOLDS = 256  # One user can be over, pressing or inside this many sensors at a time.
_HOLD_BYTES = 200
_HOLDING_EVENTS = ("over", "press", "enter")  # Each of these begins a hold.
_AVATAR = class_type("Avatar")


class SensorCallback(NamedTuple):
    """A sensor callback is a call of an oRis method, such as `onTouch`, that an event causes."""

    target: Instance
    selector: int
    arguments: list[object]


class SensorHolders(NativeState):
    """Sensor holders record which avatars are over, pressing or inside each sensor of a body."""

    format = StateFormat("sensor holders", 1, "generation holders")

    def __init__(self) -> None:
        self.generation = 0  # The holders belong to the shape of this `Appearance.generation`.
        self.holders: dict[int, Holders] = {}  # The keys are the indices of the body's parts.


class HeldSensors(NativeState):
    """Held sensors record how many sensors an avatar holds on each body."""

    format = StateFormat("held sensors", 1, "bodies")

    def __init__(self) -> None:
        self.bodies: dict[Instance, int] = {}

    def byte_size(self) -> int:
        return _HOLD_BYTES * (1 + sum(self.bodies.values()))

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        release_sensors(systems.env, systems[ContentStore], owner)


def apply_sensor_event(
    env: Environment,
    content: ContentStore,
    avatar: Instance,
    target: Instance,
    sensor: str,
    event: str,
    values: Value,
) -> SensorCallback | None:
    """Applies a user's event to a sensor, or ignores it if the model could not have made it.

    `sensor` is a node's name, which may also say which part of the target's shape has it.
    """
    part, name = split_sensor(sensor)
    held = state_of(avatar, HeldSensors)
    held.bodies = {body: n for body, n in held.bodies.items() if body.stage == ALIVE}
    if event in _HOLDING_EVENTS and sum(held.bodies.values()) >= MAX_HOLDS:
        return None
    for model in models_of(content, body_of(target)):
        if name in model.behaviour.nodes and part in (None, model.part):
            return _operate(env, avatar, model, name, event, values)
    return None


def release_sensors(
    env: Environment, content: ContentStore, avatar: Instance
) -> list[SensorCallback]:
    """Releases every sensor that a departing avatar holds, as its user would have."""
    held, callbacks = find_state(avatar, HeldSensors), []
    for target in [each for each in (held.bodies if held else ()) if each.stage == ALIVE]:
        for model in models_of(content, body_of(target)):
            for sensor, hold in _holds(avatar, _holders(model)):
                event = release_event(model.behaviour.nodes[sensor].kind, hold)
                callbacks.append(_operate(env, avatar, model, sensor, event, ()))
    return list(filter(None, callbacks))


def _holders(model: BodyModel) -> Holders:
    """Returns who holds each sensor of a model. Nobody does once its shape has been rebuilt."""
    instance = model.body.instance
    stored = state_of(instance, SensorHolders)
    generation = state_of(instance, Appearance).generation
    if stored.generation != generation:
        stored.generation, stored.holders = generation, {}
    return stored.holders.setdefault(model.part, {})


def _holds(avatar: Instance, holders: Holders) -> list[tuple[str, str]]:
    """Returns each sensor that an avatar holds, with how: "over" or "active"."""
    return [hold for hold, serials in holders.items() if avatar.serial in serials]


def _operate(
    env: Environment, avatar: Instance, model: BodyModel, sensor: str, event: str, values: Value
) -> SensorCallback | None:
    """Passes an event to a sensor, recounts the avatar's holds, and returns any callback."""
    target, outcome = model.body.instance, None
    # If the body can keep no more settings, its model stays as it is, and the program is told.
    with suppress(Fault):
        state = dict(model.state())
        sensors = SensorInput(model.behaviour, state, _holders(model))
        outcome = sensors.handle(int(avatar.serial), sensor, event, values, world_seconds(env))
        model_state.store_events(env, model, state)
    bodies, by_part = state_of(avatar, HeldSensors).bodies, state_of(target, SensorHolders).holders
    bodies[target] = sum(len(_holds(avatar, each)) for each in by_part.values())
    if not bodies[target]:
        del bodies[target]
    return None if outcome is None else _callback(env, avatar, model, sensor, event, outcome)


def _callback(
    env: Environment, avatar: Instance, model: BodyModel, sensor: str, event: str, output: Value
) -> SensorCallback | None:
    node, selector = model.behaviour.nodes[sensor], env.linker.selector
    arguments: list[object] = [avatar, sensor]
    match node.kind, event:
        case "Anchor", "touch":
            found = selector("onAnchor", _AVATAR, STRING)
            arguments = [avatar, node.strings["url"].partition("\n")[0]]
        case _, "touch" | "enter" | "exit":
            found = selector(f"on{event.title()}", _AVATAR, STRING)
        case "PlaneSensor", "drag":
            found = selector("onSlide", _AVATAR, STRING, VEC3)
            arguments.append(output)
        case _, "drag":
            found = selector("onTurn", _AVATAR, STRING, VEC3, FLOAT)
            arguments += [output[:3], output[3]]  # A rotation is an axis and an angle.
        case _:
            return None
    return SensorCallback(model.body.instance, found, arguments)
