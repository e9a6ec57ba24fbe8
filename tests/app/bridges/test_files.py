"""These tests cover the bridge to files."""

import os
from pathlib import Path

import pytest

from oris.bridges import MAX_BYTES
from tests.support import command

pytestmark = pytest.mark.bridge


def test_files_are_written_listed_read_and_deleted(bridged):
    assert bridged("files").lines("""
        writeFile("out/log.txt", "é", 1, "\\n"); appendFile("out/log.txt", 2.5);
        writeFile("out/deep/empty.txt", "");
        println(readLines("out/log.txt"), readLines("out/deep/empty.txt"), listFiles("out"));
        deleteFile("out/deep/empty.txt");
        println(fileExists("out/deep/empty.txt"), fileExists("out/deep"));
    """) == ['["é1", "2.5"][]["deep/", "log.txt"]', "falsetrue"]
    assert Path("out/log.txt").read_bytes() == "é1\n2.5".encode()


@pytest.mark.parametrize("saved", [b"a\nb\n", b"\xef\xbb\xbfa\r\nb\r\n", b"a\rb"])
def test_a_file_reads_the_same_however_it_was_saved(bridged, saved):
    Path("a.txt").write_bytes(saved)
    assert bridged("files").lines('println(readLines("a.txt"));') == ['["a", "b"]']


def test_appends_of_one_cycle_keep_their_order(bridged):
    run = bridged("files")
    run.world.parse("string order; int done;")
    run.begin("""for (int i = 0; i < 40; i++) start {
        order += i + " "; appendFile("log", i, " "); done++;
    }""")
    run.until("done == 40")
    assert Path("log").read_text() == run.world.eval("order")


def test_a_private_file_stays_private(bridged):
    Path("secret").touch(0o600)
    bridged("files").lines('writeFile("secret", "new");')
    assert Path("secret").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["beside.txt", "data/../beside.txt", "data/link", "{}/beside.txt"])
@pytest.mark.parametrize("call", ['readFile("{}")', 'writeFile("{}", 1)', 'deleteFile("{}")'])
def test_nothing_leads_out_of_the_allowed_folder(bridged, name, call, tmp_path):
    Path("data").mkdir()
    Path("beside.txt").write_text("kept")
    Path("data/link").symlink_to("../beside.txt")
    error = bridged("files=data").error(call.format(name.format(tmp_path)) + ";")
    assert f"outside the allowed folders: add --allow files={tmp_path}" in error
    assert Path("beside.txt").read_text() == "kept"


def test_what_cannot_be_read_is_named(bridged):
    Path("latin.txt").write_bytes(b"ok\ncaf\xe9")
    os.mkfifo("fifo")
    with Path("huge").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    run = bridged("files")
    for name, cause in {
        "latin.txt": "latin.txt:2: error: byte 0xE9 is not UTF-8",
        "absent": "No such file",
        "fifo": "not an ordinary file",
        "huge": "larger than 16 MiB",
        ".": "Is a directory",
    }.items():
        assert cause in run.error(f'readFile("{name}");')


@pytest.mark.parametrize("end", ["exit();", "for (int each : flows) killFlow(each);"])
def test_a_write_that_was_begun_is_not_lost(tmp_path, end):
    (tmp_path / "world.ors").write_text(f"""
        include "files.ors";
        start {{
          int[] flows;
          for (int i = 0; i < 2000; i++) flows.push(start {{ appendFile("log", "x"); }});
          setRandomOrder(false);
          start {{ {end} }}
        }}""")
    assert command("run", "world.ors", "--allow=files", cwd=tmp_path).stderr == ""
    assert (tmp_path / "log").stat().st_size == 2000


def test_a_name_that_is_not_text_does_not_spoil_a_listing(bridged):
    Path(os.fsdecode(b"caf\xe9")).touch()
    assert bridged("files").lines("println(listFiles());") == ['["caf\ufffd"]']
