"""This module writes random statements, each with a function that does what the contract says."""

from contextlib import contextmanager
from functools import partial

from tests.server.interp.generator.evaluator import Break, Continue, Return, World
from tests.server.interp.generator.expressions import (
    WORLD,
    ExpressionWriter,
    Piece,
    Variable,
    attribute_place,
    combined,
    constant,
    element_place,
    reading,
    variable_place,
)
from tests.server.interp.generator.operations import pop
from tests.server.interp.generator.values import OBJECT, small, text_of

NOTHING = Piece("", lambda _: None)


def sequence(statements):
    def run(frame):
        frame.world.step(len(statements))
        for statement in statements:
            statement.run(frame)

    return Piece("{\n" + "".join(f"{each.text}\n" for each in statements) + "}", run)


def terminated(expression):
    return Piece(f"{expression.text};", expression.run)


def shown(values):
    """Returns a statement that prints one line, after the program's suffix."""
    template = 'println("$ ", ' + ', "|", '.join(["{}"] * len(values)) + ");"
    # Each argument becomes text as it is evaluated, before a later one can change it.
    texts = [combined("{}", [value], text_of) for value in values]
    return combined(template, [WORLD, *texts], lambda world, *parts: world.print(*parts))


def repeated(heading, name, values, body, ending=""):
    def run(frame):
        for value in values(frame):
            frame.locals[name] = value
            try:
                body.run(frame)
            except Continue:
                continue
            except Break:
                break

    return Piece(f"{heading} {body.text}{ending}", run)


class StatementWriter(ExpressionWriter):
    """A statement writer adds declarations, control flow and waits to the expressions."""

    def __init__(self, rng, types, features):
        super().__init__(rng, types, features)
        self.result = None  # The function being written returns this type.
        self._names = 0

    def name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def declare(self, type, is_const=False):
        self.variables.append(Variable(self.name("v"), type, "local", is_const))
        return self.variables[-1].name

    @contextmanager
    def scope(self, **settings):
        """Drops the variables that are declared inside it, and restores the fields that it sets."""
        before = {name: getattr(self, name) for name in ("variables", *settings)}
        vars(self).update({"variables": self.variables[:], **settings})
        yield
        vars(self).update(before)

    def simple_statements(self):
        makers = [self.local, self.effect, self.effect, self.command, self.command, self.show]
        makers += [self.wait] * ("waits" in self.features)
        return makers + [self.link] * ("links" in self.features)

    def statement(self, depth, jumps):
        """Returns a statement in which blocks nest up to `depth`, and which may use the `jumps`."""
        makers = self.simple_statements()
        if depth > 0:
            makers += [self.branch, self.loop, self.loop, self.walk, self.switch, self.critical]
        makers += [self.jump] * bool(jumps)
        while not (statement := self.rng.choice(makers)(depth - 1, jumps)):
            pass
        return statement

    def statements(self, count, depth=0, jumps=()):
        return [self.statement(depth, jumps) for _ in range(count)]

    def block(self, depth, jumps, most=2):
        with self.scope():
            return sequence(self.statements(self.rng.randint(1, most), depth, jumps))

    def local(self, depth=0, jumps=()):
        type = self.rng.choice(self.types)
        value = self.expression(type)
        name = self.declare(type)
        text = f"{self.rng.choice([type, 'def'])} {name} = {value.text};"
        return Piece(text, lambda frame: frame.locals.update({name: value.run(frame)}))

    def effect(self, depth, jumps):
        assignment = self.assignment(self.rng.choice(self.types), 2)
        return assignment and terminated(assignment)

    def command(self, depth, jumps):
        operation = self.operation("void", 0)
        return operation and terminated(operation)

    def show(self, depth=0, jumps=()):
        return shown([self.expression(self.rng.choice(self.types), 3)])

    def wait(self, depth, jumps):
        text = self.rng.choice(["yield();", "waitCycles(2);", "sleep(40);"])
        return Piece(text, lambda frame: frame.world.wait())

    def link(self, depth, jumps):
        """Returns statements that watch an attribute and assign it, or that delete all links."""
        if self.chance(0.15):
            return Piece('deleteAll("Link$");', lambda frame: frame.world.links.clear())
        (name, type, *_), subject = self.rng.choice(self.attributes), self.leaf(OBJECT)
        watch = combined("new Link$({}, {});", [WORLD, subject, constant(name)], World.link)
        place = combined(f"{{}}.{name}", [WORLD, subject], partial(attribute_place, name))
        return sequence([watch, terminated(self.assignment_to(place, type, 1))])

    def leave(self, way):
        value = self.expression(self.result) if way is Return else NOTHING

        def run(frame):
            raise way(value.run(frame))

        return Piece(f"{way.__name__.lower()} {value.text}".strip() + ";", run)

    def jump(self, depth, jumps):
        test, leave = self.expression("bool", 1), self.leave(self.rng.choice(jumps))
        return Piece(f"if ({test.text}) {leave.text}", lambda f: test.run(f) and leave.run(f))

    def branch(self, depth, jumps):
        test, yes = self.expression("bool"), self.block(depth, jumps)
        no = self.block(depth, jumps, 1) if self.chance(0.5) else NOTHING
        text = f"if ({test.text}) {yes.text}" + (no.text and f" else {no.text}")
        return Piece(text, lambda frame: (yes if test.run(frame) else no).run(frame))

    def loop(self, depth, jumps):
        count = self.rng.choice([0, 1, 2, 3, 5, 9])
        with self.scope():
            i = self.declare("int", is_const=True)
            body = self.block(depth, [*jumps, Break, Continue])
        heading, values, ending = self.rng.choice(
            [
                (f"for (int {i} = 0; {i} < {count}; {i}++)", range(count), ""),
                (f"for (int {i} = 1; {i} <= {count}; ++{i})", range(1, count + 1), ""),
                (f"int {i} = {count}; while ({i}-- > 0)", range(count)[::-1], ""),
                (f"int {i} = 0; do", range(max(count, 1)), f" while (++{i} < {count});"),
            ]
        )
        return repeated(heading, i, lambda _: values, body, ending)

    def walk(self, depth, jumps):
        """Returns a `for` over an array, whose body often changes that array."""
        if not (arrays := [each for each in self.types if each.endswith("[]")]):
            return None
        type = self.rng.choice(arrays)
        value = self.expression(type, 1)
        array = self.declare(type)
        with self.scope():
            item = self.declare(type[:-2])
            changes = [self.change(self.variables[-2])] if self.chance(0.7) else []
            body = sequence([*changes, *self.statements(1, depth, [*jumps, Break, Continue])])

        def elements(frame):
            frame.locals[array] = value.run(frame)
            return frame.locals[array][:]

        heading = f"{type} {array} = {value.text};\nfor ({type[:-2]} {item} : {array})"
        return repeated(heading, item, elements, body)

    def change(self, variable):
        array, item = reading(variable_place(variable)), self.leaf(variable.type[:-2])
        template, operands, meaning = self.rng.choice(
            [
                ("{}.push({});", [item], lambda a, x: small(a).append(x)),
                ("{}.insert(0, {});", [item], lambda a, x: small(a).insert(0, x)),
                ("{}[1] = {};", [item], lambda a, x: element_place(a, 1)[1](x)),
                ("{}.pop();", [], pop),
                ("{}.clear();", [], list.clear),
            ]
        )
        return combined(template, [array, *operands], meaning)

    def switch(self, depth, jumps):
        subject = combined("{} & 3", [self.expression("int", 1)], lambda n: n & 3)
        labels = self.rng.sample([0, 1, 2, None], 3)
        bodies = [self.block(0, [*jumps, Break, Break], 1) for _ in labels]

        def run(frame):
            value = subject.run(frame)
            entry = next((labels.index(each) for each in (value, None) if each in labels), 3)
            try:
                for body in bodies[entry:]:
                    body.run(frame)
            except Break:
                return

        headings = ["default" if label is None else f"case {label}" for label in labels]
        cases = (f"{head}: {body.text}" for head, body in zip(headings, bodies, strict=True))
        return Piece(f"switch ({subject.text}) {{ {' '.join(cases)} }}", run)

    def critical(self, depth, jumps):
        if not self.chance(0.4):
            return None
        body = self.block(depth, jumps)

        def run(frame):
            with frame.world.atomic():
                body.run(frame)

        return Piece(f"execute {body.text}", run)
