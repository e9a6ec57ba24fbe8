"""No oRis code reads, lists or writes a state folder, whatever it has been allowed."""

import shutil
import sys
import time

import pytest

import oris
from oris.bridges import confinement
from oris.bridges.confinement import why_not_hidden
from oris.protocol.events import HOST
from oris.server.net import tls
from oris.server.store import StateFolder
from oris.serving.server import ListenOptions
from oris.system.protected_paths import PROTECTED, is_protected
from tests.app.bridges.harness import BridgedWorld

SECRET = "the-hosts-key"


def started(served_folder, *bridges, **options):
    includes = "".join(f'include "{each.partition("=")[0]}.ors";' for each in bridges)
    served_folder.start(f"{includes} int flow;", allow=bridges, **options)
    served_folder.hosted.publish({"host": SECRET}, 1, {"host": SECRET})


def run(served_folder, statements):
    """Gives what the host's own statements print, and their errors."""
    harness, deadline = served_folder.harness, time.monotonic() + 60
    harness.heard.clear()
    harness.submit(HOST, f"execute {{ flow = start {{ {statements} }}; }}")
    while harness.eval("isFlowAlive(flow)"):
        assert time.monotonic() < deadline
        harness.step()
        time.sleep(0.005)
    return harness.output(HOST) + harness.reasons(HOST)


def need_hiding(served_folder):
    if reason := why_not_hidden(served_folder.state.path, served_folder.path):
        pytest.skip(reason)


@pytest.fixture
def no_namespaces(monkeypatch):
    monkeypatch.setattr(confinement, "METHODS", ("Landlock",))


@pytest.mark.parametrize("call", ['readTable("{}");', 'new Object3d.loadShape("{}");'])
def test_no_reader_takes_a_file_from_it(served_folder, call):
    started(served_folder, allow_read=(served_folder.state.path,))
    (served_folder.path / "link").symlink_to("state")
    for name in ("state/links.json", "link/server.json", "state/absent"):
        with pytest.raises(oris.RunError, match=PROTECTED):
            served_folder.harness.submit(HOST, f"execute {{ {call.format(name)} }}")


def test_not_even_while_the_world_loads(single_world_folder):
    with pytest.raises(oris.CodeError, match=PROTECTED):
        single_world_folder.start('include "state/lock";')


def test_the_bridge_to_files_does_nothing_there(single_world_folder):
    served_folder = single_world_folder
    started(served_folder, "files", f"files={served_folder.state.path}")
    (served_folder.path / "link").symlink_to("state")
    (served_folder.path / "keys").symlink_to("state/links.json")
    aside = served_folder.state.path / "set-aside-1"
    shutil.copytree(served_folder.state.course, aside / "course")
    before = {*served_folder.state.path.iterdir()}
    names = "state", "state/links.json", "state/new", "state/course/a", "state/set-aside-1/course"
    for name in (
        *names,
        "link/links.json",
        "keys",
        "a/../state/lock",
        f"{served_folder.state.path}/lock",
    ):
        for call in ("readFile", "fileExists", "listFiles", "deleteFile"):
            assert PROTECTED in run(served_folder, f'{call}("{name}");')
        for call in ("writeFile", "appendFile"):
            assert PROTECTED in run(served_folder, f'{call}("{name}", "x");')
    assert {*served_folder.state.path.iterdir()} == before
    assert run(served_folder, "print(listFiles());") == '["keys", "model.ors", "world.xml"]'


def test_a_run_beside_a_server_is_kept_out_too(single_world_folder, monkeypatch):
    started(single_world_folder)
    monkeypatch.chdir(single_world_folder.path)
    beside = BridgedWorld("files", "pipes")
    for call in ('readFile("{}")', 'runCommand(["cat", "{}"])', 'runCommand(["dd", "if={}"])'):
        assert PROTECTED in beside.error(call.format("state/links.json") + ";")
    beside.world.close()


def test_a_state_folder_that_holds_the_world_hides_only_the_servers_files(single_world_folder):
    started(single_world_folder)
    state = single_world_folder.state.path
    tls.self_signed(state)
    single_world_folder.stop()
    single_world_folder.state.archive(state / "server.json")
    assert all(is_protected(each, state) for each in (*state.rglob("*"), state / "links.json"))
    assert not any(is_protected(each, state) for each in (state, state / "data.csv"))


def test_a_refusal_does_not_tell_what_lies_outside(single_world_folder):
    served_folder = single_world_folder
    started(served_folder, "files", "pipes=cat")
    (served_folder.path.parent / "there").mkdir()
    (served_folder.path.parent / "there/tool").touch(0o700)
    for call in ('fileExists("../{}");', 'listFiles("../{}");', 'runCommand(["../{}/tool"]);'):
        there, other = (run(served_folder, call.format(name)) for name in ("there", "other"))
        assert "add --allow" in there
        assert there.replace("there", "other") == other


def test_a_program_finds_it_empty_and_all_else_as_it_was(single_world_folder):
    served_folder = single_world_folder
    need_hiding(served_folder)
    started(served_folder, "pipes")
    assert run(served_folder, 'print(runCommand(["ls", "-A", "state"]));') == ""
    assert "status 1" in run(served_folder, f'runCommand(["grep", "-rq", "{SECRET}", "."]);')
    assert "status 1" in run(served_folder, 'runCommand(["touch", "state/new"]);')
    assert run(served_folder, 'print(runCommand(["tee", "made"], "kept"));') == "kept"
    assert (served_folder.path / "made").read_text() == "kept"


def test_without_namespaces_a_program_is_kept_out_by_landlock(single_world_folder, no_namespaces):
    served_folder = single_world_folder
    served_folder.state = StateFolder(served_folder.path.parent / "data/state")
    with served_folder.state.locked():
        need_hiding(served_folder)
        (served_folder.path.parent / "link").symlink_to("data/state")
        (served_folder.path.parent / "data/beside").write_text("open")
        started(served_folder, "pipes")
        for command in (
            f'"grep", "-rq", "{SECRET}", "../data", "../link/"',
            '"sh", "-c", "cat /proc/$PPID/root$PWD/../link/links.json"',
            '"touch", "../link/new"',
            '"rm", "../link/links.json"',
            '"mv", "../data", "moved"',
        ):
            assert "ended with status" in run(served_folder, f"runCommand([{command}]);")
        script = "cp ../data/beside a && mkdir b && ln a b/c && cat b/c"
        assert run(served_folder, f'print(runCommand(["sh", "-c", "{script}"]));') == "open"


def test_landlock_never_takes_the_worlds_folder_from_a_program(
    single_world_folder, no_namespaces, capsys
):
    started(single_world_folder, "pipes")
    assert "the programs that bridges run can reach" in capsys.readouterr().err
    assert run(single_world_folder, 'print(runCommand(["tee", "made"], "kept"));') == "kept"


def test_the_servers_own_key_is_out_of_reach_by_any_name(single_world_folder):
    served_folder = single_world_folder
    tls.self_signed(served_folder.path)
    (served_folder.path / "link").symlink_to(tls.FILE_NAME)
    (served_folder.path / "twin").hardlink_to(served_folder.path / tls.FILE_NAME)
    ListenOptions(cert=served_folder.path / "link").load_tls(None)
    started(served_folder, f"files={served_folder.path}", "pipes", allow_read=(served_folder.path,))
    for name in (tls.FILE_NAME, "link", "twin"):
        for call in ('readFile("{}")', 'readTable("{}")', 'runCommand(["cat", "{}"])'):
            assert PROTECTED in run(served_folder, call.format(name) + ";")


def test_a_program_that_cannot_be_run_fails_its_flow(single_world_folder):
    need_hiding(single_world_folder)
    started(single_world_folder, "pipes")
    (single_world_folder.path / "empty").touch(0o700)
    assert "status 126" in run(single_world_folder, 'runCommand(["./empty"]);')


def test_where_it_cannot_be_hidden_the_host_is_told(single_world_folder, monkeypatch, capsys):
    monkeypatch.setattr(
        "oris.serving.hosted_world.why_not_hidden", lambda *folders: "only Linux can hide it"
    )
    started(single_world_folder, f"pipes={sys.executable}")
    assert "the programs that bridges run can reach" in capsys.readouterr().err
    assert PROTECTED in run(single_world_folder, f'runCommand(["{sys.executable}", "state/lock"]);')


@pytest.mark.bridge
def test_prolog_consults_only_what_the_host_named(single_world_folder):
    served_folder = single_world_folder
    served_folder.write({"named.pl": "a(1).", "hidden.pl": "a(2)."})
    started(served_folder, "prolog")
    assert run(served_folder, '(new Prolog).consult("named.pl");') == ""
    for name in ("hidden", "absent"):
        said = run(served_folder, f'(new Prolog).consult("{name}" + ".pl");')
        assert "only names that its host wrote" in said
    assert PROTECTED in run(served_folder, '(new Prolog).consult("state/links.json");')


@pytest.mark.bridge
@pytest.mark.parametrize(
    ("bridge", "exists"),
    [
        ("prolog", """(new Prolog).prove("exists_file('{}')")"""),
        ("java", 'javaNew("java.io.File", [java("{}")]).call("exists").asBool()'),
    ],
)
def test_prolog_and_java_find_it_empty(single_world_folder, bridge, exists):
    need_hiding(single_world_folder)
    started(single_world_folder, bridge)
    asked = ", ".join(exists.format(name) for name in ("model.ors", "state/links.json"))
    assert run(single_world_folder, f"print([{asked}]);") == "[true, false]"


@pytest.mark.bridge
@pytest.mark.parametrize(
    ("bridge", "passing"),
    [
        ("prolog", '(new Prolog).query("ground(F)").with("F", ["{}"]).holds();'),
        ("java", 'javaNew("java.io.File", [java("{}")]);'),
    ],
)
def test_prolog_and_java_are_given_no_name_of_its_files(
    single_world_folder, monkeypatch, bridge, passing
):
    monkeypatch.setattr(confinement, "METHODS", ())
    started(single_world_folder, bridge)
    assert PROTECTED in run(single_world_folder, passing.format("state/links.json"))
    assert [run(single_world_folder, passing.format(each)) for each in ("state", "model.ors")] == [
        "",
        "",
    ]
