"""This module writes an export's `world.xml`: the seed, settings, space, step and scheduler."""

import re
from collections.abc import Container
from contextlib import suppress
from xml.etree import ElementTree

from oris.server.interp.check.program import Variable, full_name
from oris.server.interp.undo import named_types
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.value_printer import format_value
from oris.server.runtime.environment import Environment
from oris.server.scheduler.clock import DEFAULT_STEP
from oris.server.world.edits.dependencies import DefinitionId
from oris.server.world.loading.scheduling import describe_mode, override_mode
from oris.server.world.subsystems import WorldSetup

ADD_ONS = "add-ons.ors"  # No class can have this name.
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # XML forbids these.
_MAX_VALUE_LENGTH = 100_000


def settings_of(
    env: Environment, aside: Container[DefinitionId], pinned: list[Variable]
) -> dict[str, str]:
    """Returns the world's own settings and the present values of the `pinned` globals, by name.

    A global is pinned if its initialiser needs its own value. One that may hold an instance is left
    out, and so is the setting of a variable that is set `aside`.
    """
    program, settings = env.program, {}
    for variable in pinned:
        if named_types(variable.type) <= program.enums.keys():
            value = env.state.globals.get(env.linker.member(variable.member))
            with suppress(Fault):  # The value is too large to be written.
                settings[full_name(variable.key)] = format_value(env.state, value, variable.type)
    for (owner, name), text in program.settings.items():
        subject = program.find_variable(program.owners(owner), name, in_library=False)
        if subject is not None and DefinitionId.of(subject) not in aside:
            settings[full_name((owner, name))] = text
    return {name.replace("::", "."): text for name, text in settings.items()}


def fits_in_xml(text: str) -> bool:
    return len(text) <= _MAX_VALUE_LENGTH and not _NOT_XML.search(text)


def write_world_xml(
    env: Environment, setup: WorldSetup, sources: list[str], settings: dict[str, str]
) -> str:
    """Returns the text of `world.xml`, or "" if the sources alone give the same world."""
    world, plane = ElementTree.Element("world"), env.space.plane
    if setup.seed:
        world.set("seed", str(setup.seed))
    if env.clock.step != DEFAULT_STEP:
        world.set("step", repr(env.clock.step))
    if plane.width:
        size = {"width": repr(plane.width), "height": repr(plane.height)}
        ElementTree.SubElement(world, "space", size, wrap=str(plane.wrap).lower())
    if split := setup.split:
        names = "columns", "rows", "margin"
        ElementTree.SubElement(world, "regions", dict(zip(names, map(repr, split), strict=True)))
    if scheduler := _scheduler(env, setup):
        ElementTree.SubElement(world, "scheduler", scheduler)
    if ADD_ONS in sources:
        ElementTree.SubElement(world, "addons", file=ADD_ONS)
    for name, text in settings.items():
        if fits_in_xml(text):
            ElementTree.SubElement(world, "set", name=name, value=text)
    if not (world.attrib or len(world)):
        return ""
    for source in sources:
        if source != ADD_ONS:
            ElementTree.SubElement(world, "source", file=source)
    ElementTree.indent(world)
    return ElementTree.tostring(world, "unicode") + "\n"


def _scheduler(env: Environment, setup: WorldSetup) -> dict[str, str]:
    mode = override_mode(setup.scheduling, env.scheduler.next_mode)
    attributes = {} if mode.shuffled else {"order": "fixed"}
    name, turn = describe_mode(mode)
    if name == "cooperative":
        return attributes
    return {"mode": name, "slice" if mode.slice else "quantum": repr(turn), **attributes}
