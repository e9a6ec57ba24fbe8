"""An int map agrees with a dict."""

import random

from oris.server.kernel.heap import Heap, new
from oris.server.kernel.int_map import IntMap


def test_random_changes():
    rng, table, expected = random.Random(1), new(Heap(), IntMap), {}
    keys = [0, -1, *range(1, 40), *(rng.getrandbits(63) for _ in range(40))]
    for step in range(1, 1000):
        key = rng.choice(keys)
        if rng.random() < 0.5:
            table.put(key, step)
            expected[key] = step
        else:
            table.discard(key)
            expected.pop(key, None)
        assert [*map(table.find, keys)] == [expected.get(each, 0) for each in keys]
        assert table.size == len(expected)
