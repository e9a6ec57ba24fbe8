"""Small worlds of regions. The plane is 100 by 100, so with two columns the border is at x = 50."""

import oris
from oris.server.regions.workers import LocalWorkers
from tests.support import EventLog

FLOCK = """
class Bird : Object2d {
  vec2 heading = vec2(gaussian(), gaussian()).normalized();
  int flown;
  void new(void) { circle(0.2); setPosition(vec2(random(0, 100), random(0, 100))); }
  void main(void) {
    for (Bird other : neighbors("Bird", 5))
      heading += 0.05 * other.heading + 0.02 * offsetTo(other);
    heading = heading.normalized();
    setPosition(getPosition() + 2 * heading);
    flown++;
  }
}
execute { for (int i = 0; i < 120; i++) new Bird; }
"""

# It goes east by its pace in each cycle.
WALKER = """
class Walker : Object2d {
  float pace;
  void new(float x = 0, float pace = 0) { setPosition(vec2(x, 20)); this.pace = pace; }
  void main(void) { forward(pace); }
}
"""


def describe(folder, text, regions='columns="2" margin="5"', wrap=True):
    (folder / "model.ors").write_text(text, encoding="utf-8")
    path, split = folder / "world.xml", regions and f"<regions {regions}/>"
    path.write_text(
        f'<world><space width="100" height="100" wrap="{str(wrap).lower()}"/>'
        f'{split}<source file="model.ors"/></world>',
        encoding="utf-8",
    )
    return path


def opened(folder, text, *layout, seed=0, **options):
    return oris.World.open(describe(folder, text, *layout, **options), seed=seed, report=EventLog())


def regions_of(world):
    workers = world.engine._coordinator.workers
    assert isinstance(workers, LocalWorkers)
    return workers.regions


def errors(world):
    return [each.message for each in world.report.failures]
