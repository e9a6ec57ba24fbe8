import pytest

from tests.app.bridges.harness import BridgedWorld


@pytest.fixture
def bridged(tmp_path, monkeypatch):
    """Makes worlds in an empty folder, which include and are allowed those bridges."""
    monkeypatch.chdir(tmp_path)
    made = []

    def make(*allowed, include=None):
        made.append(BridgedWorld(*allowed, include=include))
        return made[-1]

    yield make
    for each in made:
        each.world.close()
