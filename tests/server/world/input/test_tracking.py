"""A world applies a headset's poses, and validates teleports."""

import math

import pytest

import oris
from oris.protocol.errors import Denied, ProtocolError
from oris.protocol.intents import Join, Leave, Teleport, Track, Wear
from oris.protocol.tracking import JOINTS, TrackedPose, pack_points, pack_pose
from oris.protocol.wire import write_client_message
from oris.server.library.plugins.registry import Plugins
from oris.server.world.snapshot.restore import restore_world
from oris.server.world.snapshot.save import save_world, world_digest
from oris.server.world.world import SingleWorld
from tests.server.world.harness import ADA, UntimedSource, WorldHarness
from tests.support import command, until

HEAD = TrackedPose((0.0, 1.625, 0.0))
HAND = TrackedPose((0.25, 1.25, -0.5))
QUARTER_LEFT = 0.0, math.sqrt(0.5), 0.0, math.sqrt(0.5)
BLOCK = """
Object3d block(vec3 at, float x, float y, float z) {
  Object3d made = new Object3d;
  made.box(x, y, z); made.setPosition(at); made.setSolid(true);
  return made;
}
"""


class HeadsetHarness(WorldHarness):
    """Ada, whose avatar starts at the origin and faces -Z."""

    def __init__(self, text="", head=HEAD):
        super().__init__(BLOCK + text)
        self.names = self.ask(ADA, Wear).value
        self.track(head)

    def join(self, user, name, role="creator"):
        self.world.post(user, Join(name, role, avatar=user == ADA))

    def track(self, head=HEAD, times=1, *, joints=None, holding=None, turn=0.0, **others):
        poses = {part: pack_pose(pose) for part, pose in {"head": head, **others}.items()}
        points = {hand: pack_points(each) for hand, each in (joints or {}).items()}
        for _ in range(times):
            self.world.post(ADA, Track(poses, points, holding or {}, turn))
            self.step()

    def at(self, name):
        return pytest.approx(self.eval(f"{self.names.get(name, name)}.getPosition()"), abs=2e-3)

    def yaw(self, name):
        return pytest.approx(
            self.eval(f"{self.names.get(name, name)}.getOrientation().x"), abs=1e-3
        )


def test_the_room_is_put_so_that_the_head_starts_where_the_avatar_stands_and_looks():
    head = TrackedPose((2.0, 1.5, 1.0), QUARTER_LEFT)
    ada = HeadsetHarness("class Avatar { void new(void) { setPosition(vec3(10, 0, 5)); } }", head)
    ada.track(head, right=TrackedPose((1.5, 1.0, 1.0)))
    assert (ada.at("Avatar.1"), ada.at("head"), ada.yaw("head")) == ((10, 0, 5), (10, 1.5, 5), 0)
    assert ada.at("right") == (10, 1, 4.5)


def test_the_avatar_follows_a_user_who_walks_and_the_room_stays_still():
    ada = HeadsetHarness()
    ada.track(TrackedPose((0.125, 1.5, 0.0)))
    assert ada.at("Avatar.1") == (0, 0, 0)
    for step in range(1, 11):
        ada.track(TrackedPose((step / 8, 1.5, 0.0), QUARTER_LEFT))
    assert (ada.at("Avatar.1"), ada.at("head")) == ((1.05, 0, 0), (1.25, 1.5, 0))
    assert (ada.at("room"), ada.yaw("room")) == ((0, 0, 0), 0)
    assert ada.yaw("Avatar.1") == math.pi / 2 - math.pi / 5


def test_no_head_goes_through_a_wall():
    ada = HeadsetHarness("Object3d wall = block(vec3(1, 1, 0), 0.1, 2, 9);")
    for step in range(1, 25):
        ada.track(TrackedPose((step / 8, 1.5, 0.0)))
    ada.track(TrackedPose((30.0, 1.5, 0.0)))
    assert 0.7 < ada.eval(f"{ada.names['head']}.getPosition().x") < 0.95


def test_a_snap_turn_is_about_the_head():
    ada = HeadsetHarness()
    leaning = TrackedPose((0.125, 1.5, 0.0))
    ada.track(leaning, times=2, turn=math.pi / 2, right=HAND)
    assert (ada.at("head"), ada.yaw("head")) == ((0.125, 1.5, 0), math.pi / 2)
    assert ada.at("right") == (-0.375, 1.25, -0.125)


def test_a_program_reads_hands_joints_and_trackers():
    ada = HeadsetHarness(
        'class Avatar { void onTrack(string part, Tracked body) { print(part, " "); } }'
    )
    joints = [(n / 64, 1.0, -0.5) for n in range(len(JOINTS))]
    ada.track(left=HAND, joints={"left": joints}, left_foot=TrackedPose((0.0, 0.125, 0.25)))
    ada.eval("Avatar.1.setPosition(vec3(100, 0, 0))")
    assert ada.eval('Avatar.1.getJoints("left")[jointIndex("index_tip")]') == (
        100 + 10 / 64,
        1,
        -0.5,
    )
    assert ada.at('Avatar.1.getTracked("left_foot")') == (100, 0.125, 0.25)
    assert ada.eval('Avatar.1.getTracked("right")') is None
    assert sorted(ada.output(0).split()) == ["head", "left", "left_foot", "right"]
    ada.track(left=TrackedPose((5.0, 1.0, 0.0)), joints={"left": joints})  # It was put on a table.
    assert ada.eval('Avatar.1.getTracked("left")') is None
    assert ada.eval('Avatar.1.getJoints("left")') == []


MUG = """class Mug : Object3d {
  void onGrab(Avatar who, Tracked hand) { print("grab "); }
  void onDrag(Avatar who, vec3 to) { setPosition(to); }
  void onDrop(Avatar who) { print("drop ", isValid(who), " "); }
}
execute { (new Mug).setPosition(vec3(0.25, 1.25, -1)); }"""


@pytest.mark.parametrize("ending", [Track(), Leave()])
def test_what_is_held_swings_with_the_hand_and_is_always_dropped(ending):
    ada = HeadsetHarness(MUG)
    ada.track(right=HAND, holding={"right": "Mug.1"})
    ada.track(right=TrackedPose(HAND.position, QUARTER_LEFT), holding={"right": "Mug.1"})
    assert ada.at("Mug.1") == (-0.25, 1.25, -0.5)
    ada.world.post(ADA, ending)
    ada.step()
    assert ada.output(0).split() == ["grab", "drop", "true"]
    assert ada.eval('countInstances("Tracked")') == (0 if ending == Leave() else 4)


def test_a_wearer_is_saved_in_mid_gesture():
    ada = HeadsetHarness(MUG)
    ada.track(right=HAND, holding={"right": "Mug.1"}, joints={"right": [(0, 1, 0)] * 26}, turn=1.0)
    saved = save_world(ada.world.systems)
    digests = []
    for world in ada.world, SingleWorld(restore_world(saved, UntimedSource(None), Plugins())[0]):
        ada.world = world
        ada.track(TrackedPose((1.0, 1.0, 0.0)), right=HAND, holding={"right": "Mug.1"}, turn=2.0)
        digests.append(world_digest(world.systems))
    assert digests[0] == digests[1]


def test_a_part_that_a_program_deletes_comes_back():
    ada = HeadsetHarness()
    ada.eval('for (Tracked each : getInstances("Tracked")) delete each;')
    ada.track(right=HAND)
    ada.names = ada.ask(ADA, Wear).value
    assert ada.at("right") == HAND.position


YARD = """
Object3d wall = block(vec3(5, 1.5, 0), 0.2, 3, 4), stage = block(vec3(0, 0.5, -5), 2, 1, 2);
Object3d fence = block(vec3(0, 0.5, 3), 4, 1, 0.1);
execute {
  Object2d hedge = new Object2d;
  hedge.rectangle(0.2, 4); hedge.setPosition(vec2(-5, 0)); hedge.setSolid(true);
}
class Avatar { void onTeleport(vec3 from) { print(from); } }
"""


@pytest.mark.parametrize(
    ("to", "lands"),
    [
        ((2, 0, 2), (2, 0, 2)),
        ((0, 1, -5), (0, 1, -5)),
        ((2, 3, 0), (2, 0, 0)),
        ((0, 0, 6), (0, 0, 6)),
    ],
)
def test_a_teleport_lands_on_what_is_there_with_the_room(to, lands):
    ada = HeadsetHarness(YARD)
    ada.ask(ADA, Teleport, to)
    ada.track(times=3)
    assert ada.at("Avatar.1") == lands
    assert ada.at("room") == lands
    assert ada.output(0) == "(0.0, 0.0, 0.0)"


@pytest.mark.parametrize(
    ("before", "to", "reason"),
    [
        ("", (0, 0, 16), "more than 15 m"),
        ("", (7, 0, 0), "in the way"),
        ("", (-7, 0, 0), "in the way"),
        ("", (4.8, 0, 0), "no room"),
        ("", (0, 0, -5), "no room"),
        ("Avatar.1.setTeleportRange(0);", (1, 0, 0), "cannot teleport"),
        ("Avatar.1.setTeleportRange(2);", (3, 0, 0), "more than 2 m"),
        ("Avatar.1.attachTo(new Object3d);", (1, 0, 0), "cannot teleport"),
        ("setSpace(20, 20, false);", (-1, 0, 0), "outside the world"),
    ],
)
def test_a_teleport_is_refused(before, to, reason):
    ada = HeadsetHarness(YARD)
    ada.submit(0, f"execute {{ {before} }}")
    with pytest.raises(Denied, match=reason):
        ada.ask(ADA, Teleport, to)
    assert ada.at("Avatar.1") == (0, 0, 0)


def test_teleports_come_one_at_a_time_and_links_see_them():
    ada = HeadsetHarness("""class Spy : Reflex {
      void new(void) { Reflex::new(getInstances("Avatar")[0], "position"); }
      void after(void) { print(getInstances("Avatar")[0].getPosition()); }
    }""")
    ada.eval("new Spy")
    ada.ask(ADA, Teleport, (1, 0, 0))
    assert ada.output(0) == "(1.0, 0.0, 0.0)"
    with pytest.raises(Denied, match="only just"):
        ada.ask(ADA, Teleport, (2, 0, 0))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (Track({"tail": pack_pose(HEAD)}), "a tracked part is one of"),
        (Track({"head": b"short"}), "takes 14 bytes"),
        (Track({"head": bytes(14)}), "quaternion of length 1"),
        (Track({"left": pack_pose(HAND)}), "without the head"),
        (Track({"head": pack_pose(HEAD)}, holding={"left": "Mug.1"}), "only a tracked hand"),
        (Track(dict.fromkeys(["head", "left"], pack_pose(HEAD)), {"left": bytes(6)}), "26 joints"),
        (Track(turn=math.nan), "a turn must be"),
        (Teleport(1, (math.inf, 0, 0)), "must be finite"),
    ],
)
def test_a_malformed_message_is_refused(message, cause):
    with pytest.raises(ProtocolError, match=cause):
        write_client_message(message)


async def test_a_wearers_visit_replays_exactly(serve):
    served = serve(MUG)
    async with oris.connect(served.links["actor"]) as user:
        await user.wear()
        for x in 0.0, 0.5:
            poses = {"head": TrackedPose((x, 1.5, 0.0)), "right": HAND}
            await user.track(poses, {"right": [(x, 1, 0)] * 26}, {"right": "Mug.1"}, turn=x)
        await user.teleport((3, 0, 0))
        await user.track({"head": HEAD})
        await until(lambda: "drop" in served.said, user.next_update, timeout=30)
    served.stop()
    replayed = command("replay", served.state, "--digest").stdout
    assert replayed.startswith("grab drop")
    assert replayed.split()[-1] in served.said
