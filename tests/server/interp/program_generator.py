"""This module makes random well-typed programs, each with an evaluator independent of oris.

Every piece is its text together with a Python function that does what the contract says it does.
"""

import json
import math
import operator
import random
from typing import NamedTuple

TYPES = ("int", "float", "bool", "string", "vec2", "int[]")
MAX_VALUE_LENGTH = 2000  # Loops that double a string or an array are thrown away.


class Piece(NamedTuple):
    text: str
    run: object  # Takes the variables.


class Failed(Exception):
    """This exception stands for a run-time error."""


class TooLarge(Exception):
    pass


class Break(Exception):
    pass


class Continue(Exception):
    pass


class Return(Exception):
    pass


def wrap(n):
    return (n + 2**63) % 2**64 - 2**63


def require(condition, value=None):
    if not condition:
        raise Failed
    return value


def small(value):
    if len(value) > MAX_VALUE_LENGTH:
        raise TooLarge
    return value


def quotient(a, b):
    return abs(a) // abs(require(b != 0, b)) * (1 if (a < 0) == (b < 0) else -1)


def text_of(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def element(array, index):
    return array[require(0 <= index < len(array), index)]


ON_INTS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    "/": quotient,
    "%": lambda a, b: a - quotient(a, b) * b,
    "<<": lambda a, b: a << b % 64,
    ">>": lambda a, b: a >> b % 64,
    ">>>": lambda a, b: a % 2**64 >> b % 64,
}
ON_FLOATS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    "/": lambda a, b: a / require(b != 0, b),
}
COMPARISONS = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
}

# By the type of the result, which is also that of the left side: a symbol, the right side's type.
ARITHMETIC = {
    "int": [(s, "int", lambda a, b, f=f: wrap(f(a, b))) for s, f in ON_INTS.items()],
    "float": [(s, t, f) for s, f in ON_FLOATS.items() for t in ("int", "float")],
    "bool": [(s, "bool", ON_INTS[s]) for s in "&|^"],
    "string": [("+", t, lambda a, b: small(a + text_of(b))) for t in TYPES],
    "vec2": [
        ("+", "vec2", lambda a, b: (a[0] + b[0], a[1] + b[1])),
        ("-", "vec2", lambda a, b: (a[0] - b[0], a[1] - b[1])),
        ("*", "float", lambda a, k: (a[0] * k, a[1] * k)),
    ],
    "int[]": [],
}

# By the type of the result: the text, the operands' types, and the meaning.
FORMS = {
    "int": [
        ("(- {})", ["int"], lambda a: wrap(-a)),
        ("(~{})", ["int"], operator.invert),
        ("((int) {})", ["float"], lambda x: int(require(-(2.0**63) <= x < 2.0**63, x))),
        ("max({}, {})", ["int", "int"], max),
        ("{}.size()", ["string"], len),
        ("{}.find({})", ["string", "string"], str.find),
        ("{}.size()", ["int[]"], len),
        ("{}[{} & 1]", ["int[]", "int"], lambda a, i: element(a, i & 1)),
    ],
    "float": [
        ("(- {})", ["float"], operator.neg),
        ("((float) {})", ["int"], float),
        ("({} - {})", ["int", "float"], operator.sub),
        ("sqrt(abs({}))", ["float"], lambda x: math.sqrt(abs(x))),
        ("{}.y", ["vec2"], lambda v: v[1]),
        ("{}.dot({})", ["vec2", "vec2"], lambda a, b: a[0] * b[0] + a[1] * b[1]),
    ],
    "bool": [
        ("(!{})", ["bool"], operator.not_),
        ("({} == {})", ["vec2", "vec2"], lambda a, b: a[0] == b[0] and a[1] == b[1]),
        ("({} == {})", ["int[]", "int[]"], operator.is_),
        ("{}.contains({})", ["int[]", "int"], operator.contains),
        *(
            (f"({{}} {symbol} {{}})", [type, type], compare)
            for symbol, compare in COMPARISONS.items()
            for type in ("int", "float", "string")
        ),
    ],
    "string": [
        ("({} + {})", ["int[]", "string"], lambda a, s: small(text_of(a) + s)),
        ("format({}, {})", ["int[]", "int"], lambda a, n: small(f"{a}{n}")),
        ("format({}, {})", ["float", "bool"], lambda x, b: f"{x}{text_of(b)}"),
    ],
    "vec2": [
        ("vec2({}, {})", ["float", "int"], lambda x, y: (x, float(y))),
        ("({} * {})", ["float", "vec2"], lambda k, v: (v[0] * k, v[1] * k)),
    ],
    "int[]": [("[{}, {}]", ["int", "int"], lambda a, b: [a, b])],
}

LITERALS = {
    "int": [1, 2, 3, 7, -1, -5, 63, 64, 524287, 524288, -524288, 2**53 + 1, 2**63 - 1, -(2**63), 0],
    "float": [0.5, 1.0, -2.25, 0.1, 3.0, 1e-3, 1e10, -7.5],
    "bool": [True, False],
    "string": ["", "a", "ab", "é"],
    "vec2": [(1.0, 2.0), (-0.5, 0.25)],
    "int[]": [[1, 2], [5, -4, 3]],
}


class Variables(NamedTuple):
    shared: dict  # The globals, and the attributes of `box`.
    local: dict
    output: list

    def holder(self, name):
        return self.local if name in self.local else self.shared


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.names = 0
        self.variables = []  # Names and types, in scope.
        self.functions = []
        self.result = None

    def declare(self, type, prefix=""):
        self.names += 1
        self.variables.append((f"{prefix}v{self.names}", type))
        return self.variables[-1][0]

    def variable(self, type):
        return self.rng.choice([name for name, each in self.variables if each == type])

    def literal(self, type):
        value = self.rng.choice(LITERALS[type])
        text = f"vec2{value}" if type == "vec2" else f"({json.dumps(value)})"
        return Piece(text, lambda _: value[:] if type == "int[]" else value)

    def expression(self, type, depth=3):
        if depth <= 0:
            name = self.variable(type)
            read = Piece(name, lambda variables: variables.holder(name)[name])
            return self.literal(type) if self.rng.random() < 0.3 else read
        makers = [self.form, self.form, self.choice, self.assignment, self.call]
        makers += [self.arithmetic] * 2 * bool(ARITHMETIC[type])
        makers += {"bool": [self.logic] * 2, "int": [self.increment]}.get(type, [])
        return self.rng.choice(makers)(type, depth - self.rng.choice([1, 1, 2]))

    def applied(self, template, types, meaning, depth):
        operands = [self.expression(type, depth) for type in types]
        text = template.format(*(operand.text for operand in operands))
        return Piece(text, lambda variables: meaning(*[each.run(variables) for each in operands]))

    def form(self, type, depth):
        return self.applied(*self.rng.choice(FORMS[type]), depth)

    def arithmetic(self, type, depth):
        symbol, right, meaning = self.rng.choice(ARITHMETIC[type])
        return self.applied(f"({{}} {symbol} {{}})", [type, right], meaning, depth)

    def logic(self, type, depth):
        left, right = self.expression(type, depth), self.expression(type, depth)
        if self.rng.random() < 0.5:
            return Piece(f"({left.text} && {right.text})", lambda v: left.run(v) and right.run(v))
        return Piece(f"({left.text} || {right.text})", lambda v: left.run(v) or right.run(v))

    def choice(self, type, depth):
        test, yes, no = (self.expression(each, depth) for each in ("bool", type, type))
        text = f"({test.text} ? {yes.text} : {no.text})"
        return Piece(text, lambda variables: (yes if test.run(variables) else no).run(variables))

    def place(self, type, depth):
        """Returns a place, which evaluates to a function that reads it and one that writes it."""
        if type == "int" and self.rng.random() < 0.3:
            slot = self.applied("{}[{} & 1]", ["int[]", "int"], lambda a, i: (a, i & 1), depth - 1)
        else:
            name = self.variable("vec2" if type == "float" and self.rng.random() < 0.3 else type)
            slot = Piece(name, lambda variables: (variables.holder(name), name))
        is_component = type == "float" and (slot.text, "vec2") in self.variables

        def run(variables):
            holder, key = slot.run(variables)
            if is_component:
                return lambda: holder[key][0], lambda x: holder.update({key: (x, holder[key][1])})
            return lambda: holder[key], lambda value: operator.setitem(holder, key, value)

        return Piece(slot.text + ".x" * is_component, run)

    def assignment(self, type, depth):
        plain = [("", type, None)] * max(1, len(ARITHMETIC[type]) // 2)
        symbol, right, meaning = self.rng.choice(ARITHMETIC[type] + plain)
        place, value = self.place(type, depth), self.expression(right, depth)

        def run(variables):
            read, write = place.run(variables)
            result = meaning(read(), value.run(variables)) if symbol else value.run(variables)
            write(result)
            return result

        return Piece(f"({place.text} {symbol}= {value.text})", run)

    def increment(self, type, depth):
        place, gives_old = self.place(type, depth), self.rng.random() < 0.5

        def run(variables):
            read, write = place.run(variables)
            old = read()
            write(wrap(old + (1 if gives_old else -1)))
            return old if gives_old else read()

        return Piece(f"({place.text}++)" if gives_old else f"(--{place.text})", run)

    def call(self, type, depth):
        candidates = [each for each in self.functions if each[1] == type]
        if not candidates:
            return self.form(type, depth)
        name, _, parameters, body = self.rng.choice(candidates)
        arguments = [self.expression(each, depth) for each in parameters.values()]

        def run(variables):
            values = [argument.run(variables) for argument in arguments]
            try:
                body.run(variables._replace(local=dict(zip(parameters, values, strict=True))))
            except Return as returned:
                return returned.args[0]

        return Piece(f"{name}({', '.join(argument.text for argument in arguments)})", run)

    def statement(self, depth, jumps):
        makers = [self.local, self.effect, self.effect, self.show, self.push]
        makers += [self.branch, self.loop, self.walk, self.switch] * (depth > 0)
        makers += [self.jump] * bool(jumps)
        return self.rng.choice(makers)(depth - 1, jumps)

    def block(self, depth, jumps, length=2, last=None):
        outer = self.variables[:]
        statements = [self.statement(depth, jumps) for _ in range(length)]
        statements += [last()] if last else []
        self.variables = outer
        text = "{\n" + "\n".join(statement.text for statement in statements) + "\n}"
        return Piece(text, lambda variables: [each.run(variables) for each in statements])

    def local(self, depth, jumps):
        type = self.rng.choice(TYPES)
        value = self.expression(type)
        name = self.declare(type)
        text = f"{self.rng.choice([type, 'def'])} {name} = {value.text};"
        return Piece(text, lambda variables: variables.local.update({name: value.run(variables)}))

    def effect(self, depth, jumps):
        assignment = self.assignment(self.rng.choice(TYPES), 2)
        return Piece(assignment.text + ";", assignment.run)

    def show(self, depth=0, jumps=(), values=None):
        values = values or [self.expression(self.rng.choice(TYPES)) for _ in range(2)]

        def run(variables):
            variables.output.append("|".join(map(text_of, [v.run(variables) for v in values])))

        return Piece("println(" + ', "|", '.join(value.text for value in values) + ");", run)

    def push(self, depth, jumps):
        return self.applied("{}.push({});", ["int[]", "int"], lambda a, n: small(a).append(n), 1)

    def leave(self, way):
        value = self.expression(self.result) if way is Return else Piece("", lambda _: None)

        def run(variables):
            raise way(value.run(variables))

        return Piece(f"{way.__name__.lower()} {value.text};", run)

    def jump(self, depth, jumps):
        test, leave = self.expression("bool", 1), self.leave(self.rng.choice(jumps))
        return Piece(f"if ({test.text}) {leave.text}", lambda v: test.run(v) and leave.run(v))

    def branch(self, depth, jumps):
        test, yes, no = self.expression("bool"), self.block(depth, jumps), self.block(depth, jumps)
        text = f"if ({test.text}) {yes.text} else {no.text}"
        return Piece(text, lambda variables: (yes if test.run(variables) else no).run(variables))

    def repeated(self, heading, name, values, depth, jumps):
        body = self.block(depth, [*jumps, Break, Continue])

        def run(variables):
            for value in values(variables):
                variables.local[name] = value
                try:
                    body.run(variables)
                except Continue:
                    continue
                except Break:
                    break

        return Piece(f"{heading} {body.text}", run)

    def loop(self, depth, jumps):
        count = self.rng.randrange(4)
        heading = f"for (int i = 0; i < {count}; i++)"
        return self.repeated(heading, "i", lambda _: range(count), depth, jumps)

    def walk(self, depth, jumps):
        array, name = self.expression("int[]", 1), self.declare("int")
        heading = f"for (int {name} : {array.text})"
        walk = self.repeated(heading, name, lambda v: array.run(v)[:], depth, jumps)
        self.variables.pop()
        return walk

    def switch(self, depth, jumps):
        subject = self.applied("{} & 3", ["int"], lambda n: n & 3, 2)
        labels = self.rng.sample([0, 1, 2, None], 3)
        bodies = [self.block(depth, [*jumps, Break, Break], 1) for _ in labels]

        def run(variables):
            value = subject.run(variables)
            entry = next((labels.index(each) for each in (value, None) if each in labels), 3)
            try:
                for body in bodies[entry:]:
                    body.run(variables)
            except Break:
                return

        headings = ["default" if label is None else f"case {label}" for label in labels]
        cases = (f"{head}: {body.text}" for head, body in zip(headings, bodies, strict=True))
        return Piece(f"switch ({subject.text}) {{ {' '.join(cases)} }}", run)

    def function(self):
        outer, self.result = self.variables[:], self.rng.choice(TYPES)
        parameters = {self.declare(type): type for type in self.rng.choices(TYPES, k=3)}
        body = self.block(1, [Return], last=lambda: self.leave(Return))
        name, self.variables = f"f{len(self.functions)}", outer
        self.functions.append((name, self.result, parameters, body))
        written = ", ".join(f"{type} {each}" for each, type in parameters.items())
        return f"{self.result} {name}({written}) {body.text}"


def program(seed):
    """Returns a program's text, its output and whether it fails, or raises `TooLarge`."""
    writer, variables = Writer(seed), Variables({}, {}, [])
    lines = ["class Box { }", "Box box = new Box;"]
    starts = []
    for type in TYPES:
        for prefix in ("", "box."):
            name, value = writer.declare(type, prefix), writer.literal(type)
            variables.shared[name] = value.run(variables)
            starts.append(f"{type} {name.replace('box.', 'Box::')} = {value.text};")
    lines = [lines[0], *starts, lines[1], *(writer.function() for _ in range(4))]
    locals_text = []
    for type in TYPES * 2:
        name, value = writer.declare(type), writer.literal(type)
        variables.local[name] = value.run(variables)
        locals_text.append(f"{type} {name} = {value.text};")
    everything = [Piece(n, lambda v, n=n: v.holder(n)[n]) for n, _ in writer.variables]
    body = writer.block(2, [], 6, last=lambda: writer.show(values=everything))
    text = "\n".join([*lines, "start {", *locals_text, body.text, "}"])
    try:
        body.run(variables)
    except Failed:
        return text, variables.output, True
    return text, variables.output, False
