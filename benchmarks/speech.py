"""How many spoken commands each recogniser gets exactly, and at what cost.

Three synthetic voices say ten commands, with white noise 10 dB below them. No person speaks, so
this ranks the models, and does not tell how well they will hear anyone.
It downloads 0.7 GB. Other recognisers may be named as arguments.
"""

import re
import sys
import time

import numpy as np

from oris.client.sound.microphone import SAMPLE_RATE
from oris.client.speech.recogniser import Recogniser
from oris.client.speech.voice import Voice

VOICES = "en_US-john-medium", "en_US-ljspeech-medium", "en_GB-cori-high"
RECOGNISERS = "openai/whisper-tiny", "openai/whisper-base"
COMMANDS = (
    *("Come here.", "Go left.", "Stop.", "Ring the bell.", "Open the red valve."),
    *("Follow me to the tower.", "Pick up the blue box.", "Turn off the lamps."),
    *("Bring the hose to the second floor.", "Wait by the fountain."),
)


def takes_of(name):
    """Yields each command, and its samples in that voice, resampled and with noise added."""
    voice = Voice(name, lambda _: None)
    for command in COMMANDS:
        (sentence,) = voice(command)
        said = np.frombuffer(sentence.samples, np.int16)
        said = np.interp(
            np.arange(0, len(said), sentence.rate / SAMPLE_RATE), np.arange(len(said)), said
        )
        take = np.pad(said, SAMPLE_RATE // 4)  # A quarter of a second of silence is on each side.
        take += np.random.default_rng(0).normal(0, said.std() / 10**0.5, len(take))
        yield command, take.clip(-32767, 32767).astype(np.int16).tobytes()


def words(text):
    return re.findall(r"[a-z]+", text.lower())


if __name__ == "__main__":
    takes = {name: list(takes_of(name)) for name in VOICES}
    print("recogniser", *VOICES, "processor seconds a command", sep=" | ")
    for name in sys.argv[1:] or RECOGNISERS:
        recognise, began = Recogniser(name, "en", lambda _: None), time.process_time()
        right = [
            sum(words(next(recognise(take)).text) == words(command) for command, take in each)
            for each in takes.values()
        ]
        cost = (time.process_time() - began) / len(VOICES) / len(COMMANDS)
        print(name, *right, f"{cost:.1f}", sep=" | ", flush=True)
