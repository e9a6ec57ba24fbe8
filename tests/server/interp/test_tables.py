"""A program's table behaves as a dictionary that is searched in full and copied for a rollback."""

import random

import pytest

from oris.server.interp.check.tables import Journal, Table

WORDS = "abcde"


def change(chance, *tables):
    key, value = chance.randrange(12), "".join(chance.sample(WORDS, 2))
    action = chance.choice(
        [
            lambda table: table.__setitem__(key, value),
            lambda table: table.update({key: value, key + 1: value}),
            lambda table: table.setdefault(key, value),
            lambda table: table.pop(key, None),
        ]
    )
    for table in tables:
        action(table)


@pytest.mark.parametrize("seed", range(10))
def test_random_transactions_agree_with_a_plain_dictionary(seed):
    chance, journal, plain = random.Random(seed), Journal(), {}
    table = Table(journal, lambda key, value: value)
    for _ in range(100):
        before, commit = dict(plain), chance.random() < 0.5
        journal.begin()
        for _ in range(chance.randrange(6)):
            change(chance, table, plain)
        earlier = table.earlier()
        assert all(before.get(key) == value for key, value in earlier.items())
        assert all(key in earlier for key in before | plain if before.get(key) != plain.get(key))
        journal.end(commit)
        plain = plain if commit else before
        assert list(table.items()) == list(plain.items())
        words = chance.sample(WORDS, 2)
        assert table.find(words) == [key for key, value in plain.items() if {*value} & {*words}]


def test_a_copy_changes_by_itself():
    first, second = (Table(Journal(), lambda key, value: value) for _ in range(2))
    first.update({1: "a", 2: "a"})
    second.copy_from(first)
    del second[1]
    second[0] = "a"
    assert (first.find("a"), second.find("a")) == ([1, 2], [2, 0])
