"""Every library can be included beside every other."""

from collections import Counter

from oris.bridges import BUNDLED_LIBRARIES, source
from oris.server.interp.syntax import tree
from oris.server.interp.syntax.parser import parse_items
from oris.server.interp.vm.code import Source
from oris.server.library.catalog import library_items
from oris.server.world.edits.definitions import full_name_of
from oris.system.external import bundled_folder
from tests.support import world_of

BUILT_IN = ("core.ors", "effects.ors", "addons.ors")
FILES = [
    each for each in sorted((bundled_folder() / "lib").glob("*.ors")) if each.name not in BUILT_IN
]


def test_a_score_panel_and_a_poster_share_a_world_with_all_the_rest():
    names = [*(each.name for each in FILES), *(f"{each}.ors" for each in BUNDLED_LIBRARIES)]
    world = world_of("".join(f'include "{each}";' for each in names))
    world.parse('def score = new Panel("Score"); def poster = new Poster("textures/grass.png");')
    world.step()
    assert world.eval("format(score, poster, isValid(poster.face))") == "Panel.1Poster.1true"
    assert not world.report


def test_no_two_define_one_name():
    """The later would hide the earlier or add to it, and no error would say so."""
    sources = [Source(each.name, each.read_text("utf-8")) for each in FILES]
    sources += [Source(name, source(name), library=True) for name in BUNDLED_LIBRARIES]
    counts = Counter(
        name
        for items in (library_items(True), *map(parse_items, sources))
        for name in {full_name_of(each) for each in items if not isinstance(each, tree.Include)}
    )
    assert len(counts) > 500
    assert [name for name, count in counts.items() if count > 1 and name] == []
