"""The code cache gives back only what its own user stored, whole, and never fails its caller."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from oris.server.kernel import cache
from oris.server.kernel.cache import cached, code_folder


@pytest.fixture(autouse=True)
def folder(cache_folder, monkeypatch):
    monkeypatch.delenv("ORIS_CODE_CACHE")
    return cache_folder / "code"


def is_kept(key):
    return cached(key, lambda: b"made again") != b"made again"


def test_an_entry_is_made_once_for_each_key():
    assert [cached("a", lambda: b"1"), cached("b", lambda: b"")] == [b"1", b""]
    assert [cached("a", pytest.fail), cached("b", pytest.fail)] == [b"1", b""]


def test_the_folder_is_in_the_cache_unless_it_is_given_its_own_place(folder, monkeypatch):
    assert code_folder() == folder
    monkeypatch.setenv("ORIS_CODE_CACHE", str(folder / "elsewhere"))
    assert code_folder() == folder / "elsewhere"


def test_it_is_private_whatever_the_umask(folder):
    previous = os.umask(0)
    try:
        cached("a", lambda: b"1")
    finally:
        os.umask(previous)
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (folder, *folder.iterdir())]
    assert modes == [0o700, 0o600]


def test_a_shared_folder_is_neither_read_nor_written(folder):
    cached("a", lambda: b"1")
    folder.chmod(0o770)
    assert not is_kept("a")
    cached("b", lambda: b"2")
    assert len([*folder.iterdir()]) == 1


def test_the_folder_of_another_user_is_not_read(monkeypatch):
    cached("a", lambda: b"1")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert not is_kept("a")


def test_an_entry_that_others_could_write_is_not_read(folder):
    cached("a", lambda: b"1")
    next(folder.iterdir()).chmod(0o606)
    assert not is_kept("a")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data[:-1] + b"!",
        lambda data: data * 2,
    ],
    ids=["empty", "cut", "changed", "longer"],
)
def test_a_damaged_entry_is_mended(folder, damage):
    cached("a", lambda: b"code")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached("a", lambda: b"mended") == cached("a", pytest.fail) == b"mended"


def test_an_entry_under_the_name_of_another_is_not_read(folder):
    cached("a", lambda: b"1")
    cached("b", lambda: b"2")
    first, second = folder.iterdir()
    contents = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(contents)
    assert [is_kept("a"), is_kept("b")] == [False, False]


def test_a_folder_that_cannot_be_made_is_harmless(cache_folder):
    cache_folder.write_text("a file where the folder should be")
    assert [cached("a", lambda: b"1"), cached("a", lambda: b"2")] == [b"1", b"2"]


def test_an_entry_that_cannot_be_written_is_harmless_and_leaves_no_draft(folder):
    cached("a", lambda: b"1")
    (entry,) = folder.iterdir()
    entry.unlink()
    entry.mkdir()
    assert cached("a", lambda: b"2") == b"2"
    assert [*folder.iterdir()] == [entry]


def test_writers_that_race_leave_one_whole_entry(folder):
    together, versions = Barrier(4), [bytes([each]) * 100_000 * each for each in range(1, 5)]

    def write(version):
        return cached("a", lambda: (together.wait(), version)[1])

    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(write, versions)] == versions
    assert cached("a", pytest.fail) in versions
    assert len([*folder.iterdir()]) == 1


def test_pruning_bounds_the_folder_and_spares_what_is_in_use_or_not_its_own(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1 << 20)
    cached("in use", lambda: b"1")
    (own := folder / "notes.txt").touch()
    for number in range(200):
        for each in folder.iterdir():  # A second passes, however coarse the disk's clock is.
            os.utime(each, (0, each.stat().st_mtime - 1))
        assert is_kept("in use")
        cached(str(number), lambda: bytes(20_000))
        assert sum(each.stat().st_size for each in folder.iterdir()) < 1.25 * cache.MAX_BYTES
    assert (own.exists(), is_kept("199"), is_kept("0")) == (True, True, False)
