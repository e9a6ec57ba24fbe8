"""This module shows one model in a window, with its animations and sensors working."""

import time

from oris.client.render.preview import ModelPreview
from oris.client.ui.interaction.orbit_controls import OrbitControls
from oris.client.ui.overlay.hud import Hud
from oris.client.ui.overlay.notices import Notices
from oris.client.ui.screen import open_screen
from oris.scene.model import Model


def view_model(model: Model, name: str) -> None:
    """Shows the model until the window is closed."""
    preview, notices = ModelPreview(model, name), Notices()
    controls, hud, now = OrbitControls(preview.sense, notices.info), Hud(name, notices), 0.0
    for warning in model.warnings:
        notices.error(warning)
    with open_screen(name, preview.assets) as screen:
        while not (screen.window.closing or hud.quitting):
            seconds = screen.begin_frame()
            now += seconds
            notices.advance(seconds)
            screen.process_input(hud, controls, seconds)
            time.sleep(screen.end_frame(preview.picture(now), controls))
