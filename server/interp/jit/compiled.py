"""This module compiles plans, and keeps the machine code for any world that has the same plan."""

import weakref
from collections import OrderedDict
from typing import TYPE_CHECKING, Final

from oris.server.interp.jit.plan import Plan
from oris.server.kernel import llvm, units
from oris.server.kernel.cache import cached
from oris.server.kernel.code_table import occupy_slot, vacate_slot
from oris.server.kernel.ir import module_text

if TYPE_CHECKING:
    from oris.server.kernel.background import Compilation

_MAX_RECORDS: Final = 500


def _module_of(plan: Plan) -> tuple[str, dict[str, int]]:
    """Returns a plan's IR, and the address of each symbol that this imports."""
    from oris.server.interp.jit.codegen import Module  # Short runs never need it.

    module = Module(plan)
    text, declared = module_text([module.root], module.functions())
    addresses = {name: at for unit in module.units for name, at in unit.addresses.items()}
    return text, {name: addresses[name] for name in declared} | units.SYMBOLS


class MachineCode:
    """Machine code is one plan's linked function, with a slot in the code table."""

    def __init__(self, image: bytes, imports: dict[str, int]) -> None:
        from oris.server.interp.jit.codegen import ROOT

        self._library = llvm.Library(image, imports, [ROOT])
        self.slot = occupy_slot(self._library.addresses[ROOT])
        weakref.finalize(self, vacate_slot, self.slot)


class PlanRecord:
    """A plan's record is what the process knows of it, from all the worlds that have run it."""

    def __init__(self, plan: Plan) -> None:
        self.size = plan.size()
        self.steps = 0  # The interpreter has run about this many of its instructions.
        self.latest_steps = 0  # So many of those were in the latest world to run it.
        self._latest_world: object = None
        self.code: MachineCode | None = None
        self._pending: tuple[Compilation, dict[str, int]] | None = None

    def count_steps(self, count: int, world: object) -> None:
        self.steps += count
        self.latest_steps = count + self.latest_steps * (world is self._latest_world)
        self._latest_world = world

    def compile(self, plan: Plan) -> None:
        text, imports = _module_of(plan)
        image = cached(f"{llvm.target_name()} {text}", lambda: llvm.compile_module(text))
        self.code, self._pending = MachineCode(image, imports), None

    def compile_in_background(self, plan: Plan) -> None:
        """Starts the compilation if no other is under way, or links its result if that is ready.

        One that has failed is not tried again, and its routine stays with the interpreter.
        """
        from oris.server.kernel.background import Compilation  # Only a server needs it.

        if self._pending is None:
            if not Compilation.is_any_under_way():
                text, imports = _module_of(plan)
                self._pending = Compilation(text), imports
        elif image := self._pending[0].image:
            self.code, self._pending = MachineCode(image, self._pending[1]), None


_records: Final = OrderedDict[Plan, PlanRecord]()  # The most recently used is last.


def record_of(plan: Plan) -> PlanRecord:
    record = _records.pop(plan, None) or PlanRecord(plan)
    _records[plan] = record
    if len(_records) > _MAX_RECORDS:
        _records.popitem(last=False)
    return record
