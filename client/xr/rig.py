"""This module keeps the user's play area, head and hands in step with the server."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oris.client import User
from oris.client.entities import to_vector
from oris.client.render.arrays import Floats
from oris.client.render.scene.scene import Scene
from oris.client.ui.interaction.input_sender import InputSender
from oris.client.xr.play_area import PlayArea, initial_play_area, server_play_area
from oris.client.xr.tracking import TrackingState
from oris.common.errors import OrisError
from oris.protocol.intents import Move
from oris.protocol.limits import PADS_PER_SECOND
from oris.protocol.picture import Picture, row_of
from oris.protocol.tracking import HANDS, HEAD, ROOM, TrackedPose

_RETRY_SECONDS = 1.0  # After `wear` has failed, it is tried again this much later.


class XrRig:
    """An XR rig is the play area with the tracked head and hands in it.

    With an avatar, the server places the play area. With none, the user moves it freely.
    """

    def __init__(self, user: User, sender: InputSender, on_error: Callable[[str], None]) -> None:
        self.room = PlayArea(np.zeros(3))
        self.holding: dict[str, str] = {}  # This maps each hand to the body that it holds.
        self.parts: dict[str, str] = {}  # This maps the room, head and hands to their bodies.
        self._user = user
        self._sender = sender
        self._on_error = on_error
        self._tracking: TrackingState | None = None
        self._changed = asyncio.Event()
        self._turn = 0.0  # The sum of the snap turns, in radians.
        self._destination: Floats | None = None  # A teleport that has yet to be sent.
        self._is_placed = False  # Until this is set, a user with no avatar is placed afresh.
        sender.assume_move(Move((0.0, 0.0, 0.0)))

    def set_tracking(self, tracking: TrackingState | None) -> None:
        """Sets the state to send. None means that the headset is idle or has lost tracking."""
        if tracking is not None or self._tracking is not None:
            self._tracking = tracking
            self._changed.set()

    def apply_poses(self, picture: Picture, tracking: TrackingState) -> Picture:
        """Updates the play area, and returns the picture to draw.

        In that picture the hands are where they are tracked now, and the user's own head and avatar
        are hidden.
        """
        user, hands = self._user, tracking.hands
        if user.avatar is None:
            return picture
        if room := server_play_area(self.parts.get(ROOM, ""), picture, user.pictures):
            self.room, self._is_placed = room, True
        elif (row := row_of(picture, user.avatar)) is not None:
            self.room = self.room.with_feet_at(picture.positions[row], tracking.head)
        positions, orientations = picture.positions.copy(), picture.orientations.copy()
        scales = picture.scales.copy()
        for side in HANDS:
            if side in hands and (row := row_of(picture, self.parts.get(side))) is not None:
                positions[row] = self.room.to_world(hands[side].pose)[3, :3]
                orientations[row] = self.room.orientation_to_world(hands[side].pose.orientation)
        for name in user.avatar, self.parts.get(HEAD):
            if (row := row_of(picture, name)) is not None:
                scales[row] = 0
        return replace(picture, positions=positions, orientations=orientations, scales=scales)

    def update_without_avatar(self, scene: Scene, head: TrackedPose, loading: bool) -> None:
        """Starts a user with no avatar in the scene, and sends their interest point.

        The start is chosen afresh in each frame until the scene has loaded.
        """
        if self._user.avatar is None:
            if not self._is_placed:
                self.room, self._is_placed = initial_play_area(scene, head), not loading
            self._sender.look_from(to_vector(self.room.feet(head)))

    def walk(self, velocity: Floats, seconds: float) -> None:
        if self._user.avatar is None:
            self.room = replace(self.room, origin=self.room.origin + velocity * seconds)
        else:
            self._sender.move = Move(to_vector(np.round(velocity, 2) + 0.0))  # -0 becomes 0.

    def turn(self, angle: float) -> None:
        self._turn = math.remainder(self._turn + angle, math.tau)
        if self._user.avatar is None and self._tracking:
            head = self._tracking.head
            self.room = self.room.with_feet_at(self.room.feet(head), head, angle)

    def teleport(self, position: Floats) -> None:
        if self._user.avatar is not None:
            self._destination = position
        elif self._tracking:
            self.room = self.room.with_feet_at(position, self._tracking.head)

    async def run(self) -> None:
        """Sends the latest tracking state at a limited rate, until cancelled."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            try:
                await self._send()
            except OrisError as error:
                self._on_error(str(error))
                await asyncio.sleep(0 if self.parts else _RETRY_SECONDS)
            await asyncio.sleep(1 / PADS_PER_SECOND)

    async def _send(self) -> None:
        user, position, self._destination = self._user, self._destination, None
        if user.avatar is None:
            return
        # A program may delete the parts. If the avatar is unseen too, they are only far away.
        if not self.parts or (user.avatar in user.entities and self._is_part_missing()):
            self.parts = {}  # It stays empty if `wear` fails.
            self.parts = await user.wear()
        if (tracking := self._tracking) is None:
            await user.track({}, turn=self._turn)
            return
        hands = {side: each.pose for side, each in tracking.hands.items()}
        joints = {side: [each.position for each in hand] for side, hand in tracking.joints.items()}
        holding = {side: name for side, name in self.holding.items() if side in hands}
        poses = {HEAD: tracking.head, **hands, **tracking.trackers}
        await user.track(poses, joints, holding, self._turn)
        if position is not None:
            await user.teleport(position.tolist())

    def _is_part_missing(self) -> bool:
        return any(name not in self._user.entities for name in self.parts.values())
