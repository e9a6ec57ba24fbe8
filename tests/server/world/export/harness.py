"""This module writes a world's export to a folder, and opens it as a user would."""

import oris
from oris.protocol.exports import DATA_FILES, DESCRIPTION_FILE
from oris.protocol.intents import Inquire
from tests.support import EventLog


def exported(world, parent):
    """Gives the world that the export loads as, and the export's texts."""
    folder, texts = parent / "export", world._ask(Inquire(0, "export")).value
    data = world._ask(Inquire(0, "export", DATA_FILES)).value
    for name, contents in ({name: text.encode() for name, text in texts.items()} | data).items():
        if contents is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
    names = [folder] if DESCRIPTION_FILE in texts else sorted(folder.glob("*.ors"))
    again = oris.World.open(*names, report=EventLog())
    assert not again.report.failures
    return again, texts
