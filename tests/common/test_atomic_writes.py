"""Files reach the disk whole, and keep their permissions."""

import errno
import fcntl
import os
import stat
import struct
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from oris.common import atomic_write
from oris.common.atomic_write import write_atomically
from oris.common.errors import OrisError
from oris.server.net import tls
from oris.server.store.segment import JournalHeader, JournalWriter, Segment
from oris.server.store.snapshots import BackgroundSnapshot, write_snapshot
from oris.system.files import replacing

F_FULLFSYNC = 51
WORLD = SimpleNamespace(save=lambda: b"world")


def write(path, private=False):
    with replacing(path, private) as draft:
        draft.write_text("new")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "table.csv").write_text("old")
    return path


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o444, 0o755], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_not_its_date(table, mode):
    table.chmod(mode)
    os.utime(table, (0, 0))
    write(table)
    assert (table.read_text(), mode_of(table)) == ("new", mode)
    assert table.stat().st_mtime > 0
    assert list(table.parent.iterdir()) == [table]


def test_the_target_of_a_link_is_replaced_and_keeps_its_mode(table):
    table.chmod(0o640)
    (link := table.with_name("link")).symlink_to(table)
    write(link)
    assert (link.is_symlink(), table.read_text(), mode_of(table)) == (True, "new", 0o640)


def test_the_draft_of_a_closed_file_is_closed_too(table):
    table.chmod(0o600)
    with replacing(table) as draft:
        assert mode_of(draft) == 0o600


def test_a_new_file_is_made_in_its_folder_as_any_other_is(table):
    with replacing(new := table.with_name("n" * 255)) as draft:
        assert draft.parent == table.parent  # On Windows, that decides who may read it.
    assert mode_of(new) == mode_of(table)


def test_a_private_file_is_closed_whatever_it_replaces(table):
    table.chmod(0o666)
    write(table, private=True)
    assert mode_of(table) == 0o600
    assert list(table.parent.iterdir()) == [table]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file away")
@pytest.mark.parametrize("may_give", [True, False])
def test_a_group_s_rights_go_to_no_other_group(table, monkeypatch, may_give):
    def refuse(*arguments):
        raise PermissionError

    os.chown(table, 1234, 5678)
    table.chmod(0o664)
    if not may_give:
        monkeypatch.setattr(os, "chown", refuse)
    write(table)
    expected = (1234, 5678, 0o664) if may_give else (0, os.getegid(), 0o644)
    assert (table.stat().st_uid, table.stat().st_gid, mode_of(table)) == expected


def test_a_replaced_file_keeps_its_access_control_list(table):
    name, anyone = "system.posix_acl_access", 0xFFFFFFFF
    # The owner and user 1234 may read and write, and nobody else.
    entries = [(1, 6, anyone), (2, 6, 1234), (4, 0, anyone), (16, 6, anyone), (32, 0, anyone)]
    rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries)
    try:
        os.setxattr(table, name, rights)
    except OSError:
        pytest.skip("this file system has no access control lists")
    write(table)
    assert os.getxattr(table, name) == rights


@pytest.mark.parametrize("private", [False, True])
def test_a_failed_write_leaves_the_old_file_and_no_draft(table, private):
    with pytest.raises(OrisError, match=r"table\.csv: No space"), replacing(table, private):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [each.read_text() for each in table.parent.iterdir()] == ["old"]


def test_a_client_s_failed_write_leaves_no_draft(tmp_path):
    (taken := tmp_path / "drafts.json").mkdir()
    with pytest.raises(IsADirectoryError):
        write_atomically(taken, b"[]")
    assert list(tmp_path.iterdir()) == [taken]


@pytest.fixture
def mac(monkeypatch):
    """Imitates macOS's two ways to sync, and lists the inodes that each is used on."""
    mac = SimpleNamespace(full=[], plain=[], failure=None)

    def control(descriptor, command):
        assert command == F_FULLFSYNC
        if mac.failure:
            raise OSError(mac.failure, os.strerror(mac.failure))
        mac.full.append(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(atomic_write, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda each: mac.plain.append(os.fstat(each).st_ino))
    return mac


@pytest.mark.parametrize(
    "store",
    [
        lambda folder: JournalWriter(Segment(folder, 1, 0), JournalHeader(1)).close(),
        lambda folder: write_snapshot(Segment(folder, 1, 0), WORLD),
        lambda folder: write(folder / "table.csv"),
        tls.self_signed,
    ],
    ids=["journal", "snapshot", "table", "certificate"],
)
def test_on_macos_a_file_and_its_name_leave_the_drive_s_cache(tmp_path, mac, store):
    store(tmp_path)
    (stored,) = tmp_path.iterdir()
    assert (mac.full, mac.plain) == ([stored.stat().st_ino, tmp_path.stat().st_ino], [])


def test_a_network_disk_of_a_mac_is_synced_as_far_as_it_can_be(table, mac):
    mac.failure = errno.ENOTSUP
    write(table)
    assert table.stat().st_ino in mac.plain


def test_a_failing_disk_of_a_mac_is_reported(table, mac):
    mac.failure = errno.EIO
    with pytest.raises(OrisError, match="Input/output error"):
        write(table)
    assert table.read_text() == "old"


@pytest.mark.parametrize("is_listed", [True, False])
@pytest.mark.parametrize("limit", [sys.maxsize, -1, 8])
def test_a_background_snapshot_closes_the_server_s_files_whatever_their_limit(
    tmp_path, monkeypatch, limit, is_listed
):
    def unlisted(folder):
        raise FileNotFoundError

    def is_open():
        try:
            return b"open as %d" % os.fstat(held).st_ino
        except OSError:
            return b"closed"

    monkeypatch.setattr(os, "sysconf", lambda name: limit)
    if not is_listed:
        monkeypatch.setattr(Path, "iterdir", unlisted)
    segment = Segment(tmp_path, 1, 0)
    with (tmp_path / "lock").open("w") as lock:
        held = fcntl.fcntl(lock, fcntl.F_DUPFD, 200)
    try:
        assert BackgroundSnapshot(segment, SimpleNamespace(save=is_open)).is_done(wait=True)
    finally:
        os.close(held)
    assert segment.snapshot.read_bytes() == b"closed"
