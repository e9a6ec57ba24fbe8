"""The world's generator is SplitMix64, and its draws are uniform."""

from collections import Counter

from oris.server.kernel.heap import Heap, new
from oris.server.kernel.lists import List
from oris.server.scheduler.rng import Rng
from tests.support import world_of

# The first outputs of the reference implementation, by seed.
REFERENCE = {
    0: [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F],
    1234567: [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431],
}


def seeded(seed):
    return Rng(Heap().memory, seed)


def test_the_reference_values():
    for seed, words in REFERENCE.items():
        rng = seeded(seed)
        assert [rng.bits() % 2**64 for _ in words] == words


def test_random_takes_the_top_53_bits():
    assert world_of(seed=0).eval("random()") == (REFERENCE[0][0] >> 11) / 2**53


def test_a_seed_replays_and_seeds_differ():
    def draws(seed):
        return world_of(seed=seed).eval("[random(), gaussian(0, 1), randomInt(1, 1000000)]")

    assert draws(7) == draws(7) != draws(8)


def test_a_range_that_does_not_divide_the_words_favours_no_part():
    for count in (3 << 29, 3 << 61):
        rng = seeded(1)
        thirds = Counter(rng.below(count) * 3 // count for _ in range(3000))
        assert sum((thirds[third] - 1000) ** 2 / 1000 for third in range(3)) < 13.8  # p = 0.001


def test_every_order_of_a_shuffle_is_as_likely():
    rng, orders = seeded(2), Counter()
    for _ in range(4800):
        items = new(rng, List[int])
        items.extend(range(4))
        rng.shuffle(items)
        orders[tuple(items)] += 1
    assert len(orders) == 24
    assert sum((count - 200) ** 2 / 200 for count in orders.values()) < 49.7  # p = 0.001
