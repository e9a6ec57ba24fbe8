import pytest

from tests.client.ui.driver import xvfb


@pytest.fixture(scope="session")
def x_server():
    with xvfb() as name:
        yield name


@pytest.fixture(autouse=True)
def own_folders(monkeypatch, tmp_path):
    monkeypatch.setenv("ORIS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ORIS_WORKBENCH", str(tmp_path / "workbench"))


@pytest.fixture
def display(x_server, monkeypatch):
    monkeypatch.setenv("DISPLAY", x_server)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
