"""A bundled world under test."""

import numpy as np

import oris
from oris.gallery import example
from oris.protocol.intents import Join, Operate
from tests.support import EventLog


class BundledWorld(oris.World):
    """Keywords are settings, as `--set` gives them. A flow's error fails the test."""

    def __init__(self, name, seed=1, **settings):
        self.folder = example(name).folder
        opened = oris.World.open(self.folder, seed=seed, set=settings, report=EventLog())
        self.__dict__.update(opened.__dict__)

    def step(self, cycles=1):
        super().step(cycles)
        assert self.report.failures == []

    def wait(self, seconds, step=0.1):
        """In cycles longer than a server's, which is quicker."""
        self.eval(f"setStep({step});")
        self.step(round(seconds / step))

    def join(self, at=None):
        """Gives the name of a new user's avatar, moved to a point of the ground if one is given."""
        user = self.eval('countInstances("Avatar")') + 1
        self.engine.post(user, Join(f"user{user}", "actor"))
        self.step()
        if at:
            self.eval(f"Avatar.{user}.setPosition(vec3({at[0]}, 0, {-at[1]}));")
        return f"Avatar.{user}"

    def each(self, class_name, expression):
        """The float expression's value for every instance, which it calls `it`."""
        self.parse(
            "float[] surveyed(void) { float[] values;"
            f' for ({class_name} it : getInstances("{class_name}")) values.push({expression});'
            " return values; }"
        )
        return np.array(self.eval("surveyed()"))

    def edit(self, word):
        self.parse((self.folder / "edits" / f"{word}.ors").read_text(encoding="utf-8"))

    def press(self, button):
        """As the first user, who must have joined."""
        self.engine.post(1, Operate(0, button))
        self.step()

    def slide(self, name, value):
        self.eval(f"{name} = {value};")
        assert self.eval(name) == value

    def finish(self):
        self.run(0)
        assert self.report.failures == []
        return self.results

    def column(self, name):
        return [row[name] for row in self.table if name in row]
