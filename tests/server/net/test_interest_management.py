"""A large world sends each user the bodies round them, and encodes each cell once."""

import asyncio
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from oris.client import connect
from oris.protocol.codec.delta import PictureStream
from oris.protocol.picture import SpaceBounds
from oris.server.net.interest import (
    LARGE_WORLD_BODIES,
    MAX_WATCHED_CELLS,
    MIN_CELL_METRES,
    InterestPoint,
    Tiling,
    is_large,
)
from oris.server.net.updates import UpdateEncoder
from tests.server.net.fakes import FakeWorld, LargeFakeWorld, updates_sent
from tests.support import until


@pytest.fixture
def world():
    return LargeFakeWorld()


@pytest.fixture
async def host(server):
    async with connect(server.links["host"]) as user:
        await user.pause()
        yield user


def assert_sees_round(user, world, x, z):
    picture = world.picture()
    near = (np.abs(np.floor(picture.positions[:, ::2] / MIN_CELL_METRES) - (x, z)) <= 1).all(axis=1)
    rows = {picture.names[row]: row for row in np.flatnonzero(near)}
    assert user.entities.keys() == rows.keys() | {"Terrain.1"}
    for name, row in rows.items():
        entity = user.entities[name]
        assert entity.position == pytest.approx(picture.positions[row], abs=1e-3)
        assert (entity.label, entity.shape) == (
            picture.labels.get(row, ""),
            picture.shapes[picture.shape_ids[row]],
        )
    assert (user.picture.space, user.picture.grounds[0].levels.trace()) == (picture.space, 4)


async def test_a_traveller_sees_the_cells_round_them_and_the_landmarks(world, host):
    assert_sees_round(host, world, 0, 0)
    for x, z in (1, 0), (2, 1), (8, 8), (-50, 3), (5, 5):
        await host.move(((x + 0.5) * MIN_CELL_METRES, 0, (z + 0.5) * MIN_CELL_METRES))
        for _ in range(2):
            await host.step()
            assert_sees_round(host, world, x, z)


async def test_a_body_keeps_its_row_as_it_and_the_user_change_cells(host):
    await host.move((500, 0, 500))
    await host.step()
    for x in range(500, 700, 20):
        before = host.picture
        await host.move((x, 0, 500))
        await host.step()
        after = host.picture
        _, rows, rows_now = np.intersect1d(before.serials, after.serials, return_indices=True)
        stayed = before.serials[rows] != 0
        assert stayed.sum() > 100
        assert (rows == rows_now)[stayed].all()


async def test_a_spectator_sees_everything_until_they_look_from_somewhere(server, world, host):
    everything = len(world.picture().serials)
    async with connect(server.links["spectator"]) as watcher:
        assert len(watcher.entities) == everything
        await watcher.look_from((700, 50, 300))
        await until(lambda: len(watcher.entities) < everything)
        assert_sees_round(watcher, world, 5, 2)
        await watcher.look_from(None)
        await until(lambda: len(watcher.entities) == everything)


async def test_a_user_who_takes_over_an_agent_sees_from_it(world, host):
    world.herd[-1] = 960, 0, 960
    await host.take_over(f"Gnu.{world.serials[-1]}")
    assert_sees_round(host, world, 7, 7)


async def test_a_cell_is_encoded_once_however_many_see_it(server, host, monkeypatch):
    encodings, delta = Counter(), PictureStream.delta

    def counting(encoder):
        encodings[updates_sent(server), id(encoder)] += 1
        return delta(encoder)

    async with connect(server.links["actor"]) as ada, connect(server.links["actor"]) as bob:
        await asyncio.gather(ada.move((200, 0, 200)), bob.move((330, 0, 200)))
        monkeypatch.setattr(PictureStream, "delta", counting)
        await host.step(2)
        await host.next_update()
    assert set(encodings.values()) == {1}
    assert max(Counter(update for update, _ in encodings).values()) < 25  # Four columns of cells.


def test_cells_grow_while_users_are_scattered_and_shrink_when_they_gather():
    picture, encoder = LargeFakeWorld().picture(), None
    interests = [
        InterestPoint((x, 0, z)) for x in range(64, 1280, 256) for z in range(64, 1280, 256)
    ]

    def cells_watched(interests):
        nonlocal encoder
        encoder = UpdateEncoder(picture, 0, tuple, (), encoder)
        return {
            stream
            for interest in interests
            for stream in encoder.subscription_for(interest, None)[1:]
        }

    scattered = [cells_watched(interests) for _ in range(3)]
    assert len(scattered[0]) > MAX_WATCHED_CELLS >= len(scattered[1])
    assert scattered[1] == scattered[2]
    sizes = [sum(len(each.keyframe()) for each in cells_watched(interests[:1])) for _ in range(2)]
    assert sizes[1] < sizes[0] / 2


def test_a_larger_world_affords_more_cells():
    assert [Tiling(128).next_metres(90, bodies) for bodies in (10_000, 100_000)] == [256, 128]


@pytest.mark.parametrize("width", [100, 300, 700, 1280])
async def test_a_user_sees_across_the_edges_of_a_space_that_wraps(server, world, host, width):
    space, plain = SpaceBounds(width, 1300, True), world.picture
    world.herd *= (width / 1280, 1, -1300 / 1280)
    world.each_cycle = lambda: None
    world.picture = lambda: replace(plain(), space=space)
    names = np.array(world.picture().names[: len(world.herd)])
    async with connect(server.links["spectator"]) as watcher:
        for x, z in (0, 0), (width - 1, -1299), (width, -1300), (width - 70, -1170), (3, -650):
            await watcher.look_from((x, 0, z))
            apart = np.abs(world.herd[:, ::2] - (x, z))
            apart = np.minimum(apart, (width, 1300) - apart)
            near, far = set(names[apart.max(axis=1) <= 112]), set(names[apart[:, 1] > 300])
            assert len(near) > 50
            await until(
                lambda near=near, far=far: (
                    near <= watcher.entities.keys() and far.isdisjoint(watcher.entities)
                )
            )
            assert np.count_nonzero(watcher.picture.serials) == len(watcher.entities)


def test_only_a_crowd_that_is_spread_out_is_large():
    assert is_large(LargeFakeWorld().picture(), was_large=False)
    assert not is_large(LargeFakeWorld(side=MIN_CELL_METRES).picture(), was_large=False)
    borderline = LargeFakeWorld(LARGE_WORLD_BODIES - 10).picture()
    assert [is_large(borderline, was_large) for was_large in (False, True)] == [False, True]


def test_pacing_over_a_border_swaps_no_cells():
    interest, picture, centres = InterestPoint(), FakeWorld().picture(), []
    for x in 120, 135, 120, 150, 120, 1e30:
        interest.point = x, 0, 1
        centres.append(interest.centre(picture, None, Tiling(MIN_CELL_METRES))[0])
    assert centres == [0, 0, 0, 1, 1, 2**20 - 2]
