"""This module turns speech into text with Whisper. It runs in a worker process."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np
from faster_whisper import WhisperModel
from filelock import FileLock

from oris.client.speech.hub import ProgressCallback, fetch_model_file
from oris.client.speech.messages import LoadProgress, Transcript
from oris.client.speech.whisper_converter import convert
from oris.common.cache_folder import cache_folder
from oris.common.errors import OrisError


class Recogniser:
    """A recogniser transcribes 16-bit mono recordings.

    `name` is a Whisper checkpoint on the hub, or a folder in CTranslate2's format.
    """

    def __init__(self, name: str, language: str, report: ProgressCallback) -> None:
        if not is_downloaded(name):
            _download(name, report)
        report(LoadProgress("Loading the recogniser"))
        self._whisper = WhisperModel(str(_folder(name)), device="cpu", compute_type="int8")
        self._language = language
        if language not in self._whisper.supported_languages:
            raise OrisError(f"{name} knows no language {language!r}: give a code such as en or fr")

    def __call__(self, samples: bytes) -> Iterator[Transcript]:
        # Whisper invents words for silence, so voice activity detection filters its input.
        segments, _ = self._whisper.transcribe(
            np.frombuffer(samples, np.int16) / np.float32(1 << 15),  # Scaled to between -1 and 1.
            language=self._language,
            temperature=0.0,
            without_timestamps=True,
            vad_filter=True,
        )
        yield Transcript(" ".join("".join(each.text for each in segments).split()))


def _folder(name: str) -> Path:
    """Returns `name` if it is a converted model's folder, or else its place in the cache."""
    if ((given := Path(name).expanduser()) / "model.bin").is_file():
        return given
    return cache_folder() / "recognisers" / quote(name, safe="").replace(".", "%2E")


def is_downloaded(name: str) -> bool:
    return _folder(name).is_dir()


def _download(name: str, report: ProgressCallback) -> None:
    """Downloads a checkpoint and converts it into the cache."""

    def fetch(file_name: str) -> Path:
        path = fetch_model_file(name, file_name, f"the recogniser {name}", report)
        report(LoadProgress("Preparing the recogniser"))
        return path

    folder = _folder(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):  # Two windows may convert the same model at once.
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                (draft := Path(scratch) / "draft").mkdir()
                convert(fetch, draft)
                draft.rename(folder)
