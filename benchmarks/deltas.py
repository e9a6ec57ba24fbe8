"""Measures a flock's updates: their size, their error, and the time to encode them."""

import random
import statistics
import time

import numpy as np
from flocks import flock, side_for

import oris
from oris.protocol.codec.delta import Decoder, Encoder
from oris.protocol.messages import Delta
from oris.protocol.serialisation import pack
from oris.server.net.interest import InterestPoint
from oris.server.net.updates import Subscription, UpdateEncoder

BIRDS = 1000
UPDATES = 300
USERS = 100
STILL_OBJECTS = 9000
ROCKS = f"""
class Rock : Object3d {{ void new(void) {{ sphere(1); setPosition(vec3(random(0, 99), 0, -9)); }} }}
execute {{ for (int i = 0; i < {STILL_OBJECTS}; i++) new Rock; }}"""


def measure(*texts: str) -> tuple[float, float, float]:
    """Returns an update's mean bytes, the worst error in mm, and the ms to encode one."""
    world, encoder, decoder = oris.World(), Encoder(), Decoder()
    for text in texts:
        world.parse(text)
    encoder.push(world.engine.picture())
    decoder.keyframe(encoder.keyframe())
    sizes, errors, times = [], [], []
    for _ in range(UPDATES):
        world.step()
        picture = world.engine.picture()
        began = time.process_time()
        encoder.push(picture)
        delta = encoder.delta()
        times.append(time.process_time() - began)
        sizes.append(len(pack(Delta(delta))))
        off = decoder.delta(delta).positions - picture.positions
        errors.append(np.linalg.norm(off, axis=1).max())
    return statistics.fmean(sizes), max(errors) * 1000, statistics.median(times) * 1000


def scattered(birds: int) -> str:
    """Reports the cost of users who each look from one place, and are sent the cells there."""
    world, places, side = oris.World(), random.Random(0), side_for(birds)
    world.parse(flock(birds))
    held: list[Subscription] = [()] * USERS
    eyes = [InterestPoint((places.uniform(0, side), 0, -places.uniform(0, side))) for _ in held]
    views, times = None, []
    for _ in range(9):  # In the first four, the cells find their size.
        world.step()
        began = time.process_time()
        views = UpdateEncoder(world.engine.picture(), 0, tuple, (), views)
        seen = [views.subscription_for(eye, None) for eye in eyes]
        sizes = [len(views.encode(*pair).frame) for pair in zip(seen, held, strict=True)]
        times.append(time.process_time() - began)
        held = seen
    ms = statistics.median(times[4:]) * 1000
    return (
        f"{birds:,} birds, {USERS} scattered users: {ms:.1f} ms of "
        f"CPU to paint and encode an update; each gets {statistics.fmean(sizes):,.0f} bytes"
    )


def main() -> None:
    print(f"{BIRDS:,} birds, {UPDATES} updates")
    sizes = {}
    for dimensions in 2, 3:
        sizes[dimensions], error, ms = measure(flock(BIRDS, dimensions))
        print(
            f"{dimensions}D: {sizes[dimensions] / BIRDS:.2f} bytes a bird, within {error:.2f} mm, "
            f"{ms:.2f} ms of CPU to encode"
        )
    among_rocks, _, _ = measure(flock(BIRDS), ROCKS)
    print(f"{STILL_OBJECTS:,} still objects add {among_rocks - sizes[2]:.1f} bytes to an update")
    for birds in 10_000, 100_000:
        print(scattered(birds))


if __name__ == "__main__":
    main()
