import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

from oris.client import connect
from oris.server.net import Server
from oris.server.net.tls import ephemeral
from tests.server.net.fakes import trusting_context


async def get(server, path, header="", **options):
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port, **options)
    writer.write(f"GET {path} HTTP/1.1\r\nHost: oris\r\n{header}\r\n".encode())
    head, _, body = (await reader.read()).decode().partition("\r\n\r\n")
    writer.close()
    return int(head.split()[1]), body


@pytest.mark.parametrize(
    ("path", "header", "status"),
    [
        ("/health", "", 200),
        ("/health?probe=1", "", 200),
        ("/keys", "", 404),
        ("/metrics", "Origin: https://pages.example\r\n", 403),
    ],
)
async def test_what_is_served(server, path, header, status):
    assert (await get(server, path, header))[0] == status


async def test_pages_use_tls_when_the_server_does(world):
    async with Server(world, tls=ephemeral()) as server:
        assert await get(server, "/health", ssl=trusting_context()) == (200, "ok\n")


async def test_a_world_that_completes_no_cycle_is_not_healthy(world, monkeypatch):
    monkeypatch.setattr("oris.server.net.endpoints.STALLED_SECONDS", 0)
    world.advance = lambda fuel: False
    async with Server(world) as server:
        assert await get(server, "/health") == (503, "stalled\n")


async def test_metrics_count_and_name_nobody(server):
    async with connect(server.links["host"], "zebedee") as host:
        await host.step(3)
        _, text = await get(server, "/metrics")
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert (values["oris_users", "host"], values["oris_users", "actor"]) == (1, 0)
    assert (values["oris_paused",], values["oris_world_objects",]) == (1, 2)
    assert values["oris_cycle_seconds_count",] == host.clock
    assert values["oris_sent_bytes_total",] > 0
    assert not any(secret in text for secret in ("zebedee", *server.keys.values()))
