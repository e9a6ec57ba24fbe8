"""This module finds the library classes whose instances the natives of shapes and rays return."""

from typing import Final

from oris.server.interp.vm.heap import Layout
from oris.server.kernel.directives import host, inline
from oris.server.kernel.records import Singleton
from oris.server.runtime.environment import Environment

_HIT_ATTRIBUTES: Final = "object", "distance", "point", "normal", "point2d", "normal2d"


class ResultClasses(Singleton, slot=39):
    """The result classes are looked up once, since a library class lasts as long as its world."""

    shape_part: Layout
    hit: Layout
    hit_members: tuple[int, int, int, int, int, int]  # The numbers of `_HIT_ATTRIBUTES`.
    is_known: bool


@inline
def result_classes(env: Environment) -> ResultClasses:
    if not env.singleton(ResultClasses).is_known:
        _look_up(env)
    return env.singleton(ResultClasses)


@host
def _look_up(env: Environment) -> None:
    found, classes = ResultClasses(env.memory), env.state.classes
    found.shape_part, found.hit, found.is_known = classes["@ShapePart"], classes["@Hit"], True
    variables = env.program.variables["@Hit"].values()
    # A program may have added attributes of its own.
    members = (each.member for each in variables if each.node.span.source.library)
    numbers = {member[0]: env.linker.member(member).number for member in members}
    found.hit_members = tuple(numbers.get(name, -1) for name in _HIT_ATTRIBUTES)  # type: ignore[assignment]
