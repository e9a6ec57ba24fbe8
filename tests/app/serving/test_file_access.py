"""A creator who steers the host's code reads no file that the host did not name or allow."""

import io
import time

import pytest
from PIL import Image

from oris import OrisError
from oris.protocol import intents
from oris.protocol.events import HOST, Rejection
from oris.server.library.plugins.registry import Plugins
from oris.server.store import JournalPlayer
from tests.scene.tones import tone, wav
from tests.server.world.harness import ADA


def png():
    Image.new("RGB", (2, 2)).save(file := io.BytesIO(), "png")
    return file.getvalue()


TABLE = "name,grade\nada,9\n"
# Each reader has a call, and a file's suffix and contents.
READERS = {
    "table": ("readTable(name);", "csv", TABLE),
    "model": ("loadShape(name);", "wrl", "#VRML V2.0 utf8\nShape { geometry Box { } }"),
    "texture": ("setTexture(name);", "png", png()),
    "part's texture": ("circle(1).setTexture(name);", "png", png()),
    "sound": ("playSound(name);", "wav", wav(tone(440, 0.05))),
    "silence": ("stopSound(name);", "wav", wav(tone(440, 0.05))),
}
# A world of regions has no `parse`.
PARSERS = {
    "include": (r'parse("include \"" + name + "\";");', "ors", "int secret = 9;"),
    "parsed call": (r'parse("execute { readTable(\"" + name + "\"); }");', "csv", TABLE),
}


def loader(call="readTable(name);", more=""):
    """Its agent is in the last region, and makes the call once whenever it is given a name."""
    return f"""
        class Loader : Object2d {{
          string wanted;
          void new(void) {{ setPosition(vec2(80, 20)); }}
          void main(void) {{
            if (wanted == "") return;
            string name = wanted;
            wanted = "";
            start {{ {call} }}
          }}
        }}
        execute {{ new Loader; }}
        {more}
    """


def steer(harness, name, user=ADA):
    """Gives all that anyone was told of it."""
    harness.heard.clear()
    harness.ask(user, intents.Assign, "Loader.1", "wanted", name)
    harness.step(3)
    rejections = [
        each.message for told in harness.told(HOST, Rejection) for each in told.diagnostics
    ]
    return harness.reasons(HOST) + harness.reasons(ADA) + "".join(rejections)


def has_read(harness, name):
    return name in harness.world.simulation.content.hashes


@pytest.mark.parametrize("reader", READERS)
def test_only_a_name_that_the_host_wrote_is_read(served_folder, reader):
    check_reader(served_folder, *READERS[reader])


@pytest.mark.parametrize("parser", PARSERS)
def test_a_text_for_parse_has_the_same_rule(single_world_folder, parser):
    check_reader(single_world_folder, *PARSERS[parser])


def check_reader(served_folder, call, suffix, contents):
    served_folder.write({f"named.{suffix}": contents, f"hidden.{suffix}": contents})
    harness = served_folder.start(
        loader(call, f'string spare = "named.{suffix}"; // "hidden.{suffix}"')
    )
    assert steer(harness, f"named.{suffix}") == ""
    assert has_read(harness, f"named.{suffix}")
    said = steer(harness, f"hidden.{suffix}")
    assert "only names that its host wrote" in said
    harness.submit(ADA, "int later;")  # After an edit, a repeated error is told again.
    assert said.replace("hidden.", "absent.") == steer(harness, f"absent.{suffix}")
    assert not has_read(harness, f"hidden.{suffix}")


@pytest.mark.parametrize(
    "name",
    [
        "./grades.csv",
        "open/../grades.csv",
        "open\\..\\grades.csv",
        "open-not/grades.csv",
        "../site/grades.csv",
        "@oris/../grades.csv",
        "{}/grades.csv",
        "{}/open/../grades.csv",
        "../outside.csv",
        "open-not",
    ],
)
def test_no_spelling_leads_to_another_file(single_world_folder, name):
    served_folder = single_world_folder
    served_folder.write(dict.fromkeys(["grades.csv", "open/a.csv", "open-not/grades.csv"], TABLE))
    served_folder.write({"../outside.csv": TABLE})
    harness = served_folder.start(loader(), allow_read=(served_folder.path / "open",))
    assert "there is no file" in steer(harness, name.format(served_folder.path))
    assert TABLE.encode() not in harness.world.simulation.content.blobs.values()


@pytest.mark.parametrize(
    ("allowed", "name"),
    [
        ("open", "open/a.csv"),
        ("open", "{}/open/a.csv"),
        ("open/a.csv", "open/a.csv"),
        (".", "open/a.csv"),
        ("..", "open/a.csv"),
        ("../shared", "../shared/a.csv"),
    ],
)
def test_any_file_in_an_allowed_folder_is_read(served_folder, allowed, name):
    served_folder.write({"open/a.csv": TABLE, "../shared/a.csv": TABLE})
    harness = served_folder.start(loader(), allow_read=(served_folder.path / allowed,))
    assert steer(harness, name := name.format(served_folder.path)) == ""
    assert has_read(harness, name)


def test_a_folder_is_allowed_for_one_start(served_folder):
    served_folder.write({"open/a.csv": TABLE})
    served_folder.start(loader(), allow_read=(served_folder.path / "open",))
    assert "there is no file" in steer(served_folder.start(), "open/a.csv")


@pytest.mark.parametrize(
    "write",
    [
        lambda harness: harness.eval('"b.csv".size()'),
        lambda harness: harness.submit(HOST, 'string next(void) { return "b.csv"; }'),
        lambda harness: harness.ask(HOST, intents.Assign, "", "names", '["a.csv", "b.csv"]'),
        lambda harness: harness.submit(HOST, r'string code = "execute { readTable(\"b.csv\"); }";'),
    ],
)
def test_what_the_host_types_counts_and_outlasts_a_kill(served_folder, write):
    served_folder.write({"b.csv": TABLE})
    write(served_folder.start(loader(more="string[] names;")))
    served_folder.kill()
    assert steer(served_folder.start(), "b.csv") == ""


def test_the_hosts_edit_counts_however_much_is_typed_later(single_world_folder, monkeypatch):
    monkeypatch.setattr("oris.server.world.input.read_policy.MAX_TYPED_NAMES", 2)
    single_world_folder.write({"b.csv": TABLE})
    harness = single_world_folder.start(loader())
    harness.submit(HOST, 'string next(void) { return "b.csv"; }')
    for word in ("one", "two", "three"):
        harness.eval(f'"{word}"')
    assert harness.world.simulation.content.metadata.typed == ("two", "three")
    assert steer(harness, "b.csv") == ""


def test_settings_count_as_written(served_folder):
    served_folder.write(dict.fromkeys(["a.csv", "b.csv", "c.csv"], TABLE))
    agents = '<agents class="Card" count="1"><set name="file" value="a.csv"/></agents>'
    served_folder.describe(agents + '<set name="one" value="b.csv"/>')
    text = loader(more="class Card { string file; } string one; string two;")
    served_folder.start(text, settings={"two": "c.csv"})
    harness = served_folder.start()
    assert [steer(harness, name) for name in ("a.csv", "b.csv", "c.csv")] == ["", "", ""]


def test_a_creators_own_strings_never_count(single_world_folder):
    served_folder = single_world_folder
    served_folder.write({"b.csv": TABLE})
    harness = served_folder.start(loader("parse(name);"))
    harness.submit(ADA, 'string mine(void) { return "b.csv"; }')
    steer(harness, 'string smuggled(void) { return "b.csv"; }')
    harness.submit(HOST, "int later;")
    assert "there is no file" in steer(harness, "execute { readTable(smuggled()); }")
    with pytest.raises(OrisError, match="there is no file"):
        harness.eval("readTable(mine()).size()")


def test_an_upload_never_becomes_a_source_of_the_hosts(single_world_folder):
    single_world_folder.write({"b.csv": TABLE})
    harness = single_world_folder.start(loader(PARSERS["include"][0]))
    files = ("m.obj", b"mtllib a.mtl"), ("a.mtl", b'Table taken = readTable("b.csv");')
    model = harness.ask(ADA, intents.Uploaded, files, True).value
    assert "was uploaded" in steer(harness, model.replace("m.obj", "a.mtl"))
    assert not has_read(harness, "b.csv")


def test_names_are_free_while_the_world_loads(served_folder):
    served_folder.write({"part1.csv": TABLE})
    harness = served_folder.start('int rows = readTable("part" + 1 + ".csv").size();')
    assert harness.eval('rows + readTable("part" + 1 + ".csv").size()', ADA) == 2


def test_a_named_file_brings_in_those_that_it_names(single_world_folder):
    served_folder = single_world_folder
    served_folder.write(
        {"a.ors": 'include "b.ors";', "b.ors": 'int rows = readTable("c.csv").size();'}
    )
    served_folder.write({"c.csv": TABLE})
    harness = served_folder.start(loader(PARSERS["include"][0], 'string spare = "a.ors";'))
    assert steer(harness, "a.ors") == ""
    assert harness.eval("Loader.1.wanted + rows") == "1"


def bridged(served_folder, call, allow, more=""):
    """Gives a function that steers the call, and gives its result or else its error."""
    harness = served_folder.start(
        'include "files.ors"; string got; int flow;' + loader(f"flow = getFlow(); {call}", more),
        allow=allow,
    )

    def outcome(name):
        harness.submit(
            ADA, 'execute { got = ""; }'
        )  # After an edit, a repeated error is told again.
        said, deadline = steer(harness, name), time.monotonic() + 60
        while harness.eval("isFlowAlive(flow)"):
            assert time.monotonic() < deadline
            harness.step()
        return harness.eval("got") or said or harness.reasons(HOST)

    return outcome


@pytest.mark.parametrize("call", ["got = readFile(name);", "got = readLines(name)[0];"])
def test_the_bridge_to_files_reads_what_was_written_or_is_in_a_named_folder(
    single_world_folder, call
):
    served_folder = single_world_folder
    served_folder.write({"news.txt": "news", "grades.txt": "grades", "open/a.txt": "a"})
    (served_folder.path / "open/link").symlink_to("../grades.txt")
    read = bridged(
        served_folder,
        call,
        ("files", f"files={served_folder.path / 'open'}"),
        'string n = "news.txt";',
    )
    assert [read("news.txt"), read("open/a.txt")] == ["news", "a"]
    for name in (
        "grades.txt",
        "open/../grades.txt",
        "open/link",
        f"{served_folder.path}/grades.txt",
    ):
        assert "only names that its host wrote" in read(name)
    assert read("absent.txt").replace("absent", "grades") == read("./grades.txt").replace("./", "")


@pytest.mark.parametrize("writer", ["writeFile", "appendFile", "deleteFile"])
def test_the_name_of_an_output_does_not_count(single_world_folder, writer):
    single_world_folder.write({"marks.csv": TABLE, "diary.csv": TABLE})
    text = f"""void keep(void) {{
        {writer}("marks.csv"); {writer}("diary.csv"); readFile("diary.csv");
    }}"""
    read = bridged(single_world_folder, "got = readFile(name);", ("files",), text)
    assert "only names that its host wrote" in read("marks.csv")
    assert read("diary.csv") == TABLE


@pytest.mark.parametrize("writer", ["writeFile", "appendFile", "deleteFile"])
def test_no_code_changes_a_source_of_the_served_world(single_world_folder, writer):
    served_folder = single_world_folder
    served_folder.write({"more.ors": "int more;", "log1.txt": ""})
    call = f'{writer}(name); got = "done";'
    write = bridged(served_folder, call, (f"files={served_folder.path}",), 'include "more.ors";')
    for name in ("model.ors", "./more.ors", "world.xml"):
        assert "one of the served world's sources" in write(name)
        assert (served_folder.path / name).read_text()
    assert write("log1.txt") == "done"


def test_a_replay_refuses_what_the_server_refused(single_world_folder):
    single_world_folder.write({"a.csv": TABLE, "b.csv": TABLE})
    harness = single_world_folder.start(loader("rows += readTable(name).size();", "int rows;"))
    steer(harness, "a.csv")
    steer(harness, "b.csv", HOST)
    assert harness.eval("rows") == 1
    player = JournalPlayer.at_end(single_world_folder.state, Plugins())
    assert player.world.digest() == harness.world.simulation.digest()
