"""This module handles the scheduler's settings, such as `scheduler.order=fixed`.

They override both `world.xml` and the program. Otherwise a sweep over them would show no effect in
a model that sets its own mode.
"""

import math
from collections.abc import Sequence

from oris.protocol.intents import Scheduling
from oris.server.interp.check.settings import VariableSetting
from oris.server.interp.syntax.diagnostics import CompileError, did_you_mean
from oris.server.interp.vm.accounts import UNLIMITED
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.types import FLOAT, INT
from oris.server.interp.vm.value_parser import parse_value
from oris.server.scheduler.scheduler import SchedulingMode

PREFIX = "scheduler."
MODES = ("cooperative", "preemptive", "deep-parallel")
ORDERS = ("random", "fixed")
_WORDS = {"mode": MODES, "order": ORDERS}
_NUMBERS = {"quantum": INT, "slice": FLOAT}  # A turn's micro-instructions, or its milliseconds.
NAMES = (*_WORDS, *_NUMBERS)


def is_for_scheduler(setting: VariableSetting) -> bool:
    return setting.name.strip().startswith(PREFIX)


def parse_settings(settings: Sequence[VariableSetting]) -> dict[str, str]:
    """Validates the settings, and returns them by name, less the prefix. Raises `CompileError`."""
    scheduling, has_mode = {}, any(each.name.strip() == f"{PREFIX}mode" for each in settings)
    for setting in settings:
        name, text = setting.name.strip().removeprefix(PREFIX), setting.text.strip()
        if name not in NAMES:
            hint = did_you_mean(name, NAMES) or f"it has {', '.join(NAMES)}"
            raise CompileError(setting.span, f"the scheduler has no setting '{name}'", hint)
        try:
            _check(name, text)
        except Fault as fault:
            raise CompileError(setting.span, f"cannot set '{setting.name}': {fault}") from None
        scheduling[name] = text
        if _NUMBERS.keys() <= scheduling.keys() and not has_mode:
            message = f"a quantum and a slice are for different modes: set '{PREFIX}mode' too"
            raise CompileError(setting.span, message)
    return dict(sorted(scheduling.items()))


def _check(name: str, text: str) -> None:
    if name in _NUMBERS:
        parse_value(text, _NUMBERS[name], lambda word, type: None)
        if not 0 < float(text) < math.inf:
            raise Fault(f"it must be above 0, found {text}")
    elif text not in _WORDS[name]:
        raise Fault(f"it is one of {', '.join(_WORDS[name])}, found '{text}'")


def override_mode(scheduling: dict[str, str], mode: SchedulingMode) -> SchedulingMode:
    """Returns `mode` with the settings applied. A quantum or a slice alone implies its mode.

    A mode that is given alone keeps the length of a turn that it had, or else gets 1.
    """
    quantum, slice = mode.quantum, mode.slice
    implied = "preemptive" if "slice" in scheduling else ""
    match scheduling.get("mode", "deep-parallel" if "quantum" in scheduling else implied):
        case "cooperative":
            quantum, slice = UNLIMITED, 0.0
        case "deep-parallel":
            given = scheduling.get("quantum", 1 if quantum == UNLIMITED else quantum)
            quantum, slice = min(int(given), UNLIMITED), 0.0
        case "preemptive":
            quantum, slice = UNLIMITED, float(scheduling.get("slice", slice or 1.0))
    order = scheduling.get("order")
    return SchedulingMode(quantum, slice, mode.shuffled if order is None else order == "random")


def describe_mode(mode: SchedulingMode) -> tuple[Scheduling, float]:
    """Returns a mode's name, and the length of its turn in milliseconds or micro-instructions."""
    if mode.slice:
        return "preemptive", mode.slice
    if mode.quantum < UNLIMITED:
        return "deep-parallel", int(mode.quantum)
    return "cooperative", 0.0
