import pytest

from oris.client.render.gl.context import gl_context
from tests.client.render.harness import RenderHarness


@pytest.fixture(scope="module")
def harness():
    with gl_context(headless=True) as context:
        yield RenderHarness(context)
