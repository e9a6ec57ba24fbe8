"""This module makes batches of programs, and finds where the ways of running one disagree."""

import re
from itertools import zip_longest
from typing import NamedTuple

from tests.server.interp.generator import edges, models, programs, wild
from tests.server.interp.generator.ways import WAYS, Batch, run


class Family(NamedTuple):
    prelude: str
    program: object  # It takes a seed.
    cycles: int
    stride: int = 1


FAMILIES = {
    "evaluated": Family(programs.PRELUDE, programs.program, 100_000),
    "edges": Family(programs.PRELUDE, edges.program, 100_000),
    "wild": Family(wild.PRELUDE, wild.program, 150),
    "models": Family(models.PRELUDE, models.program, 60, stride=4),
}


def generate(family, seeds):
    """Returns the programs of those seeds, and the batch that runs them in one world."""
    prelude, program, *lengths = FAMILIES[family]
    made = [program(seed) for seed in seeds]
    return made, Batch(seeds[0], prelude, "\n".join(each.text for each in made), *lengths)


def first_difference(expected, found):
    if not isinstance(expected, list):
        return f"expected {expected!r}, found {found!r}"
    pairs = enumerate(zip_longest(expected, found))
    return next(f"at {at}: expected {a!r}, found {b!r}" for at, (a, b) in pairs if a != b)


def outcome_differences(expected, found, fields):
    for field in fields:
        if (a := getattr(expected, field)) != (b := getattr(found, field)):
            yield f"{field}: {first_difference(a, b)}"


def _failures_of(program, outcome):
    """Returns the message and the stack of the failures in a program's own functions."""
    own = re.compile(rf"_{program.seed}\b")
    return [(message, stack) for message, _, stack in outcome.failures if own.search(str(stack))]


def _wrong_predictions(program, outcome):
    prefix = f"_{program.seed} "
    lines = [line.removeprefix(prefix) for line in outcome.lines if line.startswith(prefix)]
    if lines != program.lines:
        yield f"lines: {first_difference(program.lines, lines)}"
    if program.failures is None:
        return
    messages = [message for message, _ in _failures_of(program, outcome)]
    parts = [a if a and b and a in b else b for a, b in zip_longest(program.failures, messages)]
    if parts != program.failures:
        yield f"failures: {first_difference(program.failures, parts)}"


def run_all(batch, names, run=run):
    """Returns each way's outcome. A way that saves takes the run's length from an earlier one."""
    outcomes, cycles = {}, {}
    for name in names:
        rules = WAYS[name].rules
        if WAYS[name].saves and rules not in cycles:
            cycles[rules] = run(batch, name, 0).cycles
        outcomes[name] = run(batch, name, cycles.get(rules, 0))
        cycles.setdefault(rules, outcomes[name].cycles)
    return outcomes


def differences(made, outcomes):
    """Yields a sentence for each disagreement with the evaluator, or between two ways."""
    first, references = next(iter(outcomes.values())), {}
    if first.refused:
        yield from (f"refused: {error}" for error in first.refused)
        return
    unserved = None  # Errors have the same stacks under all rules but a server's.
    for name, outcome in outcomes.items():
        reference = references.setdefault(WAYS[name].rules, name)
        for difference in outcome_differences(outcomes[reference], outcome, outcome._fields):
            yield f"{name} against {reference}: {difference}"
        if reference != name or WAYS[name].rules.budgets:  # The evaluator knows no budgets.
            continue
        unserved = unserved or outcome
        for program in (each for each in made if each.lines is not None):
            for difference in _wrong_predictions(program, outcome):
                yield f"seed {program.seed}: {name} against the evaluator: {difference}"
            expected, found = _failures_of(program, unserved), _failures_of(program, outcome)
            if program.failures is not None and expected != found:
                yield f"seed {program.seed}: {name}: stacks: {first_difference(expected, found)}"
