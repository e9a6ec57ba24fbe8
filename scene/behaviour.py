"""This module describes what can change in a model: its nodes' fields and the routes between them.

The state of a model is only the last event that reached each field. Everything else follows from
that state and the time, so the server and all clients agree on it. Worlds run this module and
`sensors`, so both use only plain arithmetic, which gives the same bits on every machine.

Routes are VRML's wires from one field to another. A PROTO's `IS` links, which tie its interface to
its body, count as routes too. A field's drivers are the outputs of timers and interpolators that
reach it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias

Value: TypeAlias = tuple[float, ...]  # The value of any single-valued field. TRUE is (1.0,).
Port: TypeAlias = tuple[str, str]  # A port is a node's name and a field's name.

NEVER = -math.inf  # The time of an event that has not happened.
MIN_PITCH = 1e-3  # A clip's length is divided by its pitch.
_FIXED_WHILE_RUNNING = ("startTime", "cycleInterval", "pitch")  # A running timer ignores these.
TIMERS = ("TimeSensor", "MovieTexture", "AudioClip")


class Event(NamedTuple):
    """An event is a value that reached a field, with the time at which it arrived."""

    time: float  # The file's own value has the time NEVER.
    value: Value


State: TypeAlias = Mapping[Port, Event]


class NodeInfo(NamedTuple):
    """A node's info holds the type and the fields of a node that routes or programs can address."""

    kind: str
    types: Mapping[str, str]  # The VRML type of each field or event that can hold a `Value`.
    values: dict[str, Value]  # The initial values. Events start as zeros.
    strings: Mapping[str, str]  # The text fields. A list of strings is joined by newlines.


class Keyframes(NamedTuple):
    """Keyframes are an interpolator's keys and values.

    For an interpolator of points or normals, the values are the numbers of `Morph` frames.
    """

    keys: tuple[float, ...]
    values: tuple[Value, ...]


@dataclass(eq=False)
class Behaviour:
    """A behaviour is a model's event graph: its addressable nodes, keyframes and routes."""

    nodes: dict[str, NodeInfo] = field(default_factory=dict)
    keyframes: dict[str, Keyframes] = field(default_factory=dict)
    routes: dict[Port, list[Port]] = field(default_factory=dict)  # The targets of each port.
    drivers: dict[Port, list[Port]] = field(default_factory=dict)  # The drivers of each field.
    dynamic: set[str] = field(default_factory=set)  # The nodes that a timer or a sensor can reach.

    def downstream(self, port: Port) -> list[Port]:
        """Returns every field that an event from this port reaches along routes, each one once."""
        reached, seen = [port], {port}
        for each in reached:  # The list grows as it is read: a breadth-first search.
            for target in self.routes.get(each, ()):
                if target not in seen:
                    seen.add(target)
                    reached.append(target)
        return reached[1:]

    def last_event(self, state: State, node: str, name: str) -> Event:
        """Returns the last event that reached a field, or else the value that the file gives it."""
        return state.get((node, name)) or Event(NEVER, self.nodes[node].values[name])

    def is_running(self, state: State, timer: str, now: float) -> bool:
        """Returns whether a timer is running, by its own fields.

        A start that another timer sends is not seen.
        """
        last = partial(self.last_event, state, timer)
        loop, enabled = last("loop"), last("enabled")
        (start,), (stop,) = last("startTime").value, last("stopTime").value
        (interval,) = last("cycleInterval").value
        if "pitch" in self.nodes[timer].values:
            interval /= max(last("pitch").value[0], MIN_PITCH)
        if not (enabled.value[0] and interval > 0 and start <= now) or start < stop <= now:
            return False
        # A timer that is told to stop looping finishes its cycle. The cap keeps `ceil` finite.
        cycles = math.ceil(min(max(loop.time - start, interval) / interval, 1e15))
        return bool(loop.value[0]) or now < start + cycles * interval

    def send(self, state: dict[Port, Event], port: Port, event: Event) -> None:
        """Delivers an output's event. A running timer ignores a new start, as the standard says."""
        for node, name in self.downstream(port):
            timed = self.nodes[node].kind in TIMERS and name in _FIXED_WHILE_RUNNING
            if not (timed and self.is_running(state, node, event.time)):
                state[node, name] = event

    def assign(self, state: dict[Port, Event], port: Port, event: Event) -> None:
        """Sets a field and those that it is routed to, even the fields of a running timer."""
        state.update(dict.fromkeys([port, *self.downstream(port)], event))
