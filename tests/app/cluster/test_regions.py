"""A world's regions, each in an actor on a node of its own."""

import json
import signal
import sys
from pathlib import Path

import pytest

from tests.app.cluster.nodes import ADDRESS, MARKS
from tests.app.commands import model
from tests.support import command, wait_until

pytestmark = MARKS

BOTS = Path(__file__).parent / "bots.py"
DESCRIPTION = """<world seed="5">
  <space width="40" height="20" wrap="true"/>
  <regions columns="2" rows="1" margin="3"/>
  <source file="flock.ors"/>
</world>"""
FLOCK = """
class Call : Message { }
class Bird : Object2d {
    int sent; int heard;
    void new(void) { setPosition(vec2(random(0, 40), random(0, 20))); }
    int song(void) { return 1; }
    void main(void) {
        if (getClock() < 50)
            for (Bird other : neighbors("Bird", 2)) { (new Call).sendTo(other); sent++; }
        while (getNextMessage() != NONE) heard++;
        setPosition(getPosition() + vec2(random(1, 2), random(-0.2, 0.2)));
        record(this, "unheard", sent - heard);
    }
}
void Avatar::onJoin(void) { setPosition(vec3(18, 0, -10)); }
execute { for (int i = 0; i < 60; i++) new Bird; }
"""
# Each region has a sentry, who tells the test of every cycle that is run there, and of where.
SENTRIES = """
class Sentry : Object2d {
    int rows;
    void main(void) {
        if (getClock() == 2) rows = readTable("late.csv").size();
        report(FOLDER, getName(), getClock());
    }
}
execute { (new Sentry).setPosition(vec2(10, 10)); (new Sentry).setPosition(vec2(30, 10)); }
"""
PLUGIN = """
import os, pathlib, time, oris

@oris.native
def report(folder: str, sentry: str, clock: int) -> None:
    with pathlib.Path(folder, sentry).open("a") as log:
        print(os.getpid(), clock, file=log)
    while pathlib.Path(folder, f"hold-{clock}").exists():
        time.sleep(0.01)
"""
# So that a short run has several snapshots.
EAGER = """
import oris.cli, oris.cluster.region_workers as workers
workers.MAX_JOURNAL_BYTES, workers.SNAPSHOT_SECONDS = 30_000, 1e9
oris.cli.main()
"""


def write_world(more=""):
    model(DESCRIPTION, "world.xml")
    model(FLOCK + more, "flock.ors")


def test_killed_regions_return_and_the_run_ends_as_an_unbroken_one(cluster, tmp_path):
    write_world(SENTRIES.replace("FOLDER", json.dumps(str(tmp_path))))
    model("name\na\nb\n", "late.csv")
    line = ["run", ".", "--cycles", 60, "--digest", "--plugin", model(PLUGIN, "plug.py")]
    unbroken = command(*line, "--agents", "unbroken.csv")
    assert unbroken.returncode == 0, unbroken.stderr

    logs, holds = [tmp_path / f"Sentry.{n}" for n in (1, 2)], {}
    for log in logs:
        log.write_text("")
    for clock in (4, 40):
        holds[clock] = tmp_path / f"hold-{clock}"
        holds[clock].touch()
    line += ["--agents", "broken.csv", "--ray", ADDRESS]
    run = cluster.start(sys.executable, "-P", "-c", EAGER, *line, cwd=Path.cwd())

    def cycles_in(log):
        return [tuple(map(int, each.split())) for each in log.read_text().splitlines()]

    def processes_at(clock):
        def are_there():
            return all(log.read_text().endswith(f" {clock}\n") for log in logs)

        wait_until(lambda: run.poll() is not None or are_there())
        assert run.poll() is None, run.communicate()
        return {cycles_in(log)[-1][0] for log in logs}

    (on_first,) = processes_at(4) - set(cluster.on_second_node())
    model("name\n", "late.csv")
    cluster.kill(on_first)
    holds[4].unlink()
    assert len(processes_at(40) & set(cluster.on_second_node())) == 1
    cluster.kill_second_node()
    holds[40].unlink()

    printed, said = run.communicate()
    assert (run.returncode, printed) == (0, unbroken.stdout), said
    assert said.count("was lost, and is being brought back") == 2
    table = Path("broken.csv").read_text()
    assert table == Path("unbroken.csv").read_text()
    last_rows = [row.split(",") for row in table.splitlines()[-60:]]
    unheard = [int(row[-1]) for row in last_rows]
    assert (len({row[1] for row in last_rows}), sum(unheard), any(unheard)) == (60, 0, True)

    # The first had only its journal, and the second went on from a later snapshot.
    restarts = [max(dict(reversed(cycles_in(log))).values()) for log in logs]
    first, second = sorted(restarts)
    assert first <= 1 < second <= 40


@pytest.fixture
def served(cluster):
    write_world()

    def start():
        server = cluster.start_oris("serve", ".", "--state", "state", "--ray", ADDRESS)
        wait_until(lambda: server.poll() is not None or Path("state/links.json").exists())
        assert server.poll() is None, server.communicate()
        return server

    return start


def test_users_see_one_world_across_a_border_a_loss_and_a_restart(cluster, served):
    def visit(bot, *arguments):
        link = json.loads(Path("state/links.json").read_text())["host"]
        visited = cluster.run(sys.executable, "-P", BOTS, bot, link, *arguments)
        assert visited.returncode == 0, visited.stderr

    def stop(server):
        cluster.signal(server, signal.SIGTERM)
        said = server.communicate()[1]
        assert server.returncode == 0, said
        return said

    server = served()
    actors = cluster.actors("RegionActor")
    assert (len(actors), len({*actors} & {*cluster.on_second_node()})) == (2, 1)
    visit("count_the_flock")
    visit("edit_a_bird")
    visit("walk_across", *actors)
    assert stop(server).count("was lost") == 2
    wait_until(lambda: not cluster.actors("RegionActor"))

    server = served()
    visit("find_the_edit")
    assert "resumed at cycle" in stop(server)


def test_a_world_with_no_regions_is_refused(cluster):
    refused = cluster.oris("run", "meadow", "--ray", ADDRESS)
    assert (refused.returncode, "<regions>" in refused.stderr) == (2, True), refused.stderr
