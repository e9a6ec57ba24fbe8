"""What a world and its library have, as plain data to compare from one version to the next."""

import oris
from oris.bridges import BUNDLED_LIBRARIES
from oris.protocol import queries


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


def listed(world, query):
    items = []
    while (
        len(items) < (page := world.engine.answer_query("host", query(0, start=len(items)))).total
    ):
        items += page.items
    return items


def describe(world):
    """A fact for each attribute, position and flow, by its name."""
    facts = {}
    for name in (each.name for each in listed(world, queries.ListInstances)):
        seen = world.engine.answer_query("host", queries.Inspect(0, name))
        facts[name] = str(seen.position)
        facts |= {f"{name}.{each.name}": each.text for each in seen.attributes}
    for flow in listed(world, queries.ListFlows):
        facts[f"flow {flow.number}"] = f"{flow.owner} {flow.state} in {flow.function}"
    return facts


def library_definitions():
    """Gives the owner, the name and the types of all that stored code can use of the library.

    A function has its result's type and then its parameters', and how many have no default.
    """
    world = oris.World()
    world.parse("".join(f'include "{name}.ors";' for name in BUNDLED_LIBRARIES))
    program = world.engine.systems.env.program
    found = [[key, "", [], 0] for key in program.classes]
    for table in program.variables.values():
        found += [[*each.key, [each.type.name], 0] for each in table.values()]
    for each in (function for table in program.functions.values() for function in table.values()):
        types = [type.name for type in (each.signature.result, *each.signature.parameters)]
        found.append([each.owner, each.name.rstrip("'"), types, each.defaults.count(None)])
    return found
