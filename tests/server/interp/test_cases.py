"""Runs each program in the folders under `cases/`, and holds it to what its comments say.

// cycles: N                     how many to run
// exit: N                       the status, if it is not 0: 1 after any `fails`
// expect: TEXT                  the next line of output
// fails: MESSAGE                a run-time error on this line; `fails 3 times:` for several
// fails at SOURCE:LINE: MESSAGE one in a text that was given to `parse`
// refused at COLUMN: MESSAGE    the file is refused, for this line
// rejected at LINE:COLUMN: MESSAGE   the next reason why `parse` refused a text
// hint: TEXT                    the advice that comes with the last refusal or rejection

Any error that a case does not announce fails it.
"""

import re
from collections import Counter
from pathlib import Path

import pytest

import oris
from oris.protocol.events import Rejection
from tests.support import EventLog

FOLDER = Path(__file__).parent / "cases"
CASES = sorted(FOLDER.glob("*/*.ors"))

_FAILS = re.compile(r"// fails(?: (\d+) times)?(?: at (\S+))?: (.*)")
_REFUSED = re.compile(r"// (?:refused at (\d+)|rejected at (\d+:\d+)|hint): (.*)")


def announced_failures(case, lines):
    failures = Counter()
    for number, line in enumerate(lines, 1):
        if found := _FAILS.search(line):
            count, place, message = found.groups()
            failures[place or f"{case}:{number}", message] += int(count or 1)
    return failures


def announced_refusals(lines):
    refusals = []
    for number, line in enumerate(lines, 1):
        if found := _REFUSED.search(line):
            column, place, text = found.groups()
            if column or place:
                refusals.append([place or f"{number}:{column}", text, ""])
            else:
                refusals[-1][2] = text
    return refusals


def outcome(case, cycles):
    """Returns the status that `oris run` would give, all that was reported, and the diagnostics."""
    heard = EventLog()
    try:
        world = oris.World.open(case, report=heard)
    except oris.CodeError as error:
        return 2, heard, error.diagnostics
    world.run(cycles)
    status = int(bool(heard.failures)) if world.exit_status is None else world.exit_status
    rejections = [each for each in heard if isinstance(each, Rejection)]
    return status, heard, [each for rejection in rejections for each in rejection.diagnostics]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.stem}")
def test_case(case):
    text = case.read_text(encoding="utf-8")
    lines = text.split("\n")
    settings = dict(re.findall(r"^// (cycles|exit): (\d+)", text, re.MULTILINE))
    status, heard, diagnostics = outcome(case, int(settings["cycles"]))

    refusals = [[f"{each.line}:{each.column}", each.message, each.hint] for each in diagnostics]
    for refusal in refusals:
        refusal[1] = refusal[1].replace(str(case), case.name)
    assert refusals == announced_refusals(lines)
    failures = Counter()
    for failure in heard.failures:
        place = next((f"{call.source}:{call.line}" for call in failure.stack), "<engine>")
        failures[place, failure.message] += failure.count
    assert failures == announced_failures(case, lines)
    assert heard.lines == re.findall(r"// expect: ?(.*)", text)
    assert status == int(settings.get("exit", 0))
    assert heard.lines or failures or refusals, "a case must show something"
