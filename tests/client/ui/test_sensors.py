"""The mouse and the camera trigger a model's VRML sensors, with no window."""

import math

import numpy as np
import pytest

from oris.client.render.builder.scene_builder import SceneBuilder
from oris.client.render.preview import ModelPreview
from oris.client.ui.interaction.orbit_controls import OrbitControls
from oris.client.ui.windowing.input_events import KeyEvent, MouseButtonEvent, MouseMove, MouseWheel
from oris.scene.loading import load_model

SIZE = (800, 600)
BOX = "Shape { geometry Box { } }"
BALL = "Shape { geometry Sphere { } }"


class Viewer:
    """A viewer takes points in the model's coordinates. By default it looks from (0, 0, 10)."""

    def __init__(self, vrml):
        text = f"#VRML V2.0 utf8\n{vrml} DEF Front Viewpoint {{ }}".encode()
        self.preview = ModelPreview(load_model("m.wrl", lambda name: text))
        self.scene_builder = SceneBuilder(self.preview.assets)
        self.sent, self.notices, self.view = [], [], None
        self.controls = OrbitControls(self.sense, self.notices.append)
        self.frame()

    def sense(self, sense):
        self.sent.append(sense)
        self.preview.sense(sense)

    def frame(self, *inputs):
        if self.view:
            self.controls.handle(inputs, self.view, 0.1)
        picture = self.preview.picture(1.0)
        self.view = self.controls.view(picture, self.scene_builder.build(picture), SIZE, False)

    def pixel(self, *point):
        picture = self.view.picture
        world = np.array([point]) * picture.scales[0] + picture.positions[0]
        return tuple(self.view.camera.project(world)[0][0])

    def point_at(self, *point):
        self.frame(MouseMove(self.pixel(*point), (0, 0)))

    def drag(self, start, *path):
        self.frame(MouseButtonEvent("left", True, self.pixel(*start)))
        for point in path:
            self.frame(MouseMove(self.pixel(*point), (20, 0)))
        self.frame(MouseButtonEvent("left", False, self.pixel(*[start, *path][-1])))

    @property
    def events(self):
        return [f"{each.sensor[2:]} {each.event}" for each in self.sent]

    @property
    def dragged_to(self):
        return [each.values for each in self.sent if each.event == "drag"][-1]


def test_a_touch_sensor_hears_the_pointer_come_click_and_go():
    viewer = Viewer(f"Group {{ children [ DEF T TouchSensor {{ }} {BOX} ] }}")
    viewer.point_at(0, 0, 1)
    assert viewer.controls.hint == ""
    viewer.drag((0, 0, 1))
    viewer.point_at(3, 0, 1)
    assert viewer.events == ["T over", "T press", "T touch", "T release", "T out"]
    assert viewer.controls.hint is None


def test_the_lowest_enabled_sensor_is_triggered_and_walls_hide_sensors():
    def touched(inner, front=""):
        viewer = Viewer(f"""Group {{ children [ DEF Outer TouchSensor {{ }}
            Group {{ children [ DEF Inner TouchSensor {{ {inner} }} {BOX} ] }} ] }} {front}""")
        viewer.drag((0, 0, 1))
        return [each for each in viewer.events if each.endswith("touch")]

    assert (touched(""), touched("enabled FALSE")) == (["Inner touch"], ["Outer touch"])
    assert touched("", f"Transform {{ translation 0 0 3 children {BOX} }}") == []


def test_a_plane_sensor_carries_its_part_from_where_it_was_left_and_not_the_view():
    viewer = Viewer(f"""Transform {{ scale 2 2 1 children [ DEF S PlaneSensor {{ }}
        DEF Part Transform {{ children {BOX} }} ] }}
        ROUTE S.translation_changed TO Part.translation""")
    eye = viewer.view.camera.eye
    viewer.drag((0, 0, 1), (1, 0, 1), (3, 1, 1))
    assert viewer.dragged_to == pytest.approx((1.5, 0.5, 0), abs=1e-4)
    viewer.drag((4, 1, 1), (4, -1, 1))
    assert viewer.dragged_to == pytest.approx((1.5, -0.5, 0), abs=1e-4)
    assert np.array_equal(viewer.view.camera.eye, eye)


def test_a_cylinder_sensor_is_a_drum_from_the_side():
    viewer = Viewer(f"DEF S CylinderSensor {{ offset 1 }} {BOX}")
    viewer.drag((0, 0, 1), (math.sin(0.5), 0, math.cos(0.5)))
    assert viewer.dragged_to == pytest.approx((1.5,), abs=1e-3)


def test_a_cylinder_sensor_is_a_disc_from_its_axis_and_passes_half_a_turn():
    viewer = Viewer(
        f"Transform {{ rotation 1 0 0 1.5708 children [ CylinderSensor {{ }} {BOX} ] }}"
    )
    viewer.drag(*((0.8 * math.cos(angle), 0.8 * math.sin(angle), 1) for angle in range(6)))
    assert viewer.dragged_to == pytest.approx((5,), abs=1e-3)


def test_a_sphere_sensor_rolls_on_from_its_offset():
    viewer = Viewer(f"DEF S SphereSensor {{ offset 1 0 0 .2 }} {BALL}")
    viewer.drag((0, 0, 1), (0, -math.sin(0.5), math.cos(0.5)))
    *axis, angle = viewer.dragged_to
    assert np.multiply(axis, angle) == pytest.approx((0.7, 0, 0), abs=0.02)


def test_sensor_volumes_are_entered_by_the_camera_and_by_coming_into_view():
    viewer = Viewer(f"""{BOX} DEF Near ProximitySensor {{ center 0 0 10 size 2 2 2 }}
        DEF Far ProximitySensor {{ size 2 2 2 }}  DEF Ahead VisibilitySensor {{ size 1 1 1 }}
        DEF Behind VisibilitySensor {{ center 0 0 20 size 1 1 1 }}""")
    viewer.frame()
    viewer.frame(MouseWheel(3))
    viewer.frame()
    assert viewer.events == ["Ahead enter", "Near enter", "Near exit"]


def test_a_routed_proximity_sensor_is_told_where_the_camera_is():
    viewer = Viewer(f"""DEF Hud Transform {{ children {BOX} }}
        Transform {{ translation 1 0 0 children DEF P ProximitySensor {{ size 99 99 99 }} }}
        ROUTE P.position_changed TO Hud.translation""")
    viewer.frame()
    assert viewer.sent[-1].values[:3] + viewer.sent[-1].values[-1:] == pytest.approx(
        (-1, 0, 10, 0), abs=1e-4
    )


def test_an_anchor_says_what_it_is_and_leads_to_its_viewpoint():
    viewer = Viewer(f"""Viewpoint {{ }}
        DEF Side Viewpoint {{ position 10 0 0 orientation 0 1 0 1.57 }}
        Anchor {{ url "#Side" description "Round the side" children {BOX} }}""")
    viewer.point_at(0, 0, 1)
    assert viewer.controls.hint == "Round the side"
    viewer.drag((0, 0, 1))
    assert viewer.events == ["Anchor touch"]
    assert viewer.view.camera.axes[2] == pytest.approx([-1, 0, 0], abs=0.01)


def test_keys_go_round_the_viewpoints_and_a_route_binds_one():
    viewer = Viewer(f"""Viewpoint {{ description "First" }} DEF T TouchSensor {{ }} {BOX}
        DEF Back Viewpoint {{ position 0 0 -10 orientation 0 1 0 3.14 }}
        ROUTE T.isActive TO Back.set_bind""")
    for key in "page_down", "page_down", "page_down", "page_up":
        viewer.frame(KeyEvent(key, key, True))
    assert viewer.notices == ["Back", "Front", "First", "Front"]
    viewer.frame(MouseButtonEvent("left", True, viewer.pixel(0, 0, 1)))
    assert viewer.view.camera.axes[2, 2] > 0.99
