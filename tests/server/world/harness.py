"""This module drives a world under a server's budgets by hand, with no sockets."""

import itertools

from oris.protocol import intents
from oris.protocol.errors import check_answer
from oris.protocol.events import HOST, Answer, Failure, Notice, Output
from oris.server.interp.vm.code import Source
from oris.server.world.budgets import Budgets
from oris.server.world.loading.spec import WorldSpec
from oris.server.world.world import SingleWorld
from oris.system.external import SystemSource

ADA, BOB = 1, 2
FUEL = 250_000


class UntimedSource(SystemSource):
    """Only the counting of instructions limits code, so that a slow machine changes no result."""

    def answer(self, number, question, *arguments):
        return question != "overtime" and super().answer(number, question, *arguments)


def loaded(text, folder=None, seed=0):
    spec = WorldSpec(seed=seed, sources=[Source("world.ors", text, "world.ors")])
    world = SingleWorld.from_spec(spec, UntimedSource(folder))
    while not world.apply_inputs(FUEL):
        pass
    return world


class WorldHarness:
    def __init__(self, world, **budgets):
        self.world = loaded(world) if isinstance(world, str) else world
        self.heard = []
        self.work_of_cycles = []
        self._requests = itertools.count(1)
        self.world.post(HOST, Budgets(**budgets))
        self.join(ADA, "ada")
        self.join(BOB, "bob")

    def join(self, user, name, role="creator"):
        self.world.post(user, intents.Join(name, role, avatar=False))

    def step(self, cycles=1):
        for _ in range(cycles):
            slices = 1
            while not self.world.advance(FUEL):
                slices += 1
            self.work_of_cycles.append(slices * FUEL)
            self.heard += self.world.take_events()

    def ask(self, user, kind, *arguments, **options):
        request = next(self._requests)
        self.world.post(user, kind(request, *arguments, **options))
        while not self.world.apply_inputs(FUEL) or self.world.continue_jobs():
            pass
        self.heard += self.world.take_events()
        (answer,) = [each for each in self.told(user, Answer) if each.request == request]
        return check_answer(answer)

    def submit(self, user, text, **options):
        return self.ask(user, intents.Submit, text, **options)

    def eval(self, text, user=HOST):
        return self.ask(user, intents.Evaluate, text).value

    def undo(self, user, *arguments, **options):
        return self.ask(user, intents.Undo, *arguments, **options).text

    def inquire(self, user, *arguments):
        return self.ask(user, intents.Inquire, *arguments).value

    def told(self, user, kind):
        return [
            event for audience, event in self.heard if audience == user and isinstance(event, kind)
        ]

    def reasons(self, user):
        failures = [each.message for each in self.told(user, Failure)]
        return "\n".join(failures + [each.text for each in self.told(user, Notice)])

    def output(self, user):
        return "".join(each.text for each in self.told(user, Output))
