import asyncio
import gzip
import io
import random
import subprocess
import sys

import pytest
from PIL import Image

from oris.client import connect
from oris.client.uploads import collect_files
from oris.common.errors import OrisError
from oris.protocol.errors import Denied
from oris.protocol.events import Answer
from oris.protocol.intents import Leave, Uploaded
from oris.protocol.limits import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, MIB
from oris.protocol.serialisation import pack
from oris.protocol.uploads import BeginUpload, FinishUpload, Piece
from oris.server.net import Server, upload_check, uploads
from oris.server.net.upload_worker import DecodeResult
from tests.server.net.fakes import bare_client, closing_frame, pass_cycles, receive
from tests.support import until

HEADER = "#VRML V2.0 utf8\n"
BOX = (HEADER + "Shape { geometry Box {} }").encode()


def textured(*urls):
    shape = 'Shape { appearance Appearance { texture ImageTexture { url "%s" } } geometry Box {} }'
    return (HEADER + "\n".join(shape % url for url in urls)).encode()


def png(side=4):
    file = io.BytesIO()
    Image.frombytes("L", (side, side), random.Random(0).randbytes(side**2)).save(file, "PNG")
    return file.getvalue()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder / next(iter(files))


async def send_unchecked(websocket, files, first_request=1):
    size = sum(map(len, files.values()))
    await websocket.send(pack(BeginUpload(first_request, size, len(files))))
    assert not (await receive(websocket, Answer)).denial
    for name, data in files.items():
        await websocket.send(pack(Piece(name, data)))
    await websocket.send(pack(FinishUpload(first_request + 1, is_model=True)))


@pytest.fixture
def accept_all_uploads(monkeypatch):
    async def accept(files, is_model):
        return DecodeResult(frozenset(files))

    monkeypatch.setattr(uploads, "check_upload", accept)


async def test_a_model_goes_with_what_it_needs_and_an_image_alone(server, world, tmp_path):
    needed = {"barn.wrl": textured("maps/wall.png", "lost.png"), "maps/wall.png": png(200)}
    path = write(tmp_path, needed | {"diary.txt": b"private"})
    async with connect(server.links["creator"]) as user:
        names = await asyncio.gather(user.upload(path), user.upload(tmp_path / "maps/wall.png"))
        [warning] = user.take_events()
    assert names == ["uploads/barn.wrl", "uploads/wall.png"]
    assert "a texture is left out" in warning.text
    assert [(each.files, each.is_model) for each in world.heard(Uploaded)] == [
        (tuple(needed.items()), True),
        ((("wall.png", png(200)),), False),
    ]


def test_a_model_cannot_make_the_client_send_files_from_beyond_its_folder(tmp_path):
    secret = write(tmp_path, {"secret.png": png()})
    path = write(tmp_path / "model", {"a.wrl": textured("../secret.png", secret, "link.png")})
    (tmp_path / "model/link.png").symlink_to(secret)
    assert list(collect_files(path, is_model=True)) == ["a.wrl"]


async def test_the_server_reads_only_what_was_sent_and_keeps_only_what_is_needed(
    server, world, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    secret = write(tmp_path, {"secret.png": png()})
    model = textured("secret.png", secret) + b'\nShape { geometry Text { string "Hi" } }'
    async with bare_client(server.links["creator"]) as websocket:
        await send_unchecked(websocket, {"a.wrl": model, "stowaway": b"x"})
        assert "not part of the upload" in (await receive(websocket, list))[0].text
        assert (await receive(websocket, Answer)).value == "uploads/a.wrl"
    assert world.heard(Uploaded) == [Uploaded(2, (("a.wrl", model),), True)]


@pytest.mark.parametrize(
    ("files", "error", "complaint"),
    [
        ({"a.wrl": HEADER.encode() + b"Shape {"}, OrisError, r"a\.wrl:2"),
        ({"a.png": b"not an image"}, Denied, r"a\.png: not an image"),
        ({"a.png": bytes(MAX_UPLOAD_BYTES + 1)}, OrisError, "at most 32 MiB"),
        ({"a:b.wrl": BOX}, OrisError, "plain relative path"),
        ({"folder/a.wrl": BOX}, OrisError, "not a regular file"),
    ],
    ids=["model", "image", "size", "name", "folder"],
)
async def test_a_bad_file_is_explained(server, world, tmp_path, files, error, complaint):
    write(tmp_path, files)
    async with connect(server.links["creator"]) as user:
        with pytest.raises(error, match=complaint):
            await user.upload(tmp_path / next(iter(files)).split("/")[0])
        assert await user.eval("alive") == "alive"
    assert world.heard(Uploaded) == []


async def test_an_actor_may_not_upload(server, tmp_path):
    async with connect(server.links["actor"]) as user:
        with pytest.raises(Denied, match="cannot upload"):
            await user.upload(write(tmp_path, {"a.wrl": BOX}))


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([Piece("a", b"x")], "not begun"),
        ([FinishUpload(1, True)], "not begun"),
        ([BeginUpload(1, 1, 1), Piece("a", b"xx")], "larger than was announced"),
        ([BeginUpload(1, 2, 1), Piece("a", b"x"), Piece("b", b"")], "larger than was announced"),
        ([BeginUpload(1, 2, 1), Piece("a", b"x"), FinishUpload(2, True)], "smaller than"),
        ([BeginUpload(1, 0, 0)], "at least 1"),
        *[
            ([BeginUpload(1, 1, 1), Piece(name, b"x")], "a file's name")
            for name in ("../a", "/a", "a/./b", "a\\b", "C:a", "", "a\0", "a" * 201)
        ],
    ],
)
async def test_a_bad_upload_closes_the_connection(server, world, messages, reason):
    async with bare_client(server.links["creator"]) as websocket:
        for message in messages:
            await websocket.send(pack(message))
        assert reason in (await closing_frame(websocket)).reason
    assert world.heard(Uploaded) == []


@pytest.mark.parametrize(
    ("size", "files", "complaint"),
    [(MAX_UPLOAD_BYTES + 1, 1, "at most 32 MiB"), (1, MAX_UPLOAD_FILES + 1, "at most 256 files")],
)
async def test_too_much_is_refused_before_it_is_sent(server, size, files, complaint):
    async with bare_client(server.links["creator"]) as websocket:
        await websocket.send(pack(BeginUpload(1, size, files)))
        assert complaint in (await receive(websocket, Answer)).denial


@pytest.mark.usefixtures("accept_all_uploads")
async def test_room_is_used_by_what_is_kept_or_promised(server, world, tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "QUOTA_BYTES", len(BOX))
    path = write(tmp_path, {"a.wrl": BOX})
    async with connect(server.links["creator"]) as user:
        async with bare_client(server.links["creator"]) as idler:
            await idler.send(pack(BeginUpload(1, 1, 1)))
            await receive(idler, Answer)
            with pytest.raises(Denied, match="room for uploads"):
                await user.upload(path)
            await idler.close()
        await until(lambda: world.heard(Leave))
        await user.upload(path)
        with pytest.raises(Denied, match="room for uploads"):
            await user.upload(path)


@pytest.mark.usefixtures("accept_all_uploads")
async def test_uploads_have_a_rate(world, tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "UPLOAD_BURST", 1)
    monkeypatch.setattr(uploads, "UPLOADS_PER_SECOND", 1e-6)
    path = write(tmp_path, {"a.wrl": BOX})
    async with Server(world) as server, connect(server.links["creator"]) as user:
        await user.upload(path)
        with pytest.raises(Denied, match="too many uploads"):
            await user.upload(path)


async def test_a_file_that_needs_too_much_memory_is_refused(monkeypatch):
    monkeypatch.setattr(upload_check, "MEMORY_BYTES", 300 * MIB)
    bomb = gzip.compress(BOX) + gzip.compress(b" " * MIB) * 200
    with pytest.raises(Denied, match="cannot be decoded within 300 MiB"):
        await upload_check.check_upload({"a.wrl": bomb}, is_model=True)


@pytest.fixture
def endless_worker(tmp_path, monkeypatch):
    script = write(tmp_path, {"endless.py": b"import time; time.sleep(3600)"})
    monkeypatch.setattr(upload_check, "_WORKER", script)


@pytest.mark.usefixtures("endless_worker")
async def test_a_decoder_that_takes_too_long_is_ended(monkeypatch):
    monkeypatch.setattr(upload_check, "WALL_SECONDS", 0.05)
    with pytest.raises(Denied, match="not decoded within"):
        await upload_check.check_upload({"a.wrl": BOX}, is_model=True)


@pytest.mark.usefixtures("endless_worker")
async def test_decoding_holds_up_neither_the_world_nor_stopping(server, world, monkeypatch):
    monkeypatch.setattr(upload_check, "WALL_SECONDS", 3600)
    async with bare_client(server.links["creator"]) as websocket:
        await send_unchecked(websocket, {"a.wrl": BOX})
        await pass_cycles(world, 3)
        await websocket.send(pack(BeginUpload(3, 1, 1)))
        assert "still being decoded" in (await receive(websocket, Answer)).denial
        await server.__aexit__()


def test_a_confined_process_opens_and_starts_nothing_and_runs_out_of_time(tmp_path):
    script = f"""
import socket, subprocess, sys
from oris.server.net.upload_worker import confine
confine(1 << 40, 2)
for attempt in (
    lambda: open({str(write(tmp_path, {"secret": b"x"}))!r}),
    lambda: open({str(tmp_path / "new.py")!r}, "w"),
    socket.socket,
    lambda: subprocess.run([sys.executable, "-V"]),
):
    try:
        attempt()
    except PermissionError:
        print("refused", flush=True)
while True:
    pass
"""
    result = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    assert result.stdout.split() == ["refused"] * 4
    assert result.returncode < 0
