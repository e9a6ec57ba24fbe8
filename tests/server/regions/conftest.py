from functools import partial

import pytest

from tests.server.regions.worlds import opened


@pytest.fixture
def split(tmp_path):
    return partial(opened, tmp_path)
