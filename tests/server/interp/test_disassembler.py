"""The disassembler shows every micro-instruction that the compiler can make."""

import re

from oris.server.interp.vm import opcodes
from oris.server.interp.vm.instructions import SPECS
from tests.support import command

NAMES = {
    name
    for name, number in vars(opcodes).items()
    if name.isupper() and isinstance(number, int) and number < 256
}
EVERYTHING = """
enum State { WELL }
int gi; float gf; string gs;
class Base { void work(void) { } }
class Cell : Base {
  int i = 1; float f; string s;
  void delete(void) { }
  void work(void) {
    i = (i + 1 + i - i * i / i % i & i | i ^ i << i >> i >>> 9999999999) + (int) f;
    f = -f + f - f * 2.5 / f % i;
    gi = gi; gf = gf; gs = gs + s + i; s = gs;
    int[] a = [i]; float[] b = new float[2]; string[] c; map<int, int> m;
    a[0] = a[0]; b[0] = b[0]; c[0] = c[0]; m[0] = m[0];
    for (int n : a) { int k = n; float x = f; float y = x + 1; y = x; pair(k, n, s, this); }
    for (int n = 0; n <= 9; n++) if (n < 1 || n > 2 || n == 3 || f < 4 || f > 5 || that == NONE) { }
    vec2 v; vec2 w = v; w = (v + v - v) * 2 / 2;
    bool t = i < i || i == i || f < f || f <= f || f == f || s == s || s < s || this == that;
    if (t) Base::work(); else work();
    def range = bounded(0, 0, 1); range = 2;
    State e = (State) i;
    delete (Cell) Cell.1;
    execute { start { new Cell; } }
  }
  int broken(void);
  int pair(int a, int b, string s, Cell c) { return c == NONE ? a : c.pair(a, b, s, c); }
  float half(void) { return f * f; }
  string name(void) { return s; }
}
"""
# The engine's own routines use these, and are not listed.
HIDDEN = {"REMOVE", "STORE"}


def test_each_opcode_is_declared_under_its_name():
    declared = {name.upper(): spec.opcode for name, spec in SPECS.items()}
    assert declared == {name: getattr(opcodes, name) for name in NAMES}
    assert sorted(declared.values()) == list(range(len(NAMES)))


def test_a_listing_names_every_opcode_with_its_operands(tmp_path):
    (tmp_path / "all.ors").write_text(EVERYTHING + "int preset = 1;")
    run = command("check", tmp_path / "all.ors", "--disassemble", "--set", "preset=2")
    assert run.returncode == 0, run.stderr
    assert set(re.findall(r"(?m)^ +\d+ +([A-Z_]+) ", run.stdout)) == NAMES - HIDDEN
    for piece in ("= 9999999999", "* 2.5", "r0.i = ", "call Base::work", "Cell.i", "<start in"):
        assert piece in run.stdout
    assert "all.ors:18: if (t) Base::work(); else work();" in run.stdout
