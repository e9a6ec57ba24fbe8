"""This module compiles plans, and keeps the machine code for any world that has the same plan.

The code cache keeps it under its plan too, so a later process need not even write the IR again.
"""

import weakref
from collections import ChainMap, OrderedDict
from typing import TYPE_CHECKING, Final

import msgspec

from oris.server.interp.jit import support  # noqa: F401  # Its unit needs its roots.
from oris.server.interp.jit.plan import Plan
from oris.server.kernel import cache, llvm, sources, units
from oris.server.kernel.code_table import occupy_slot, vacate_slot
from oris.server.kernel.ir import module_text

if TYPE_CHECKING:
    from oris.server.kernel.background import Compilation

_MAX_RECORDS: Final = 500


class _Linkage(msgspec.Struct):
    """A linkage says what a plan's object file exports, and what it needs."""

    root: str
    imports: list[str]
    units: dict[str, str]  # Each unit that it calls or inlines from has its key, by module.

    def is_current(self) -> bool:
        return all(units.unit_of(module).key == key for module, key in self.units.items())


def _module_of(plan: Plan) -> tuple[str, _Linkage]:
    """Returns a plan's IR, and how to link it."""
    from oris.server.interp.jit.codegen import ROOT, Module  # Short runs never need it.

    module = Module(plan)
    text, declared = module_text([module.root], module.functions())
    return text, _Linkage(ROOT, declared, {unit.module: unit.key for unit in module.units})


def _key_of(plan: Plan) -> str:
    described = msgspec.json.encode(plan, enc_hook=lambda native: native.name).decode()
    return f"{llvm.target_name()} {sources.engine_hash()} {units.IS_CHECKED} {described}"


class MachineCode:
    """Machine code is one plan's linked function, with a slot in the code table."""

    def __init__(self, image: bytes, linkage: _Linkage) -> None:
        known = ChainMap(*(units.unit_of(module).addresses for module in reversed(linkage.units)))
        imports = {name: known[name] for name in linkage.imports} | units.SYMBOLS
        self._library = llvm.Library(image, imports, [linkage.root])
        self.slot = occupy_slot(self._library.addresses[linkage.root])
        weakref.finalize(self, vacate_slot, self.slot)


class PlanRecord:
    """A plan's record is what the process knows of it, from all the worlds that have run it."""

    def __init__(self, plan: Plan) -> None:
        self.size = plan.size()
        self.steps = 0  # The interpreter has run about this many of its instructions.
        self.latest_steps = 0  # So many of those were in the latest world to run it.
        self._latest_world: object = None
        self.code: MachineCode | None = None
        self._pending: tuple[Compilation, _Linkage] | None = None
        self._has_looked = False

    def count_steps(self, count: int, world: object) -> None:
        self.steps += count
        self.latest_steps = count + self.latest_steps * (world is self._latest_world)
        self._latest_world = world

    def look_in_cache(self, plan: Plan) -> None:
        """Links the code that an earlier process has compiled, if there is any. It looks once."""
        data = None if self._has_looked else cache.find(_key_of(plan))
        self._has_looked = True
        if data is not None:
            image, linkage = msgspec.msgpack.decode(data, type=tuple[bytes, _Linkage])
            self.code = MachineCode(image, linkage) if linkage.is_current() else None

    def compile(self, plan: Plan) -> None:
        text, linkage = _module_of(plan)
        # The IR is a key as well, so an edit of the engine that leaves it as it was costs little.
        image = cache.cached(f"{llvm.target_name()} {text}", lambda: llvm.compile_module(text))
        cache.keep(_key_of(plan), msgspec.msgpack.encode((image, linkage)))
        self.code, self._pending = MachineCode(image, linkage), None

    def compile_in_background(self, plan: Plan) -> None:
        """Starts the compilation if no other is under way, or links its result if that is ready.

        One that has failed is not tried again, and its routine stays with the interpreter.
        """
        from oris.server.kernel.background import Compilation  # Only a server needs it.

        if self._pending is None:
            if not Compilation.is_any_under_way():
                text, linkage = _module_of(plan)
                self._pending = Compilation(text), linkage
        elif image := self._pending[0].image:
            self.code, self._pending = MachineCode(image, self._pending[1]), None


_records: Final = OrderedDict[Plan, PlanRecord]()  # The most recently used is last.


def record_of(plan: Plan) -> PlanRecord:
    record = _records.pop(plan, None) or PlanRecord(plan)
    _records[plan] = record
    if len(_records) > _MAX_RECORDS:
        _records.popitem(last=False)
    return record
