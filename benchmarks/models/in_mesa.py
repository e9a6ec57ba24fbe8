"""This module has the three models in Mesa, with the spaces that its own examples of them use."""

from collections.abc import Mapping

import numpy as np
from mesa import Model
from mesa.discrete_space import Cell, CellAgent, OrthogonalMooreGrid
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent

Settings = Mapping[str, float]


class SteppedModel(Model):
    def advance(self, steps: int) -> None:
        for _ in range(steps):
            self.step()


class Bird(ContinuousSpaceAgent):
    def __init__(self, model: "Flocking") -> None:
        super().__init__(model.space, model)
        self.position = model.rng.uniform(0, model.side, 2)
        self.velocity = model.rng.uniform(-1, 1, 2)

    def step(self) -> None:
        near, distances = self.get_neighbors_in_radius(self.model.vision)
        if near:
            offsets = self.space.calculate_difference_vector(self.position, agents=near)
            cohere = offsets.sum(axis=0)
            separate = -offsets[distances < 1].sum(axis=0)
            match = np.array([other.velocity for other in near]).sum(axis=0)
            self.velocity += (0.03 * cohere + 0.015 * separate + 0.05 * match) / len(near)
        self.velocity /= np.linalg.norm(self.velocity)
        self.position = self.position + self.velocity


class Flocking(SteppedModel):
    def __init__(self, settings: Settings, seed: int) -> None:
        super().__init__(seed=seed)
        self.side, self.vision, birds = settings["side"], settings["vision"], settings["birds"]
        self.space = ContinuousSpace(
            [[0, self.side], [0, self.side]], torus=True, random=self.random, n_agents=birds
        )
        Bird.create_agents(self, birds)

    def step(self) -> None:
        self.agents.shuffle_do("step")

    def measure(self) -> list[float]:
        seen = sum(len(bird.get_neighbors_in_radius(self.vision)[0]) for bird in self.agents)
        return [seen / len(self.agents)]


class Resident(CellAgent):
    def __init__(self, model: "Schelling", group: int) -> None:
        super().__init__(model)
        self.group = group
        self.cell = model.grid.select_random_empty_cell()

    def is_happy(self) -> bool:
        around = self.cell.get_neighborhood(radius=self.model.radius).agents
        return sum(other.group == self.group for other in around) >= self.model.needed

    def step(self) -> None:
        if not self.is_happy():
            self.cell = self.model.grid.select_random_empty_cell()


class Schelling(SteppedModel):
    def __init__(self, settings: Settings, seed: int) -> None:
        super().__init__(seed=seed)
        self.radius, self.needed, side = settings["radius"], settings["needed"], settings["side"]
        self.grid = OrthogonalMooreGrid((side, side), capacity=1, random=self.random)
        for number in range(int(settings["residents"])):
            Resident(self, number % 2)

    def step(self) -> None:
        self.agents.shuffle_do("step")

    def measure(self) -> list[float]:
        return [sum(resident.is_happy() for resident in self.agents) / len(self.agents)]


class Animal(CellAgent):
    def __init__(self, model: "WolfSheep", cell: Cell, energy: float, birth: float) -> None:
        super().__init__(model)
        self.cell, self.energy, self.birth = cell, energy, birth

    def eat(self) -> None:
        raise NotImplementedError

    def step(self) -> None:
        self.cell = self.cell.neighborhood.select_random_cell()
        self.energy -= 1
        self.eat()
        if self.energy < 0:
            self.remove()
        elif self.random.random() < self.birth:
            self.energy /= 2
            type(self)(self.model, self.cell, self.energy, self.birth)


class Sheep(Animal):
    def eat(self) -> None:
        if self.cell.grass:
            self.cell.grass = False
            self.energy += 5


class Wolf(Animal):
    def eat(self) -> None:
        prey = [animal for animal in self.cell.agents if isinstance(animal, Sheep)]
        if prey:
            self.random.choice(prey).remove()
            self.energy += 13


class WolfSheep(SteppedModel):
    def __init__(self, settings: Settings, seed: int) -> None:
        super().__init__(seed=seed)
        self.regrowth, shape = settings["regrowth"], (settings["side"], settings["side"])
        self.grid = OrthogonalMooreGrid(shape, random=self.random)
        self.grass = self.grid.create_property_layer("grass", False, bool)
        self.grass.data = self.rng.random(shape) < 0.5
        bare_for = self.rng.integers(self.regrowth, size=shape)
        self.timer = np.where(self.grass.data, self.regrowth, bare_for)
        for kind, count, most_energy, birth in (
            (Sheep, settings["sheep"], 9, settings["sheepBirth"]),
            (Wolf, settings["wolves"], 25, settings["wolfBirth"]),
        ):
            for _ in range(int(count)):
                cell = self.grid.all_cells.select_random_cell()
                kind(self, cell, float(self.random.randint(0, most_energy)), birth)

    def step(self) -> None:
        self.agents_by_type[Sheep].shuffle_do("step")
        self.agents_by_type[Wolf].shuffle_do("step")
        bare = ~self.grass.data
        grown = bare & (self.timer == 0)
        self.timer[bare] -= 1
        self.timer[grown] = self.regrowth
        self.grass.data[grown] = True

    def measure(self) -> list[float]:
        return [len(self.agents_by_type[kind]) for kind in (Sheep, Wolf)]


MODELS = {"flocking": Flocking, "schelling": Schelling, "wolfsheep": WolfSheep}
