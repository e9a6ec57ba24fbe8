"""Fixtures that the tests of several areas use."""

import os

import pytest

from oris.engine_code import announce_first_run
from oris.server.kernel.cache import code_folder
from oris.serving import file_watcher
from tests.app.serving.harness import ServedFolder
from tests.app.serving.processes import ServerProcess


def pytest_configure():
    """Has all tests share the user's compiled code, whatever home or cache they give a process."""
    os.environ["ORIS_CODE_CACHE"] = str(code_folder())
    announce_first_run(needs_all=True)  # Otherwise one test would find the notice on its stderr.


@pytest.fixture
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """Keeps the assets that clients download out of the user's own cache."""
    monkeypatch.setenv("ORIS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def serve(tmp_path, cache_folder):
    """Starts `oris serve` on a text, or any command that serves from that state folder."""
    started = []

    def start(text=None, *arguments, state=tmp_path / "state"):
        if text is not None:
            (tmp_path / "world.ors").write_text(text, encoding="utf-8")
            arguments = "serve", tmp_path / "world.ors", "--state", state, *arguments
        started.append(ServerProcess(state, *arguments))
        return started[-1].start()

    yield start
    for served in started:
        served.kill()
        assert "Traceback" not in served.said


def _served_folder(tmp_path, monkeypatch, regions):
    monkeypatch.setattr(file_watcher, "_POLL_SECONDS", 0)
    served_folder = ServedFolder(tmp_path / "site", regions)
    with served_folder.state.locked():
        yield served_folder
        served_folder.stop()


@pytest.fixture
def single_world_folder(tmp_path, monkeypatch):
    yield from _served_folder(tmp_path, monkeypatch, "")


@pytest.fixture(params=["", '<regions columns="2" margin="5"/>'], ids=["single", "regions"])
def served_folder(request, tmp_path, monkeypatch):
    """A test that uses it runs with a single world, and with a world of regions."""
    yield from _served_folder(tmp_path, monkeypatch, request.param)
