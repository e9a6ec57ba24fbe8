"""Watches the server's memory while 50 avatars move, and some come and go: soak.py [MINUTES]."""

import asyncio
import math
import sys
import time

from harness import Served, serving

import oris

AVATARS = 50
VISIT_SECONDS = 45


async def wander(link: str, number: int) -> None:
    while True:
        async with oris.connect(link, name=f"visitor {number}") as user:
            leaving = time.monotonic() + VISIT_SECONDS + number
            while (now := time.monotonic()) < leaving:
                await user.move(
                    (2 * math.sin(now + number), 0, 2 * math.cos(now + number)), now % 6
                )
                await asyncio.sleep(0.1)


async def soak(served: Served, minutes: int) -> None:
    wanderers = [asyncio.create_task(wander(served.links["actor"], n)) for n in range(AVATARS)]
    sizes = []
    for minute in range(1, minutes + 1):
        done, _ = await asyncio.wait(wanderers, timeout=60, return_when=asyncio.FIRST_COMPLETED)
        for failed in done:
            failed.result()
        sizes.append(served.resident_mib())
        print(f"minute {minute:2}: {sizes[-1]:.1f} MiB", flush=True)
    print(f"last over first: {sizes[-1] / sizes[0]:.3f}")
    for each in wanderers:
        each.cancel()


if __name__ == "__main__":
    with serving("class Avatar { int steps; void main(void) { steps++; } }") as world:
        asyncio.run(soak(world, int(sys.argv[1]) if sys.argv[1:] else 10))
