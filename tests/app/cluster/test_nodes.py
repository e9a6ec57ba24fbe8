"""`oris node`, and what keeps a cluster private."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from oris.system.protected_paths import PROTECTED
from tests.app.cluster.nodes import ADDRESS, MARKS
from tests.app.commands import model

pytestmark = MARKS

SWEEP = ["sweep", "meadow", "--cycles", "1", "--csv", "out.csv", "--ray"]
LISTENING = "0A"
OTHER_SERVICE = """
import socket
with socket.create_server(("127.0.0.1", 6391)) as server:
    print("up", flush=True)
    with server.accept()[0] as client:
        client.recv(1000)
        client.sendall(b"-ERR unknown command")
"""


def test_by_default_nodes_listen_on_loopback_alone(cluster):
    rows = [line.split() for name in ("tcp", "tcp6") for line in cluster.table(name).splitlines()]
    hosts = {row[1].partition(":")[0] for row in rows if row[3] == LISTENING}
    assert {host[-8:] for host in hosts} == {"0100007F"}


def test_a_node_starts_though_the_temporary_folder_is_too_long_for_a_socket(cluster, tmp_path):
    (long := tmp_path / ("é" * 30)).mkdir()
    line = "node", "--port", 6390, "--cores", 0
    node = cluster.start_oris(*line, variables={"TMPDIR": str(long)}, stderr=subprocess.STDOUT)
    said = node.stdout.readline()
    assert "is up" in said, said + node.stdout.read()
    cluster.signal(node, signal.SIGTERM)
    assert node.wait() == 0


def test_a_nodes_logs_and_spilled_data_are_closed_to_other_users(cluster):
    assert {stat.S_IMODE(each.stat().st_mode) for each in cluster.scratch.glob("oris-*")} == {0o700}


@pytest.mark.parametrize("line", [SWEEP, ["node", "--join"]])
def test_another_token_is_refused_and_leaves_no_folder(cluster, tmp_path, line):
    folders = set(cluster.scratch.glob("oris-*"))
    assert stat.S_IMODE((cluster.folder / "oris/cluster-token").stat().st_mode) == 0o600
    (tmp_path / "oris").mkdir()
    (tmp_path / "oris/cluster-token").write_text("0" * 64)
    refused = cluster.oris(*line, ADDRESS, variables={"XDG_CONFIG_HOME": str(tmp_path)})
    assert (refused.returncode, "wants its token" in refused.stderr) == (2, True), refused.stderr
    assert set(cluster.scratch.glob("oris-*")) == folders


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            [*SWEEP, "127.0.0.1:6380"],
            "cannot reach a cluster at 127.0.0.1:6380: Connection refused",
        ),
        ([*SWEEP, "auto"], "HOST:PORT"),
        ([*SWEEP, f"ray://{ADDRESS}"], "HOST:PORT"),
        ([*SWEEP, ADDRESS, "--allow", "files"], "--allow does not go with --ray"),
        (["node"], "cannot listen on 127.0.0.1 port 6379: Address already in use"),
    ],
)
def test_a_mistake_is_named_at_once(cluster, line, cause):
    refused = cluster.oris(*line)
    assert (refused.returncode, cause in refused.stderr) == (2, True), refused.stderr


def test_a_world_cannot_read_the_token(cluster):
    token = os.path.relpath(cluster.folder / "oris/cluster-token")
    world = model(f'execute {{ readTable("{token}"); }}')
    swept = cluster.oris("sweep", world, *SWEEP[2:], ADDRESS, "--allow-read", cluster.folder)
    assert (swept.returncode, PROTECTED in swept.stderr) == (1, True), swept.stderr


def test_a_world_cannot_read_a_token_that_ray_was_given_directly(cluster):
    token = Path("token")
    token.write_bytes((cluster.folder / "oris/cluster-token").read_bytes())
    variables = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(token.absolute())}
    world = model('execute { readTable("token"); }')
    swept = cluster.oris("sweep", world, *SWEEP[2:], ADDRESS, variables=variables)
    assert (swept.returncode, PROTECTED in swept.stderr) == (1, True), swept.stderr


@pytest.mark.parametrize("line", [SWEEP, ["node", "--join"]])
def test_another_service_on_the_port_is_named_at_once(cluster, line):
    assert cluster.start(sys.executable, "-c", OTHER_SERVICE).stdout.readline() == "up\n"
    refused = cluster.oris(*line, "127.0.0.1:6391")
    assert (refused.returncode, "is no Ray cluster" in refused.stderr) == (2, True), refused.stderr
