"""This module has hints for the C compiler, which `setup.py` adds to the C that mypyc writes.

None changes what the engine does, and every index is still checked. Each stops the build if the
text that it looks for is gone, so a new mypyc cannot make the engine slow unnoticed.
"""

import re

# These functions are small, and are called for each instruction or turn. The C compiler would not
# inline them, since in a function as large as the machine's loop it takes every call to be rare.
INLINED = """
    CPyList_GetItemInt64 CPyList_GetItemInt64Borrow CPyList_SetItemInt64 CPyTagged_FromFloat
    machine._copy machine._global_slot machine._method machine._function
    machine.Machine.deduct_native_cost integers.wrap integers.shift_unsigned
    heap.AttributeTable.slot heap.Layout.method heap.Layout.is_a slow_path.as_array
    slow_path.as_instance flow.Flow.push flow.Flow.pop flow.Flow.begin flow.Flow._has_room
    flow.Flow.stack_words values.Storage.words state.VmState.enter state.VmState.admit
    state.VmState.spend state.VmState.charge rng.Rng.bits bucket_sort._bucket kd_tree.KdTree.enter
    flow_table.FlowTable.enqueue meter.Meter.allowance meter.Meter.count meter.Meter.begin_turn
    rng.Rng.below scheduler.Scheduler._advance scheduler.Scheduler._begin_turn
    scheduler.Scheduler._take_turn scheduler.Scheduler._end_turn body.body_of perception._offset
    plane.Plane.offset algebra.length vectors.put_point vectors.put_vector vectors.vector_at
    native_state.find_state grid._cells environment.require_alive query_results.QueryResults.add
    query_results.QueryResults.instance kd_tree.QueryVolume.squared_distance kd_tree._gap
    occupancy._first_occupant lattice.Lattice.cell
"""

# This matches `subject == value` and the jump after it, in the three ways that mypyc writes them.
_TEST = re.compile(
    r"    (\w+) = (?P<subject>\w+) == (?P<value>\d+);\n    if (?:"
    r"\(!\1\) goto (?P<skip>\w+)|"
    r"\(\1\)(?: {)?\s+goto (?P<then>\w+)(?:;\s+} else\s+goto (?P<otherwise>\w+))?);\n"
)

# mypyc tests an index that is outside a `vec` again, counted from the end. The engine uses no such
# index, and that test slows every access. `tuned` removes it, so a negative index is an IndexError.
_FROM_THE_END = (
    r"(?P<before>    (?P<sum>\w+) = \(int64_t\)\(\(uint64_t\)\w+ \+ \(uint64_t\)(?P<size>\w+)\);\n"
    r"    \w+ = )\(uint64_t\)(?P=sum) < \(uint64_t\)(?P=size);"
)


def tuned(source: str) -> str:
    source = _replace(_FROM_THE_END, r"\g<before>0;", source)
    for name in INLINED.split():
        source = _inlined(name, source)
    loop = r"(?ms)^char CPyDef_machine___Machine___run\([^;]*{$.*?^}$"
    return _replace(loop, lambda function: _with_jump_table(function[0]), source)


def _replace(pattern: str, replacement, source: str) -> str:
    source, count = re.subn(pattern, replacement, source)
    if count == 0:
        raise SystemExit(f"tools/tuning.py finds no {pattern} in the C that mypyc wrote")
    return source


def _inlined(name: str, source: str) -> str:
    if name.startswith("CPy"):  # It is in mypyc's own library, which the C includes.
        declared = f"inline Py_ALWAYS_INLINE __typeof__({name}) {name};"
        return f'#include "CPy.h"\n#ifdef __GNUC__\n{declared}\n#endif\n{source}'
    function = f"CPyDef_{name.replace('.', '___')}"
    return _replace(rf"(?m)^(?=\w+ \*?{function}\([^;]*{{$)", "inline Py_ALWAYS_INLINE ", source)


def _with_jump_table(function: str) -> str:
    """Puts a `switch` before the longest `match`, whose cases mypyc would test one by one."""
    tests = max(map(_chain_from, _TEST.finditer(function)), key=len)
    cases = [
        f"case {test['value']}: goto {test['then'] or 'case_' + test['value']};" for test in tests
    ]
    additions = {test.end(): f"case_{test['value']}: ;\n" for test in tests if not test["then"]}
    additions[tests[0].start()] = f"switch ({tests[0]['subject']}) {{ {' '.join(cases)} }}\n"
    for at in sorted(additions, reverse=True):
        function = function[:at] + additions[at] + function[at:]
    return function


def _chain_from(first: re.Match[str]) -> list[re.Match[str]]:
    """Returns the tests of one subject that run one straight after another, as each fails."""
    tests, text, test = [], first.string, first
    while test and test["subject"] == first["subject"]:
        tests.append(test)
        label = test["skip"] or test["otherwise"]
        at = text.index(f"\n{label}: ;\n") + len(f"\n{label}: ;\n") if label else test.end()
        test = _TEST.match(text, at)
    return tests
