"""This module writes a flock: the rules of `models/flocking.ors` at 2 m/s, at any size."""

import math
from string import Template

SQUARE_METRES_EACH = 50  # As in the small standard model: a bird sees about two others at first.

_PROGRAM = Template("""
const float SIDE = $side;
class Bird : Object${n}d {
  vec$n heading = $anyway.normalized();
  void new(void) { $shaping setPosition($anywhere); }
  void main(void) {
    Bird[] near = neighbors("Bird", 5);
    vec$n cohere, separate, match;
    for (Bird other : near) {
      vec$n offset = offsetTo(other);
      cohere += offset;
      if (offset.length() < 1) separate -= offset;
      match += other.heading;
    }
    vec$n steering = (0.03 * cohere + 0.015 * separate + 0.05 * match) / max(near.size(), 1);
    heading = (heading + steering).normalized();
    $moving
  }
}
execute {
  setSpace(SIDE, SIDE, true);
  for (int i = 0; i < $birds; i++) new Bird;
}
""")
# For 2D and 3D, these draw a random heading ("anyway") and a random position ("anywhere").
_DRAWS = {
    2: {
        "anyway": "vec2(gaussian(), gaussian())",
        "anywhere": "vec2(random(0, SIDE), random(0, SIDE))",
    },
    3: {
        "anyway": "vec3(gaussian(), gaussian(), gaussian())",
        "anywhere": "vec3(random(0, SIDE), random(0, 5), -random(0, SIDE))",
    },
}
# Birds that are to be seen have a shape, and face the way that they fly.
_VISIBLE = {
    "shaping": 'loadShape("bird.wrl");',
    "moving": "lookAt(getPosition() + heading);\n    forward(2 * getStep());",
}
_BARE = {"shaping": "", "moving": "setPosition(getPosition() + 2 * getStep() * heading);"}


def side_for(birds: int) -> float:
    return math.sqrt(birds * SQUARE_METRES_EACH)


def flock(birds: int, dimensions: int = 2, *, is_bare: bool = False) -> str:
    """Returns a flock's program. Bare birds are points that never turn, as the standard ones."""
    pieces = _DRAWS[dimensions] | (_BARE if is_bare else _VISIBLE)
    return _PROGRAM.substitute(pieces, n=dimensions, birds=birds, side=side_for(birds))
