"""This module writes programs that apply one operation on numbers to every pair of edge values.

Random expressions meet too few of those pairs, such as the least int divided by -1.
"""

import itertools

from tests.server.interp.generator.evaluator import World
from tests.server.interp.generator.operations import OPERATIONS
from tests.server.interp.generator.programs import Program
from tests.server.interp.generator.values import EDGES, source_of

_TYPES = {"int": "int", "divisor": "int", "float": "float", "float divisor": "float"}
_VALUES = {"int": [*EDGES["int"], 7, -5], "float": [*EDGES["float"], 2.5, -7.5]}
ON_NUMBERS = [
    operation
    for result in ("int", "float", "bool")
    for operation in OPERATIONS[result]
    if operation.operands and set(operation.operands) <= set(_TYPES)
]


def program(seed):
    """Returns the program of one operation. The seeds go round all of them."""
    operation, world = ON_NUMBERS[seed % len(ON_NUMBERS)], World("")
    types = dict(zip("ab", map(_TYPES.get, operation.operands), strict=False))
    for operands in itertools.product(*map(_VALUES.get, types.values())):
        with world.attempt():
            world.print(operation.meaning(*operands))
    loops = "".join(
        f"for ({type} {name} : [{', '.join(map(source_of, _VALUES[type]))}])\n"
        for name, type in types.items()
    )
    flow = f'start {{ println("$ ", {operation.template.format(*types)}); }}'
    text = f"void run$() {{\n{loops}await({flow});\n}}\nstart {{ run$(); }}"
    return Program(seed, text.replace("$", f"_{seed}"), world.lines, world.failures)
