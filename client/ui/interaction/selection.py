"""This module holds the selection, which the 3D view and the panels share."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from oris.protocol.findings import Perception

CameraMode: TypeAlias = Literal["own", "follow", "eyes", "above"]


@dataclass
class Selection:
    """A selection is the instance that the user has picked, and how the camera views it."""

    name: str | None = None
    perception: Perception | None = None  # This is set once the server has reported it.
    camera_mode: CameraMode = "own"
    movable: bool = False  # If set, a drag moves the body and does not call its `onDrag`.

    def select(self, name: str | None) -> None:
        if name != self.name:
            self.name, self.perception = name, None
        if name is None and self.camera_mode in ("follow", "eyes"):
            self.camera_mode = "own"

    def toggle_camera(self, camera_mode: CameraMode) -> None:
        self.camera_mode = "own" if self.camera_mode == camera_mode else camera_mode
