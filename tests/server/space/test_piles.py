"""No pile of bodies, parts or triangles costs more than is charged, or than a stated limit."""

import pytest

from oris.protocol.errors import OrisError
from oris.protocol.events import HOST
from oris.server.space.body import body_of
from oris.server.space.query_budget import MAX_QUERY_WORK, QueryBudget
from oris.server.space.walking import MAX_WORK
from oris.server.world import picture_builder
from oris.server.world.budgets import Budgets
from oris.server.world.picture_builder import MAX_SAVED_PARTS, PARTS_PER_PICTURE
from tests.server.world.harness import ADA, BOB, FUEL, WorldHarness, loaded

DOTS = """
class Dot : Object2d { void new() { circle(1); setSolid(true); } }
void pile(int count) { for (int i = 0; i < count; i++) new Dot; }
"""
COUNTING = "int met; void Dot::onCollision(Object other) { met++; }"
# Their parts' spheres all overlap, and no two parts touch.
STACKS = """
class Stack : Object3d {
  void new(int parts, float height) {
    for (int i = 0; i < parts; i++) box(9, 0.001, 9).setPosition(vec3(0, height, 0));
  }
}
class Fan : Object3d {
  void new(int faces, float height) {
    int[] indices;
    for (int i = 0; i < 3 * faces; i++) indices.push(i % 3);
    mesh([vec3(0, height, 0), vec3(9, height + 9, 0), vec3(0, height, 9)], indices);
  }
}
"""


def last_query_work(world):
    return world.env.singleton(QueryBudget).used()


@pytest.mark.parametrize(
    "query",
    [
        'Dot.1.throwRay("Dot", vec2(1, 0), 100)',
        "Dot.1.canSee(Object2d.1)",
        "isClear(vec2(-9, 1.5), vec2(9, 1.5), 0.1)",
    ],
)
def test_a_query_is_charged_for_each_body_of_a_pile(query):
    def work(count):
        harness = WorldHarness(
            DOTS + f"execute {{ pile({count}); (new Object2d).setPosition(vec2(9, 0)); }}"
        )
        harness.eval(query)
        return last_query_work(harness.world)

    assert work(2000) - work(1000) > 1000 * 50


def scattered(count, radius):
    """Returns a world of bodies in rows, and a viewer between two rows, which touches none."""
    return WorldHarness(f"""
        class Dot : Object2d {{ void new() {{ circle({radius}); setSolid(true); }} }}
        execute {{
          for (int i = 0; i < {count * count}; i++)
            (new Dot).setPosition(vec2(i % {count}, i / {count}));
          (new Object2d).setPosition(vec2(0, 0.5));
        }}""")


def work_of(harness, query):
    harness.eval(query)
    return last_query_work(harness.world)


def test_a_ray_that_misses_is_charged_for_the_rows_that_it_passes():
    few, many = scattered(10, 0.25), scattered(100, 0.25)
    ray = 'Object2d.1.throwRay("Dot", vec2(1, 0), {})'.format
    assert many.eval(ray(1000)) is None
    assert work_of(many, ray(1000)) - work_of(few, ray(1000)) > 90 * 10
    assert work_of(many, ray(1000)) - work_of(many, ray(1)) > 90 * 10
    assert work_of(many, ray("INFINITY")) == work_of(many, ray(1000))


def test_an_overlap_test_that_finds_nothing_is_charged_for_the_depth_of_the_tree():
    query = "isClear(vec2(0.5, 0.5), vec2(0.51, 0.5), 0.01)"
    few, many = scattered(4, 0.1), scattered(100, 0.1)
    assert many.eval(query) is True
    assert 8 * 10 < work_of(many, query) - work_of(few, query) < 1000


def test_a_ray_costs_no_more_for_bodies_that_have_gone():
    kept, purged = scattered(30, 0.25), scattered(30, 0.25)
    ray = 'Object2d.1.throwRay("Dot", vec2(1, 0), 5)'
    purged.submit(
        ADA, "Dot[] extra; execute { for (int i = 0; i < 900; i++) extra.push(new Dot); }"
    )
    purged.submit(ADA, "execute { for (Dot each : extra) each.setScale(0.01); }")
    crowded = work_of(purged, ray)
    purged.submit(ADA, "execute { for (Dot each : extra) delete each; }")
    assert work_of(purged, ray) == work_of(kept, ray) < crowded


@pytest.mark.parametrize(
    ("drawing", "least"),
    [
        ("(new Object2d).polygon([vec2(0, 0), vec2(1, 0), vec2(0, 1)]);", 30_000),
        ("(new Object3d).mesh(points, triangles);", 25_000 + 1000 * 400),
        ("(new Object3d).mesh(points, quads);", 25_000 + 1000 * 2000),
    ],
)
def test_a_mesh_is_charged_in_full_whether_or_not_it_was_built_before(drawing, least):
    harness = WorldHarness(f"""
        vec3[] points; int[] triangles; int[][] quads;
        class Maker {{ void main() {{ {drawing} }} }}
        execute {{
          for (int i = 0; i < 1000; i++) {{
            points.push(vec3(i % 7, i % 9, i));
            for (int k = 0; k < 3; k++) triangles.push((i + k) % 1000);
            quads.push([i, (i + 1) % 1000, (i + 2) % 1000, (i + 3) % 1000]);
          }}
          new Maker;
        }}""")
    works = []
    for _ in range(2):
        harness.step()
        works.append(harness.world.env.state.host.spent)
    assert least < works[0] == works[1] < 2 * least


def test_rays_from_a_pile_are_put_off_when_the_share_is_spent():
    harness = WorldHarness(DOTS + "int rays; execute { pile(10000); }")
    harness.submit(ADA, 'void Dot::main() { throwRay("Dot", vec2(1, 0), 100); rays++; }')
    harness.step(2)
    assert 2 <= harness.eval("rays") <= 2 * Budgets().share // (10_000 * 50)


@pytest.mark.parametrize("kind", ["Stack", "Fan"])
def test_a_test_of_two_shapes_is_charged_by_pairs_and_gives_up_at_the_limit(kind):
    def harness_of(count):
        return WorldHarness(
            STACKS + f"execute {{ new {kind}({count}, 0); new {kind}({count}, 1); }}"
        )

    small, large, query = harness_of(100), harness_of(1000), f"{kind}.1.intersects({kind}.2)"
    assert small.eval(query) is False
    assert last_query_work(small.world) > 100 * 100 * 25
    with pytest.raises(OrisError, match="too many shapes here, or too many parts"):
        large.eval(query)
    assert MAX_QUERY_WORK < last_query_work(large.world) < 1.01 * MAX_QUERY_WORK


def test_a_walk_through_a_pile_ends_at_its_limit():
    world = loaded(DOTS + "execute { pile(5000); (new Object3d).setPosition(vec3(2, 0, 0)); }")
    walker = body_of(world.env.state.find("Object3d.1"))
    assert world.env.walk(walker, (50.0, 0.0, 0.0))[0] < 10
    assert MAX_WORK < last_query_work(world) < 1.01 * MAX_WORK


def test_the_price_of_a_ray_does_not_depend_on_the_history_of_the_trees():
    text = """
        class Dot : Object2d {
          void new() { circle(random(0.2, 2)); setLocation(random(0, 30), random(0, 30), 1); }
          void main() { throwRay("Dot", vec2(1, 0), 99); forward(random(0, 3)); }
          void onCollision(Object other) { rotate(1); }
        }
        execute { setSpace(30, 30, true); for (int i = 0; i < 300; i++) new Dot; }"""
    kept, rebuilt = WorldHarness(text), WorldHarness(text)
    works = {kept: [], rebuilt: []}
    for _ in range(10):
        rebuilt.world.env.space.set_plane(30.0, 30.0, True)  # This drops the trees.
        for harness, work in works.items():
            harness.step()
            work.append(harness.world.env.state.host.spent)
    assert works[kept] == works[rebuilt]
    assert min(works[kept]) > 300 * 200


def test_a_pile_that_collides_keeps_to_the_budget_and_spoils_only_its_own_contacts():
    harness = WorldHarness(DOTS + COUNTING + "int far; class Far : Dot { }")
    harness.submit(ADA, "void Far::onCollision(Object other) { far++; }")
    harness.submit(ADA, "execute { pile(3000); }")
    harness.submit(ADA, "execute { for (int i = 0; i < 2; i++) (new Far).translate(vec2(9, 0)); }")
    harness.step(2)
    assert harness.eval("far") == 2
    assert 0 < harness.eval("met") <= Budgets().flows + 2 * 3000
    harness.step(3)
    assert max(harness.work_of_cycles) <= 1.5 * Budgets().cycle


def test_contacts_that_find_no_room_begin_in_later_cycles():
    harness, met = WorldHarness(DOTS + COUNTING + "execute { pile(10); }", flows=40), []
    for _ in range(4):
        harness.step()
        met.append(harness.eval("met"))
    assert met == [0, 2 * (20 + 6), 90, 90]  # After the first 20, six more bodies have one each.


def test_the_collision_phase_runs_in_slices_and_where_it_stops_never_shows():
    def run(fuel):
        world, slices = loaded(DOTS + COUNTING + "execute { pile(200); }"), 1
        while not world.advance(fuel):
            slices += 1
            world.picture()
        return slices, world.digest()

    (many, sliced), (one, whole) = run(FUEL // 10), run(1 << 40)
    assert (sliced, one) == (whole, 1)
    assert many > 10


def test_a_part_costs_more_with_each_that_the_shape_has():
    def work(parts):
        drawn = f"execute {{ pile(1); for (int i = 0; i < {parts}; i++) Dot.1.circle(1); }}"
        harness = WorldHarness(DOTS + drawn + "void Dot::main() { circle(2); }")
        harness.step()
        return harness.world.env.state.host.spent

    assert work(900) > work(0) + 900


@pytest.mark.parametrize(
    "drawing", ["(new Object2d).polygon(outline);", "(new Object3d).mesh(points, [face]);"]
)
def test_a_face_that_could_take_too_long_to_triangulate_is_refused(drawing):
    harness = WorldHarness("""
        vec2[] outline; vec3[] points; int[] face;
        void add(int count) {
          for (int i = 0; i < count; i++) {
            outline.push(vec2(i % 7, i % 9)); points.push(vec3(i % 7, i % 9, 0));
            face.push(face.size());
          }
        }""")
    harness.submit(ADA, f"execute {{ add(100); {drawing} }}")
    with pytest.raises(OrisError, match="too much work for one turn"):
        harness.submit(ADA, f"execute {{ add(5000); {drawing} }}")


def parts_shown(picture):
    return [len(picture.shapes[each].parts) for each in picture.shape_ids.tolist()]


def test_a_served_picture_describes_a_bounded_number_of_new_parts_and_catches_up():
    harness = WorldHarness(DOTS + "execute { pile(1000); }")
    harness.step()
    picture = harness.world.picture()
    harness.submit(ADA, "void Dot::main() { circle(random(1, 2)); }")
    described = 0
    for _ in range(20):
        harness.step()
        before, picture = picture, harness.world.picture()
        new = picture.shapes.keys() - before.shapes.keys()
        described += sum(len(picture.shapes[each].parts) for each in new)
    assert described <= MAX_SAVED_PARTS + 20 * PARTS_PER_PICTURE
    assert min(parts_shown(picture)) > 1  # Every body has had a turn.
    for _ in range(21_000 // PARTS_PER_PICTURE + 1):
        picture = harness.world.picture()
    assert set(parts_shown(picture)) == {21}


ODD = """class Odd : Object2d { void new() { circle(random(1, 2)); } }
void add(int count) { for (int i = 0; i < count; i++) new Odd; }"""


@pytest.fixture
def odd(monkeypatch):
    """Each body has a shape of its own, and the host's are more than a quota."""
    monkeypatch.setattr(picture_builder, "MAX_SHOWN_PARTS", 100)
    harness = WorldHarness(ODD + "execute { add(150); }")
    assert count_shown(harness) == 150
    return harness


def count_shown(harness):
    for _ in range(3):
        harness.step()
        picture = harness.world.picture()
    assert len(picture.shapes) == len(set(picture.shape_ids.tolist()) - {0})
    return len(picture.shapes)


@pytest.mark.parametrize("is_refused_first", [False, True])
def test_a_user_over_the_quota_hides_no_equal_body_of_anothers(odd, is_refused_first):
    odd.submit(ADA, "class Dot : Object2d { void new(void) { circle(7); } }")
    odd.submit(ADA, "execute { add(150); new Dot; }")
    if is_refused_first:
        assert count_shown(odd) == 250
    odd.submit(BOB, "execute { new Dot; }")
    assert count_shown(odd) == 251


def test_a_newcomer_is_sent_a_bounded_number_of_each_users_parts(odd):
    odd.submit(ADA, "execute { add(300); }")
    assert count_shown(odd) == 250
    odd.submit(BOB, "execute { add(7); }")
    assert count_shown(odd) == 257
    assert (odd.reasons(ADA).count("more are not shown"), odd.reasons(BOB)) == (1, "")
    odd.submit(ADA, 'execute { for (int i = 0; i < 220; i++) delete getInstances("Odd")[150]; }')
    assert count_shown(odd) == 237


def test_a_creator_can_add_only_a_quota_to_the_hosts_shapes_and_can_take_it_back(odd):
    each = 'execute {{ for (Odd each : getInstances("Odd")) {{ {} }} }}'.format
    odd.submit(ADA, each("for (int i = 0; i < 9; i++) each.circle(1);"))
    assert count_shown(odd) == 25
    assert "more are not shown" in odd.reasons(HOST)
    odd.submit(ADA, each("each.noShape(); each.circle(random(1, 2));"))
    assert count_shown(odd) == 150


def test_each_user_shows_a_bounded_number_of_labels_and_cells(monkeypatch):
    monkeypatch.setattr(picture_builder, "MAX_SHOWN_LABELS", 3)
    monkeypatch.setattr(picture_builder, "MAX_SHOWN_CELLS", 8)
    harness = WorldHarness("""class Sign : Object2d { }
        void add(string text, int count) {
          for (int i = 0; i < count; i++) { new Sign.setLabel(text); new Layer(2, 2); }
        }
        execute { add("host", 5); }""")
    harness.submit(ADA, 'execute { add("ada", 9); }')
    harness.submit(BOB, 'execute { add("bob", 1); }')
    picture = harness.world.picture()
    assert [*picture.labels.values()] == ["host"] * 5 + ["ada"] * 3 + ["bob"]
    assert len(picture.grounds) == 5 + 2 + 1


def test_a_picture_of_a_world_that_is_not_served_is_whole():
    world = loaded(DOTS + "execute { pile(8000); } void Dot::main() { circle(random(1, 2)); }")
    world.picture()
    while not world.advance(FUEL):
        pass
    assert set(parts_shown(world.picture())) == {2}
