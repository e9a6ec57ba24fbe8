"""A server takes up changed tables, models, images and sounds, and refuses broken ones."""

import hashlib
import io
import shutil

import numpy as np
import openpyxl
import pytest
from PIL import Image

from oris.protocol.events import HOST
from oris.server.library.data import TableData
from oris.server.library.plugins.registry import Plugins
from oris.server.runtime.file_metadata import FileMetadata
from oris.server.runtime.native_state import state_of
from oris.server.store import JournalPlayer
from oris.serving import file_watcher
from tests.scene.tones import tone, wav
from tests.server.world.harness import ADA

DOSES = """
Table held = readTable("d.csv");
int first = dose();
int dose(void) { return readTable("d.csv").getInt(0, "dose"); }
class Nurse : Object2d { int given; void main(void) { given = dose(); } }
execute { new Nurse.setPosition(vec2(80, 20)); }
"""


def doses(amount):
    return f"drug,dose\na,{amount}\n"


def image(seed, format="png"):
    pixels = np.random.default_rng(seed).integers(0, 256, (32, 32, 3), np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), format)
    return file.getvalue()


def sound(seed):
    return wav(tone(440 + seed, 0.2))


def vrml(text):
    return f"#VRML V2.0 utf8\n{text}\n".encode()


def box(size, texture=""):
    looks = texture and f'appearance Appearance {{ texture ImageTexture {{ url "{texture}" }} }}'
    return vrml(f"Shape {{ {looks} geometry Box {{ size {size} {size} {size} }} }}")


def obj(size):
    corners = f"v 0 0 0\nv {size} 0 0\nv 0 {size} 0\nv 0 0 {size}\n"
    return f"{corners}f 1 2 3\nf 1 2 4\nf 1 3 4\nf 2 3 4\n".encode()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, dose in sheets.items():
        sheet = book.create_sheet(name)
        sheet.append(["drug", "dose"])
        sheet.append(["a", dose])
    book.save(file := io.BytesIO())
    return file.getvalue()


def props(calls):
    """It puts one in each region."""
    return f"""
        class Prop : Object3d {{ void new(float x) {{ setPosition(vec3(x, 0, -20)); {calls} }} }}
        execute {{ new Prop(20); new Prop(52); }}
    """


def shown(harness, name):
    """Gives the versions of a file that bodies use, as a client would fetch them."""
    assets = [
        asset
        for shape in harness.world.picture().shapes.values()
        for asset in (
            shape.texture,
            *(each for part in shape.parts for each in (part.model, part.texture)),
            *(each.clip for each in shape.sounds),
        )
        if asset
    ]
    hashes = {digest for asset in assets for each, digest in asset.files if each == name}
    return [harness.world.asset_bytes(digest) for digest in hashes]


def all_doses(harness):
    harness.step()
    return harness.eval('[first, dose(), held.getInt(0, "dose")]'), harness.eval("Nurse.1.given")


async def test_a_saved_table_is_taken_up_and_no_initialiser_runs_again(served_folder):
    served_folder.write({"d.csv": doses(1)})
    harness = served_folder.start(DOSES)
    await served_folder.watch(("d.csv", doses(2)))
    assert all_doses(harness) == ([1, 2, 2], 2)
    assert harness.reasons(HOST) == "the world now has the latest version of d.csv"
    served_folder.write({"d.csv": doses(99)})
    assert all_doses(served_folder.start()) == ([1, 99, 99], 99)
    served_folder.kill()
    (served_folder.path / "d.csv").unlink()
    assert all_doses(served_folder.start()) == ([1, 99, 99], 99)


async def test_many_files_are_looked_at_in_turns(single_world_folder, monkeypatch):
    served_folder, counts, stamps = single_world_folder, [], file_watcher._stamps
    served_folder.write({f"{number}.csv": doses(1) for number in range(30)})
    text = 'execute { for (int n = 0; n < 30; n++) readTable(n + ".csv"); }'
    served_folder.start(text)
    harness = served_folder.start()
    monkeypatch.setattr(file_watcher, "_FILES_PER_POLL", 4)
    monkeypatch.setattr(
        file_watcher,
        "_stamps",
        lambda external, paths: counts.append(len(paths)) or stamps(external, paths),
    )
    await served_folder.watch(("29.csv", doses(2)), ("unread.csv", ""))
    assert harness.eval('readTable("29.csv").getInt(0, "dose")') == 2
    assert max(counts) <= 5
    # New code finds the table that was saved with it, though that has not had its turn.
    more = 'int dose = readTable("28.csv").getInt(0, "dose");'
    served_folder.write({"28.csv": doses(3), "model.ors": text + more})
    await served_folder.watch()
    assert harness.eval("dose") == 3


def test_new_code_finds_the_table_that_was_saved_with_it(served_folder):
    served_folder.write({"d.csv": doses(1)})
    served_folder.start(DOSES)
    served_folder.write({"d.csv": "drug,dose,days\na,1,14\n"})
    harness = served_folder.start(DOSES + 'int days = readTable("d.csv").getInt(0, "days");')
    assert harness.eval("days") == 14


@pytest.mark.parametrize(
    "broken",
    ["", "drug,do", "drug,dose\nb", "drug,dose\na,1", 'drug,dose\n"a,2\n', "1,2\n3,4\n", b"\xff\n"],
)
async def test_a_broken_table_is_refused_until_it_is_mended(served_folder, broken):
    served_folder.write({"d.csv": doses(10), "other.csv": doses(1)})
    harness = served_folder.start(DOSES + 'Table other = readTable("other.csv");')
    await served_folder.watch(("d.csv", broken), ("other.csv", doses(2)))
    assert harness.reasons(HOST).count("d.csv is refused") == 1
    assert harness.eval('other.getInt(0, "dose")') == 2
    assert all_doses(harness := served_folder.start()) == ([10, 10, 10], 10)
    await served_folder.watch(("d.csv", "drug,dose\na,3"))
    assert all_doses(harness) == ([10, 3, 3], 3)


async def test_each_table_is_read_again_as_it_was_read(served_folder):
    served_folder.write({"t.xlsx": workbook(left=1, right=1, spare=1), "n.csv": "1,2\n3,4\n"})
    harness = served_folder.start("""
        Table left = readTable("t.xlsx", "left"); Table right = readTable("t.xlsx", "right");
        Table bare = readTable("n.csv", false);
    """)
    asked = '[left.getInt(0, "dose"), right.getInt(0, "dose"), bare.getInt(0, "1")]'
    await served_folder.watch(("t.xlsx", workbook(left=2, right=3)), ("n.csv", "5,6\n"))
    assert harness.eval(asked) == [2, 3, 5]
    await served_folder.watch(("t.xlsx", workbook(left=4)))
    assert harness.eval(asked) == [2, 3, 5]
    assert "it has no sheet 'right'" in harness.reasons(HOST)


async def test_a_table_whose_origin_was_not_stored_is_checked_and_taken_up(single_world_folder):
    single_world_folder.write({"d.csv": doses(1)})
    harness = single_world_folder.start(DOSES)
    harness.world.simulation.content.metadata = FileMetadata()
    state_of(harness.world.simulation.env.state.find("Table.1"), TableData).path = ""
    single_world_folder.write({"d.csv": '"'})
    single_world_folder.hosted.watcher.apply_changes()
    await single_world_folder.watch(("d.csv", doses(2)))
    assert "d.csv is refused" in harness.reasons(HOST)
    assert all_doses(harness) == ([1, 2, 2], 2)


# Each case has the calls that use a file, its name, what makes its versions, and other files.
USES = {
    "model": ('loadShape("m.wrl");', "m.wrl", box, {}),
    "mesh": ('loadShape("m.obj");', "m.obj", obj, {}),
    "texture": ('box(1, 1, 1); setTexture("t.png");', "t.png", image, {}),
    "part's texture": (
        'box(1, 1, 1).setTexture("t.jpg");',
        "t.jpg",
        lambda n: image(n, "jpeg"),
        {},
    ),
    "sound": ('loopSound("s.wav");', "s.wav", sound, {}),
    "model's texture": ('loadShape("m.wrl");', "t.png", image, {"m.wrl": box(1, "t.png")}),
    "model's part": (
        'loadShape("m.wrl");',
        "p.wrl",
        box,
        {"m.wrl": vrml('Inline { url "p.wrl" }')},
    ),
    "model's sound": (
        'loadShape("m.wrl");',
        "s.wav",
        sound,
        {"m.wrl": box(1) + b'Sound { source AudioClip { url "s.wav" loop TRUE } }'},
    ),
}


@pytest.mark.parametrize("use", USES)
async def test_bodies_show_the_new_file_and_never_a_broken_one(served_folder, use):
    calls, name, version, others = USES[use]
    served_folder.write({name: version(1), **others})
    harness = served_folder.start(props(calls))
    for broken in (version(2)[: len(version(2)) // 2], version(1)[:-11], version(2)[:16], b"junk"):
        harness.heard.clear()
        await served_folder.watch((name, broken))
        assert f"{name} is refused" in harness.reasons(HOST)
        assert shown(harness, name) == [version(1)]
    await served_folder.watch((name, version(2)))
    assert shown(harness, name) == [version(2)]
    assert hashlib.sha256(version(1)).hexdigest() not in harness.world.simulation.content.blobs
    served_folder.write({name: version(3)})
    harness = served_folder.start()
    harness.submit(ADA, "execute { new Prop(70); }")
    assert shown(harness, name) == [version(3)]


async def test_a_file_that_a_model_lacks_is_taken_up_when_it_comes(served_folder):
    served_folder.write({"m.wrl": box(1, "a.png")})
    harness = served_folder.start(props('loadShape("m.wrl");'))
    await served_folder.watch(("a.png", image(1)))
    assert shown(harness, "a.png") == [image(1)]
    await served_folder.watch(("b.png", image(2)), ("m.wrl", box(1, "b.png")))
    assert (shown(harness, "a.png"), shown(harness, "b.png")) == ([], [image(2)])
    await served_folder.watch(("m.wrl", box(1, "c.png")))
    served_folder.write({"c.png": image(3)})
    assert shown(served_folder.start(), "c.png") == [image(3)]


async def test_a_model_waits_for_the_new_part_that_it_needs(served_folder):
    served_folder.write({"m.wrl": box(1), "p.wrl": box(2)[:-9]})
    harness = served_folder.start(props('loadShape("m.wrl");'))
    await served_folder.watch(("m.wrl", vrml('Inline { url "p.wrl" }')))
    assert shown(harness, "m.wrl") == [box(1)]
    await served_folder.watch(("p.wrl", box(2)))
    assert shown(harness, "p.wrl") == [box(2)]


async def test_contours_and_scenery_follow_the_model(served_folder):
    served_folder.write({"m.wrl": box(1), "land.wrl": box(1)})
    served_folder.describe('<scene file="land.wrl"/>')
    harness = served_folder.start(props('loadShape("m.wrl");'))
    asked = "Prop.2.contains(vec3(53, 0, -20))"
    assert harness.eval(asked) is False
    await served_folder.watch(("m.wrl", box(4)), ("land.wrl", box(2)))
    assert (harness.eval(asked), shown(harness, "land.wrl")) == (True, [box(2)])


async def test_a_pose_outlasts_the_change_where_its_part_does(served_folder):
    def doll(*parts):
        return box(1) + "".join(f"DEF {each} Transform {{ }}" for each in parts).encode()

    served_folder.write({"m.wrl": doll("Arm", "Leg")})
    moves = 'movePart("Arm", vec3(1, 0, 0)); movePart("Leg", vec3(2, 0, 0));'
    harness = served_folder.start(props(f'loadShape("m.wrl"); {moves}'))
    await served_folder.watch(("m.wrl", doll("Head", "Leg")))
    shapes = harness.world.picture().shapes.values()
    assert {(each.node, each.value) for s in shapes for each in s.settings} == {("Leg", (2, 0, 0))}


async def test_a_model_that_was_broken_when_first_read_can_be_mended(served_folder):
    served_folder.write({"m.wrl": b"junk"})
    harness = served_folder.start(
        'class Prop : Object3d { void dress(void) { loadShape("m.wrl"); } }'
    )
    harness.submit(ADA, "execute { new Prop; }")
    harness.submit(HOST, "start { Prop.1.dress(); }")
    await served_folder.watch(("m.wrl", box(1)))
    harness.eval("Prop.1.dress()")
    assert shown(harness, "m.wrl") == [box(1)]


async def test_a_replay_has_each_version_at_its_time_and_needs_no_file(served_folder, tmp_path):
    served_folder.write({"d.csv": doses(1), "m.wrl": box(1), "t.png": image(1)})
    tally = "int total; start { while (true) { total += dose(); yield(); } }"
    harness = served_folder.start(DOSES + tally + props('loadShape("m.wrl");'))
    await served_folder.watch(("d.csv", doses(2)), ("m.wrl", box(2, "t.png")), ("d.csv", doses(3)))
    harness.eval("0")
    for name in ("d.csv", "m.wrl", "t.png"):
        shutil.move(served_folder.path / name, tmp_path)
    player = JournalPlayer.at_end(served_folder.state, Plugins())
    assert (player.world.digest(), player.notes) == (harness.world.simulation.digest(), [])
