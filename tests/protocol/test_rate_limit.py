import pytest

from oris.protocol.limits import BYTES_PER_TOKEN
from oris.protocol.rate_limit import TokenBucket


def test_a_burst_is_free_and_what_follows_is_early():
    bucket = TokenBucket(per_second=10, burst=2, now=0.0)
    assert [bucket.spend(1, now=0.0) for _ in range(4)] == pytest.approx([0, 0, 0.1, 0.2])


def test_idleness_saves_up_one_burst_at_most():
    bucket = TokenBucket(per_second=10, burst=2, now=0.0)
    assert [bucket.spend(1, now=99.0) for _ in range(3)] == pytest.approx([0, 0, 0.1])


def test_a_long_message_costs_more():
    bucket = TokenBucket(per_second=10, burst=1, now=0.0)
    assert bucket.spend(5 * BYTES_PER_TOKEN, now=0.0) == pytest.approx(0.5)
