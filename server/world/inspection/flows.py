"""This module describes flows: where each one is, what it waits for, and its call stack."""

from functools import cache
from itertools import islice

from oris.protocol import queries
from oris.protocol.findings import FlowDetail, FlowState, FlowSummary, Overview, Page, StackEntry
from oris.server.interp.vm.code import IDLE, Code, Site
from oris.server.interp.vm.flow import (
    CYCLE_TIMER,
    SUSPENDED,
    TAKEN_OVER,
    TIME_TIMER,
    WAITING,
    Flow,
    Frame,
)
from oris.server.interp.vm.routine import StackFrame
from oris.server.runtime.environment import Environment
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.history import EditHistory
from oris.server.world.inspection.pages import page, search_key
from oris.server.world.inspection.values import MAX_BRIEF_LENGTH, field_of
from oris.server.world.loading.scheduling import describe_mode
from oris.server.world.lookup import find_flow, find_instance

_MAX_CALLS = 50  # Frames of one stack.
_MAX_LOCALS = 50
_CALLS_WITH_ITEMS = 3  # Only this many of the innermost frames list their containers' items.


def overview(env: Environment, history: EditHistory) -> Overview:
    mode = env.scheduler.next_mode
    scheduling, turn = describe_mode(mode)
    return Overview(
        env.clock.cycle,
        env.clock.step,
        sum(len(kind.instances) for kind in env.state.classes.values()),
        len(env.flow_table.flows),
        history.count,
        scheduling,
        float(turn),
        mode.shuffled,
    )


def _entry_code(env: Environment, flow: Flow) -> Code:
    """Returns the function that a flow started in. A `main` has no stack between two runs."""
    if flow.code is IDLE and flow.owner is not None:
        return flow.owner.layout.method(env.linker.main) or IDLE
    return flow.at(StackFrame, flow.stack).routine.code if flow.frame else IDLE


def list_flows(
    env: Environment, external: ExternalIO, query: queries.ListFlows
) -> Page[FlowSummary]:
    owner = find_instance(env, query.owner) if query.owner else None
    found = list(env.flow_table.flows_of(owner)) if owner else env.flow_table.flows.values()
    if needle := search_key(query.search):
        matches = cache(lambda name: needle in name.casefold())
        found = [
            flow
            for flow in found
            if matches(_entry_code(env, flow).name)
            or (flow.owner is not None and needle in flow.owner.name.casefold())
        ]
    return page(found, lambda flow: summary(env, external, flow), query.start)


def _current_site(env: Environment, flow: Flow) -> tuple[Code, Site | None]:
    """Returns the innermost call outside the library's hidden code, with its place in the text."""
    if flow.code is IDLE:
        code = _entry_code(env, flow)
        return code, code.sites[0] if code.sites else None
    for code, site in islice(flow.calls(), _MAX_CALLS):
        if not site.hidden:
            return code, site
    return flow.code, None


def summary(env: Environment, external: ExternalIO, flow: Flow) -> FlowSummary:
    code, site = _current_site(env, flow)
    return FlowSummary(
        flow.number,
        flow.owner.name if flow.owner else "",
        _entry_code(env, flow).name,
        *_state(env, external, flow),
        code.name,
        site.source.name if site else "",
        site.line if site else 0,
    )


def _state(env: Environment, external: ExternalIO, flow: Flow) -> tuple[FlowState, str]:
    state, detail = _wait_state(env, external, flow)
    if flow.blocked_by & TAKEN_OVER:
        return "taken over", ""
    return ("suspended" if flow.blocked_by & SUSPENDED else state), detail


def _wait_state(env: Environment, external: ExternalIO, flow: Flow) -> tuple[FlowState, str]:
    if not flow.blocked_by & WAITING:
        return "ready", "between two runs" if flow.code is IDLE else ""
    if call := external.calls.get(flow.number):  # It has the native's name and its result type.
        return "waiting", f"for '{call[0]}' to return"
    if flow.queue is not None:
        is_for_mail = flow.code.name == "Object::waitMessage"
        return "waiting", "for a message" if is_for_mail else "for a semaphore or a mutex"
    if flow.timer == CYCLE_TIMER:
        return "sleeping", f"until cycle {int(env.clock.deadline_of(flow))}"
    if flow.timer == TIME_TIMER:
        left = max(0.0, env.clock.deadline_of(flow) - env.clock.time())
        return "sleeping", f"for {left:,.0f} ms more"
    return "sleeping", "for ever"


def flow_detail(env: Environment, external: ExternalIO, number: int) -> FlowDetail:
    def entry(frame: Frame) -> StackEntry:
        site, is_brief = frame.site, frame not in frames[:_CALLS_WITH_ITEMS]
        variables = [each for each in frame.locals() if each[0] != "this" or not frame.this]
        return StackEntry(
            frame.code.name,
            site.source.name,
            site.line,
            lines(site.source.text)[site.line - 1].strip()[:MAX_BRIEF_LENGTH] if site.line else "",
            frame.this.name if frame.this else "",
            tuple(field_of(env.state, *each, is_brief) for each in variables[:_MAX_LOCALS]),
        )

    flow, lines = find_flow(env, number), cache(lambda text: text.split("\n"))
    frames = [each for each in flow.frames() if not each.site.hidden]
    return FlowDetail(summary(env, external, flow), page(frames, entry, 0, _MAX_CALLS))
