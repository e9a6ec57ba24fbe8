"""Flows go on where they were in an engine whose compiler or library has changed since."""

import inspect
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import oris
from oris.server.interp.emit import peephole
from oris.server.interp.vm.code import Source
from oris.server.kernel.records import Singleton
from oris.server.library import catalog, flows, locks
from oris.server.runtime.environment import Environment
from oris.server.world.snapshot.engine import engine_version
from tests.support import EventLog, world_of

PROGRAM = Path(__file__).parent / "programs" / "flows.ors"
ABOUT = "format(reports(), takings, heard())"


@contextmanager
def later_library():
    """Gives a `MonkeyPatch` to change the library with."""
    with ExitStack() as stack:
        for cached in (catalog.standard_library, engine_version):
            cached.cache_clear()
            stack.callback(cached.cache_clear)
        yield stack.enter_context(pytest.MonkeyPatch.context())


def rewrite(patch, *changes):
    """Each change is a piece of the library's oRis text, and what takes its place."""
    original = catalog.library_source

    def rewritten(name):
        text = original(name).text
        for old, new in changes:
            text = text.replace(old, new)
        return Source(name, text, library=True)

    everything = "".join(original(name).text for name in ("core.ors", "effects.ors", "addons.ors"))
    assert all(old in everything for old, _ in changes)
    patch.setattr(catalog, "library_source", rewritten)


def add_parameters(patch, topic, name):
    """Gives a kernel native one more parameter in each register file, and checks their values."""
    entry = topic.entries[name]

    def implementation(env: Environment, *arguments):
        assert arguments[-3:] == (7, (0.5, float("inf")), "extra")
        wanted = inspect.signature(entry.implementation).parameters.values()
        kinds = [each.annotation for each in wanted if issubclass(each.annotation, Singleton)]
        return entry.implementation(*map(env.singleton, kinds), *arguments[:-3])

    extra = ', int n = 7, vec2 v = vec2(0.5, INFINITY), string s = "extra")'
    longer = entry.signature.removesuffix(")") + extra
    changed = entry._replace(signature=longer, implementation=implementation, is_kernel=False)
    patch.setitem(topic.entries, name, changed)


def another_compiler(patch):
    for name in ("match_constant_operation", "match_constant_comparison", "match_counted_loop"):
        patch.setattr(peephole, name, lambda node: None)
    rewrite(patch, ("class Object { }", "class Object { } int _unused;"))


def other_bodies(patch):
    rewrite(
        patch,
        (
            "float deadline = _deadline(ms);",
            "string pad = className; float deadline = _deadline(ms);",
        ),
        ("_stamp();", "int[] pad = [1, 2]; _stamp();"),
        ("float total = 0.0;", "vec3 pad; float total = 0.0;"),
    )


def other_helpers(patch):
    rewrite(
        patch,
        ("_post(recipient, this);", "_post(this, recipient, 0);"),
        (
            "_post(Object recipient, Message message)",
            "_post(Message message, Object recipient, int n)",
        ),
        ("if (_mayFire(link)) _fire(link, after);", "if (_mayFire(link)) _tell(link, after);"),
        ("void _fire(", "void _unused("),
    )


def more_parameters(patch):
    add_parameters(patch, flows.topic, "flow.sleep")
    for name in ("Semaphore.new", "Semaphore.acquire", "Mutex.acquire"):
        add_parameters(patch, locks.topic, f"lock.{name}")
    rewrite(
        patch,
        ("sendTo(Object recipient)", "sendTo(Object recipient, bool is = true)"),
        ("_requireRecipient(recipient);", "assert(is); _requireRecipient(recipient);"),
        ("::number(float value = -INFINITY)", "::number(float value = -INFINITY, float zero = 0)"),
        ("return bounded(value, ", "return bounded(value + zero, "),
    )


@pytest.fixture(scope="module", params=[("setCooperative()", 45), ("setDeepParallel(1)", 1150)])
def busy(request, tmp_path_factory):
    """Gives a stored world with a flow at every place, and how it ends if it is left unbroken."""
    (mode, cycles), path = request.param, tmp_path_factory.mktemp("busy") / "saved"
    world = oris.World.open(PROGRAM, report=EventLog())
    world.parse(f"execute {{ {mode}; }}")
    world.step(cycles)
    world.parse(PROGRAM.with_name("change.ors").read_text("utf-8"))
    world.save(path)
    world.step(cycles := 2 * cycles + 700)
    expected = world.eval(ABOUT)
    assert "not done" not in expected
    return path, cycles, expected


@pytest.mark.parametrize("change", [another_compiler, other_bodies, other_helpers, more_parameters])
def test_every_flow_goes_on(busy, change, tmp_path):
    (path, cycles, expected), before = busy, engine_version()
    with later_library() as patch:
        change(patch)
        assert engine_version() != before
        world = oris.World.load(path, report=EventLog())
        world.step(2)
        world.save(tmp_path / "again")
        again = oris.World.load(tmp_path / "again", report=world.report)
        for each in (world, again):
            each.step(cycles)
        assert again.eval(ABOUT) == world.eval(ABOUT) == expected
        assert again.digest() == world.digest()
    assert not world.report


def test_comments_and_spacing_in_the_library_change_no_version_and_no_digest():
    def observed():
        world = world_of("class A { void main(void) { waitMessage(); } } execute { new A; }")
        world.step()
        return engine_version(), world.digest()

    before = observed()
    with later_library() as patch:
        rewrite(patch, ("/// The base of every class.", "/// Reworded.\n\n"), ("{ }", "{\n}"))
        assert observed() == before


def test_an_attribute_that_the_library_gained_starts_from_its_initialiser(tmp_path):
    world_of("class A : LevelOfDetail { int n = 1; } execute { (new A).n = 2; }").save(
        tmp_path / "s"
    )
    with later_library() as patch:
        rewrite(patch, ("float _nearest = 0.0;", "float _nearest = 0.0; int levels = 3;"))
        assert oris.World.load(tmp_path / "s").eval("[A.1.n, A.1.levels]") == [2, 3]


def test_a_call_of_a_native_that_changed_its_types_fails_that_flow_alone(tmp_path):
    world = world_of("int n; start { yield(); sleep(1); } start { yield(); n++; }")
    world.step()
    world.save(tmp_path / "saved")
    with later_library() as patch:
        entry = flows.topic.entries["flow.sleep"]._replace(
            signature="void sleep(string text)",
            implementation=lambda env, text: None,
            is_kernel=False,
        )
        patch.setitem(flows.topic.entries, "flow.sleep", entry)
        rewrite(patch, ("sleep(length + 500.0)", 'sleep("")'))
        later = oris.World.load(tmp_path / "saved", report=EventLog())
        later.step()
    assert [each.message for each in later.report.failures] == [
        "'sleep' was changed or removed while this code ran"
    ]
    assert later.eval("n") == 1


def test_a_main_that_fails_in_an_earlier_compilers_code_stays_dead(tmp_path):
    """It would start again at once if its code were taken to have been replaced."""
    text = "class A { int n; void main(void) { n++; yield(); if (n < 5) error(1); } }"
    world = world_of(text + "execute { new A; }")
    world.step()
    world.save(tmp_path / "saved")
    with later_library() as patch:
        another_compiler(patch)
        later = oris.World.load(tmp_path / "saved", report=EventLog())
        later.step(5)
    assert later.eval("A.1.n") == 1


def test_definitions_that_no_longer_check_are_withdrawn_and_the_rest_opens(tmp_path):
    with later_library() as patch:
        rewrite(patch, ("class Object { }", "class Object { } int three(void) { return 3; }"))
        text = "int n = three(); int lost(void) { return three(); } int kept(void) { return n; }"
        world_of(text).save(tmp_path / "saved")
    with pytest.warns(UserWarning, match="(?s)'n' is withdrawn.*'lost' is withdrawn: unknown func"):
        later = oris.World.load(tmp_path / "saved", report=EventLog())
    assert later.eval("kept()") == 3
    with pytest.raises(oris.RunError, match="'lost' has no body"):
        later.eval("lost()")
    later.parse("int lost(void) { return 4; }")
    assert later.eval("lost()") == 4
