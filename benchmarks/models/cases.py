"""This module has the standard models' sizes, from ABMFrameworksComparison, and right answers.

In all three, agents act one at a time in an order that is shuffled for each step, and each sees
what the earlier ones did. The `.ors` files state the rules.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

REFERENCE_SEEDS = 20  # Each `Answer` was measured over this many seeds.


class Answer(NamedTuple):
    """An answer is a measure's mean and standard deviation in an independent implementation."""

    step: int
    measure: str
    mean: float
    deviation: float

    def allowance(self, seeds: int) -> float:
        """Returns how far a mean over that many seeds may be off: four standard errors."""
        return 4 * self.deviation * math.sqrt(1 / REFERENCE_SEEDS + 1 / seeds)


class Case(NamedTuple):
    """A case is one model at one size, with the answers that it must give."""

    model: str
    size: str
    steps: int
    settings: dict[str, float]
    answers: tuple[Answer, ...]  # By step, and then in the order in which a model gives them.

    @property
    def name(self) -> str:
        return f"{self.model} {self.size}"

    @property
    def measured_steps(self) -> list[int]:
        return sorted({answer.step for answer in self.answers})

    def mistakes(self, runs: Sequence[Sequence[float]]) -> list[str]:
        """Describes each measure whose mean is off. `runs` has each seed's measures."""
        means = [statistics.fmean(values) for values in zip(*runs, strict=True)]
        return [
            f"{answer.measure} after step {answer.step} is {mean:.4g}, "
            f"not {answer.mean} ± {answer.allowance(len(runs)):.2g}"
            for answer, mean in zip(self.answers, means, strict=True)
            if not abs(mean - answer.mean) <= answer.allowance(len(runs))
        ]


CASES = (
    Case(
        "flocking",
        "small",
        100,
        {"side": 100, "birds": 200, "vision": 5},
        (Answer(100, "mean neighbours", 4.00, 0.50),),
    ),
    Case(
        "flocking",
        "large",
        100,
        {"side": 150, "birds": 400, "vision": 15},
        (Answer(100, "mean neighbours", 47.3, 6.7),),
    ),
    Case(
        "schelling",
        "small",
        20,
        {"side": 40, "residents": 1000, "radius": 1, "needed": 3},
        (Answer(1, "share happy", 0.701, 0.016), Answer(5, "share happy", 0.908, 0.015)),
    ),
    Case(
        "schelling",
        "large",
        20,
        {"side": 100, "residents": 8000, "radius": 2, "needed": 8},
        (Answer(1, "share happy", 0.863, 0.006), Answer(5, "share happy", 0.952, 0.003)),
    ),
    Case(
        "wolfsheep",
        "small",
        100,
        {"side": 25, "sheep": 60, "wolves": 40}
        | {"sheepBirth": 0.2, "wolfBirth": 0.1, "regrowth": 20},
        (Answer(25, "sheep", 59.4, 15.8), Answer(25, "wolves", 59.9, 13.4)),
    ),
    Case(
        "wolfsheep",
        "large",
        100,
        {"side": 100, "sheep": 1000, "wolves": 500}
        | {"sheepBirth": 0.4, "wolfBirth": 0.2, "regrowth": 10},
        (Answer(25, "sheep", 1344, 104), Answer(25, "wolves", 4207, 121)),
    ),
)
