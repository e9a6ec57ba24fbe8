"""This module shows one model file without a server, for the model viewer and for screenshots."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from oris.client.render.animation.model import AnimatedModel
from oris.client.render.builder.assets import AssetLoader
from oris.protocol.intents import Sense
from oris.protocol.picture import Asset, FieldSetting, Part, Picture, Shape, split_sensor
from oris.scene import measure, transforms
from oris.scene.behaviour import Event, Port
from oris.scene.model import Model
from oris.scene.sensors import SensorInput

_RADIUS = 3.0  # The model is scaled to fit a sphere of this many metres.
_Z_TO_Y = (-(0.5**0.5), 0.0, 0.0, 0.5**0.5)  # The quarter turn about X that takes +Z to +Y.
_ASSET = Asset("the model", ())


class ModelPreview:
    """A model preview makes pictures of one model, in which its timers run and its sensors work.

    Files come in any unit and at any offset, so the model is scaled and stood on the origin.
    """

    def __init__(self, model: Model, name: str = "Model") -> None:
        animated = AnimatedModel(model)
        self.assets = AssetLoader(_no_files)
        self.assets.add_model(_ASSET, animated)
        self._name = name
        self._state: dict[Port, Event] = {}
        self._sensors = SensorInput(animated.animation.behaviour, self._state, {})
        self._shapes = {1: Shape((Part("model", model=_ASSET),), scenery=True)}
        self._time = 0.0
        box = measure.bounds(model)
        self._orientation = _Z_TO_Y if _has_z_up(model) else (0.0, 0.0, 0.0, 1.0)
        corners = np.zeros((2, 3)) if box is None else box
        rotation = transforms.from_quaternion(self._orientation)
        low, high = np.sort(transforms.apply(rotation, corners), axis=0)
        self._scale = _RADIUS / (float(np.linalg.norm(high - low)) / 2 or _RADIUS)
        is_y = np.array([False, True, False])  # The model is centred in X and Z, and rests on 0.
        self._position = -np.where(is_y, low, (low + high) / 2) * self._scale

    def picture(self, time: float) -> Picture:
        self._time = time
        return Picture(
            clock=0,
            time=time,
            serials=np.array([1]),
            positions=self._position[None],
            orientations=np.array([self._orientation]),
            scales=np.array([self._scale]),
            colors=np.full((1, 4), 255, np.uint8),
            shape_ids=np.array(list(self._shapes)),
            names=[self._name],
            labels={},
            shapes=self._shapes,
        )

    def sense(self, sense: Sense) -> None:
        """Applies a sensor's event as a server would, for user 1, and gives the shape a new id."""
        _, sensor = split_sensor(sense.sensor)
        self._sensors.handle(1, sensor, sense.event, sense.values, self._time)
        settings = tuple(FieldSetting(0, *port, *event) for port, event in self._state.items())
        ((number, shape),) = self._shapes.items()
        self._shapes = {number + 1: replace(shape, settings=settings)}


def _has_z_up(model: Model) -> bool:
    """Guesses from the first viewpoint whether Z is up, as in files from robot simulators."""
    if model.rig is None or "Viewpoint" not in model.rig.bound:
        return False
    *axis, angle = model.rig.behaviour.nodes[model.rig.bound["Viewpoint"]].values["orientation"]
    return bool(transforms.rotation(axis, angle)[1, 2] > 0.7)  # Its up is within 45° of +Z.


async def _no_files(asset: Asset) -> Mapping[str, bytes]:
    raise FileNotFoundError("a preview has only its own model")
