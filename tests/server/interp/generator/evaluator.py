"""This module has the state in which a generated program is evaluated, and its objects' rules.

Only one flow of such a program does anything visible at a time, while the others wait for it. So
the evaluator is sequential, and its prediction holds however the turns are cut.
"""

from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

from tests.server.interp.generator.values import Discarded, Failed, require, text_of

# These are the classes of each program, with their ancestors in C3 order.
ANCESTORS = {"A": "A", "B": "BA", "C": "CA", "D": "DBCA"}
GRID_SIZE = 4
MAX_STEPS = 500
MAX_DEPTH = 16


class Break(Exception):
    pass


class Continue(Exception):
    pass


class Return(Exception):
    pass


class Frame(NamedTuple):
    world: "World"
    locals: dict
    this: "Instance | None" = None


class Function(NamedTuple):
    parameters: list
    body: object  # It takes a frame.


class Instance:
    def __init__(self, kind, name):
        self.kind, self.name = kind, name
        self.stage = "building"  # It then is "alive", "destroying" and "deleted".
        self.attributes = {}
        self.mailbox = []  # It holds each message's class and value.

    def __str__(self):
        return self.name


class Link(NamedTuple):
    number: int
    subject: Instance
    attribute: str


def is_valid(instance):
    return instance is not None and instance.stage != "deleted"


def alive(instance):
    require(instance is not None, "NONE")
    require(instance.stage != "deleted", "deleted")
    return instance


def cast(instance, kind):
    return instance if is_valid(instance) and kind in ANCESTORS[instance.kind] else None


class World:
    """A world is all that one program has defined, made and printed."""

    def __init__(self, suffix):
        self.suffix = suffix
        self.globals = {}
        self.functions = {}  # The key is an owner ("", a class or an instance) and a name.
        self.initialisers = {kind: {} for kind in ANCESTORS}
        self.instances = []  # These are the live ones, oldest first.
        self.links = []
        self.cells = {}  # Each instance in the grid has its cell here, in order of arrival.
        self.grid_wraps = False
        self.edits = set()
        self.is_atomic = False
        self.lines, self.failures = [], []
        self._made = Counter()
        self._firing = []
        self._steps = self._depth = 0

    def step(self, count=1):
        self._steps += count
        if self._steps > MAX_STEPS:
            raise Discarded

    def print(self, *values):
        self.lines.append("|".join(map(text_of, values)))

    def wait(self):
        require(not self.is_atomic, "execute")

    @contextmanager
    def atomic(self):
        before, self.is_atomic = self.is_atomic, True
        try:
            yield
        finally:
            self.is_atomic = before

    @contextmanager
    def attempt(self):
        """Ends a flow or a destructor at a run-time error, and reports that."""
        try:
            yield
        except Failed as failure:
            self.failures.append(str(failure))

    def call(self, owner, name, this=None, arguments=()):
        function = self.functions[owner, name]
        self.step()
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Discarded
        try:
            function.body(Frame(self, dict(zip(function.parameters, arguments, strict=True)), this))
        except Return as returned:
            return returned.args[0]
        finally:
            self._depth -= 1

    def _definers(self, owners, name):
        return [owner for owner in owners if (owner, name) in self.functions]

    def call_method(self, this, name, arguments, base=None):
        """Calls an instance's method, or with `base`, the version that this class has."""
        owners = [alive(this), *ANCESTORS[this.kind]] if base is None else ANCESTORS[base]
        return self.call(self._definers(owners, name)[0], name, alive(this), arguments)

    def new(self, kind, *arguments):
        self._made[kind] += 1
        instance = Instance(kind, f"{kind}{self.suffix}.{self._made[kind]}")
        self.instances.append(instance)
        bases_first = ANCESTORS[kind][::-1]
        try:
            for owner in bases_first:
                for name, initialiser in self.initialisers[owner].items():
                    instance.attributes[name] = initialiser(Frame(self, {}, instance))
            for owner in self._definers(bases_first, "new"):
                self.call(owner, "new", instance, arguments if owner == kind else ())
        except Failed:
            self._remove(instance)
            raise
        instance.stage = "alive"
        return instance

    def delete(self, instance):
        if instance is None or instance.stage in ("destroying", "deleted"):
            return
        if instance.stage == "building":
            raise Discarded
        instance.stage = "destroying"
        returned = 0
        owners = self._definers(ANCESTORS[instance.kind], "delete")
        for owner in owners:
            with self.attempt():
                self.call(owner, "delete", instance)
                returned += 1
        self._remove(instance)
        require(returned == len(owners), "its destructor failed")

    def _remove(self, instance):
        instance.stage = "deleted"
        self.instances.remove(instance)
        self.cells.pop(instance, None)

    def find(self, kind, number):
        name = f"{kind}{self.suffix}.{number}"
        return next((each for each in self.instances if each.name == name), None)

    def instances_of(self, kind):
        return [each for each in self.instances if cast(each, kind)]

    def add_attribute(self, kind, name, initialiser):
        self.initialisers[kind][name] = initialiser
        for instance in self.instances_of(kind):
            instance.attributes[name] = initialiser(Frame(self, {}, instance))

    def assign(self, instance, name, value):
        self._notify(alive(instance), name, "before")
        alive(instance).attributes[name] = value
        self._notify(instance, name, "after")

    def link(self, subject, attribute):
        self._made["Link"] += 1
        self.links.append(Link(self._made["Link"], alive(subject), attribute))

    def _notify(self, subject, attribute, moment):
        for link in [each for each in self.links if each[1:] == (subject, attribute)]:
            if link in self.links and is_valid(subject) and link not in self._firing:
                self._firing.append(link)
                try:
                    self.call("Link", moment)
                finally:
                    self._firing.pop()

    def send(self, kind, value, recipient):
        alive(recipient).mailbox.append((kind, value))
        self.print(recipient, len(recipient.mailbox))  # This is its `onMessage`.

    def mail(self, recipient, kind):
        return [each for each in alive(recipient).mailbox if kind in ("Note", each[0])]

    def take(self, recipient, kind):
        if not (mail := self.mail(recipient, kind)):
            return -1
        recipient.mailbox.remove(mail[0])
        return mail[0][1]

    def cell(self, i, j):
        require(self.grid_wraps or (0 <= i < GRID_SIZE and 0 <= j < GRID_SIZE), "is outside")
        return i % GRID_SIZE, j % GRID_SIZE

    def put(self, instance, i, j):
        alive(instance)
        cell = self.cell(i, j)
        self.cells.pop(instance, None)
        self.cells[instance] = cell

    def cell_of(self, instance):
        require(alive(instance) in self.cells, "is not in")
        return self.cells[instance]

    def at(self, i, j):
        cell = self.cell(i, j)
        return [instance for instance, each in self.cells.items() if each == cell]

    def count_around(self, i, j, radius):
        require(radius >= 0, "a radius")
        centre = self.cell(i, j)

        def is_near(a, b):
            return abs(a - b) <= radius or (self.grid_wraps and GRID_SIZE - abs(a - b) <= radius)

        return sum(
            all(map(is_near, cell, centre)) for cell in self.cells.values() if cell != centre
        )
