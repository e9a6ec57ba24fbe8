"""A still world that records what its users ask of it."""

import numpy as np

from oris.protocol.errors import Denied
from oris.protocol.events import EVERYONE, Answer, Embodied, Speech
from oris.protocol.intents import Join, Release, Say, TakeOver
from oris.protocol.picture import Part, Picture, Shape
from oris.protocol.plots import PlotHistory

SHAPES = {
    1: Shape((Part("box", (60, 0.2, 60), position=(0, -0.1, 0)),)),
    2: Shape((Part("sphere", (1.0,), position=(0, 1, 0)),)),
    3: Shape((Part("box", (0.5, 1.75, 0.3), position=(0, 0.875, 0)),)),
}
BALL_AT = (3.0, 0.0, -4.0)


class StaticWorld:
    """A grey lawn, a red ball and a blue avatar."""

    step_seconds = 1 / 30
    exit_status = timeline = None
    epoch = last_user = 0

    def __init__(self):
        self.clock = 0
        self.inputs = []
        self.events = []
        self.plots = PlotHistory()

    def heard(self, kind):
        return [each for each in self.inputs if isinstance(each, kind)]

    def post(self, user, input):
        self.inputs.append(input)
        match input:
            case Join():
                self.events.append((user, Embodied("Avatar.1")))
            case Say(text):
                self.events.append((EVERYONE, Speech("Avatar.1", "Ada", text)))
            case TakeOver(request, target):
                self.events += [(user, Embodied("Avatar.1", target)), (user, Answer(request))]
            case Release(request):
                self.events += [(user, Embodied("Avatar.1")), (user, Answer(request))]

    def continue_jobs(self):
        return False

    def present_users(self):
        return []

    def curves(self):
        return self.plots.curves()

    def panels(self):
        return {EVERYONE: ()}

    def answer_query(self, role, query):
        raise Denied("there is no program to ask about")

    def gauges(self):
        return {}

    def apply_inputs(self, fuel):
        return True

    def advance(self, fuel):
        self.clock += 1
        return True

    def take_events(self):
        events, self.events = self.events, []
        return events

    def asset_bytes(self, sha256):
        return None

    def picture(self):
        return Picture(
            clock=self.clock,
            time=self.clock * self.step_seconds,
            serials=np.array([1, 2, 3]),
            positions=np.array([(0, 0, 0), BALL_AT, (0, 0, 0)], float),
            orientations=np.tile((0.0, 0.0, 0.0, 1.0), (3, 1)),
            scales=np.ones(3),
            colors=np.array([(150, 150, 150, 255), (255, 0, 0, 255), (0, 0, 255, 255)], np.uint8),
            shape_ids=np.array([1, 2, 3]),
            names=["Lawn.1", "Ball.1", "Avatar.1"],
            labels={2: "Ada"},
            shapes=SHAPES,
        )
