"""Users of the flock in test_regions.py. They run inside the cluster's network, as a script."""

import asyncio
import os
import signal
import sys

import oris

BIRDS = {f"Bird.{number}" for number in range(1, 61)}
BORDER = 20


def is_east(user, name):
    return user.entities[name].position[0] >= BORDER


async def watch(user, condition):
    """No picture on the way may lack a bird, or have one twice."""
    while not condition():
        await user.next_update()
        picture = user.picture
        names = [picture.names[row] for row in picture.serials.nonzero()[0]]
        assert sorted(name for name in names if name.startswith("Bird")) == sorted(BIRDS)


async def count_the_flock(user):
    seen = set()

    def all_have_crossed():
        seen.update((name, is_east(user, name)) for name in BIRDS)
        return len(seen) == 2 * len(BIRDS)

    await watch(user, all_have_crossed)


async def edit_a_bird(user):
    await user.submit("int Bird.7::tune = 5; int Bird.7::song(void) { return tune + 2; }")
    await find_the_edit(user)


async def find_the_edit(user):
    for _ in range(2):
        side = is_east(user, "Bird.7")
        await watch(user, lambda side=side: is_east(user, "Bird.7") != side)
        assert [await user.eval(f"Bird.{number}.song()") for number in (7, 8)] == [7, 1]


async def walk_across(user, *actors):
    avatar = user.avatar
    await watch(user, lambda: user.entities[avatar].position[0] == 18)
    await user.move(velocity=(8, 0, 0))
    await watch(user, lambda: is_east(user, avatar))
    for actor in actors:
        os.kill(int(actor), signal.SIGKILL)
    await watch(user, lambda: user.entities[avatar].position[0] > BORDER + 3)
    await user.move(velocity=(-8, 0, 0))
    await watch(user, lambda: not is_east(user, avatar))
    assert user.avatar == avatar


async def visit(bot, link, *arguments):
    async with asyncio.timeout(200), oris.connect(link) as user:
        await globals()[bot](user, *arguments)


if __name__ == "__main__":
    asyncio.run(visit(*sys.argv[1:]))
