"""The client's checks for `oris doctor`, run in this process."""

import pytest

from oris.client import doctor


@pytest.mark.immersion
def test_the_speech_check_says_which_models_are_ready(tmp_path, monkeypatch):
    def check(settings):
        (tmp_path / "devices.toml").write_text(f"[speech]\n{settings}")
        return doctor.check_speech()

    monkeypatch.setenv("ORIS_DEVICES", str(tmp_path / "devices.toml"))
    monkeypatch.setenv("ORIS_CACHE", str(tmp_path))
    (voice := tmp_path / "own.onnx").touch()
    assert check(f"voice = '{voice}'") == (
        f"voice {voice}, ready; recogniser openai/whisper-base, to be downloaded on first use"
    )
    assert check("voice = ''\nrecogniser = ''") == (
        "no voice, by your settings; no recogniser, by your settings"
    )
