import pytest

from tests.server.world.inspection.harness import SHEEP_PROGRAM, InspectionHarness


@pytest.fixture
def sheep_world():
    return InspectionHarness(SHEEP_PROGRAM)
