"""This module makes pictures for the codec's tests, and compares decoded ones with those sent."""

import numpy as np

from oris.protocol.picture import Picture

UPRIGHT = (0.0, 0.0, 0.0, 1.0)


def picture_of(positions, clock=1, **columns):
    positions = np.array(positions, float).reshape(-1, 3)
    rows = len(positions)
    defaults = {
        "serials": np.arange(1, rows + 1),
        "orientations": np.tile(UPRIGHT, (rows, 1)),
        "scales": np.ones(rows),
        "colors": np.full((rows, 4), 255, np.uint8),
        "shape_ids": np.zeros(rows, np.int64),
        "names": [f"Bird.{row + 1}" for row in range(rows)],
        "labels": {},
        "shapes": {},
    }
    return Picture(clock=clock, time=clock / 30, positions=positions, **{**defaults, **columns})


def flock(count, dimensions, steering=1.2, seed=0):
    """Endless pictures of birds at 2 m/s, each pushed at random by `steering` m/s² an axis."""
    random = np.random.default_rng(seed)
    axes = np.array([1, dimensions == 3, 1])
    positions = random.uniform(0, 100, (count, 3)) * axes
    velocities = random.normal(size=(count, 3)) * axes
    names = [f"Bird.{row + 1}" for row in range(count)]
    clock = 0
    while True:
        clock += 1
        velocities += random.normal(0, steering / 30, (count, 3)) * axes
        velocities *= 2 / np.linalg.norm(velocities, axis=1, keepdims=True)
        positions = positions + velocities / 30
        yaw = np.arctan2(-velocities[:, 0], -velocities[:, 2]) / 2
        pitch = np.arcsin(velocities[:, 1] / 2) / 2
        cy, sy, cp, sp = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch)
        orientations = np.column_stack([cy * sp, sy * cp, -sy * sp, cy * cp])
        yield picture_of(positions, clock, orientations=orientations, names=names)


def assert_alike(got, sent):
    assert (got.clock, got.time, got.space) == (sent.clock, sent.time, sent.space)
    assert got.serials.tolist() == sent.serials.tolist()
    assert (got.labels, got.shapes) == (sent.labels, sent.shapes)
    live = np.flatnonzero(sent.serials)
    assert len(got.names) == len(sent.serials)
    assert [got.names[row] for row in live] == [sent.names[row] for row in live]
    assert (np.linalg.norm(got.positions[live] - sent.positions[live], axis=1) < 1e-3).all()
    alignment = np.abs((got.orientations[live] * sent.orientations[live]).sum(axis=1))
    assert (2 * np.arccos(alignment.clip(max=1)) < np.radians(0.035)).all()
    np.testing.assert_allclose(got.scales[live], sent.scales[live], rtol=1e-7)
    assert got.colors[live].tolist() == sent.colors[live].tolist()
    assert got.shape_ids[live].tolist() == sent.shape_ids[live].tolist()
    assert [_plain(ground) for ground in got.grounds] == [_plain(ground) for ground in sent.grounds]


def _plain(ground):
    return ground.serial, ground.levels.tolist(), ground.low, ground.high
