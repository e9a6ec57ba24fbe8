"""This module joins sound, speech and game controllers to the frames of a window or a headset."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Self

import numpy as np
from PIL import Image

from oris.client import User
from oris.client.devices.gamepads import GamepadInput
from oris.client.devices.settings import DeviceSettings
from oris.client.render.arrays import clamp
from oris.client.render.builder.assets import AssetLoader
from oris.client.render.overlay.sprites import Sprite
from oris.client.sound.cues import AudioListener, Soundscape
from oris.client.sound.mixer import Mixer
from oris.client.speech.captions import Captions, status_image
from oris.client.speech.dictation import Dictation
from oris.client.speech.model import SpeechModel, require_speech
from oris.client.speech.speech_queue import SPEECH_RANGE, SpeechQueue, last_position
from oris.client.ui.interaction.gestures import SceneView
from oris.common.errors import OrisError
from oris.protocol.events import Event, Speech
from oris.protocol.picture import EYE_HEIGHT, Asset
from oris.scene.clips import Clip


class Peripherals:
    """The peripherals are one user's audio output, microphone, speech models and gamepads.

    Each is opened only when it is first needed. `notify` gets one line for each that is missing or
    fails.
    """

    def __init__(
        self,
        user: User,
        assets: AssetLoader,
        settings: DeviceSettings,
        notify: Callable[[str], None],
    ) -> None:
        self.gamepads = GamepadInput(user, settings.controller, notify)
        self._user = user
        self._assets = assets
        self._settings = settings
        self._notify = notify
        speech = settings.speech
        self._voice = SpeechModel("voice", speech.voice)
        self._recogniser = SpeechModel("recogniser", speech.recogniser, speech.language)
        self._speech_queue = SpeechQueue(self._voice)
        self._dictation = Dictation(user, self._recogniser, notify)
        self._captions = Captions()
        self._soundscape = Soundscape(self._clip)
        self._mixer: Mixer | None = None
        self._has_output = settings.sound.volume > 0  # Failing to open the device clears this.
        self._has_voice = bool(speech.voice)
        self._muted = False
        self._pending_speech: list[Speech] = []
        self._last_picture_time = 0.0

    async def __aenter__(self) -> Self:
        loops = self._speak, self._dictation.listen, self._dictation.recognise, self.gamepads.run
        self._tasks = [asyncio.create_task(_run_until_disconnected(each)) for each in loops]
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        if self._mixer:
            self._mixer.close()
        await asyncio.gather(self._voice.close(), self._recogniser.close())

    def handle_event(self, event: Event) -> None:
        if isinstance(event, Speech):
            self._captions.show(event)
            if event.speaker != (self._user.agent or self._user.avatar):
                self._pending_speech.append(event)

    def advance(self, view: SceneView, seconds: float, *, talking: bool, muted: bool) -> None:
        """Runs one frame. `talking` says whether the push-to-talk key is held."""
        may_talk = bool(self._settings.speech.recogniser) and not self._user.why_not("act")
        self._dictation.set_key_held(talking and may_talk)
        if self._muted and not muted:  # The user may have plugged in a device meanwhile.
            self._has_output = self._settings.sound.volume > 0
        self._muted, listener = muted, _listener_of(view)
        pending, self._pending_speech = self._pending_speech, []
        self._captions.advance(seconds)
        if muted:
            self._speech_queue.clear()
        else:
            for speech in pending:
                self._speak_if_near(speech, listener)
        self._mix(view, listener)

    def sprites(self, view: SceneView, text_size: int) -> list[Sprite]:
        """Returns the speech bubbles and the status lines, to draw over the scene."""
        sprites = self._captions.sprites(view.picture, view.scene, view.camera, text_size + 1)
        top = text_size
        for image in self._status_images(text_size):
            sprites.append(Sprite(image, (view.camera.size[0] - image.width) // 2, top))
            top += image.height + text_size // 3
        return sprites

    def _status_images(self, size: int) -> Iterator[Image.Image]:
        if self._dictation.is_listening:
            yield status_image("Listening...", None, size)
        elif self._dictation.is_recognising:
            yield status_image("Recognising...", None, size)
        for progress in filter(None, (self._voice.progress, self._recogniser.progress)):
            yield status_image(progress.activity, progress.fraction, size)

    def _mix(self, view: SceneView, listener: AudioListener) -> None:
        """Plays this frame's cues, ducked while the microphone might hear them.

        A pause or a replay's step back stops every sound, and each then restarts at the right
        offset.
        """
        went_back = view.picture.time < self._last_picture_time
        self._last_picture_time = view.picture.time
        cues = []
        if self._has_output and not (self._muted or self._user.paused or went_back):
            cues = self._soundscape.cues(view.picture, view.scene, listener)
        if mixer := (self._open_mixer() if cues else self._mixer):  # Silence opens no device.
            before = self._speech_queue.current
            cues += self._speech_queue.advance(view.picture, listener, mixer.is_playing)
            if (sentence := self._speech_queue.current) and sentence is not before:
                self._captions.show(sentence.utterance.speech)  # The first bubble may have expired.
            mixer.play(cues, ducked=self._dictation.is_listening)

    def _speak_if_near(self, speech: Speech, listener: AudioListener) -> None:
        if not (self._has_voice and self._has_output):
            return
        position = None
        if not (speech.private or speech.bodiless):
            position = last_position(speech.speaker, self._user.pictures)
            if position is None or np.linalg.norm(position - listener.position) >= SPEECH_RANGE:
                return
        try:
            require_speech()
        except OrisError as error:
            self._disable_voice(error)
        if self._has_voice and self._open_mixer():
            self._speech_queue.add(speech, position)

    async def _speak(self) -> None:
        try:
            await self._speech_queue.synthesise()
        except OrisError as error:
            self._disable_voice(error)

    def _disable_voice(self, error: OrisError) -> None:
        self._has_voice = False
        self._notify(str(error))

    def _clip(self, asset: Asset) -> Clip | None:
        return self._assets.clip(asset).item if self._open_mixer() else None

    def _open_mixer(self) -> Mixer | None:
        """Returns the mixer, which is opened on first use, or None if there is no audio output."""
        if self._mixer is None and self._has_output:
            try:
                self._mixer = Mixer(self._settings.sound.volume)
            except OrisError as error:
                self._has_output = False
                self._notify(str(error))
        return self._mixer


def _listener_of(view: SceneView) -> AudioListener:
    """Returns a listener that faces as the camera does, but stays on the user's body."""
    if view.own_row is None or view.camera.hidden_row is not None:  # No body, or first person.
        return AudioListener(view.camera.eye, view.camera.axes)
    feet = clamp(view.picture.positions[view.own_row])
    return AudioListener(np.add(feet, (0, EYE_HEIGHT, 0)), view.camera.axes)


async def _run_until_disconnected(loop: Callable[[], Awaitable[None]]) -> None:
    with suppress(OrisError):  # The window reports why the connection ended.
        await loop()
