"""The tutorial's world, and what it tells its reader to type."""

from tests.docs.pages import ROOT, blocks_of

BLOCKS = blocks_of(ROOT / "docs/tutorial.md")
FIELD = next(each.text for each in BLOCKS if each.options.get("file") == "field.ors")
IN_EDITOR, IN_CONSOLE = (each.text for each in BLOCKS if "typed" in each.options)


async def change_one_sheep(window):
    await window.do("key ctrl+b")
    await window.type("Sheep.1\n")
    await window.see("Attributes", "Inspector")
    await window.do("key F3 ctrl+e")
    await window.until(lambda: window.document and window.document.definition)
    await window.do("key End Return")
    await window.type(IN_EDITOR.rstrip())
    await window.see("Line 4: unknown name 'persn' (did you mean 'person'?)")
    await window.do("key Left Left Left Left")
    await window.type("o")
    await window.do("key ctrl+Return")
    await window.see("Applied to Sheep.1.")
    await window.see("180°, 12 m", "Inspector")
