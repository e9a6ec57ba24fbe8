"""Holds the rules on imports that the import-linter contracts in pyproject.toml cannot state."""

import subprocess
import sys

import grimp
import networkx
import pytest

BELOW_THE_APP = ("client", "server", "protocol", "scene", "common", "assets")


@pytest.fixture(scope="module")
def imports():
    """Returns the graph of all imports, with those in functions and those for types only."""
    graph = grimp.build_graph("oris", cache_dir=None)
    return networkx.DiGraph(
        (module, imported)
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
    )


def is_in_app(module):
    return not f"{module}.".startswith(tuple(f"oris.{each}." for each in BELOW_THE_APP))


def test_only_the_app_imports_the_app(imports):
    assert [edge for edge in imports.edges if is_in_app(edge[1]) and not is_in_app(edge[0])] == []


def test_the_only_import_cycle_is_among_the_data_types_of_the_vm(imports):
    """Unlike the contract on siblings, this also sees a cycle through a package's `__init__`."""
    cycles = [each for each in networkx.strongly_connected_components(imports) if len(each) > 1]
    data_types = ("flow", "heap", "watchpoint")
    assert cycles == [{f"oris.server.interp.vm.{name}" for name in data_types}]


def test_a_server_and_a_bot_need_no_gl():
    script = (
        "import sys; sys.modules.update(moderngl=None, glfw=None);"
        "import oris, oris.cli, oris.serving.server; oris.connect;"
        "print(len(oris.World.open('meadow').engine.picture().names))"
    )
    run = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    assert (run.stderr, run.stdout) == ("", "321\n")
