"""Does what the tutorial says, key by key, and checks what it promises."""

from tests.client.ui import tutorial
from tests.client.ui.headless import headless_driver
from tests.client.ui.served_world import served_world, wait_for_value


async def test_the_tutorial_can_be_followed():
    async with served_world(program=tutorial.FIELD) as world, headless_driver(world.ada) as driver:
        bob = world.bob

        def golden():
            sheep = [each for each in bob.entities.values() if each.name.startswith("Sheep.")]
            return sum(each.color[2] < 0.5 for each in sheep)

        await tutorial.change_one_sheep(driver)
        await driver.until(lambda: golden() == 1)
        await driver.do("key Escape ctrl+shift+Return")
        await driver.until(lambda: golden() == 40)
        await driver.see("Every Sheep now has this main.")
        await driver.do("key ctrl+u")
        await driver.until(lambda: driver.document.is_override)
        assert golden() == 40

        await driver.do("key ctrl+j")
        await driver.type(tutorial.IN_CONSOLE)
        await driver.see("division by zero", "Console")
        await driver.until(lambda: golden() == 1 and "Company" in bob.plots)
        assert "40" in driver.spy.texts("Console")
        await driver.click((await driver.see("Sheep.2::main (", "Console")).text)
        await driver.until(lambda: driver.document.name == "Sheep.2::main")
        await driver.until(lambda: driver.document.box.focused and driver.gui.typing)
        await driver.settled()
        mended = driver.document.box.text.replace("1 / (pace - pace)", "0.1")
        await driver.do("key ctrl+a")
        await driver.type(mended)
        stopped_at = bob.entities["Sheep.2"].position
        await driver.do("key ctrl+Return")
        await driver.until(lambda: bob.entities["Sheep.2"].position != stopped_at)

        await driver.tab("Parameters")
        await driver.click("class", kind="begin_combo")
        await driver.click("Sheep", kind="selectable")
        await driver.click("Add Sheep")
        await wait_for_value(bob, 'countInstances("Sheep")', 41)
