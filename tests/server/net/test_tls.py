import stat
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives import serialization

from oris.client import connect
from oris.common.errors import OrisError
from oris.protocol.links import Link
from oris.server.net import Server, tls
from tests.server.net.fakes import TcpProxy
from tests.support import until


@pytest.fixture
async def secure(world, tmp_path):
    async with Server(world, tls=tls.self_signed(tmp_path / "state")) as server:
        yield server


async def join(link):
    async with connect(link) as user:
        return user.role


async def test_nothing_crosses_in_the_clear_and_a_dropped_user_returns(secure):
    async with TcpProxy(secure) as proxy, connect(proxy.link("creator")) as user:
        proxy.cut()
        await until(lambda: user.reconnecting)
        assert await user.eval("a secret") == "a secret"
        assert proxy.carried
        assert b"GET /" not in proxy.carried


async def test_the_key_is_not_sent_to_a_server_with_another_certificate(secure, monkeypatch):
    heard = []
    monkeypatch.setattr("oris.server.net.server.read_hello", heard.append)
    link = replace(Link.parse(secure.links["host"]), fingerprint=tls.ephemeral().fingerprint)
    with pytest.raises(OrisError, match="certificate differs, so the key was not sent"):
        await join(link.text)
    assert heard == []


async def test_a_link_and_a_server_that_disagree_about_tls_are_explained(secure, server):
    with pytest.raises(OrisError, match="does not answer as an oris server"):
        await join(replace(Link.parse(secure.links["host"]), fingerprint="").text)
    with pytest.raises(OrisError, match="cannot connect"):
        await join(replace(Link.parse(server.links["host"]), fingerprint="0" * 64).text)


async def test_tls_is_on_for_any_host_that_is_not_plainly_loopback(world):
    async with Server(world, host="127.1") as server:  # It is loopback, but only once resolved.
        assert Link.parse(server.links["actor"]).fingerprint
        assert await join(server.links["actor"]) == "actor"


def test_a_certificate_is_made_once_and_is_its_owners_alone(tmp_path):
    folder = tmp_path / "state"
    assert tls.self_signed(folder).fingerprint == tls.self_signed(folder).fingerprint
    [file] = folder.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (folder, file)] == [0o700, 0o600]


@pytest.fixture
def files(tmp_path):
    for name in "own", "other":
        tls.self_signed(tmp_path / name)
        text = (tmp_path / name / tls.FILE_NAME).read_text()
        start = text.index("-----BEGIN CERTIFICATE")
        (tmp_path / f"{name}.key").write_text(text[:start])
        (tmp_path / f"{name}.crt").write_text(text[start:])
    key = serialization.load_pem_private_key((tmp_path / "own.key").read_bytes(), None)
    locked = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"sesame"),
    )
    (tmp_path / "locked.key").write_bytes(locked)
    return tmp_path


async def test_the_hosts_own_certificate_is_pinned(world, files):
    async with Server(world, tls=tls.from_files(files / "own.crt", files / "own.key")) as server:
        assert server.links["host"].endswith(tls.self_signed(files / "own").fingerprint)
        assert await join(server.links["host"]) == "host"


@pytest.mark.parametrize(
    ("cert", "key", "complaint"),
    [
        ("none.crt", "own.key", r"cannot read .*none\.crt"),
        ("own.crt", "none.key", r"cannot read .*none\.key"),
        ("own.key", "own.key", "does not hold a certificate"),
        ("own.crt", "other.key", "does not hold the key of the certificate"),
        ("own.crt", "locked.key", "has a passphrase"),
    ],
)
def test_bad_files_are_explained(files, cert, key, complaint):
    with pytest.raises(OrisError, match=complaint):
        tls.from_files(files / cert, files / key)
