"""This module finds the model that a call of `loadShape` names, and remembers it for the next call.

Which file a name means depends on the code that gives it, and on whose authority that code runs.
Until a world has users it depends on the call's site alone, so compiled code can answer.
"""

from functools import lru_cache
from typing import Final

from oris.protocol.picture import Asset, Part
from oris.server.interp.vm.routine import STEP_BITS, Routine
from oris.server.interp.vm.texts import Text
from oris.server.kernel.directives import host
from oris.server.kernel.heap import new, new_buffer
from oris.server.kernel.records import Buffer, Singleton
from oris.server.kernel.types import u32
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.space.shape_record import PartSource

_SITES: Final = 32
_KEPT_MODELS: Final = 256
_LOOKUP_WORK: Final = 2000  # It costs this many micro-instructions to ask Python.

# A call has the address of its step, the routine that keeps that in use, a name, and the answer.
_Call = tuple[u32, Routine, Text, PartSource]


class Models(Singleton, slot=38):
    """This singleton gives all the bodies that load a model one source, and so one shape record."""

    env: Environment
    calls: Buffer[_Call]

    def __init__(self, env: Environment, content: ContentStore) -> None:
        super().__init__(env.memory)
        self._content = content
        self._source_of = lru_cache(_KEPT_MODELS)(self._new_source)
        self.forget()

    def forget(self) -> None:
        """Must be called when a name may have come to mean another model."""
        self.calls = new_buffer(self, Buffer[_Call], _SITES)

    def find(self, name: Text) -> PartSource:
        """Returns the model that the running code means by a name. Call `require_stack` first."""
        state = self.env.state
        flow = state.running()
        frame = flow.frame
        if state.has_users or flow.authority != 0 or frame is None:
            state.spend(_LOOKUP_WORK)
            return self._look_up(name)
        step = frame.step_under_way()
        slot = step.address >> STEP_BITS & _SITES - 1
        known_step, _, known_name, source = self.calls[slot]
        if step.is_hidden or known_step != step.address or known_name is not name:
            source = self._look_up(name)
            self.calls[slot] = step.address, frame.routine, name, source
        return source

    @host
    def _look_up(self, name: Text) -> PartSource:
        return self.named(str(name))

    def named(self, name: str) -> PartSource:
        return self._source_of(self._content.asset("model", name, self.env.author()))

    def _new_source(self, model: Asset) -> PartSource:
        source = new(self, PartSource)
        source.part = Part("model", model=model)
        return source
