"""A small real world, served in this process, and a second user who looks on."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from oris.client import connect
from oris.protocol.events import HOST
from oris.server.net import Server
from oris.server.world.budgets import Budgets
from tests.client.ui.driver import TIMEOUT_SECONDS
from tests.server.world.harness import loaded
from tests.support import until

SHEEP_PROGRAM = """
include "panels.ors";

def rain = [0.0, 10.0].number(2);  // Millimetres a day.
enum Mood { CALM, CROSS }

class Animal : Object2d {
  int legs(void) { return 4; }
}

class Sheep : Animal {
  def pace = [0.0, 4.0].number(1);
  int marks;
  string name = "Dolly";
  Mood mood = Mood.CALM;
  bool shorn;
  Sheep friend;
  int[] meals = [3, 5];

  void new(float x = 0) { loadShape("sheep.wrl"); setColor(1, 1, 1); setLocation(x, 6, 0); }

  void main(void) {
    viewFirst("Sheep", 1.0, 2);
  }

  int share(int among) {
    int hay = 12;
    return hay / among;
  }
}

execute { new Sheep(-2); new Sheep(2); Sheep.1.friend = Sheep.2; }
"""


@asynccontextmanager
async def served_world(role="creator", more="", program=SHEEP_PROGRAM):
    world = loaded(program + more)
    world.post(HOST, Budgets())
    async with (
        Server(world) as server,
        connect(server.links[role], "ada") as ada,
        connect(server.links["creator"], "bob", avatar=False) as bob,
    ):
        yield SimpleNamespace(server=server, ada=ada, bob=bob)


async def wait_for_value(user, expression, value):
    values = [None]

    async def has_value():
        values.append(await user.eval(expression))
        return values[-1] == value

    await until(
        has_value,
        timeout=TIMEOUT_SECONDS,
        explain=lambda: f"{expression} is {values[-1]}, not {value}",
    )
