"""This module uses watchpoints to find the settings that a run overwrites before reading them.

`dead_settings` refuses beforehand those that every run would lose. This module finds the others,
which depend on a condition, a loop's count or the order of turns.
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
    """A setting watcher reports lost settings. Call `watch` before any of the world's code runs."""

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
            self._watched.append(_Watched(setting, variable.is_global, watchpoint))
        if settings:
            env.linker.decoder.set_traps()

    def lost(self, has_ended: bool) -> dict[str, Diagnostic]:
        """Returns a diagnostic for each lost setting, by name.

        An attribute's setting is reported only once the run has ended, since a new instance may yet
        use it.
        """
        return {
            setting.name: overwritten_error(setting, f"{site.source.name}:{site.line}").diagnostic()
            for setting, is_global, watchpoint in self._watched
            if (has_ended or is_global) and (site := watchpoint.overwritten_at())
        }

    def stop(self) -> None:
        """Stops watching. A global's setting that is lost already is still reported."""
        for each in self._watched:
            if not (each.is_global and each.watchpoint.overwritten_at()):
                each.watchpoint.disable()
