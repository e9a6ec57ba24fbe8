"""This module records what an undo will need, as an edit or its calls of `parse` take effect."""

from oris.server.interp.check.program import full_name
from oris.server.interp.edit import Edit
from oris.server.interp.unparse import is_rewritten
from oris.server.interp.vm.code import Source
from oris.server.interp.vm.flow import Frame
from oris.server.runtime.budget_enforcer import function_of
from oris.server.runtime.edit_record import EditRecord, positions_of
from oris.server.runtime.environment import Environment
from oris.server.runtime.history import EditHistory

_MIN_SOURCES_TO_PRUNE = 64


def record_edit(env: Environment, entry: EditRecord, edit: Edit) -> None:
    """Records what an edit replaces. Call it before linking, while globals keep their values."""
    record = entry.undo_record
    assert record is not None
    for key, bases in edit.earlier_bases.items():
        record.bases.setdefault(key, bases)
    for name, values in edit.earlier_enums.items():
        record.enums.setdefault(name, values)
    for setting, text in sorted(edit.dropped_settings.items()):
        entry.settings[".".join(filter(None, setting))] = text  # A global has no class.
    for variable in edit.reset:
        member = env.linker.member(variable.member)
        value = env.state.globals.get(member) if variable.is_global else None
        plain = value if isinstance(value, int | float | str | tuple) else None
        record.values.setdefault(full_name(variable.key), plain)
    for file in edit.files:
        record.files.setdefault(file.path, None)  # An undo will drop the file.
    entry.extra_sources += edit.files
    record.has_blocks |= edit.has_blocks


def record_parse(env: Environment, entry: EditRecord, source: Source, edit: Edit) -> None:
    """Records the definitions that an edit's code replaces through `parse`."""
    assert entry.undo_record is not None
    members = entry.undo_record.members
    recorded = set(members)
    for before, after in edit.replaced:
        definition = before or after
        assert definition is not None
        if (name := full_name(definition.key)) not in recorded and is_rewritten(before, after):
            members[name] = members.get(name, []) + positions_of(before)
    # A `main` may parse in every cycle, so the unused texts are let go, at each power of two.
    if (count := len(entry.extra_sources)) >= _MIN_SOURCES_TO_PRUNE and count.bit_count() == 1:
        in_use = _sources_in_use(env)
        entry.extra_sources = [each for each in entry.extra_sources if each in in_use]
    entry.extra_sources.append(source)


def _sources_in_use(env: Environment) -> set[Source]:
    sources = {each.node.span.source for each in env.program.definitions()}
    return sources | {frame.site.source for flow in env.all_flows() for frame in flow.frames()}


def is_code_of(entry: EditRecord, frame: Frame) -> bool:
    """Tells whether a frame runs an edit's code. A definition resent unchanged does not count."""
    name = function_of(frame.code.name)
    is_own = name not in entry.replaced or entry.has_changed(name)
    return is_own and entry.has_source(frame.site.source)


def running_edit(env: Environment, history: EditHistory) -> EditRecord | None:
    """Returns the latest edit that has code on the stack of the running flow."""
    frames = {frame.site: frame for frame in env.flow.frames()}.values()  # One for each site.
    sources = {frame.site.source for frame in frames}
    for entry in reversed(history.entries):
        can_be_undone = entry.undo_record is not None and not entry.undone
        may_match = can_be_undone and any(map(entry.has_source, sources))
        if may_match and any(is_code_of(entry, frame) for frame in frames):
            return entry
    return None
