"""This module finds the temporaries that a half-evaluated expression holds.

An undo that removes a type needs them, to update the values on flows' stacks.
"""

from functools import cache
from typing import NamedTuple

from oris.server.interp.check.program import Program
from oris.server.interp.portable import liveness
from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.inference import TypeInference, types_in
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.types import NONE_TYPE, Type


class Temporary(NamedTuple):
    """A temporary is a live register that holds no variable.

    It may have several types, since paths join and a cast may hide one type in another.
    """

    file: int
    register: int
    types: list[Type]  # A loaded NONE adds none.
    constants: list[int]  # The loaded ints that it may hold, any of which may be an enum's value.


class TemporaryAnalysis:
    """A temporary analysis finds the temporaries at any instruction, and caches its results."""

    def __init__(self, program: Program) -> None:
        self._exporter = Exporter(program)
        self._analysed = cache(self._analyse)
        self.before = cache(self._before)

    def _analyse(self, code: Code) -> tuple[TypeInference, list[liveness.RegisterSet]]:
        table = self._exporter.routines
        types = TypeInference(table[self._exporter.export(code)], table)
        return types, liveness.live_registers(types)

    def _before(self, code: Code, place: int) -> list[Temporary]:
        """Returns the temporaries that hold a value just before the instruction at `place`."""
        types, live = self._analysed(code)
        return [
            Temporary(*key, types_in(held - {NONE_TYPE}), [e for e in held if isinstance(e, int)])
            for key, held in types.before.get(place, {}).items()
            if key not in types.variables[place] and live[place] & liveness.register_set([key])
        ]
