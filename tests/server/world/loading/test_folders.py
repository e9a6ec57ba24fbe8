"""A world's includes are found, and it reads only inside its own folder."""

import pytest

import oris
from tests.server.world.folders import opened, refusal, write

BOX = "#VRML V2.0 utf8\nShape { geometry Box { } }"


def test_a_file_is_read_once_and_beside_the_one_that_includes_it(tmp_path):
    files = {
        "main.ors": 'include "lib/a.ors"; include "./lib/../b.ors"; execute { println("main"); }',
        "lib/a.ors": 'include "b.ors"; include "../b.ors"; include "../main.ors";',
        "lib/b.ors": 'execute { println("lib/b"); }',
        "b.ors": 'execute { println("b"); }',
    }
    world = opened(write(tmp_path, files) / "main.ors", tmp_path / "b.ors")
    world.parse('include "lib/b.ors";')
    assert world.report.lines == ["lib/b", "b", "main"]


def test_a_mistake_in_an_included_file_is_placed_there(tmp_path):
    files = {"main.ors": 'include "é/a.ors";', "é/a.ors": "\ufeff// é\r\nint x = y;\r\n"}
    diagnostic = refusal(write(tmp_path, files) / "main.ors")
    assert diagnostic.source == str(tmp_path / "é" / "a.ors")
    assert (diagnostic.line, diagnostic.column) == (2, 9)


@pytest.fixture
def home(tmp_path):
    """A world's folder, with links to the private one beside it."""
    write(tmp_path / "home-private", {"secret.ors": "int secret = 7;", "box.wrl": BOX})
    (tmp_path / "home").mkdir()
    (tmp_path / "home/door").symlink_to(tmp_path / "home-private")
    (tmp_path / "home/alias.ors").symlink_to(tmp_path / "home-private/secret.ors")
    return tmp_path / "home"


@pytest.mark.parametrize(
    "path",
    [
        "../home-private/secret.ors",
        "..\\\\home-private\\\\secret.ors",
        "{home}-private/secret.ors",
        "door/secret.ors",
        "alias.ors",
        "@oris/../../home-private/secret.ors",
    ],
)
def test_an_include_stays_inside_the_folder_until_the_command_line_allows_more(home, path):
    main = write(home, {"main.ors": f'\ninclude "{path.format(home=home)}";'}) / "main.ors"
    diagnostic = refusal(main)
    assert ("outside the world's folder" in diagnostic.message, diagnostic.line) == (True, 2)
    assert opened(main, allow_read=[f"{home}-private"]).eval("secret") == 7


def test_the_refusal_does_not_tell_whether_the_file_exists(home):
    main = write(home, {"main.ors": 'include "../home-private/none.ors";'}) / "main.ors"
    assert "outside the world's folder" in refusal(main).message


@pytest.mark.parametrize("call", ["loadShape", "setTexture"])
def test_a_running_world_reads_nothing_outside(home, call):
    world = opened(write(home, {"main.ors": "Object3d o = new Object3d;"}) / "main.ors")
    with pytest.raises(oris.RunError, match="outside the world's folder"):
        world.eval(f'o.{call}("door/box.wrl")')


@pytest.mark.parametrize(
    "url",
    ["../home-private/box.wrl", "door/box.wrl", "@oris/" + "../" * 12 + "{home}-private/box.wrl"],
)
def test_a_model_brings_in_nothing_from_outside(home, url):
    files = {
        "world.xml": '<world><scene file="a.wrl"/></world>',
        "a.wrl": f'{BOX} Inline {{ url "{url.format(home=home)}" }}',
    }
    content = opened(write(home, files)).engine.systems.content
    assert list(content.hashes) == ["a.wrl"]


def test_a_model_is_found_beside_the_code_that_names_it(tmp_path):
    files = {
        "main.ors": 'include "barn/barn.ors"; Barn barn = new Barn;',
        "barn/barn.ors": 'class Barn : Object3d { void new() { loadShape("barn.wrl"); } }',
        "barn/barn.wrl": BOX,
    }
    assert opened(write(tmp_path, files) / "main.ors").eval("barn.contains(vec3(0.9, 0, 0))")


@pytest.mark.parametrize(
    ("name", "message"),
    [("none.ors", "there is no file"), ("sub", "it is not a file"), ("loop.ors", "cannot read")],
)
def test_an_include_that_cannot_be_read_says_why(tmp_path, name, message):
    write(tmp_path, {"main.ors": f'include "{name}";', "sub/a.ors": ""})
    (tmp_path / "loop.ors").symlink_to("loop.ors")
    assert message in refusal(tmp_path / "main.ors").message
