"""This module turns pictures into scenes, with array operations and no loop over their bodies."""

from dataclasses import replace

import numpy as np

from oris.client.render.animation.model import AnimatedModel, PosedInstances
from oris.client.render.animation.skeleton import AnimationState
from oris.client.render.animation.states import AnimationStateCache
from oris.client.render.arrays import Floats, Indices
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.effects import EffectCollector
from oris.client.render.builder.instancing import InstanceGroup, Instancer, body_transforms
from oris.client.render.builder.shape_cache import ShapeCache
from oris.client.render.scene import lighting
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.scene import Scene
from oris.protocol.picture import Picture

MAX_TRANSFORMS = 1_000_000  # For all copies of one model in a frame. The nearest are kept.


class SceneBuilder:
    """A scene builder makes a `Scene` from each picture, and caches what lasts between frames."""

    def __init__(self, assets: AssetLoader) -> None:
        self._shapes = ShapeCache(assets)
        self._instancer = Instancer(self._shapes.resolved)
        self._states = AnimationStateCache()
        self._effects = EffectCollector(assets)
        self._floor_height = 0.0

    def build(self, picture: Picture, camera: Camera | None = None) -> Scene:
        """Builds a picture's scene. New assets start to load, and have placeholders meanwhile.

        The camera chooses levels of detail and turns billboards. Placing a camera needs a scene,
        so the last frame's camera will do.
        """
        scene = Scene(time=picture.time, grounds=picture.grounds, space=picture.space)
        scene.framed_points += list(picture.positions[list(picture.labels)])
        visible = (picture.serials != 0) & (picture.scales != 0) & (picture.colors[:, 3] != 0)
        shape_ids = np.where(visible, picture.shape_ids, 0)  # The id 0 means no shape.
        bodies, eye = body_transforms(picture), camera.eye if camera else None
        model_lights = []
        for candidates in self._instance_groups(picture, shape_ids):
            group, drawable = candidates.in_lod_range(picture, eye), candidates.drawable
            if isinstance(model := drawable.model, AnimatedModel):
                group = group.nearest(picture, eye, max(MAX_TRANSFORMS // model.transform_count, 1))
            if not len(group.rows):
                continue
            batch, mirrored = group.to_batch(picture, bodies), picture.scales[group.rows] < 0
            if isinstance(model, AnimatedModel):
                fields, states = self._states.evaluate(picture, model, group.rows, group.parts)
                state = AnimationState(fields, states, camera)
                posed = PosedInstances(model, batch, group.parts, state)
                scene.batches += posed.batches(drawable.apply_texture, mirrored)
                scene.sounds += posed.sounds()
                model_lights += posed.add_environment(scene, drawable.is_scenery)
            else:
                batch = replace(batch, mesh=drawable.apply_texture(model))
                scene.batches += batch.split_by_state(mirrored)
        self._effects.add(scene, picture, shape_ids, bodies, eye)
        _finish_lighting(scene, model_lights)

        # The floor only sinks. If it followed the lowest body up and down, it would bob.
        for batch in scene.batches:
            self._floor_height = batch.min_height(self._floor_height)
        scene.floor_height = self._floor_height
        return scene

    def _instance_groups(self, picture: Picture, shape_ids: Indices) -> list[InstanceGroup]:
        """Returns the groups with the scenery's first, so that its sky is the one that shows."""
        indices = self._shapes.update(picture.shapes, shape_ids)
        if self._instancer.shapes is not self._shapes.resolved:
            self._instancer = Instancer(self._shapes.resolved)
        return sorted(self._instancer.groups(indices), key=lambda g: not g.drawable.is_scenery)


def _finish_lighting(scene: Scene, model_lights: list[Floats]) -> None:
    """Adds the models' lights to those that effects have put in the scene, and chooses the sun.

    The default daylight is left out if a program made a DirectionalLight, or if models have lights
    and the scenery asks for no headlight.
    """
    if model_lights or len(scene.lights):
        has_own_sun = not scene.lights[:, lighting.IS_POSITIONAL].all()
        sunless = has_own_sun or (bool(model_lights) and not scene.navigation.headlight)
        lights = np.concatenate([*model_lights, scene.lights])
        scene.daylight, scene.lights = lighting.compute_daylight(lights, scene.sky, sunless=sunless)
