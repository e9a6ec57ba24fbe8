"""This module formats the server's answers to the console's commands as plain text."""

import json

from oris.protocol.findings import Field, FlowDetail, FlowSummary, Inspection, Page


def format_inspection(found: Inspection) -> str:
    """Returns an instance's classes and position, then its attributes, methods, mail and flows."""
    place = " at ({:g}, {:g}, {:g})".format(*found.position) if found.position else ""
    lines = [f"{found.name} : {', '.join(found.lineage)}{place}"]
    lines += map(_field_line, found.attributes)
    lines += [f"  {each.signature};  // {each.origin}" for each in found.methods]
    lines += [f"  mail {each.name}: {each.summary}" for each in found.mailbox.items]
    lines += [f"  flow {_flow_line(each).lstrip()}" for each in found.flows.items]
    return "\n".join(lines)


def format_flows(page: Page[FlowSummary]) -> str:
    """Returns a line for each flow of the page, and a count of the flows beyond it."""
    more = page.total - len(page.items)
    return "\n".join([*map(_flow_line, page.items), *([f"and {more:,} more"] if more else [])])


def format_stack(detail: FlowDetail) -> str:
    """Returns a flow's calls, each followed by its local variables."""
    lines = [_flow_line(detail.flow).lstrip()]
    for call in detail.stack.items:
        lines += [f"  at {call.function} ({call.source}:{call.line}): {call.excerpt}"]
        lines += [f"  {_field_line(each)}" for each in call.locals]
    return "\n".join(lines)


def _field_line(field: Field) -> str:
    bounds = "  // from {} to {}".format(*field.range) if field.range else ""
    text = json.dumps(field.text, ensure_ascii=False) if field.kind == "string" else field.text
    modifiers = ("static " if field.static else "") + ("const " if field.const else "")
    return f"  {modifiers}{field.type} {field.name} = {text};{bounds}"


def _flow_line(flow: FlowSummary) -> str:
    where = f"{flow.function} ({flow.source}:{flow.line})"
    return f"{flow.number:6}  {flow.owner or '-'}  {where}  {flow.state} {flow.detail}".rstrip()
