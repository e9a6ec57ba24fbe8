"""This module handles `Operate`, by which a user presses, slides or checks a panel's widget."""

from decimal import Decimal

from oris.protocol.errors import Denied
from oris.protocol.events import EVERYONE
from oris.protocol.intents import Operate
from oris.protocol.panels import Widget
from oris.server.interp.vm.heap import Instance, Member
from oris.server.interp.vm.types import BOOL, FLOAT, class_type
from oris.server.runtime.environment import Environment
from oris.server.runtime.installer import WORK_PER_TEXT
from oris.server.world.input.handlers import InputContext, handles
from oris.server.world.inspection.panels import PanelReader
from oris.server.world.tasks import schedule_call

_CALLBACKS = {"button": "onPress", "slider": "onSlide", "checkbox": "onCheck"}
_AVATAR, _PANEL = class_type("Avatar"), class_type("Panel")


@handles(Operate, work=WORK_PER_TEXT)
def operate(context: InputContext, request: Operate) -> None:
    """Works a widget. One that is hidden from the user is refused as if it did not exist."""
    env, user, avatar = context.env, context.user, context.avatar()
    reader = PanelReader(env)
    instance = env.state.find(request.widget)
    panel = reader.get(instance, "panel", _PANEL) if instance else None
    is_shown = panel is not None and not reader.audience(panel).isdisjoint((user, EVERYONE))
    widget = dict(reader.widgets(panel)).get(instance) if instance and panel and is_shown else None
    if instance is None or widget is None or widget.kind not in _CALLBACKS:
        raise Denied(f"no panel of yours has a control called {request.widget!r}")
    if not widget.enabled:
        raise Denied(f"'{widget.label}' is disabled")
    if widget.kind == "slider":
        value = _snapped(widget, request.value)
        _store(env, instance, reader.member(instance, "value", FLOAT), value)
    elif widget.kind == "checkbox":
        _store(env, instance, reader.member(instance, "checked", BOOL), request.value != 0)
    env.start_callback(instance, env.linker.selector(_CALLBACKS[widget.kind], _AVATAR), [avatar])
    context.answer()


def _snapped(slider: Widget, value: float) -> float:
    """Snaps a value to a slider's steps, in decimal, so that three steps of 0.1 are 0.3."""
    value = min(max(float(value), slider.low), slider.high)
    if slider.step:
        low, step = Decimal(repr(slider.low)), Decimal(repr(slider.step))
        value = float(low + round((Decimal(repr(value)) - low) / step) * step)
    return min(value, slider.high)


def _store(env: Environment, widget: Instance, member: Member | None, value: object) -> None:
    """Sets a widget's attribute, if it still has it, by way of its reflex links if it has any."""
    if member and widget.watched:
        schedule_call(env, env.linker.setter(member), widget, value)
    elif member:
        widget.set(member, value)
