"""How each kind of state that the library keeps for an instance is stored.

A class or an attribute may be renamed, so long as its tag and its fields' stored names stay. A
field may be added, since one that a snapshot lacks keeps the value that the constructor gave it.
Raise the version with that, so that an earlier oris refuses what it would misread.
"""

from typing import Any, NamedTuple

from oris.server.interp.vm.heap import Instance
from oris.server.library import data, gamepads, headset, locks, messages, reflexes, users
from oris.server.library.effects import sensors
from oris.server.library.plugins import registry
from oris.server.library.spatial import layer, shapes
from oris.server.runtime import failures, occupancy
from oris.server.runtime.environment import Environment
from oris.server.runtime.native_state import NativeState, state_of
from oris.server.world.snapshot.envelope import SnapshotError
from oris.server.world.snapshot.values import ValueReader, ValueWriter


class NativeFormat(NamedTuple):
    tag: str
    version: int
    kind: type[NativeState]
    fields: dict[str, str]  # Each stored name has the key that `Kept.fields` gives its value under.


def _format(tag: str, version: int, kind: type[NativeState], /, **fields: str) -> NativeFormat:
    return NativeFormat(tag, version, kind, fields)


FORMATS = (
    _format("message", 1, messages.MessageState, emitter="emitter", mailboxes="mailboxes"),
    _format("mailbox", 1, messages.Mailbox, messages="messages", waiters_by_class="waiters"),
    _format("subscriptions", 1, messages.Subscriptions, rank="rank", reactions="reactions"),
    _format("reflex links", 1, reflexes.ReflexWatchers, by_attribute="links"),
    _format("reflex", 1, reflexes.ReflexLink, subject="subject", attribute="attribute"),
    _format("failed main", 1, failures.FailedMain, cures="cures", cycle="cycle"),
    _format(
        "semaphore",
        1,
        locks.SemaphoreState,
        permits="count",
        random_wake="random_wake",
        waiters="waiters",
    ),
    _format(
        "mutex",
        1,
        locks.MutexState,
        permits="count",
        random_wake="random_wake",
        waiters="waiters",
        holder="holder",
        serial="serial",
    ),
    _format(
        "table",
        1,
        data.TableData,
        file="file",
        names="names",
        unlisted="unlisted",
        header_row="header_row",
        row_numbers="row_numbers",
        cells="cells",
        decimal_marks="marks",
        numbers="exact",
        size="bytes",
        path="path",
        sheet="sheet",
        has_header="header",
    ),
    _format("plug-in object", 1, registry.PluginObject, class_name="class", state="state"),
    _format("plug-in handle", 1, registry.PluginHandle),
    _format(
        "user",
        1,
        users.AvatarState,
        user="user",
        name="name",
        role="role",
        velocity="velocity",
        yaw="yaw",
        flying="flying",
        changed="changed",
        agent="agent",
    ),
    _format("taken over", 1, users.TakeoverState, avatar="avatar", own_velocity="own_velocity"),
    _format(
        "headset",
        1,
        headset.HeadsetState,
        parts="parts",
        tracked="tracked",
        joints="joints",
        holding_names="named",
        holding="held",
        turn="turn",
        stoop="stoop",
        teleport_range="teleport_range",
        teleported_at="teleported_at",
    ),
    _format("controller", 1, gamepads.PadState, axes="axes", buttons="buttons"),
    _format(
        "grid", 1, occupancy.GridCells, lattice="lattice", occupants="places", empty_cells="empty"
    ),
    _format(
        "layer",
        1,
        layer.LayerCells,
        lattice="lattice",
        values="values",
        colors="colors",
        range="range",
        visible="visible",
    ),
    _format(
        "appearance",
        1,
        shapes.Appearance,
        generation="generation",
        points="points",
        settings="settings",
    ),
    _format(
        "shape part", 1, shapes.PartHandle, owner="owner", generation="generation", index="index"
    ),
    _format("sensor holders", 1, sensors.SensorHolders, generation="generation", holders="holders"),
    _format("held sensors", 1, sensors.HeldSensors, bodies="bodies"),
)
BY_TAG = {each.tag: each for each in FORMATS}
_BY_KIND: dict[type, NativeFormat] = {each.kind: each for each in FORMATS}
_STORED_NAMES = {each.kind: {key: name for name, key in each.fields.items()} for each in FORMATS}

# Each tag has its version, and the values of its fields by name.
NativeStates = dict[str, tuple[int, dict[str, Any]]]


def native_states(instance: Instance, writer: ValueWriter) -> NativeStates:
    states: NativeStates = {}
    for kind, state in (instance.native_states or {}).items():
        assert isinstance(state, NativeState)
        format = _BY_KIND[kind]
        names = _STORED_NAMES[format.kind]
        fields = {names[key]: writer.value(value) for key, value in state.fields().items()}
        states[format.tag] = format.version, fields
    return states


def restore_native_states(
    env: Environment, instance: Instance, states: NativeStates, reader: ValueReader
) -> None:
    for tag, (version, stored) in states.items():
        format = BY_TAG.get(tag)
        if format is None or version > format.version:
            raise SnapshotError(f"its '{tag}' of version {version} is from a later oris: upgrade")
        fields = {format.fields[name]: reader.value(value) for name, value in stored.items()}
        state_of(instance, format.kind).restore(env, instance, fields)
