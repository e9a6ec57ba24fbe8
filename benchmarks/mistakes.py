"""Measures how long a creator's worst mistakes halt 10,000 agents, and what memory they take."""

import asyncio
import time
from contextlib import suppress

from harness import Served, serving

import oris

SECONDS = 4
FLOCK = """
class Sheep : Object2d {
  void new(void) { setPosition(vec2(random(0, 200), random(0, 200))); }
  void main(void) { forward(0.01); }
}
execute { for (int i = 0; i < 10000; i++) new Sheep; }
"""
MISTAKES = {
    "none": "int unused;",
    "endless loop": "start { while (true) { } }",
    "the same in execute": "execute { while (true) { } }",
    "the same as main": "void Sheep::main(void) { while (true) { } }",
    "endless recursion": "int f(void) { return f() + 1; } void Sheep::main(void) { f(); }",
    "doubling string": 'void Sheep::main(void) { string s = "x"; while (true) s += s; }',
    "huge array": "void Sheep::main(void) { def a = new float[4000000000]; }",
    "hoarding": "float[][] all; void Sheep::main(void) { all.push(new float[100000]); }",
    "forking for ever": "void f(void) { start { f(); } start { f(); } } start { f(); }",
    "print flood": 'void Sheep::main(void) { while (true) println("baa"); }',
    "20,000 parentheses": "int x = " + "(" * 20_000 + "1" + ")" * 20_000 + ";",
    "the longest edit": "".join(
        f"int f{n}(int x) {{ return x * {n} + 1; }}\n" for n in range(1440)
    ),
}


async def make(served: Served, text: str) -> tuple[float, float, float]:
    """Sends a mistake, and returns the longest halt in seconds, cycles a second, and peak MiB."""
    async with (
        oris.connect(served.links["creator"], avatar=False) as creator,
        oris.connect(served.links["spectator"]) as spectator,
    ):
        edit = asyncio.create_task(creator.submit(text))
        began = last = time.perf_counter()
        first, longest, memory = spectator.clock, 0.0, 0.0
        while last < began + SECONDS:
            clock = spectator.clock
            while spectator.clock == clock:
                await spectator.next_update()
            longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
            memory = max(memory, served.resident_mib())
        with suppress(oris.CodeError, oris.RunError):
            await edit
        return longest, (spectator.clock - first) / (last - began), memory


def main() -> None:
    print(f"{'mistake':22} {'longest halt, ms':>17} {'cycles/s':>9} {'peak MiB':>9}")
    for name, text in MISTAKES.items():
        with serving(FLOCK) as served:
            halt, rate, memory = asyncio.run(make(served, text))
        print(f"{name:22} {halt * 1000:17.0f} {rate:9.0f} {memory:9.0f}")


if __name__ == "__main__":
    main()
