"""This module has the client's public API: `connect`, and the `User` that it gives."""

import asyncio
import math
import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

from oris.client.alterations import AlterationMixin
from oris.client.entities import Entity, to_vector
from oris.client.inspection import InspectionMixin
from oris.client.session import RetryPolicy, Session
from oris.client.uploads import upload
from oris.protocol import controls, intents, roles
from oris.protocol.events import Answer, Event
from oris.protocol.links import Link
from oris.protocol.messages import VERSION, Hello, Look, Timeline
from oris.protocol.panels import Panel
from oris.protocol.picture import Asset, Picture, Vector
from oris.protocol.plots import Point
from oris.protocol.roles import Role
from oris.protocol.tracking import TrackedPose, pack_points, pack_pose
from oris.protocol.wire import write_client_message

_RETRY = RetryPolicy()
_MIN_LOOK_METRES = 8.0  # A point of view that has moved less is not worth a message.


@asynccontextmanager
async def connect(link: str, name: str = "guest", avatar: bool = True) -> AsyncIterator["User"]:
    """Joins a world for the length of the block, once its picture and one's avatar are known.

    Raises `Denied` for a wrong key, and `OrisError` if the world cannot be reached.
    """
    target = Link.parse(link)
    hello = Hello(VERSION, target.key, name, avatar)
    write_client_message(hello)  # A bad name is refused before any connection is made.
    session = Session(target, hello, _RETRY)
    try:
        await session.open()
        yield User(session, name)
    finally:
        await session.close()


class User(InspectionMixin, AlterationMixin):
    """A user is one visitor's handle on a served world, for a window or a bot. `connect` makes it.

    After a drop it reconnects by itself, and calls wait for that. Once it is `closed`, what was
    seen can still be read, and whatever needs the server raises `OrisError` with the reason.
    """

    def __init__(self, session: Session, name: str) -> None:
        self.name = name
        self.role: Role = session.role
        self._session = session
        self._replica = session.replica
        self._request = session.request
        self._now = asyncio.get_running_loop().time
        self._uploading = asyncio.Lock()

    # What the user sees.

    @property
    def picture(self) -> Picture:
        """Returns the latest picture. In a large world it holds only the bodies near the user."""
        return self._replica.pictures[-1]

    @property
    def pictures(self) -> Sequence[Picture]:
        """Returns the last few pictures, by rising clock, to interpolate between."""
        return self._replica.pictures

    @property
    def clock(self) -> int:
        return self.picture.clock

    @property
    def entities(self) -> Mapping[str, Entity]:
        """Returns the bodies of the latest picture, by name. Read it again after an update."""
        entities = self._replica.entities
        return {} if entities is None else entities

    @property
    def plots(self) -> Mapping[str, Mapping[str, Sequence[Point]]]:
        """Returns the recent (clock, value) points, by chart and then by series."""
        return self._replica.plots.charts

    @property
    def avatar(self) -> str | None:
        return self._replica.body.avatar if self._replica.body else None

    @property
    def agent(self) -> str | None:
        """Returns the name of the agent taken over, which `move` steers in place of the avatar."""
        return self._replica.body.agent if self._replica.body else None

    @property
    def paused(self) -> bool:
        return self._session.pace.paused

    @property
    def speed(self) -> float:
        return self._session.pace.speed

    @property
    def timeline(self) -> Timeline | None:
        """Returns the first and last cycles of a replay, or None in a live world."""
        return self._session.timeline

    @property
    def panels(self) -> Sequence[Panel]:
        """Returns the panels that the program shows to this user."""
        return self._session.panels

    def why_not(self, ability: roles.Ability) -> str:
        """Returns why this user lacks the ability here, to show by a disabled control, or ""."""
        return roles.why_not(self.role, ability, replay=self.timeline is not None)

    @property
    def reconnecting(self) -> bool:
        return not (self._session.is_connected or self._session.end_reason)

    @property
    def closed(self) -> str | None:
        """Returns why the session has ended, or None while it lasts."""
        return str(self._session.end_reason) if self._session.end_reason else None

    def predicted_position(self) -> Vector | None:
        """Returns where to draw the avatar now: None if there is none, or an agent is steered."""
        return self._session.predictor.position(self._now())

    async def next_update(self) -> None:
        last = self.picture
        await self._session.wait_until(lambda: self.picture is not last)

    def take_events(self) -> list[Event]:
        """Returns the output, failures, rejections, notices and speech since the last call."""
        return self._replica.take_news()

    async def fetch(self, asset: Asset) -> dict[str, bytes]:
        """Returns the contents of an asset's files, by name."""
        return await self._session.downloads.fetch(asset)

    async def look_from(self, point: Iterable[float] | None) -> None:
        """Sets the point round which a user with no body sees a large world. None shows it all.

        It may be called at every frame, since it sends only a point that has moved some metres.
        """
        new, old = None if point is None else to_vector(point), self._session.held_input.look.point
        if new != old and not (new and old and math.dist(new, old) < _MIN_LOOK_METRES):
            await self._session.send_held(Look(new))

    # Requests. When one returns, the picture shows its effect and its events have arrived. One
    # whose connection ends first raises `OutcomeUnknown`, and is not sent again.

    async def submit(self, text: str, source: str = "<edit>", force: bool = False) -> None:
        """Changes the running program. Raises `CodeError`, `RunError` or `Denied`.

        With `force`, it replaces even what another user has changed since this one opened it.
        """
        await self._request(intents.Submit, text, source, bool(force))

    async def eval(self, text: str, target: str = "") -> Any:
        """Returns an expression's value, with `target` as `this`. Raises as `submit` does."""
        return (await self.ask(text, target)).value

    async def ask(self, text: str, target: str = "") -> Answer:
        """Evaluates as `eval` does, and returns the whole answer, with the value's printed form."""
        return await self._request(intents.Evaluate, text, target)

    async def inquire(self, about: Literal["history", "export", "source"], name: str = "") -> Any:
        """Asks for the edit history, the whole program's text, or the source of `name`."""
        return (await self._request(intents.Inquire, about, name)).value

    async def history(self) -> list[dict[str, Any]]:
        """Returns the edits made so far."""
        return cast(list[dict[str, Any]], await self.inquire("history"))

    async def export(self) -> dict[str, str]:
        """Returns the current definitions, as texts by file name."""
        return cast(dict[str, str], await self.inquire("export"))

    async def source(self, name: str) -> str:
        """Returns the text of one definition."""
        return cast(str, await self.inquire("source", name))

    async def undo(self, edit: int = 0, force: bool = False) -> str:
        """Undoes an edit, by default this user's latest. Returns a report that lists any losses.

        If an initialiser or a destructor fails, the undo stands, and `RunError.text` is the report.
        """
        return (await self._request(intents.Undo, edit, bool(force))).text

    async def upload(self, path: str | os.PathLike[str]) -> str:
        """Uploads a model, an image or a sound, and returns the name by which code loads it."""
        async with self._uploading:
            return await upload(self._session, Path(path))

    async def take_over(self, target: str) -> None:
        """Makes `move` steer that agent in place of the avatar, until `release`."""
        await self._request(intents.TakeOver, target)

    async def release(self) -> None:
        """Gives back the agent that was taken over."""
        await self._request(intents.Release)

    async def users(self) -> list[dict[str, Any]]:
        """Lists each user's `number`, `name`, `role`, `connected`, `avatar` and `agent`."""
        return cast(list[dict[str, Any]], (await self._request(controls.ListUsers)).value)

    # The host's requests.

    async def pause(self) -> None:
        await self._request(controls.Pause)

    async def resume(self) -> None:
        await self._request(controls.Resume)

    async def step(self, cycles: int = 1) -> None:
        """Pauses, and returns once that many more cycles have run."""
        await self._request(controls.Step, cycles)

    async def set_speed(self, factor: float) -> None:
        await self._request(controls.SetSpeed, float(factor))

    async def seek(self, clock: int) -> None:
        """Takes a replay to that cycle."""
        await self._request(intents.Seek, clock)

    async def kick(self, name: str) -> None:
        """Removes the user with this name, or "@" and number. Their link works until `renew`."""
        await self._request(controls.Kick, name)

    async def renew(self, role: Role) -> str:
        """Revokes the role's link, disconnects its other holders, and returns the new link."""
        key = str((await self._request(controls.Renew, role)).value)
        link = replace(self._session.link, key=key)
        if role == self.role:
            self._session.link = link
        return link.text

    # Input. Each method returns once its message is sent, and raises `Denied` for a spectator.

    async def move(
        self,
        velocity: Iterable[float] = (0.0, 0.0, 0.0),
        yaw: float | None = None,
        flying: bool = False,
    ) -> None:
        """Steers until the next call. `velocity` is in world metres a second, `yaw` in radians."""
        heading = None if yaw is None else float(yaw)
        await self._session.send_held(intents.Move(to_vector(velocity), heading, bool(flying)))

    async def key(self, key: str, down: bool) -> None:
        await self._session.send_held(intents.Key(key, bool(down)))

    async def pad(
        self, axes: Mapping[str, float] | None = None, buttons: Iterable[str] = ()
    ) -> None:
        """Holds these axes and buttons of a controller until the next call, and no others."""
        held = {name: float(value) for name, value in (axes or {}).items()}
        await self._session.send_held(intents.Pad(held, tuple(buttons)))

    async def click(self, target: str) -> None:
        await self._session.send(intents.Click(target))

    async def drag(self, target: str, to: Iterable[float]) -> None:
        await self._session.send(intents.Drag(target, to_vector(to)))

    async def sense(
        self, target: str, sensor: str, event: str, values: Iterable[float] = ()
    ) -> None:
        """Sends an event, such as a touch, to one of the VRML sensors in a body's model."""
        await self._session.send(intents.Sense(target, sensor, event, tuple(map(float, values))))

    async def say(self, text: str) -> None:
        await self._session.send(intents.Say(text))

    # A headset's tracked head and hands.

    async def wear(self) -> dict[str, str]:
        """Gives the avatar a body for each part of a headset, and returns their names by part.

        The parts are "room" (the play area), "head", and the hands "left" and "right".
        """
        return cast(dict[str, str], (await self._request(intents.Wear)).value)

    async def track(
        self,
        poses: Mapping[str, TrackedPose],
        joints: Mapping[str, Sequence[Sequence[float]]] | None = None,
        holding: Mapping[str, str] | None = None,
        turn: float = 0.0,
    ) -> None:
        """Sends all that is tracked, in the play area's coordinates. Call `wear` first.

        `poses` is by part, and `joints` and `holding` are by hand. `turn` is the sum of the snap
        turns, in radians.
        """
        packed = {part: pack_pose(TrackedPose(*pose)) for part, pose in poses.items()}
        points = {hand: pack_points(each) for hand, each in (joints or {}).items()}
        await self._session.send(intents.Track(packed, points, dict(holding or {}), float(turn)))

    async def teleport(self, to: Iterable[float]) -> None:
        """Moves the avatar. Raises `Denied` unless it could see that place and stand in it."""
        await self._request(intents.Teleport, to_vector(to))
