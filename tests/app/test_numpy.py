"""NumPy's values work wherever Python's do."""

import numpy as np
import pytest

import oris
from oris import natives
from oris.server.library.plugins.registry import Plugins
from tests.app.commands import model
from tests.app.serving.processes import ServerProcess
from tests.support import world_of

pytestmark = pytest.mark.usefixtures("in_a_scratch_folder")


@pytest.mark.parametrize("seed", [np.int64(-3), np.uint8(200), np.uint64(2**64 - 1), np.array(7)])
def test_a_seed(seed):
    wanted = oris.World(int(seed)).eval("random()")
    assert oris.World(seed).eval("random()") == wanted
    assert oris.World.open(model(""), seed=seed).eval("random()") == wanted


@pytest.mark.parametrize(
    ("type", "value", "wanted"),
    [
        ("int", np.int16(3), 3),
        ("float", np.float32(0.5), 0.5),
        ("float", np.longdouble(0.25), 0.25),
        ("bool", np.True_, True),
        ("string", np.str_("Ab"), "Ab"),
        ("float[]", np.array([0.1, 1e-30]), [0.1, 1e-30]),
        ("int[]", np.arange(2000), [*range(2000)]),
        ("int[][]", np.eye(2, dtype=int), [[1, 0], [0, 1]]),
        ("bool[]", np.array([True, False]), [True, False]),
        ("string[]", np.array(["A, b", "c"]), ["A, b", "c"]),
        ("vec2", (np.float32(1), np.int8(2)), (1, 2)),
        ("vec3[]", np.eye(3)[:1], [(1, 0, 0)]),
        ("map<int, float[]>", {np.int64(1): np.ones(1)}, {1: [1.0]}),
    ],
)
def test_a_setting(type, value, wanted):
    assert oris.World.open(model(f"{type} v;"), set={"v": value}).eval("v") == wanted


def test_numbers_of_cycles():
    world = world_of("void onCycleEnd(void) { }")
    world.step(np.uint8(200))
    world.run(np.uint8(200))
    assert world.clock == 400
    with pytest.raises(oris.OrisError, match=r"cycles must be a whole number, found 2\.5"):
        world.run(np.float64(2.5))


def test_the_size_of_an_image():
    assert world_of().image(np.int16(320), np.uint8(200)).size == (320, 200)


def test_a_natives_defaults_results_and_attributes(monkeypatch):
    monkeypatch.setattr(natives, "_registered", Plugins())
    two = np.int64(2)

    @oris.native
    class Field:
        def __init__(self) -> None:
            self.cells = np.zeros((2, 2), dtype=np.float32)
            self.visits = {np.int64(1): [np.uint8(255)]}

        def grow(self, by: int = two) -> list[list[float]]:
            self.cells += by
            return self.cells

        def kinds(self) -> str:
            return f"{self.cells.dtype} {self.visits[1][0].dtype}"

    world = world_of("Field f = new Field; execute { f.grow(); }")
    world.save("saved")
    twin = oris.World.load("saved")
    assert twin.digest() == world.digest()
    assert twin.eval("f.grow(1)") == [[3, 3], [3, 3]]
    assert twin.eval("f.kinds()") == "float32 uint8"


async def test_a_users_calls(tmp_path):
    text = "float[] v; class Sheep : Object3d { int age; }"
    served = ServerProcess(
        tmp_path / "state", "serve", model(text), "--state=state", "--port=0"
    ).start()
    try:
        async with oris.connect(served.links["host"], np.str_("ada"), np.True_) as user:
            await user.step(np.int64(2))
            await user.assign("", "v", np.array([0.5, 2]))
            names = await user.add_agents("Sheep", np.int32(2), {"age": np.int8(4)}, at=np.ones(3))
            await user.place(np.array(names)[1], np.array([1, 2, 3], dtype=np.float32))
            await user.move(np.zeros(3), np.float32(1))
            assert len((await user.instances("", "Sheep", np.int64(1))).items) == 1
            shown = await user.eval('format(v, " ", Sheep.2.age, " ", Sheep.2.getPosition())')
            assert shown == "[0.5, 2.0] 4 (1.0, 2.0, 3.0)"
    finally:
        served.stop()
