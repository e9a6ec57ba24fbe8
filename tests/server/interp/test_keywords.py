"""The lists that completion and highlighting use agree with the compiler."""

import pytest

from oris.common.keywords import CONTEXTUAL_KEYWORDS, KEYWORDS, TYPE_NAMES
from oris.protocol.errors import CodeError
from oris.server.interp.vm.types import BUILT_IN
from tests.support import world_of


def test_the_type_names_are_the_built_in_types():
    assert set(BUILT_IN) == TYPE_NAMES


def test_only_a_reserved_keyword_is_refused_as_a_name():
    world = world_of("")
    for word in CONTEXTUAL_KEYWORDS:
        world.parse(f"int {word} = 3;")
        assert world.eval(word) == 3
    for word in KEYWORDS:
        with pytest.raises(CodeError):
            world.parse(f"int {word} = 3;")
