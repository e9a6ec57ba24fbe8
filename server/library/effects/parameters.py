"""This module stores the parameters of render effects in bodies' shapes.

A shape is saved with its world and sent to clients, so an effect's natives need only call
`set_effect`. Clients draw it with the class in `client/render/effects` that has its name.
"""

from typing import Any

from msgspec.structs import replace

from oris.protocol.picture import EFFECT_FIELDS, EFFECT_PART, Emitter, FieldSetting, Flare, Light
from oris.server.interp.vm.heap import Instance
from oris.server.library.spatial.appearance import change_extras, extras_of
from oris.server.space.body import body_of, check_number

# These effects each have a field of `Shape`, which starts so. Others live in its `settings`.
_INITIAL = {"light": Light("point"), "flare": Flare(), "emitter": Emitter(until=0.0)}


def get_effect(this: Instance, name: str) -> Any:
    """Returns an effect's parameters: a struct, or a dict of those set, or None if it is off."""
    extras = extras_of(body_of(this))
    if name in EFFECT_FIELDS:
        return getattr(extras, name) or _INITIAL[name]
    return extras.effects().get(name)


def set_effect(this: Instance, name: str, /, **parameters: Any) -> None:
    """Switches an effect on for a body, and changes the given parameters. The others stay.

    Unless the effect has a field of `Shape`, each parameter is a number or a tuple of numbers.
    """
    body = body_of(this)
    if name in EFFECT_FIELDS:
        change_extras(body, **{name: replace(get_effect(this, name), **parameters)})
        return
    settings = []
    for field, value in (parameters or {"": ()}).items():  # With no parameters, it needs a marker.
        numbers = value if isinstance(value, tuple) else (value,)
        checked = tuple(check_number(float(each)) for each in numbers)
        settings.append(FieldSetting(EFFECT_PART, name, field, 0.0, checked))
    change_extras(body, settings=extras_of(body).with_settings(settings).settings)


def remove_effect(this: Instance, name: str) -> None:
    """Switches off an effect that has no field of `Shape`, and forgets its parameters."""
    settings = extras_of(body_of(this)).settings
    kept = (each for each in settings if (each.part, each.node) != (EFFECT_PART, name))
    change_extras(body_of(this), settings=tuple(kept))
