"""Different worlds may run in different threads, from the first use of the engine on."""

import subprocess
import sys

IN_THREADS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from oris import World

def run(number):
    world = World.open("wolves", seed=number % 2)
    world.step(40)
    return world.eval(f'countInstances("Sheep") + {number % 2}'), world.digest()

sys.setswitchinterval(1e-4)
together = list(ThreadPoolExecutor(4).map(run, range(8)))
print(together == [run(0), run(1)] * 4)
"""


def test_worlds_in_threads_give_what_they_give_alone():
    run = subprocess.run([sys.executable, "-P", "-c", IN_THREADS], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, "True\n"), run.stderr
