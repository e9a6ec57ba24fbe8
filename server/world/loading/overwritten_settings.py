"""Watches a run for the settings that it overwrites unread.

`dead_settings` refuses beforehand those that every run would lose. This finds the others, which
depend on a condition, a loop's count or the order of turns.
"""

from collections.abc import Sequence
from typing import NamedTuple

from oris.protocol.events import Diagnostic
from oris.server.interp.check.settings import VariableSetting, overwritten_error, resolve_setting
from oris.server.interp.vm.watchpoint import Watchpoint
from oris.server.runtime.environment import Environment


class _Watched(NamedTuple):
    setting: VariableSetting
    is_global: bool
    watchpoint: Watchpoint


class SettingWatcher:
    """It is empty until `watch` is called, which must be before any of the world's code runs."""

    def __init__(self) -> None:
        self._watched: list[_Watched] = []

    def watch(self, env: Environment, settings: Sequence[VariableSetting]) -> None:
        program, state = env.program, env.state
        for setting in settings:
            owner, variable = resolve_setting(program, setting)
            if variable.is_global:
                kind = state.globals.kind
                watchpoint = Watchpoint(kind, program.initialisers[variable.key].code)
            else:
                kind = state.classes[owner]
                watchpoint = Watchpoint(kind, None)
            member = env.linker.member(variable.member)
            member.watchpoints.append(watchpoint)
            for layout in (kind, *kind.descendants):
                layout.table.trap_watchpoints(member)
            self._watched.append(_Watched(setting, variable.is_global, watchpoint))

    def lost(self, has_ended: bool) -> dict[str, Diagnostic]:
        """The keys are the settings' names. Until a run has ended, a new instance may use one."""
        return {
            setting.name: overwritten_error(setting, f"{site.source.name}:{site.line}").diagnostic()
            for setting, is_global, watchpoint in self._watched
            if (has_ended or is_global) and (site := watchpoint.overwritten_at())
        }

    def stop(self) -> None:
        """A global that is lost already stays so."""
        for each in self._watched:
            if not (each.is_global and each.watchpoint.overwritten_at()):
                each.watchpoint.disable()
