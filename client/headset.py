"""This module has the methods of `User` for a user who wears a headset."""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from oris.client.session import Session
from oris.protocol import intents
from oris.protocol.picture import Vector
from oris.protocol.tracking import TrackedPose, pack_points, pack_pose


class HeadsetMixin:
    """These methods give an avatar a tracked head and hands, and move them."""

    _session: Session

    async def wear(self) -> dict[str, str]:
        """Gives the avatar a "room", a "head", a "left" and a "right", and returns their names."""
        return cast(dict[str, str], (await self._session.request(intents.Wear)).value)

    async def track(
        self,
        poses: Mapping[str, TrackedPose],
        joints: Mapping[str, Sequence[Sequence[float]]] | None = None,
        holding: Mapping[str, str] | None = None,
        turn: float = 0.0,
    ) -> None:
        """Sends all that is tracked, in the room's frame. Call `wear` first."""
        packed = {part: pack_pose(TrackedPose(*pose)) for part, pose in poses.items()}
        points = {hand: pack_points(each) for hand, each in (joints or {}).items()}
        await self._session.send(intents.Track(packed, points, dict(holding or {}), float(turn)))

    async def teleport(self, to: Iterable[float]) -> None:
        """Moves the avatar. Raises `Denied` unless it could see that place and stand in it."""
        point = cast(Vector, tuple(map(float, to)))
        await self._session.request(intents.Teleport, point)
