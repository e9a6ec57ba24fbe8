"""This module takes the stack trace of a failed flow, at a cost in Python that no depth raises.

That matters since an `attempt` at each level of a deep recursion may each catch an error in turn.
"""

from typing import Final, NamedTuple

from oris.server.interp.vm.flow import Flow, Frame
from oris.server.interp.vm.routine import StackFrame
from oris.server.kernel.heap import new
from oris.server.kernel.int_map import IntMap
from oris.server.kernel.lists import List
from oris.server.kernel.types import u32
from oris.server.kernel.units import export

CALLS_AT_EACH_END: Final = 10


class Trace(NamedTuple):
    """A trace is a flow's frames, innermost first, without the repeats in a deep stack's middle.

    It has the innermost frame for each place in the code, and the outermost frame of all.
    """

    frames: list[Frame]
    call_count: int  # That of all frames that are not hidden, and also of those left out.


def trace_of(flow: Flow) -> Trace:
    kept = new(flow, List[u32])
    count = _choose_frames(flow, kept)
    return Trace([flow.view_of(flow.at(StackFrame, each)) for each in kept], count)


@export
def _choose_frames(flow: Flow, kept: List[u32]) -> int:
    """Adds the addresses of a trace's frames to a list, and returns its `call_count`."""
    count, frame = 0, flow.frame
    while frame is not None:
        count += not frame.step_under_way().is_hidden
        frame = frame.caller()
    places, rank, frame = new(flow, IntMap), 0, flow.frame
    while frame is not None:
        is_visible = not frame.step_under_way().is_hidden
        is_at_an_end = rank <= CALLS_AT_EACH_END or rank >= count - CALLS_AT_EACH_END
        if (is_visible and is_at_an_end) or frame.depth == 0 or places.find(frame.next) == 0:
            places.put(frame.next, 1)
            kept.append(frame.address)
        rank += is_visible
        frame = frame.caller()
    return count
