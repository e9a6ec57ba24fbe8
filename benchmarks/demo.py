"""Measures the demo's update rate and server load, with two walking users and a spectator."""

import asyncio
import math
import time
from itertools import pairwise

from harness import Served, serving

import oris

SECONDS = 15


async def watch(served: Served) -> None:
    async with (
        oris.connect(served.links["actor"], name="one") as one,
        oris.connect(served.links["actor"], name="two") as two,
        oris.connect(served.links["spectator"]) as spectator,
    ):
        cpu, first, arrivals = served.cpu_seconds(), spectator.clock, [time.perf_counter()]
        while (elapsed := arrivals[-1] - arrivals[0]) < SECONDS:
            for turn, user in enumerate((one, two), 1):
                await user.move((3 * math.sin(elapsed / turn), 0, -3 * math.cos(elapsed / turn)))
            await spectator.next_update()
            arrivals.append(time.perf_counter())
        longest = max(later - earlier for earlier, later in pairwise(arrivals))
        print(
            f"meadow, {len(spectator.entities)} bodies: {(len(arrivals) - 1) / elapsed:.1f} "
            f"updates and {(spectator.clock - first) / elapsed:.1f} cycles a second, longest gap "
            f"{longest * 1000:.0f} ms, {(served.cpu_seconds() - cpu) / elapsed:.0%} of a core"
        )


def main() -> None:
    with serving("meadow") as served:
        asyncio.run(watch(served))


if __name__ == "__main__":
    main()
