"""These tests cover the loading of assets, their placeholders, and the floor."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

from oris.client.render.animation import model
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.scene_builder import SceneBuilder
from oris.common.errors import OrisError
from oris.protocol.picture import Playing, Shape
from tests.client.render.harness import (
    BALL,
    CUBE,
    Body,
    FakeAssets,
    camera_at,
    picture_of,
    scene_of,
)

BIG_BALL = "Shape { geometry Sphere { radius 7 } }"


async def test_a_placeholder_stands_in_until_the_model_arrives():
    files, arrived = FakeAssets(), asyncio.Event()

    async def slow_fetch(asset):
        await arrived.wait()
        return await files.fetch(asset)

    assets = AssetLoader(slow_fetch)
    builder, picture = SceneBuilder(assets), picture_of(Body(files.shape(BIG_BALL)))
    await asyncio.sleep(0)
    (placeholder,) = builder.build(picture).batches
    assert assets.loading
    assert placeholder.transparent

    arrived.set()
    await assets.wait_until_loaded()
    (model,) = builder.build(picture).batches
    assert model.radii == pytest.approx([7])
    assert assets.take_problems() == []


async def test_a_broken_model_is_reported_once_and_keeps_a_placeholder():
    files = FakeAssets()
    assets = AssetLoader(files.fetch)
    builder, picture = SceneBuilder(assets), picture_of(Body(files.shape("Shape {")), Body(BALL))
    for _ in range(2):
        scene = builder.build(picture)
        await assets.wait_until_loaded()
    (problem,) = assets.take_problems()
    assert problem.startswith("cannot show m.wrl:2: ")
    assert len(scene.batches) == 2


async def test_a_texture_that_cannot_be_fetched_leaves_its_body_plain():
    async def fetch(asset):
        raise OrisError("the server does not have it")

    assets = AssetLoader(fetch)
    builder = SceneBuilder(assets)
    picture = picture_of(Body(Shape(CUBE.parts, texture=FakeAssets().add("wood.png", b""))))
    builder.build(picture)
    await assets.wait_until_loaded()
    assert builder.build(picture).batches[0].mesh.submeshes[0].material.texture is None
    assert assets.take_problems() == ["cannot show wood.png: the server does not have it"]


async def test_recent_assets_are_kept_and_old_ones_are_evicted():
    files, fetched = FakeAssets(), []

    async def fetch(asset):
        fetched.append(asset)
        return await files.fetch(asset)

    assets = AssetLoader(fetch)
    builder = SceneBuilder(assets)
    shapes = [files.shape(f"# {number}") for number in range(40)]
    for shape in [*shapes, shapes[-2], shapes[0]]:
        builder.build(picture_of(Body(shape)))
        await assets.wait_until_loaded()
    assert fetched == [shape.parts[0].model for shape in [*shapes, shapes[0]]]


async def test_clips_that_are_playing_are_never_evicted():
    files = FakeAssets()
    assets = AssetLoader(files.fetch)
    builder = SceneBuilder(assets)
    clips = [files.add(f"{number}.wav", bytes([number])) for number in range(40)]
    handles = list(map(assets.clip, clips))
    await assets.wait_until_loaded()
    builder.build(picture_of(*(Body(Shape(CUBE.parts, sounds=(Playing(c),))) for c in clips)))
    assert all(assets.clip(clip) is handle for clip, handle in zip(clips, handles, strict=True))


async def test_the_floor_sinks_to_the_lowest_point_and_stays_there():
    builder = SceneBuilder(AssetLoader(FakeAssets().fetch))
    floors = [builder.build(picture_of(Body(BALL, (0, y, 0)))).floor_height for y in (5, -2, 5)]
    assert floors == pytest.approx([0, -2.5, -2.5])


async def test_a_rolling_ball_does_not_lower_the_floor():
    picture = picture_of(Body(BALL, (0, 0.5, 0)))
    picture.orientations[0] = 0.5, 0.1, 0.3, 0.806
    assert (await scene_of(picture)).floor_height == pytest.approx(0, abs=1e-3)


async def test_a_model_with_too_many_moving_parts_is_shown_still(monkeypatch):
    monkeypatch.setattr(model, "MAX_BONES", 5)
    files = FakeAssets()
    assets = AssetLoader(files.fetch)
    builder = SceneBuilder(assets)
    picture = picture_of(
        Body(files.shape(f"Billboard {{ children {BIG_BALL} }}" * 9 + "Background { }"))
    )
    builder.build(picture)
    await assets.wait_until_loaded()
    scene = builder.build(picture)
    assert ([len(batch.rows) for batch in scene.batches], bool(scene.sky)) == ([1], True)
    assert assets.take_problems() == ["m.wrl has too many moving parts, and is shown still"]


async def test_of_too_many_jointed_bodies_the_nearest_are_shown(monkeypatch):
    monkeypatch.setattr("oris.client.render.builder.scene_builder.MAX_TRANSFORMS", 9)
    files = FakeAssets()
    sign = files.shape(f"Billboard {{ children {BIG_BALL} }}")
    picture = picture_of(*(Body(sign, (0, 0, n - 20)) for n in range(20)))
    (batch,) = (await scene_of(picture, files, camera_at())).batches
    assert batch.rows.tolist() == [17, 18, 19]


async def test_a_shapes_number_may_come_back_with_another_meaning():
    builder = SceneBuilder(AssetLoader(FakeAssets().fetch))
    pictures = (
        replace(picture_of(Body()), shape_ids=np.array([1]), shapes={1: each})
        for each in (CUBE, BALL)
    )
    assert [builder.build(each).batches[0].radii[0] for each in pictures] == pytest.approx(
        [0.75**0.5, 0.5]
    )
