"""This module reads the state of each copy of a model from the settings in its body's shape."""

from collections.abc import Mapping

import numpy as np

from oris.client.render.animation.model import AnimatedModel
from oris.client.render.arrays import Indices
from oris.client.render.playback import InterpolatedPicture
from oris.protocol.picture import Picture, Shape
from oris.scene.animation import AnimatedFields
from oris.scene.behaviour import Behaviour, Event, State

_UNSET: State = {}  # The state of a copy in which nothing has been set. It is always state 0.


class AnimationStateCache:
    """An animation state cache decodes each shape's settings once, for all frames that use it."""

    def __init__(self) -> None:
        self._shapes: Mapping[int, Shape] = {}
        self._posed_ids = np.empty(0, np.int64)  # The ids of the shapes that have settings.
        self._cached: dict[tuple[int, int], tuple[Shape, State]] = {}  # By shape id and part.

    def evaluate(
        self, picture: Picture, model: AnimatedModel, rows: Indices, parts: Indices
    ) -> tuple[AnimatedFields, Indices]:
        """Returns the model's fields in each distinct state, and the state of each copy.

        A copy is the part `parts[n]` of the body in `rows[n]`. Bodies that share a shape share a
        state, and so the work of evaluating it.
        """
        earlier, progress = picture, 1.0
        if isinstance(picture, InterpolatedPicture):
            earlier, progress = picture.earlier or picture, picture.progress
        self._refresh(picture.shapes, earlier.shapes)
        states, ids = np.zeros(len(rows), np.int64), picture.shape_ids[rows]
        posed = np.flatnonzero(np.isin(ids, self._posed_ids)) if len(self._posed_ids) else ()
        if not len(posed):
            return model.animation.at(picture.time), states

        rows, ids, parts = rows[posed], ids[posed], parts[posed]
        is_same_body = earlier.serials.take(rows, mode="clip") == picture.serials[rows]
        earlier_ids = np.where(is_same_body, earlier.shape_ids.take(rows, mode="clip"), ids)
        distinct: dict[tuple[int, int, int], int] = {}  # By shape id, earlier id and part.
        keys = zip(ids.tolist(), earlier_ids.tolist(), parts.tolist(), strict=True)
        states[posed] = [distinct.setdefault(key, len(distinct) + 1) for key in keys]

        now, before = [_UNSET], [_UNSET]
        for shape_id, earlier_id, part in distinct:
            shape, old = picture.shapes[shape_id], earlier.shapes.get(earlier_id)
            now.append(self._state(shape_id, shape, part, model))
            blends = old is not None and old.parts == shape.parts
            before.append(self._state(earlier_id, old, part, model) if old and blends else now[-1])
        return AnimatedFields(model.animation, picture.time, now, before, progress), states

    def _refresh(self, shapes: Mapping[int, Shape], earlier: Mapping[int, Shape]) -> None:
        """Notes the shapes that have settings, and forgets the states of those that are gone."""
        if shapes is not self._shapes:
            self._shapes = shapes
            self._posed_ids = np.array([key for key, each in shapes.items() if each.settings], int)
            in_use = (key for key in self._cached if key[0] in shapes or key[0] in earlier)
            self._cached = {key: self._cached[key] for key in in_use}

    def _state(self, shape_id: int, shape: Shape, part: int, model: AnimatedModel) -> State:
        """Returns a part's state. A new one also makes the nodes that it sets movable."""
        cached_shape, state = self._cached.get((shape_id, part), (None, _UNSET))
        if cached_shape is not shape:
            state = _state_of(shape, part, model.animation.behaviour)
            self._cached[shape_id, part] = shape, state
            model.make_dynamic({node for node, _ in state})
        return state


def _state_of(shape: Shape, part: int, behaviour: Behaviour) -> State:
    """Returns a part's settings as a state, without those that do not fit its model."""
    return {
        (each.node, each.field): Event(each.time, each.value)
        for each in shape.settings
        if each.part == part
        and (node := behaviour.nodes.get(each.node))
        and 0 < len(each.value) == len(node.values.get(each.field, ()))
    }
