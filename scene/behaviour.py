"""What can happen in a model: its nodes' fields, and the routes between them.

The state of a model is only the last event that reached each field. All else follows from that
and the time, so whoever holds the state sees the same moment. A world runs this module and
`sensors`, so they use plain arithmetic alone.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias

Value: TypeAlias = tuple[float, ...]  # Any single-valued field's; TRUE is (1.0,).
Port: TypeAlias = tuple[str, str]  # A node's name, and a field's.

NEVER = -math.inf
MIN_PITCH = 1e-3
_FIXED_WHILE_RUNNING = ("startTime", "cycleInterval", "pitch")
TIMERS = ("TimeSensor", "MovieTexture", "AudioClip")


class Event(NamedTuple):
    time: float  # NEVER for the value that the file gives.
    value: Value


State: TypeAlias = Mapping[Port, Event]


class NodeInfo(NamedTuple):
    """A node that has a name, or a part to play."""

    kind: str
    types: Mapping[str, str]  # Of the fields and events that can hold a `Value`.
    values: dict[str, Value]  # As the file gives them. An event has zeros.
    strings: Mapping[str, str]


class Keyframes(NamedTuple):
    """An interpolator. One of many points has the numbers of `Morph` frames for its values."""

    keys: tuple[float, ...]
    values: tuple[Value, ...]


@dataclass(eq=False)
class Behaviour:
    nodes: dict[str, NodeInfo] = field(default_factory=dict)
    keyframes: dict[str, Keyframes] = field(default_factory=dict)
    routes: dict[Port, list[Port]] = field(default_factory=dict)  # With those that IS implies.
    drivers: dict[Port, list[Port]] = field(default_factory=dict)  # Outputs that time changes.
    dynamic: set[str] = field(default_factory=set)  # The nodes that time or a sensor can reach.

    def downstream(self, port: Port) -> list[Port]:
        """Where an event goes on to, passing each field once."""
        reached, seen = [port], {port}
        for each in reached:
            for target in self.routes.get(each, ()):
                if target not in seen:
                    seen.add(target)
                    reached.append(target)
        return reached[1:]

    def last_event(self, state: State, node: str, name: str) -> Event:
        return state.get((node, name)) or Event(NEVER, self.nodes[node].values[name])

    def is_running(self, state: State, timer: str, now: float) -> bool:
        """By its own fields, so not if another timer starts it."""
        last = partial(self.last_event, state, timer)
        loop, enabled = last("loop"), last("enabled")
        (start,), (stop,) = last("startTime").value, last("stopTime").value
        (interval,) = last("cycleInterval").value
        if "pitch" in self.nodes[timer].values:
            interval /= max(last("pitch").value[0], MIN_PITCH)
        if not (enabled.value[0] and interval > 0 and start <= now) or start < stop <= now:
            return False
        # Once told to loop no more, it finishes the cycle that it is in.
        cycles = math.ceil(min(max(loop.time - start, interval) / interval, 1e15))
        return bool(loop.value[0]) or now < start + cycles * interval

    def send(self, state: dict[Port, Event], port: Port, event: Event) -> None:
        """Delivers an output's event. A running timer ignores a new start, as the standard says."""
        for node, name in self.downstream(port):
            timed = self.nodes[node].kind in TIMERS and name in _FIXED_WHILE_RUNNING
            if not (timed and self.is_running(state, node, event.time)):
                state[node, name] = event

    def assign(self, state: dict[Port, Event], port: Port, event: Event) -> None:
        """Sets a field, and those that it is routed to, whatever they are doing."""
        state.update(dict.fromkeys([port, *self.downstream(port)], event))
