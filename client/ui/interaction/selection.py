"""What a user has selected, and where they look from. The view and the panels share it."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from oris.protocol.findings import Perception

CameraMode: TypeAlias = Literal["own", "follow", "eyes", "above"]


@dataclass
class Selection:
    name: str | None = None
    perception: Perception | None = None  # The selection's, once the server has told.
    camera_mode: CameraMode = "own"
    movable: bool = False  # Whether a drag moves the selection, whatever its `onDrag` does.

    def select(self, name: str | None) -> None:
        if name != self.name:
            self.name, self.perception = name, None
        if name is None and self.camera_mode in ("follow", "eyes"):
            self.camera_mode = "own"

    def toggle_camera(self, camera_mode: CameraMode) -> None:
        self.camera_mode = "own" if self.camera_mode == camera_mode else camera_mode
