"""`oris sweep --ray`."""

from pathlib import Path

from tests.app.cluster.nodes import ADDRESS, MARKS
from tests.app.commands import model, records
from tests.support import command, wait_until

pytestmark = MARKS

DESCRIPTION = '<world seed="3"><source file="model.ors"/></world>'
MODEL = """include "parts/dice.ors";
int x;
execute {
    if (x == 1) { int zero; println(1 / zero); }
    if (x == 2) spin();
    if (x == 3) die();
    if (x == 4) readTable("../outside.csv");
}
void onRunEnd(void) { result("roll", roll() + readTable("town" + x + ".csv").size()); }"""
PLUGIN = """
import os, pathlib, time, oris

@oris.native
def spin() -> None:
    time.sleep(3600)

@oris.native
def die() -> None:
    os._exit(9)

@oris.native
def gate(folder: str) -> None:
    (pathlib.Path(folder) / str(os.getpid())).touch()
    while not (pathlib.Path(folder) / "open").exists():
        time.sleep(0.01)
"""


def local_table(*line):
    command(*line, "--csv", "local.csv")
    return Path("local.csv").read_bytes()


def test_the_table_is_a_local_sweeps_however_its_runs_end(cluster):
    Path("town/parts").mkdir(parents=True)
    model(DESCRIPTION, "town/world.xml")
    model(MODEL, "town/model.ors")
    model("float roll(void) { return random(); }", "town/parts/dice.ors")
    for name in ("town/town0.csv", "town/town5.csv", "outside.csv"):
        model("name\n" + "a\n" * len(name), name)
    line = ["sweep", "town", "--vary", "x=0:6", "--cycles", 2, "--timeout", 4]
    line += ["--plugin", model(PLUGIN, "plug.py")]

    swept = cluster.oris(*line, "--csv", "out.csv", "--ray", ADDRESS)
    statuses = [row[2] for row in records()[1:]]
    assert statuses == ["ok", "failed", "hung", "crashed", "failed", "ok", "failed"], swept.stderr
    assert "it is outside the world's folder" in swept.stderr
    assert (swept.returncode, Path("out.csv").read_bytes()) == (1, local_table(*line))

    assert "resuming: 6 of 7" in cluster.oris(*line, "--csv", "out.csv").stderr
    model("name\n", "town/town5.csv")
    assert "from before town5.csv changed" in cluster.oris(*line, "--csv", "out.csv").stderr


def test_the_table_is_the_same_when_a_worker_and_a_node_die(cluster, tmp_path):
    gated = f'execute {{ gate("{tmp_path}"); result("roll", random()); }}'
    line = ["sweep", model(gated), "--seeds", 5, "--plugin", model(PLUGIN, "plug.py")]
    sweep = cluster.start_oris(*line, "--csv", "out.csv", "--ray", ADDRESS)

    def await_runs(count):
        wait_until(lambda: sweep.poll() is not None or len([*tmp_path.iterdir()]) >= count)

    await_runs(2)
    (on_first,) = set(cluster.actors("SweepActor")) - set(cluster.on_second_node())
    cluster.kill(on_first)
    await_runs(3)
    cluster.kill_second_node()
    (tmp_path / "open").touch()
    assert sweep.communicate() == ("", "saved out.csv: 5 ok\n")
    assert Path("out.csv").read_bytes() == local_table(*line)


def test_a_lost_run_is_not_retried_on_a_worker_that_was_lost_with_it(cluster, tmp_path):
    """The run that ends first must release its worker, or that could die unnoticed."""
    first, last = tmp_path / "0", tmp_path / "1"
    first.mkdir()
    last.mkdir()
    world = model(f'int x; execute {{ gate("{tmp_path}/" + x); result("x", x); }}')
    line = ["sweep", world, "--vary", "x=0,1", "--plugin", model(PLUGIN, "plug.py")]
    sweep = cluster.start_oris(*line, "--csv", "out.csv", "--ray", ADDRESS)
    wait_until(lambda: sweep.poll() is not None or (any(first.iterdir()) and any(last.iterdir())))
    (first / "open").touch()
    wait_until(lambda: sweep.poll() is not None or len(cluster.actors("SweepActor")) == 1)
    cluster.kill(*cluster.actors("SweepActor"))
    (last / "open").touch()
    assert sweep.communicate() == ("", "saved out.csv: 2 ok\n")


def test_workers_that_die_as_they_start_end_the_sweep(cluster):
    plugin = model("import os\nif not os.path.exists('plug.py'): os._exit(9)", "plug.py")
    line = ["sweep", model("execute { }"), "--plugin", plugin, "--csv", "out.csv"]
    swept = cluster.oris(*line, "--ray", ADDRESS)
    assert (swept.returncode, "dying as they start" in swept.stderr) == (2, True), swept.stderr
