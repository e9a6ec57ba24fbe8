"""Turns pictures into scenes, with no loop over their bodies."""

from dataclasses import replace

import numpy as np

from oris.client.render.animation.model import AnimatedModel, PosedInstances
from oris.client.render.animation.states import AnimationStateCache
from oris.client.render.arrays import Floats, clamp
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.builder.effects import EffectCollector
from oris.client.render.builder.instancing import InstanceGroup, Instancer, body_transforms
from oris.client.render.builder.shape_cache import ShapeCache
from oris.client.render.scene import lighting
from oris.client.render.scene.camera import Camera
from oris.client.render.scene.scene import Scene
from oris.protocol.picture import Picture

MAX_TRANSFORMS = 1_000_000  # Of one model's parts, in all its bodies. The nearest bodies are kept.


class SceneBuilder:
    def __init__(self, assets: AssetLoader) -> None:
        self._shapes = ShapeCache(assets)
        self._instancer = Instancer(self._shapes.resolved)
        self._states = AnimationStateCache()
        self._effects = EffectCollector(assets)
        self._floor_height = 0.0

    def build(self, picture: Picture, camera: Camera | None = None) -> Scene:
        """Assets that are new to the stage start to load, and have placeholders meanwhile.

        The camera chooses levels of detail and turns billboards. A camera is placed by looking at
        a scene, so the last frame's will do.
        """
        scene = Scene(grounds=picture.grounds, space=picture.space)
        shown = (picture.serials != 0) & (picture.scales != 0) & (picture.colors[:, 3] != 0)
        frames, eye = body_transforms(picture), camera.eye if camera else None
        lights = []
        for everyone in self._instance_groups(picture, np.where(shown, picture.shape_ids, 0)):
            cast = everyone.in_lod_range(picture, eye)
            if isinstance(model := cast.drawable.model, AnimatedModel):
                cast = cast.nearest(picture, eye, max(MAX_TRANSFORMS // model.transform_count, 1))
            if not len(cast.rows):
                continue
            bodies, mirrored = cast.to_batch(picture, frames), picture.scales[cast.rows] < 0
            if isinstance(model, AnimatedModel):
                animation = self._states.evaluate(picture, model, cast.rows, cast.parts, camera)
                performance = PosedInstances(model, bodies, cast.parts, animation)
                scene.batches += performance.batches(cast.drawable.apply_texture, mirrored)
                scene.sounds += performance.sounds()
                lights += _add_environment(scene, model, performance, cast.drawable.scenery)
            else:
                scene.batches += replace(
                    bodies, mesh=cast.drawable.apply_texture(model)
                ).split_by_state(mirrored)
        _set_lighting(scene, lights, self._effects.add(scene, picture, frames, shown, eye))

        # The floor only sinks: one that followed the lowest body up and down would bob.
        for troupe in scene.batches:
            self._floor_height = troupe.min_height(self._floor_height)
        scene.floor_height = self._floor_height
        steady = (each for each in scene.sprays if each.emitter.until is None)
        spray_marks = [point for each in steady for point in (each.path[0, 0], each.midpoint)]
        scene.framed_points = clamp(
            [*picture.positions[list(picture.labels)], *spray_marks]
        ).reshape(-1, 3)
        return scene

    def _instance_groups(self, picture: Picture, shape_ids: np.ndarray) -> list[InstanceGroup]:
        worn = self._shapes.indices(picture.shapes, shape_ids)
        if self._instancer.shapes is not self._shapes.resolved:
            self._instancer = Instancer(self._shapes.resolved)
        return sorted(self._instancer.groups(worn), key=lambda cast: not cast.drawable.scenery)


def _add_environment(
    scene: Scene, puppet: AnimatedModel, performance: PosedInstances, is_scenery: bool
) -> list[Floats]:
    """Gives its lamps. Where several models have a sky or a fog, the first one's stands."""
    fixtures, animation = puppet.environment, performance.animation
    scene.sky = scene.sky or fixtures.sky(animation)
    if not fixtures.need_pose(is_scenery=is_scenery):
        return []
    pose = performance.pose
    scene.sensor_volumes += fixtures.sensor_volumes(pose, animation, performance.sensor)
    if is_scenery:
        scene.fog = scene.fog or fixtures.fog(pose, animation)
        scene.viewpoints += fixtures.viewpoints(pose, animation)
        if "NavigationInfo" in fixtures.kinds:
            scene.navigation = fixtures.navigation(pose, animation)
    return list(fixtures.lights(pose, animation, is_scenery=is_scenery))


def _set_lighting(scene: Scene, of_models: list[Floats], of_programs: Floats) -> None:
    """A world does without the default daylight if a program made a DirectionalLight, or if its
    scenery has lights and asks for no headlight.
    """
    if of_models or len(of_programs):
        has_own_sun = not of_programs[:, lighting.IS_POSITIONAL].all()
        sunless = has_own_sun or (bool(of_models) and not scene.navigation.headlight)
        lights = np.concatenate([*of_models, of_programs])
        scene.daylight, scene.lights = lighting.compute_daylight(lights, scene.sky, sunless=sunless)
