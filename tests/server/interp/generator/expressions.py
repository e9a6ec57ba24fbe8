"""This module writes random expressions, each with a function that does what the contract says."""

import operator
from functools import partial
from typing import NamedTuple

from tests.server.interp.generator.evaluator import ANCESTORS, alive, cast
from tests.server.interp.generator.operations import COMPOUND, OPERATIONS
from tests.server.interp.generator.values import (
    EDGES,
    MAPS,
    OBJECT,
    ORDINARY,
    SCALARS,
    VECTORS,
    entry,
    in_range,
    source_of,
    wrap,
)


class Piece(NamedTuple):
    text: str
    run: object  # It takes a frame. A place returns a function that reads and one that writes.


class Variable(NamedTuple):
    name: str
    type: str
    storage: str  # It is "local", "global" or "attribute".
    is_const: bool = False


class Signature(NamedTuple):
    name: str
    result: str
    parameters: list  # These types follow `int depth`, which limits the recursion.
    is_method: bool


def constant(value):
    return Piece(source_of(value), lambda _: value)


def combined(template, operands, meaning):
    """Returns a piece that evaluates its operands from left to right, and then its meaning."""
    text = template.format(*(operand.text for operand in operands if operand.text))
    return Piece(text, lambda frame: meaning(*[each.run(frame) for each in operands]))


WORLD = Piece("", lambda frame: frame.world)
THIS = Piece("this", lambda frame: frame.this)


def attribute_place(name, world, instance):
    return lambda: alive(instance).attributes[name], partial(world.assign, instance, name)


def element_place(array, index):
    def write(value):
        array[in_range(array, index)] = value

    return lambda: array[in_range(array, index)], write


def entry_place(table, key):
    return partial(entry, table, key), partial(operator.setitem, table, key)


def component_place(vector_place):
    read, write = vector_place
    return lambda: read()[0], lambda x: write((x, *read()[1:]))


def variable_place(variable):
    def run(frame):
        if variable.storage == "attribute":
            return attribute_place(variable.name, frame.world, frame.this)
        holder = frame.locals if variable.storage == "local" else frame.world.globals
        return entry_place(holder, variable.name)

    return Piece(variable.name, run)


def reading(place):
    return Piece(place.text, lambda frame: place.run(frame)[0]())


class ExpressionWriter:
    """An expression writer knows what is in scope at a point of one program.

    Each program has only a few of the types and features, so that it is short and uses them often.
    """

    def __init__(self, rng, types, features):
        self.rng, self.types, self.features = rng, types, {*types, *features}
        self.risk = rng.choice([0.01, 0.03, 0.15])  # This is the chance of a hostile operand.
        self.edge = rng.choice([0.05, 0.2, 0.5])  # This is the chance of an extreme literal.
        self.variables = []
        self.attributes = []  # These are the root class's, which all instances have.
        self.signatures = []
        self.kind = None  # The code being written is a method of this class.
        self.depth = constant(0)  # Calls pass this as their first argument.
        self._operations = {}

    def chance(self, probability):
        return self.rng.random() < probability

    def literal(self, type):
        if type in SCALARS:
            return constant(self.rng.choice((EDGES if self.chance(self.edge) else ORDINARY)[type]))
        if type in MAPS:
            return Piece(f"(new {type})", lambda _: {})
        if type == OBJECT:
            kind = self.rng.choice("ABCD")
            count = [7] * (kind == "D")
            text = f"((A$) new {kind}$({'7' * len(count)}))"
            return Piece(text, lambda frame: frame.world.new(kind, *count))
        if type in VECTORS:
            parts = [self.literal("float") for _ in range(int(type[-1]))]
            return combined(f"{type}({', '.join(['{}'] * len(parts))})", parts, lambda *xs: xs)
        items = [self.literal(type[:-2]) for _ in range(self.rng.choice([2, 2, 3]))]
        return combined(f"[{', '.join(['{}'] * len(items))}]", items, lambda *xs: [*xs])

    def leaf(self, type):
        variables = [each for each in self.variables if each.type == type]
        if type == OBJECT and self.kind and self.chance(0.4):
            return combined("((A$) {})", [THIS], lambda this: cast(this, "A"))
        if not variables or self.chance(0.3 if type in SCALARS else 0.05):
            return self.literal(type)
        return reading(variable_place(self.rng.choice(variables)))

    def expression(self, type, depth=2):
        if depth <= 0:
            return self.leaf(type)
        makers = [self.operation] * 6 + [self.choice, self.assignment, self.member]
        makers += [self.call] * 3
        makers += {"bool": [self.logic] * 2, "int": [self.increment]}.get(type, [])
        return self.rng.choice(makers)(type, depth - self.rng.choice([1, 1, 2])) or self.leaf(type)

    def operand(self, kind, depth):
        if kind == "world":
            return WORLD
        if kind not in ("index", "divisor", "float divisor"):
            return self.expression(kind, depth)
        type = "float" if kind == "float divisor" else "int"
        if self.chance(self.risk):
            edge = constant(self.rng.choice(EDGES[type][: self.rng.choice([2, None])]))
            return self.rng.choice([edge, self.expression(type, depth)])
        if self.chance(0.4):
            return constant(self.rng.choice([0, 1] if kind == "index" else ORDINARY[type][1:]))
        value = self.expression(type, depth)
        if kind == "float divisor":
            return combined("(abs({}) + 0.5)", [value], lambda x: abs(x) + 0.5)
        if kind == "index":
            return combined("({} & 1)", [value], lambda n: n & 1)
        return combined("({} | 1)", [value], lambda n: n | 1)

    def operation(self, type, depth):
        if type not in self._operations:
            usable = [each for each in OPERATIONS[type] if each.needs <= self.features]
            # Those of the program's own few types and features are drawn more often.
            weights = [(3 * self.risk if x.is_risky else 1) * (3 if x.needs else 1) for x in usable]
            self._operations[type] = usable, weights
        usable, weights = self._operations[type]
        if not usable:
            return None
        [chosen] = self.rng.choices(usable, weights)
        operands = [self.operand(kind, depth) for kind in chosen.operands]
        return combined(chosen.template, operands, chosen.meaning)

    def logic(self, type, depth):
        left, right = self.expression(type, depth), self.expression(type, depth)
        if self.chance(0.5):
            return Piece(f"({left.text} && {right.text})", lambda f: left.run(f) and right.run(f))
        return Piece(f"({left.text} || {right.text})", lambda f: left.run(f) or right.run(f))

    def choice(self, type, depth):
        test, yes, no = (self.expression(each, depth) for each in ("bool", type, type))
        text = f"({test.text} ? {yes.text} : {no.text})"
        return Piece(text, lambda frame: (yes if test.run(frame) else no).run(frame))

    def member_place(self, type, depth):
        if not (names := [each.name for each in self.attributes if each.type == type]):
            return None
        name, target = self.rng.choice(names), self.expression(OBJECT, depth)
        return combined(f"{{}}.{name}", [WORLD, target], partial(attribute_place, name))

    def member(self, type, depth):
        place = self.member_place(type, depth)
        return place and reading(place)

    def place(self, type, depth):
        """Returns something of that type that can be assigned, or None if there is nothing."""
        tables = [each for each in self.types if each in MAPS and MAPS[each][1] == type]
        vectors = [each for each in self.types if each in VECTORS and type == "float"]
        if f"{type}[]" in self.types and self.chance(0.4):
            operands = [self.expression(f"{type}[]", depth), self.operand("index", depth)]
            return combined("{}[{}]", operands, element_place)
        if tables and self.chance(3 * self.risk):
            operands = [self.leaf(tables[0]), self.leaf(MAPS[tables[0]][0])]
            return combined("{}[{}]", operands, entry_place)
        if vectors and self.chance(0.3) and (vector := self.place(vectors[0], depth)):
            return combined("{}.x", [vector], component_place)
        if self.chance(0.4) and (member := self.member_place(type, depth)):
            return member
        variables = [each for each in self.variables if each.type == type and not each.is_const]
        return variable_place(self.rng.choice(variables)) if variables else None

    def assignment(self, type, depth):
        place = self.place(type, depth - 1)
        return place and self.assignment_to(place, type, depth)

    def assignment_to(self, place, type, depth):
        plain = [("", type, None)] * max(1, len(COMPOUND[type]) // 2)
        symbol, right, meaning = self.rng.choice(COMPOUND[type] + plain)
        value = self.operand(right, depth)

        def run(frame):
            read, write = place.run(frame)
            result = meaning(read(), value.run(frame)) if symbol else value.run(frame)
            write(result)
            return result

        return Piece(f"({place.text} {symbol}= {value.text})", run)

    def increment(self, type, depth):
        if not (place := self.place(type, depth - 1)):
            return None
        symbol, is_postfix = self.rng.choice(["++", "--"]), self.chance(0.5)

        def run(frame):
            read, write = place.run(frame)
            old = read()
            write(new := wrap(old + (1 if symbol == "++" else -1)))
            return old if is_postfix else new

        return Piece(f"({place.text}{symbol})" if is_postfix else f"({symbol}{place.text})", run)

    def call(self, type, depth):
        candidates = [each for each in self.signatures if each.result == type]
        return self.call_of(self.rng.choice(candidates), depth) if candidates else None

    def call_of(self, signature, depth):
        name, base = signature.name, None
        arguments = [self.depth, *(self.expression(each, depth) for each in signature.parameters)]
        call = f"{name}({', '.join(['{}'] * len(arguments))})"
        if not signature.is_method:
            return combined(call, [WORLD, *arguments], lambda w, *xs: w.call("", name, None, xs))
        if self.kind and self.chance(0.4):
            base = self.rng.choice(ANCESTORS[self.kind])
            target, call = Piece("", THIS.run), f"{base}$::{call}"
        else:
            target, call = self.expression(OBJECT, depth), f"{{}}.{call}"
        operands = [WORLD, target, *arguments]
        return combined(call, operands, lambda w, this, *xs: w.call_method(this, name, xs, base))
