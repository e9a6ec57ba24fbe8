"""These tests cover the natives that plug-ins write in Python."""

import os
import threading
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pytest

import oris
from oris import natives
from oris.server.library.plugins.registry import Plugins
from oris.server.runtime.external import Returned
from oris.server.world.journal import Applied, RecordedSource
from oris.server.world.loading.spec import WorldSpec
from oris.server.world.snapshot.save import world_digest
from oris.server.world.world import SingleWorld
from tests.server.world.folders import write
from tests.support import EventLog, command, world_of


@pytest.fixture(autouse=True)
def no_natives(monkeypatch):
    monkeypatch.setattr(natives, "_registered", Plugins())


def returning(hint, value, **options):
    def give():
        return value

    give.__annotations__ = {"return": hint}
    oris.native(**options)(give)


@pytest.mark.parametrize(
    ("hint", "text", "value"),
    [
        (int, "-113", -113),
        (float, "2", 2.0),
        (bool, "true", True),
        (str, '"é"', "é"),
        (tuple[float, float], "vec2(1, 2)", (1.0, 2.0)),
        (tuple[float, float, float], "vec3(1, 2, 3)", (1.0, 2.0, 3.0)),
        (list[list[bool]], "[[true], [false]]", [[True], [False]]),
        (list[tuple[float, float]], "[vec2(1, 2)]", [(1.0, 2.0)]),
        (dict[str, list[int]], "table", {"a": [1]}),
    ],
)
def test_values_go_both_ways(hint, text, value):
    got = []

    @oris.native
    def echo(this: hint) -> hint:
        got.append(this)
        return this

    world = world_of('map<string, int[]> table; execute { table["a"] = [1]; }')
    assert repr([world.eval(f"echo({text})"), *got]) == repr([value, value])


def test_defaults_names_and_wrapped_functions():
    @oris.native("greek.join")
    @lru_cache
    def joined(α: int = -1, b: float = float("inf"), c: str = '"\n', int: bool = True) -> str:
        return f"{α} {b} {c} {int}"

    assert world_of().eval("join()") == '-1 inf "\n True'


def test_a_native_is_bound_replaced_and_bound_again():
    @oris.native(name="fast.twice")
    def twice(x: float) -> float:
        return 2 * x

    world = world_of('float double(float x) = native "fast.twice";')
    assert world.eval("double(2)") == 4
    world.parse("float double(float x) { return 0; }")
    assert world.eval("double(2)") == 0
    world.parse('float double(float x) = native "fast.twice";')
    assert world.eval("double(2)") == 4
    with pytest.raises(oris.CodeError, match="twice"):
        world.parse('int triple(int x) = native "fast.twice";')


@pytest.mark.parametrize("name", ["sqrt", "min", "print", "Grid", "Object"])
def test_a_name_that_the_library_has_is_refused(name):
    class Mine:
        pass

    def mine(x: float) -> float:
        return x

    with pytest.raises(oris.OrisError, match=f"the library has a '{name}' already"):
        oris.native(name)(Mine if name.istitle() else mine)
    assert world_of().eval("sqrt(4)") == 2


@pytest.mark.parametrize("name", ["sum", "size"])
def test_a_native_may_share_its_name_with_a_method(name):
    returning(int, 7, name=name)
    assert world_of().eval(f"{name}() + [1.0, 3.0].mean") == 9


def test_numpy_results_become_plain():
    returning(list[float], np.arange(2, dtype="f4"))
    assert world_of().eval("give()") == [0.0, 1.0]


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (int, 1.5),
        (int, 1 << 63),
        (int, None),
        (float, "1"),
        (float, 10**400),
        (bool, 1),
        (str, "\ud800"),
        (list[int], None),
        (list[int], ["a"]),
        (dict[str, int], None),
        (tuple[float, float], None),
        (tuple[float, float], (1, 2, 3)),
    ],
    ids=lambda each: ascii(each)[:20],
)
@pytest.mark.parametrize("blocking", [False, True])
def test_a_wrong_result_ends_that_flow(hint, value, blocking):
    returning(hint, value, blocking=blocking)
    world = world_of('start { give(); } start { println("lives"); }')
    world.run()
    assert world.report.lines == ["lives"]
    assert "native 'give' returned" in world.report.failures[0].message


@pytest.mark.parametrize("error", [ValueError("no grass"), SystemExit("no grass")])
@pytest.mark.parametrize("blocking", [False, True])
def test_an_exception_ends_that_flow_with_its_stack(error, blocking):
    @oris.native(blocking=blocking)
    def graze() -> None:
        raise error

    world = world_of('void eat() {\n graze(); println("never"); }\n start { eat(); }')
    world.run()
    [failure] = world.report.failures
    assert failure.message == f"native 'graze' raised {type(error).__name__}: no grass"
    assert ("eat", 2) in [(call.function, call.line) for call in failure.stack]
    assert world.report.lines == []


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("def f(x) -> int: ...", "'x' needs a type hint"),
        ("def f(x: int): ...", "'return' needs a type hint"),
        ("def f(x: set[int]) -> int: ...", "'x' needs a type hint"),
        ("def f(x: list) -> int: ...", "'x' needs a type hint"),
        ("def f(x: [int]) -> int: ...", "'x' needs a type hint"),
        ("def f(x: None) -> int: ...", "'x' needs a type hint"),
        ("def f(x: 'Lost') -> int: ...", "name 'Lost' is not defined"),
        ("def f(x: 'a b') -> int: ...", "its hints cannot be read"),
        ("def f(*x: int) -> int: ...", "'x' must be one positional value"),
        ("def f(x: int = None) -> int: ...", "the default of 'x' must be a literal of type int"),
        ("def f(call: oris.Call) -> int: ...", "only an async one"),
        ("def new() -> int: ...", "'new' cannot be the name of a native"),
        ("def vec2() -> int: ...", "'vec2' cannot be the name of a native"),
        ("class F:\n def delete(self) -> int: ...", "'delete' cannot be the name of a native"),
        ("class F:\n def __init__(self, x): ...", "'x' needs a type hint"),
    ],
)
def test_what_oris_cannot_call_is_refused_at_once(tmp_path, definition, message):
    write(tmp_path, {"bad_native.py": f"import oris\n@oris.native\n{definition}"})
    with pytest.raises(oris.OrisError, match=message):
        natives.load_plugin(str(tmp_path / "bad_native.py"))
    assert not natives.plugins().classes


def test_only_a_function_or_a_class_is_a_native():
    with pytest.raises(oris.OrisError, match="a class or a function"):
        oris.native(partial(print))


def register_stack():
    @oris.native(name="Stack")
    class PythonStack:
        def __init__(self, capacity: int = 2):
            self.capacity, self.items = capacity, []

        def __len__(self):
            return len(self.items)

        @oris.native(name="put")
        def push(self, item: str) -> bool:
            self.items.append(item)
            return len(self) < self.capacity

        def fuller(self, other: "PythonStack") -> "PythonStack | None":
            return None if len(self) == len(other) else max(self, other, key=len)

        def copy(self) -> "PythonStack":
            return PythonStack(self.capacity)


def test_python_objects_back_instances_and_keep_their_identity():
    register_stack()
    world = world_of("""class Tray : Stack { void new() { Stack::new(1); } }
        Stack a = new Stack; Stack b = new Tray;""")
    assert world.eval("a.fuller(b)") is None
    assert world.eval('[b.put("x"), b.copy().put("x"), a.copy().put("x")]') == [False, False, True]
    assert world.eval("a.fuller(b)") == "Tray.1"
    with pytest.raises(oris.RunError, match="the argument is NONE"):
        world.eval("a.fuller(NONE)")


def test_they_are_saved_with_the_world(tmp_path):
    register_stack()

    @oris.native
    @dataclass(slots=True)
    class Counter:
        count: int

        def next(self) -> int:
            self.count += 1
            return self.count

    @oris.native
    class Guarded:
        def __init__(self):
            self.lock = threading.Lock()

        def __getstate__(self):
            return "open"

        def __setstate__(self, state):
            self.__init__()

        def take(self) -> bool:
            return self.lock.acquire(blocking=False)

    world = world_of("""Stack a = new Stack; Stack b = new Stack;
        Counter c = new Counter(4); Guarded g = new Guarded; execute { b.put("x"); }""")
    world.save(tmp_path / "saved")
    loaded = oris.World.load(tmp_path / "saved")
    assert loaded.digest() == world.digest()
    assert loaded.eval("format(a.fuller(b), c.next(), g.take())") == "Stack.25true"


def test_what_cannot_be_saved_or_loaded_is_named(tmp_path, monkeypatch):
    @oris.native
    class Bag:
        def fill(self) -> None:
            self.items = {1}

    world = world_of("Bag bag = new Bag;")
    world.save(tmp_path / "saved")
    world.eval("bag.fill()")
    with pytest.raises(oris.OrisError, match="holds a set, which is not plain data"):
        world.save(tmp_path / "saved")
    assert oris.World.load(tmp_path / "saved").eval("bag") == "Bag.1"
    monkeypatch.setattr(natives, "_registered", Plugins())
    with pytest.raises(oris.OrisError, match="it needs the plug-in that gives Bag"):
        oris.World.load(tmp_path / "saved")


@pytest.fixture
def gate():
    """`fetch` blocks until it is set."""
    event = threading.Event()

    @oris.native(blocking=True)
    def fetch(n: int) -> list[float]:
        event.wait()
        return [n, 0.5]

    yield event
    event.set()


FETCHING = """int ticks; float[] got;
start { got = fetch(3); }
start { while (got.size() == 0 && ticks < 5) { ticks++; yield(); } }"""


def test_only_the_calling_flow_waits_and_the_journal_replays_it(gate):
    world, records = oris.World(report=EventLog()), []
    world.engine.set_journal(records.append, lambda start: start())
    world.parse(FETCHING)
    world.step(5)
    assert (world.engine.clock, len(records)) == (5, 1)
    gate.set()
    world.run()
    assert isinstance(records[1], Applied)
    assert records[1].input == Returned(records[1].input.flow, [3.0, 0.5])

    gate.clear()
    recording = RecordedSource(records)
    replay = SingleWorld.from_spec(WorldSpec(), recording, natives.plugins())
    while replay.clock < world.clock:
        for each in recording.take_inputs(replay.clock):
            replay.post(each.user, each.input)
        replay.advance(10**9)
    assert world_digest(replay.systems) == world.digest()
    assert world.eval("[got[0], ticks]") == [3, 5]


def test_a_blocking_call_cannot_be_made_where_nothing_may_wait(gate):
    with pytest.raises(oris.RunError, match="cannot wait inside 'execute'"):
        world_of("execute { fetch(1); }")


def test_a_call_under_way_at_saving_fails_after_loading(gate, tmp_path):
    world = world_of(FETCHING)
    world.step()
    world.save(tmp_path / "saved")
    loaded = oris.World.load(tmp_path / "saved", report=EventLog())
    loaded.run()
    assert "saved during a call of 'fetch'" in loaded.report.failures[0].message


def test_many_calls_share_a_few_threads_that_end_with_them(gate):
    before = set(threading.enumerate())
    world = world_of("""float total;
        execute { for (int i = 0; i < 100; i++) start { def got = fetch(i); total += got[0]; } }""")
    world.step()
    workers = set(threading.enumerate()) - before
    assert len(workers) == 32
    gate.set()
    world.run()
    assert world.eval("total") == 4950
    for worker in workers:
        worker.join()


PLUGIN = "import oris\n@oris.native\ndef triple(x: int) -> int:\n    return 3 * x\n"


def test_a_file_that_a_plug_in_leaves_open_is_flushed(tmp_path):
    plugin = PLUGIN + "log = open('log.txt', 'w')\nlog.write('kept')\n"
    write(tmp_path, {"a.ors": "", "logging_plugin.py": plugin})
    command("run", "a.ors", "--plugin", "logging_plugin.py", cwd=tmp_path)
    assert (tmp_path / "log.txt").read_text() == "kept"


def test_plug_ins_come_from_the_command_line_or_an_entry_point(tmp_path):
    write(tmp_path, {"a.ors": "execute { println(triple(2)); }", "site/tripling.py": PLUGIN})
    paths = [str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]
    run = partial(command, "run", "a.ors", cwd=tmp_path)
    run = partial(run, env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)})
    assert run().returncode == 2
    assert run("--plugin", "site/tripling.py").stdout == "6\n"
    assert run("--plugin", "tripling").stdout == "6\n"
    metadata = {
        "METADATA": "Metadata-Version: 2.1\nName: tripling\nVersion: 1\n",
        "entry_points.txt": "[oris.plugins]\ntripling = tripling\n",
    }
    write(tmp_path / "site/tripling-1.dist-info", metadata)
    assert run().stdout == "6\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("lost.py", "FileNotFoundError"), ("lost", "ModuleNotFoundError"), ("bad.py", "SyntaxError")],
)
def test_a_plug_in_that_cannot_be_loaded_is_named(tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(write(tmp_path, {"bad.py": "def"}))
    with pytest.raises(oris.OrisError, match=f"cannot load the plug-in {name}: {cause}"):
        natives.load_plugin(name)
