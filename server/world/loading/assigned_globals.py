"""This module finds the globals that a program assigns, by a quick look at its bytecode.

Most settings are of globals that only their initialisers assign. Those cannot be dead, so their
worlds are spared the analysis of `dead_settings`, which takes longer than compiling does.
"""

from collections import Counter
from collections.abc import Iterable

from oris.server.interp.check.program import Program
from oris.server.interp.check.settings import VariableSetting, resolve_setting
from oris.server.interp.vm import opcodes
from oris.server.interp.vm.code import Code

_STORES = opcodes.SET_GLOBAL_INT, opcodes.SET_GLOBAL_FLOATS, opcodes.SET_GLOBAL_REF


def may_be_overwritten(
    program: Program, blocks: Iterable[Code], settings: list[VariableSetting]
) -> list[VariableSetting]:
    """Returns the settings but for those of globals that surely keep their first values."""
    stores = _stores_by_member(program, blocks)

    def is_kept(setting: VariableSetting) -> bool:
        _, variable = resolve_setting(program, setting)
        # A container may be cleared instead.
        is_plain = variable.is_global and not variable.type.is_container
        return is_plain and stores[program.numbers.member(variable.member)] == 1

    return [each for each in settings if not is_kept(each)]


def _stores_by_member(program: Program, blocks: Iterable[Code]) -> Counter[int]:
    """Counts the instructions that assign each global, of which its initialiser has one."""
    defined = [each.code for each in (*program.compiled.values(), *program.initialisers.values())]
    # The library's code can name none of a program's globals.
    pending = [code for code in {*defined, *blocks} if not all(x.hidden for x in code.sites)]
    stores = Counter[int]()
    while pending:
        code = pending.pop()
        pending += [each for each in code.constants if isinstance(each, Code)]
        decoded = map(opcodes.decode, code.instructions)
        stores.update(member for opcode, _, _, _, member in decoded if opcode in _STORES)
    return stores
