"""This module implements push-to-talk. Speech is recognised locally, and only its text is sent."""

import asyncio
from collections.abc import Callable

from oris.client import User
from oris.client.sound.microphone import record
from oris.client.speech.messages import Transcript
from oris.client.speech.model import SpeechModel, require_speech
from oris.common.control_chars import printable
from oris.common.errors import OrisError
from oris.protocol.limits import MAX_SPEECH_LENGTH

_MAX_QUEUED = 4  # This many recordings may wait while the recogniser loads or works.


class Dictation:
    """Dictation records while the talk key is held, and then says the transcript."""

    def __init__(self, user: User, recogniser: SpeechModel, notify: Callable[[str], None]) -> None:
        self.is_listening = False  # This is true while the microphone is open.
        self.is_recognising = False
        self._user = user
        self._recogniser = recogniser
        self._notify = notify
        self._key_held = False
        self._key_pressed = asyncio.Event()
        self._microphone_opened = asyncio.Event()
        self._recordings: asyncio.Queue[bytes] = asyncio.Queue(_MAX_QUEUED)

    def set_key_held(self, held: bool) -> None:
        if held and not self._key_held:
            self._key_pressed.set()
        self._key_held = held

    async def listen(self) -> None:
        """Queues a recording for each press of the key, until cancelled."""
        while True:
            await self._key_pressed.wait()
            self._key_pressed.clear()
            try:
                require_speech()
                if recording := await record(lambda: self._key_held, self._on_open):
                    self._recordings.put_nowait(recording)
            except asyncio.QueueFull:
                self._notify("The recogniser is still busy, so that was not heard.")
            except OrisError as error:
                self._notify(str(error))
            finally:
                self.is_listening = False

    async def recognise(self) -> None:
        """Transcribes the queued recordings, until cancelled.

        The model loads while the user first speaks.
        """
        while True:
            await self._microphone_opened.wait()
            try:
                await self._recogniser.load()
                await self._transcribe_and_say(await self._recordings.get())
            except OrisError as error:
                self._notify(str(error))
                self._microphone_opened.clear()
                while not self._recordings.empty():
                    self._recordings.get_nowait()

    def _on_open(self) -> None:
        self.is_listening = True
        self._microphone_opened.set()

    async def _transcribe_and_say(self, recording: bytes) -> None:
        self.is_recognising = True
        try:
            replies = [reply async for reply in self._recogniser.run(recording)]
        finally:
            self.is_recognising = False
        if text := " ".join(each.text for each in replies if isinstance(each, Transcript)):
            await self._user.say(printable(text)[:MAX_SPEECH_LENGTH])
        else:
            self._notify("No words were heard.")
