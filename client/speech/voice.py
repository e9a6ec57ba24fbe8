"""This module turns text into speech with Piper. It runs in a worker process."""

import re
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from piper import PiperVoice, SynthesisConfig

from oris.client.speech.hub import ProgressCallback, fetch_model_file
from oris.client.speech.messages import LoadProgress, SynthesisedAudio
from oris.common.errors import OrisError

_VOICE_REPOSITORY = "rhasspy/piper-voices"
_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<speaker>\w+)-(?P<quality>\w+)")
# With Piper's random variation off, the audio is clearer, and the same for every user.
_SYNTHESIS_CONFIG = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, volume=0.8)


def _file_on_hub(name: str) -> str | None:
    """Returns the repository's path for a name such as en_US-john-medium, or else None."""
    match = _NAME.fullmatch(name)
    return match and match.expand(r"\g<language>/\g<locale>/\g<speaker>/\g<quality>/\g<0>.onnx")


def is_downloaded(name: str) -> bool:
    if file := _file_on_hub(name):
        return isinstance(try_to_load_from_cache(_VOICE_REPOSITORY, file), str)
    return _local_file(name).is_file()


def _local_file(name: str) -> Path:
    if not (path := Path(name).expanduser()).is_file():
        raise OrisError(f"{name!r} is neither a voice, as en_US-john-medium is, nor a file")
    return path


class Voice:
    """A voice synthesises text, one sentence at a time.

    `name` is one of Piper's voices, or the path of an .onnx file.
    """

    def __init__(self, name: str, report: ProgressCallback) -> None:
        if file := _file_on_hub(name):
            title = f"the voice {name}"
            settings = fetch_model_file(_VOICE_REPOSITORY, f"{file}.json", title, report)
            model = fetch_model_file(_VOICE_REPOSITORY, file, title, report)
        else:
            model = _local_file(name)
            settings = model.with_name(f"{model.name}.json")
        report(LoadProgress("Loading the voice"))
        self._piper = PiperVoice.load(model, settings, download_dir=model.parent)

    def __call__(self, text: str) -> Iterator[SynthesisedAudio]:
        # Piper would take what is in double brackets for phonemes.
        for sentence in self._piper.synthesize(re.sub(r"[\[\]\0]", " ", text), _SYNTHESIS_CONFIG):
            yield SynthesisedAudio(sentence.audio_int16_bytes, sentence.sample_rate)
