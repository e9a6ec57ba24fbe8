"""This module ties oRis instances to the Python objects and external handles of plug-ins."""

from functools import partial
from typing import Any

from oris.common.errors import OrisError
from oris.server.interp.vm.heap import Instance
from oris.server.library.plugins import numpy_state
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.native_state import NativeState, StateFormat, state_of
from oris.server.runtime.subsystems import Subsystem, SubsystemRegistry


class PluginObjects(Subsystem):
    """This subsystem knows the native classes, and which instance wraps each Python object."""

    def __init__(self, classes: dict[str, type]) -> None:
        self.classes = classes  # The keys are the classes' names in oRis.
        self.instances: dict[int, Instance] = {}  # The keys are the objects' ids.

    def attach(self, owner: Instance, value: object) -> None:
        """Makes the instance wrap this Python object, in place of any other."""
        state = state_of(owner, PluginObject)
        self.instances.pop(id(state.value), None)
        names = [name for name, each in self.classes.items() if each is type(value)]
        state.value, state.class_name = value, names[0] if names else ""
        self.instances[id(value)] = owner


class PluginObject(NativeState):
    """This state holds the Python object that an instance wraps, whose state must be plain data."""

    format = StateFormat("plug-in object", 1, "class_name state")

    def __init__(self) -> None:
        self.value: Any = None
        self.class_name = ""

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        systems[PluginObjects].instances.pop(id(self.value), None)

    def fields(self) -> dict[str, Any]:
        if self.value is None:
            return {}
        if not self.class_name:
            raise OrisError(f"cannot save a {type(self.value).__name__}: it is no native class")
        state = numpy_state.encoded(self.value.__getstate__())
        return {"class_name": self.class_name, "state": state}

    def restore(self, systems: SubsystemRegistry, owner: Instance, fields: dict[str, Any]) -> None:
        if not fields:
            return
        kind = systems[PluginObjects].classes[fields["class_name"]]
        state = numpy_state.decoded(fields["state"])
        value: Any = object.__new__(kind)
        if hasattr(value, "__setstate__"):
            value.__setstate__(state)
        else:
            # The default state is a dict of attributes, or that and a dict of slots.
            for attributes in state if isinstance(state, tuple) else [state]:
                for name, each in (attributes or {}).items():
                    object.__setattr__(value, name, each)
        systems[PluginObjects].attach(owner, value)


class PluginHandle(NativeState):
    """This state marks an instance whose handle an async native has, so that deletion closes it."""

    format = StateFormat("plug-in handle", 1)

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        external = systems[ExternalIO]
        external.perform(partial(external.source.release, int(owner.serial)))
