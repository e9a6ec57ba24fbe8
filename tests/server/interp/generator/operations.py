"""This module lists the operators and the library calls, each with its meaning in Python.

Besides a type, an operand may be an `index`, a `divisor` or a `float divisor`, which are seldom
bad; or the `world`, which has no text and gives the meaning the evaluator's state.
"""

import math
import operator
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

from tests.server.interp.generator.evaluator import World, alive, cast, is_valid
from tests.server.interp.generator.values import (
    ARRAYS,
    MAPS,
    OBJECT,
    SCALARS,
    VECTORS,
    entry,
    equal,
    in_range,
    require,
    small,
    text_of,
    truncate,
    wrap,
)


class Operation(NamedTuple):
    template: str
    operands: tuple
    meaning: object
    needs: frozenset  # A program must have these types and features to use it.
    is_risky: bool  # It often fails, or makes later operations fail.


OPERATIONS = defaultdict(list)  # The key is the result's type, which is "void" for a statement.
COMPOUND = defaultdict(list)  # These are the symbol, right operand and meaning of each `x op= y`.


def add(result, template, operands, meaning, needs="", is_risky=False):
    types = {each for each in operands if each in (*VECTORS, *ARRAYS, *MAPS, OBJECT)}
    needed = frozenset({*types, *needs.split()})
    OPERATIONS[result].append(Operation(template, tuple(operands), meaning, needed, is_risky))


def add_operator(type, symbol, right, meaning):
    add(type, f"({{}} {symbol} {{}})", [type, right], meaning)
    COMPOUND[type].append((symbol, right, meaning))


def nonzero(divisor):
    require(divisor != 0, "division by zero")
    return divisor


def quotient(a, b):
    return abs(a) // abs(nonzero(b)) * (1 if (a < 0) == (b < 0) else -1)


def float_remainder(a, b):
    nonzero(b)
    require(not math.isinf(a), "has no remainder")
    return math.fmod(a, b)


def rounded(x):
    truncate(x)
    return int(Fraction(x) + Fraction(1 if x > 0 else -1, 2))


def square_root(x):
    require(not x < 0, "is not defined")
    return math.sqrt(x)


def substring(text, start, end):
    require(0 <= start <= end <= len(text), "out of range")
    return text[start:end]


def dot(a, b):
    total = a[0] * b[0] + a[1] * b[1]
    return total + a[2] * b[2] if len(a) == 3 else total


def cross(a, b):
    return tuple(a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3))


def index_of(array, value):
    return next((index for index, each in enumerate(array) if equal(each, value)), -1)


def pop(array):
    require(array, "an empty array")
    return array.pop()


def insert(array, index, value):
    small(array).insert(index if index == len(array) else in_range(array, index), value)


def remove_at(array, index):
    return array.pop(in_range(array, index))


def new_rows(rows, columns):
    return [[0] * columns for _ in range(rows)]


def remove_key(table, key):
    return table.pop(key, table) is not table


def _add_numbers():
    bitwise = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
    ring = {"+": operator.add, "-": operator.sub, "*": operator.mul}
    on_ints = ring | bitwise | {"/": quotient, "%": lambda a, b: a - quotient(a, b) * b}
    on_ints["<<"] = lambda a, b: a << b % 64
    on_ints[">>"] = lambda a, b: a >> b % 64
    on_ints[">>>"] = lambda a, b: a % 2**64 >> b % 64
    for symbol, f in on_ints.items():
        right = "divisor" if symbol in "/%" else "int"
        add_operator("int", symbol, right, lambda a, b, f=f: wrap(f(a, b)))
    for symbol, f in bitwise.items():
        add_operator("bool", symbol, "bool", f)
    for symbol, f in ring.items():
        add_operator("float", symbol, "float", f)
        add_operator("float", symbol, "int", f)
        add("float", f"({{}} {symbol} {{}})", ["int", "float"], f)
    for right in ("divisor", "float divisor"):
        add_operator("float", "/", right, lambda a, b: a / nonzero(b))
        add_operator("float", "%", right, float_remainder)
    for type, fit in (("int", wrap), ("float", float)):
        add(type, "(- {})", [type], lambda a, fit=fit: fit(-a))
        add(type, "abs({})", [type], lambda a, fit=fit: fit(abs(a)))
        add(type, "min({}, {})", [type, type], min)
        add(type, "max({}, {})", [type, type], max)
    add("int", "(~{})", ["int"], operator.invert)
    add("int", "((int) {})", ["bool"], int)
    add("int", "((int) {})", ["float"], truncate)
    add("int", "floor({})", ["float"], lambda x: truncate(x) - (truncate(x) > x))
    add("int", "ceil({})", ["float"], lambda x: truncate(x) + (truncate(x) < x))
    add("int", "round({})", ["float"], rounded)
    add("float", "((float) {})", ["int"], float)
    add("float", "sqrt(abs({}))", ["float"], lambda x: math.sqrt(abs(x)))
    add("float", "sqrt({})", ["float"], square_root, is_risky=True)
    add("bool", "(!{})", ["bool"], operator.not_)


def _add_comparisons():
    orders = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
    equalities = {"==": equal, "!=": lambda a, b: not equal(a, b)}
    for symbol, f in (orders | equalities).items():
        template = f"({{}} {symbol} {{}})"
        for type in ("int", "float", "string"):
            add("bool", template, [type, type], f)
        add("bool", template, ["int", "float"], lambda n, x, f=f: f(float(n), x))
    for symbol, f in equalities.items():
        for type in ("bool", *VECTORS, *ARRAYS, *MAPS, OBJECT):
            add("bool", f"({{}} {symbol} {{}})", [type, type], f)


def _add_vectors():
    for type, axes in zip(VECTORS, ("xy", "xyz"), strict=True):
        for symbol, f in (("+", operator.add), ("-", operator.sub)):
            add_operator(type, symbol, type, lambda a, b, f=f: tuple(map(f, a, b)))
        for right in ("float", "int"):
            add_operator(type, "*", right, lambda v, k: tuple(x * k for x in v))
        add_operator(type, "/", "float divisor", lambda v, k: tuple(x / nonzero(k) for x in v))
        add(type, "({} * {})", ["float", type], lambda k, v: tuple(x * k for x in v))
        add("float", "{}.dot({})", [type, type], dot)
        for index, axis in enumerate(axes):
            add("float", f"{{}}.{axis}", [type], operator.itemgetter(index))
    add("vec2", "vec2({}, {})", ["float", "int"], lambda x, y: (x, float(y)))
    add("vec3", "vec3({}, {}, {})", ["float"] * 3, lambda *parts: parts)
    add("vec3", "{}.cross({})", ["vec3", "vec3"], cross)


def _add_strings():
    for type in (*SCALARS, *VECTORS, *ARRAYS, *MAPS, OBJECT):
        add("string", "({} + {})", ["string", type], lambda s, x: small(s + text_of(x)))
        add("string", "((string) {})", [type], text_of)
    for type in SCALARS:
        COMPOUND["string"].append(("+", type, lambda s, x: small(s + text_of(x))))
    add("string", "format({}, {})", ["float", "bool"], lambda x, b: f"{x}{text_of(b)}")
    add("string", "{}.at({})", ["string", "index"], lambda s, i: s[in_range(s, i)], is_risky=True)
    add("string", "{}.substring({}, {})", ["string", "index", "index"], substring, is_risky=True)
    add("string", "{}.upper()", ["string"], str.upper)
    add("string", "{}.trim()", ["string"], str.strip)
    add("string", "{}.join({})", ["string[]", "string"], lambda a, s: small(s.join(a)))
    add("string[]", '{}.split(",")', ["string"], lambda s: s.split(","))
    add("int", "{}.size()", ["string"], len)
    add("int", "{}.find({})", ["string", "string"], str.find)
    add("int", "toInt(format({}))", ["int"], int)
    add("bool", "{}.startsWith({})", ["string", "string"], str.startswith)


def _add_containers():
    for array in ARRAYS:
        item = array[:-2]
        for _ in range(3):  # Programs read elements more often than they do anything else.
            add(item, "{}[{}]", [array, "index"], lambda a, i: a[in_range(a, i)])
        add(item, "{}.pop()", [array], pop, is_risky=True)
        add(item, "{}.removeAt({})", [array, "index"], remove_at, is_risky=True)
        add(array, "[{}, {}]", [item, item], lambda *items: [*items])
        add(array, "{}.copy()", [array], list)
        add("int", "{}.size()", [array], len)
        add("int", "{}.indexOf({})", [array, item], index_of)
        add("bool", "{}.contains({})", [array, item], lambda a, x: index_of(a, x) >= 0)
        add("void", "{}.push({})", [array, item], lambda a, x: small(a).append(x))
        add("void", "{}.insert({}, {})", [array, "index", item], insert)
        add("void", "{}.clear()", [array], list.clear, is_risky=True)
    for array in ("int[]", "string[]"):
        add("void", "{}.sort()", [array], list.sort)
    add("float[]", "(new float[({} & 3) + 2])", ["int"], lambda n: [0.0] * (n % 4 + 2))
    add("int[][]", "(new int[2][({} & 1) + 2])", ["int"], lambda n: new_rows(2, n % 2 + 2))
    for table, (key, value) in MAPS.items():
        add(value, "{}[{}]", [table, key], entry, is_risky=True)
        add(f"{key}[]", "{}.keys()", [table], list, is_risky=True)
        add(f"{value}[]", "{}.values()", [table], lambda m: [*m.values()], is_risky=True)
        add("int", "{}.size()", [table], len)
        add("bool", "{}.has({})", [table, key], operator.contains)
        add("bool", "{}.remove({})", [table, key], remove_key)
        add("void", "{}[{}] = {}", [table, key, value], operator.setitem)


def _add_objects():
    add(OBJECT, "((A$) NONE)", [], lambda: None, is_risky=True)
    add(OBJECT, "((A$) new D$({}))", ["world", "int"], lambda w, n: w.new("D", n), OBJECT)
    add("bool", "isValid({})", [OBJECT], is_valid)
    add("bool", "({} == NONE)", [OBJECT], lambda o: o is None)
    add("string", "{}.getName()", [OBJECT], lambda o: alive(o).name)
    add("A$[]", 'getInstances("A$")', ["world"], lambda w: w.instances_of("A"))
    add("void", "delete {}", ["world", OBJECT], World.delete)
    for kind in "BCD":
        _add_class(kind)


def _add_class(kind):
    add("bool", f"((({kind}$) ({{}})) != NONE)", [OBJECT], lambda o: bool(cast(o, kind)))
    add("bool", f'{{}}.isA("{kind}$")', [OBJECT], lambda o: bool(cast(alive(o), kind)))
    add("int", f'countInstances("{kind}$")', ["world"], lambda w: len(w.instances_of(kind)), OBJECT)
    add(OBJECT, f"((A$) {kind}$.1)", ["world"], lambda w: w.find(kind, 1), is_risky=True)


def _add_mail(kind):
    def send(world, value, recipient):
        world.send(kind, value, recipient)

    def count(world, recipient):
        return len(world.mail(recipient, kind))

    recipient = ["world", OBJECT]
    add("void", f"new {kind}({{}}).sendTo({{}})", ["world", "int", OBJECT], send, "mail")
    add("int", f'take({{}}, "{kind}")', recipient, lambda w, o: w.take(o, kind), "mail")
    add("int", f'{{}}.getNbMessages("{kind}")', recipient, count, "mail")


def _add_grid():
    occupant, cell = ["world", OBJECT], ["world", "index", "index"]
    for _ in range(3):  # The other calls show little until the grid has filled.
        add("void", "grid$.put({}, {}, {})", [*occupant, "index", "index"], World.put, "grid")
    add("void", "grid$.remove({})", occupant, lambda w, o: w.cells.pop(o, None), "grid")
    add("bool", "grid$.has({})", occupant, lambda w, o: o in w.cells, "grid")
    add("bool", "grid$.isEmpty({}, {})", cell, lambda w, i, j: not w.at(i, j), "grid")
    add("int", "grid$.columnOf({})", occupant, lambda w, o: w.cell_of(o)[0], "grid", True)
    add("int", "grid$.rowOf({})", occupant, lambda w, o: w.cell_of(o)[1], "grid", True)
    around = 'grid$.around("A$", {}, {}, {}).size()'
    add("int", around, [*cell, "index"], World.count_around, "grid")
    add("string", 'format(grid$.at("A$", {}, {}))', cell, lambda w, *ij: text_of(w.at(*ij)), "grid")


_add_numbers()
_add_comparisons()
_add_vectors()
_add_strings()
_add_containers()
_add_objects()
_add_mail("Note")
_add_mail("Urgent")
_add_grid()
