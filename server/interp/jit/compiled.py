"""This module compiles plans, and keeps the machine code for any world that has the same plan."""

import weakref
from collections import OrderedDict
from typing import Final

from oris.server.interp.jit.plan import Plan
from oris.server.kernel import llvm, units
from oris.server.kernel.code_table import occupy_slot, vacate_slot
from oris.server.kernel.ir import module_text

_MAX_RECORDS: Final = 500


class MachineCode:
    """Machine code is one plan's linked function, with a slot in the code table."""

    def __init__(self, plan: Plan) -> None:
        from oris.server.interp.jit.codegen import ROOT, Module  # Short runs never need it.

        module = Module(plan)
        text, declared = module_text([module.root], module.functions())
        addresses = {name: at for unit in module.units for name, at in unit.addresses.items()}
        imports = {name: addresses[name] for name in declared} | units.SYMBOLS
        self._library = llvm.Library(llvm.compile_module(text), imports, [ROOT])
        self.slot = occupy_slot(self._library.addresses[ROOT])
        weakref.finalize(self, vacate_slot, self.slot)


class PlanRecord:
    """A plan's record is what the process knows of it, from all the worlds that have run it."""

    def __init__(self, plan: Plan) -> None:
        self.size = plan.size()
        self.steps = 0  # The interpreter has run about this many of its instructions.
        self.first_world: object = None
        self.code: MachineCode | None = None


_records: Final = OrderedDict[Plan, PlanRecord]()  # The most recently used is last.


def record_of(plan: Plan) -> PlanRecord:
    record = _records.pop(plan, None) or PlanRecord(plan)
    _records[plan] = record
    if len(_records) > _MAX_RECORDS:
        _records.popitem(last=False)
    return record
