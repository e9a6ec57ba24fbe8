"""What a user with a headset tells the world."""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

from oris.client.session import Session
from oris.protocol import intents
from oris.protocol.picture import Vector
from oris.protocol.tracking import TrackedPose, pack_points, pack_pose


class HeadsetMixin:
    _session: Session

    async def wear(self) -> dict[str, str]:
        """Gives the avatar a "room", a "head", and a "left" and a "right" hand, by their names."""
        return cast(dict[str, str], (await self._session.request(intents.Wear)).value)

    async def track(
        self,
        poses: Mapping[str, TrackedPose],
        joints: Mapping[str, Sequence[Sequence[float]]] | None = None,
        holding: Mapping[str, str] | None = None,
        turn: float = 0.0,
    ) -> None:
        """After `wear`: all that is tracked, in the room's frame, until the next call."""
        packed = {part: pack_pose(TrackedPose(*pose)) for part, pose in poses.items()}
        points = {hand: pack_points(each) for hand, each in (joints or {}).items()}
        await self._session.send(intents.Track(packed, points, dict(holding or {}), float(turn)))

    async def teleport(self, to: Iterable[float]) -> None:
        """Raises `Denied` unless the avatar could see that place and stand in it."""
        point = cast(Vector, tuple(map(float, to)))
        await self._session.request(lambda number: intents.Teleport(number, point))
