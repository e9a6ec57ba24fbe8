"""A flow is stored and hashed as its code, its place and its live values, and as nothing else."""

import oris
from tests.support import EventLog, world_of


def digest_after(statements):
    """The statements come from a function that is gone by the time of the digest."""
    world = world_of(
        f"int f(void) {{ {statements} }} start {{ int n = f(); yield(); println(n); }}"
    )
    world.step()
    world.parse("int f(void) { return 0; }")
    return world.digest()


def test_what_earlier_calls_left_on_the_stack_is_not_hashed():
    plain = digest_after("return 1;")
    assert (
        digest_after('int a = 5; int b = 6; float x = 2.5; string s = "left"; return 1;') == plain
    )
    assert digest_after("return 2;") != plain


def test_the_code_that_a_flow_has_yet_to_run_is_hashed():
    worlds = [world_of(f"start {{ yield(); println({n}); }}") for n in (1, 1, 2)]
    first, same, other = (each.digest() for each in worlds)
    assert first == same != other


def test_replaced_code_still_shows_its_variables(tmp_path):
    world = world_of("void f(void) { vec2 unread = vec2(1, 2); yield(); yield(); } start { f(); }")
    world.step()
    world.parse("void f(void) { }")
    world.save(tmp_path / "saved")
    (flow,) = oris.World.load(tmp_path / "saved").engine.env.flow_table.flows.values()
    assert [(name, value) for name, _, value in flow.frames()[0].locals()] == [("unread", (1, 2))]


def goes_on_alike(text, folder, lines):
    """It is saved and loaded after each instruction."""
    unbroken, broken = (world_of("execute { setDeepParallel(1); }" + text) for _ in range(2))
    while unbroken.engine.can_run_again():
        broken.save(folder / "saved")
        broken = oris.World.load(folder / "saved", report=broken.report)
        for each in (unbroken, broken):
            each.step()
        assert broken.digest() == unbroken.digest()
    assert broken.report.lines == lines


def test_the_second_of_two_fused_moves_may_read_the_first(tmp_path):
    """Its operand is then no live value, though the instruction reads it."""
    text = "start { int a = 1; { int junk = getClock() + 7; } int b = a; int c = b; println(c); }"
    goes_on_alike(text, tmp_path, ["1"])


def test_a_variable_that_is_never_read_keeps_all_of_its_first_value(tmp_path):
    """Its first part is computed before it is in scope, and only the inspector sees that later."""
    text = "start { vec3 unread = vec3(random(), getClock(), 3); yield(); println(1); }"
    goes_on_alike(text, tmp_path, ["1"])


def test_memory_is_weighed_alike_after_loading(tmp_path):
    """A stack stays as large as it once grew, and a replay must run out at the same moment."""
    world = world_of(
        "int f(int n) { return n == 0 ? 0 : 1 + f(n - 1); } start { f(900); sleep(1e6); }"
    )
    world.step()
    world.save(tmp_path / "saved")
    loaded = oris.World.load(tmp_path / "saved", report=EventLog())
    assert (
        loaded.engine.env.state.hooks.bytes_in_use() == world.engine.env.state.hooks.bytes_in_use()
    )


def test_a_loops_variable_is_no_root_before_the_first_round(tmp_path):
    """The test of the loop follows a call, but the flow has come to it by a jump."""
    text = """Object[] all(void) { Object one = new Object; Object stale = one; return [one]; }
        start { for (Object each : all()) println(each); }"""
    goes_on_alike(text, tmp_path, ["Object.1"])
