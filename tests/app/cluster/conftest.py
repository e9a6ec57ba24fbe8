import sys
import tempfile
from contextlib import closing

import pytest

from tests.app.cluster.nodes import Cluster


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with (
        tempfile.TemporaryDirectory(prefix="", dir="/tmp") as scratch,
        closing(Cluster(tmp_path_factory.mktemp("cluster"), scratch)) as cluster,
    ):
        cluster.open()
        yield cluster


@pytest.fixture
def cluster(shared_cluster, monkeypatch):
    """The test stands in a folder that the nodes cannot see."""
    shared_cluster.ensure_second_node()
    monkeypatch.chdir(tempfile.mkdtemp(dir=shared_cluster.callers))
    yield shared_cluster
    assert shared_cluster.attempts_to_leave() == 0
    assert "ray" not in sys.modules
