"""This module evaluates a model's animated fields at one time, for many of its copies at once.

A field has the value of the latest event that reached it: either one that the copy's state holds,
or one that a timer or an interpolator sends. Timers and interpolators are evaluated on demand,
backwards along the routes.
"""

import colorsys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oris.scene.behaviour import MIN_PITCH, NEVER, Behaviour, Event, Port, State
from oris.scene.faces import Floats
from oris.scene.transforms import dots, nlerp, quaternions_of, unit

_MAX_DEPTH = 24  # This bounds chains of timers and interpolators, and loops of routes.
_BLENDED_TYPES = ("SFVec2f", "SFVec3f", "SFColor", "SFFloat", "SFRotation")
_MAX_VALUE = 1e12  # Fields are clamped to this. It also stands for a loop's endless length.


class _Signal(NamedTuple):
    """A signal is a field's latest event, with a row for each state or one row for all.

    Rotations are stored as quaternions.
    """

    times: Floats
    values: Floats


class Animation:
    """An animation is a behaviour with its keyframes and initial values cached as arrays.

    A behaviour is a model's event graph, and a state has the last event that reached each field in
    one copy of the model. A port is a node's name and a field's name.
    """

    def __init__(self, behaviour: Behaviour) -> None:
        self.behaviour = behaviour
        self._keyframes: dict[str, tuple[Floats, Floats]] = {}
        self._initial: dict[tuple[tuple[str, ...], str], Floats] = {}

    def at(self, now: float, states: Sequence[State] = ({},)) -> "AnimatedFields":
        """Returns the fields at a time, for each state, with no blending from earlier states."""
        return AnimatedFields(self, now, states, states, 1.0)

    def initial_values(self, nodes: tuple[str, ...], name: str) -> Floats:
        """Returns the value that the file gives the named field of each node."""
        if (nodes, name) not in self._initial:
            values = [self.behaviour.nodes[node].values[name] for node in nodes]
            self._initial[nodes, name] = self.as_array((nodes[0], name), values)
        return self._initial[nodes, name]

    def as_array(self, port: Port, values: Sequence[Sequence[float]]) -> Floats:
        """Returns values of a field as rows, with rotations converted to quaternions."""
        array = np.array(values, np.float64).clip(-_MAX_VALUE, _MAX_VALUE)
        return quaternions_of(array) if self.type_of(port) == "SFRotation" else array

    def type_of(self, port: Port) -> str:
        return self.behaviour.nodes[port[0]].types.get(port[1], "")

    def interpolate(self, node: str, fractions: Floats) -> Floats:
        """Returns an interpolator's output for each fraction."""
        kind = self.behaviour.nodes[node].kind
        if node not in self._keyframes:
            keyframes = self.behaviour.keyframes[node]
            # The last key is repeated, so that a segment starts at every key.
            keys, values = (np.array([*each, each[-1]], np.float64) for each in keyframes)
            prepare = {"OrientationInterpolator": quaternions_of, "ColorInterpolator": _to_hsv}
            self._keyframes[node] = keys, prepare.get(kind, np.asarray)(values)
        keys, values = self._keyframes[node]
        first = (np.searchsorted(keys[:-1], fractions, "right") - 1).clip(0)
        spans = np.maximum(keys[first + 1] - keys[first], 1e-30)
        weights = ((fractions - keys[first]) / spans).clip(0, 1)[:, None]
        blend = {"OrientationInterpolator": _slerp, "ColorInterpolator": _blend_colors}
        return blend.get(kind, _lerp)(values[first], values[first + 1], weights)


@dataclass(eq=False)
class AnimatedFields:
    """Animated fields are the values of a model's fields at one time, for several states.

    Each state is blended from its `earlier` version by `progress`, so that a joint which a program
    sets moves smoothly between pictures.
    """

    animation: Animation
    now: float
    states: Sequence[State]
    earlier: Sequence[State]
    progress: float

    def __post_init__(self) -> None:
        self.count = len(self.states)
        self._behaviour = self.animation.behaviour
        self._set_ports: set[Port] = set().union(*self.states)
        self._signals: dict[Port, _Signal] = {}
        self._timers: dict[str, dict[str, _Signal]] = {}
        self._depth = 0

    def value(self, node: str, name: str) -> Floats:
        """Returns one field of one node, with the shape states x width."""
        values = self._field((node, name)).values
        return np.broadcast_to(values, (self.count, values.shape[1]))

    def stack(self, nodes: tuple[str, ...], name: str) -> Floats:
        """Returns one field of many nodes, with the shape nodes x states x width.

        The states axis has length 1 if nothing has changed the field.
        """
        values = self.animation.initial_values(nodes, name)[:, None]
        drivers, set_ports = self._behaviour.drivers, self._set_ports
        ports = [(node, name) for node in nodes]
        live = [n for n, port in enumerate(ports) if port in set_ports or port in drivers]
        if live:
            values = values.repeat(self.count, axis=1)
            for number in live:
                values[number] = self._field(ports[number]).values
        return values

    def bound(self, nodes: Sequence[str], first: str | None, state: int) -> str | None:
        """Returns the node that was last bound and is not unbound, or else `first`.

        Of VRML's bindable nodes, such as viewpoints, only one of each kind is in force. `state` is
        taken modulo a signal's length, since one row may stand for all states.
        """
        chosen, latest = first, NEVER
        for node in nodes:
            times, values = self._field((node, "set_bind"))
            if values[state % len(values), 0] and times[state % len(times)] >= latest:
                chosen, latest = node, times[state % len(times)]
        return chosen

    def fraction(self, timer: str) -> Floats:
        """Returns the timer's position in its cycle for each state, or 0 before it has run."""
        return np.broadcast_to(self._timer(timer)["fraction_changed"].values[:, 0], self.count)

    def running(self, timer: str) -> Floats:
        """Returns 1 for each state in which the timer is running, and 0 for the others."""
        return np.broadcast_to(self._timer(timer)["isActive"].values[:, 0], self.count)

    def start_time(self, timer: str) -> Floats:
        """Returns the start time that the timer last accepted in each state."""
        return np.broadcast_to(self._timer(timer)["start"].values[:, 0], self.count)

    def _field(self, port: Port) -> _Signal:
        """Returns the later of the field's stored event and what its timed sources send."""
        if port not in self._signals:
            # Cache a provisional value first, so that a loop of routes finds an answer.
            times, values = self._signals[port] = self._last_set(port)
            self._depth += 1
            for driver in self._behaviour.drivers.get(port, ()) if self._depth < _MAX_DEPTH else ():
                sent = self._output(driver)
                newer = (sent.times >= times) & (sent.times > NEVER)
                times = np.where(newer, sent.times, times)
                values = np.where(newer[:, None], sent.values, values)
            self._depth -= 1
            self._signals[port] = _Signal(times, values)
        return self._signals[port]

    def _last_set(self, port: Port) -> _Signal:
        """Returns the event that each state holds for a field, or else the file's value."""
        animation = self.animation
        if port not in self._set_ports:
            return _Signal(np.array([NEVER]), animation.initial_values(port[:1], port[1]))
        initial = Event(NEVER, self._behaviour.nodes[port[0]].values[port[1]])
        events = [state.get(port, initial) for state in self.states]
        values = animation.as_array(port, [event.value for event in events])
        kind = animation.type_of(port)
        if self.progress < 1 and kind in _BLENDED_TYPES:
            before = [state.get(port, initial).value for state in self.earlier]
            blend = nlerp if kind == "SFRotation" else _lerp
            values = blend(animation.as_array(port, before), values, np.array(self.progress))
        return _Signal(np.minimum([event.time for event in events], self.now), values)

    def _output(self, port: Port) -> _Signal:
        """Returns what a timer or an interpolator last sent from one of its outputs."""
        node, name = port
        if node not in self._behaviour.keyframes:
            return self._timer(node)[name]
        times, fractions = self._field((node, "set_fraction"))
        return _Signal(times, self.animation.interpolate(node, fractions[:, 0]))

    def _timer(self, node: str) -> dict[str, _Signal]:
        """Returns a timer's outputs. `Behaviour.is_running` applies the same rule to one state.

        A timer ends at the earliest of three times: the end of the cycle in which it stopped
        looping, a `stopTime` after its start, and the time at which it was disabled. "start" is no
        VRML output; it serves `start_time`.
        """
        if node not in self._timers:
            loop, enabled = self._field((node, "loop")), self._field((node, "enabled"))
            start, stop, interval = (
                self._field((node, name)).values[:, 0]
                for name in ("startTime", "stopTime", "cycleInterval")
            )
            if "pitch" in self._behaviour.nodes[node].values:
                interval = interval / self._field((node, "pitch")).values[:, 0].clip(MIN_PITCH)
            interval = np.maximum(interval, 1e-6)
            if self._behaviour.nodes[node].kind == "AudioClip":
                length = np.where(loop.values[:, 0], _MAX_VALUE, interval)
                start = self._effective_start(node, start, length)
            cycles_allowed = np.ceil(np.maximum(loop.times - start, interval) / interval)
            end = np.where(loop.values[:, 0], np.inf, start + cycles_allowed * interval)
            end = np.minimum(end, np.where(stop > start, stop, np.inf))
            end = np.minimum(end, np.where(enabled.values[:, 0], np.inf, enabled.times))

            last, running = np.minimum(self.now, end), (start <= self.now) & (self.now < end)
            has_run = (last >= start) & (end > 0)
            turns = np.where(has_run, last - start, 0) / interval
            # A timer that stops at the end of a cycle stays at 1, not at the next cycle's 0.
            cycles = np.where(running, np.floor(turns), np.maximum(np.ceil(turns - 1e-9) - 1, 0))
            cycle_start, sent = start + cycles * interval, np.where(has_run, last, NEVER)
            switched = np.where(running, np.maximum(start, enabled.times), sent)
            self._timers[node] = {
                "fraction_changed": _Signal(sent, np.minimum(turns - cycles, 1)[:, None]),
                "time": _Signal(sent, np.maximum(sent, 0)[:, None]),
                "cycleTime": _Signal(np.where(has_run, cycle_start, NEVER), cycle_start[:, None]),
                "start": _Signal(sent, start[:, None]),
                "isActive": _Signal(switched, running[:, None].astype(np.float64)),
            }
        return self._timers[node]

    def _effective_start(self, clip: str, start: Floats, length: Floats) -> Floats:
        """Returns when a clip really started, if a timer keeps restarting it.

        A clip ignores the starts that arrive while it plays.

        So it accepts one every `gap` seconds, counted from the timer's first.
        """
        for timer, output in self._behaviour.drivers.get((clip, "startTime"), ()):
            if timer != clip and self._behaviour.nodes[timer].kind == "TimeSensor":
                first = self._field((timer, "startTime")).values[:, 0]
                period = self._field((timer, "cycleInterval")).values[:, 0].clip(1e-6)
                gap = period * np.ceil(length / period - 1e-9) if output == "cycleTime" else length
                accepted = first + gap * np.floor((start - first) / gap + 1e-9)
                start = np.where(start == self._timer(timer)[output].values[:, 0], accepted, start)
        return start


def _lerp(start: Floats, end: Floats, weights: Floats) -> Floats:
    return start + (end - start) * weights


def _slerp(start: Floats, end: Floats, weights: Floats) -> Floats:
    """Interpolates quaternions along the shorter arc, at an even speed."""
    cosines = dots(start, end)[:, None]
    angles = np.maximum(np.arccos(np.minimum(np.abs(cosines), 1)), 1e-9)
    ends = np.where(cosines < 0, -end, end)
    return unit(start * np.sin((1 - weights) * angles) + ends * np.sin(weights * angles))


def _to_hsv(colors: Floats) -> Floats:
    return np.array([colorsys.rgb_to_hsv(*each) for each in colors.clip(0, 1).tolist()])


def _blend_colors(start: Floats, end: Floats, weights: Floats) -> Floats:
    """Interpolates in HSV, as the standard says, by the shorter way round the hue circle.

    A grey takes the hue of the other colour.
    """
    first = np.where(start[:, 1] > 0, start[:, 0], end[:, 0])
    turn = np.where(end[:, 1] > 0, (end[:, 0] - first + 0.5) % 1 - 0.5, 0)
    hues = (first + turn * weights[:, 0])[:, None]
    _, saturations, brightness = _lerp(start, end, weights).T[..., None]
    pure = (np.abs((hues * 6 + (0, 4, 2)) % 6 - 3) - 1).clip(0, 1)  # Each hue as saturated RGB.
    colors: Floats = brightness * (1 + saturations * (pure - 1))
    return colors
