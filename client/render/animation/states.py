"""Reads the state of each copy of a model out of its body's shape."""

import numpy as np

from oris.client.render.animation.model import AnimatedModel
from oris.client.render.animation.skeleton import AnimationState
from oris.client.render.arrays import Indices
from oris.client.render.playback import InterpolatedPicture
from oris.client.render.scene.camera import Camera
from oris.protocol.picture import Picture, Shape
from oris.scene.animation import AnimatedFields
from oris.scene.behaviour import Behaviour, Event, State

_UNSET: State = {}


class AnimationStateCache:
    def __init__(self) -> None:
        self._picture: Picture | None = None
        self._ids_with_settings = np.empty(0, np.int64)  # Of the shapes that have settings.
        self._cached: dict[tuple[int, int], tuple[Shape, State]] = {}  # By shape number and part.

    def evaluate(
        self,
        picture: Picture,
        puppet: AnimatedModel,
        rows: Indices,
        parts: Indices,
        camera: Camera | None,
    ) -> AnimationState:
        """Bodies that share a shape share a state, and so the work of evaluating it."""
        earlier = (picture.earlier if isinstance(picture, InterpolatedPicture) else None) or picture
        self._refresh(picture, earlier)
        states = np.zeros(len(rows), np.int64)
        ids = picture.shape_ids[rows]
        has_settings = (
            np.flatnonzero(np.isin(ids, self._ids_with_settings))
            if len(self._ids_with_settings)
            else ()
        )
        if not len(has_settings):
            return AnimationState(puppet.animation.at(picture.time), states, camera)

        rows, ids, parts = rows[has_settings], ids[has_settings], parts[has_settings]
        is_same_body = earlier.serials.take(rows, mode="clip") == picture.serials[rows]
        earlier_ids = np.where(is_same_body, earlier.shape_ids.take(rows, mode="clip"), ids)
        numbers: dict[tuple[int, int, int], int] = {}
        keys = zip(ids.tolist(), earlier_ids.tolist(), parts.tolist(), strict=True)
        states[has_settings] = [numbers.setdefault(key, len(numbers) + 1) for key in keys]

        now, before = [_UNSET], [_UNSET]
        for shape_id, earlier_id, part in numbers:
            shape, old = picture.shapes[shape_id], earlier.shapes.get(earlier_id)
            now.append(self._state(shape_id, shape, part, puppet))
            glides = old is not None and old.parts == shape.parts
            before.append(self._state(earlier_id, old, part, puppet) if old and glides else now[-1])
        progress = picture.progress if isinstance(picture, InterpolatedPicture) else 1.0
        return AnimationState(
            AnimatedFields(puppet.animation, picture.time, now, before, progress), states, camera
        )

    def _refresh(self, picture: Picture, earlier: Picture) -> None:
        if self._picture is None or picture.shapes is not self._picture.shapes:
            self._picture, shapes = picture, picture.shapes
            self._ids_with_settings = np.array(
                [key for key, each in shapes.items() if each.settings], int
            )
            self._cached = {
                key: read
                for key, read in self._cached.items()
                if key[0] in shapes or key[0] in earlier.shapes
            }

    def _state(self, shape_id: int, shape: Shape, part: int, puppet: AnimatedModel) -> State:
        read_from, state = self._cached.get((shape_id, part), (None, _UNSET))
        if read_from is not shape:
            state = _state_of(shape, part, puppet.animation.behaviour)
            self._cached[shape_id, part] = shape, state
            puppet.make_dynamic({node for node, _ in state})
        return state


def _state_of(shape: Shape, part: int, behaviour: Behaviour) -> State:
    """Without the settings that do not fit the model."""
    return {
        (each.node, each.field): Event(each.time, each.value)
        for each in shape.settings
        if each.part == part
        and (actor := behaviour.nodes.get(each.node))
        and 0 < len(each.value) == len(actor.values.get(each.field, ()))
    }
