"""These tests evaluate timers, interpolators and routes, as functions of time and state."""

from math import pi, sin

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oris.scene.animation import AnimatedFields, Animation
from oris.scene.behaviour import Event

SLIDE = """DEF Part Transform { translation 9 9 9 }
    DEF Path PositionInterpolator { key [ 0 1 ] keyValue [ 0 0 0, 8 0 0 ] }
    ROUTE Clock.fraction_changed TO Path.set_fraction
    ROUTE Path.value_changed TO Part.set_translation """


@pytest.fixture
def animation(vrml):
    def load(text):
        model = vrml(text)
        assert model.warnings == []
        return Animation(model.rig.behaviour)

    return load


def xs(animation, times, state=None, node="Part"):
    return [animation.at(now, [state or {}]).value(node, "translation")[0, 0] for now in times]


def events(node, **fields):
    return {(node, name): Event(time, (value,)) for name, (time, value) in fields.items()}


def test_a_loop_runs_from_the_start_of_the_world(animation):
    looping = animation("DEF Clock TimeSensor { cycleInterval 4 loop TRUE }" + SLIDE)
    assert xs(looping, [0, 1, 3, 5, 4000001]) == pytest.approx([0, 2, 6, 2, 2])


def test_a_files_start_time_sets_the_phase_of_a_loop(animation):
    looping = animation("DEF Clock TimeSensor { cycleInterval 4 loop TRUE startTime 1e9 }" + SLIDE)
    later = animation("DEF Clock TimeSensor { cycleInterval 4 loop TRUE startTime 1 }" + SLIDE)
    assert xs(looping, [1]) + xs(later, [0, 2]) == pytest.approx([2, 6, 2])


@pytest.mark.parametrize("fields", ["", "loop TRUE stopTime 1", "loop TRUE enabled FALSE"])
def test_what_ended_in_1970_or_is_disabled_sends_nothing(animation, fields):
    still = animation(f"DEF Clock TimeSensor {{ cycleInterval 4 {fields} }}" + SLIDE)
    assert xs(still, [0, 0.5, 7]) == [9, 9, 9]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [9, 0, 2, 6, 8, 8]),
        ({"loop": (10, 1)}, [9, 0, 2, 6, 2, 4]),
        ({"stopTime": (12, 12)}, [9, 0, 2, 4, 4, 4]),
        ({"enabled": (12, 0)}, [9, 0, 2, 4, 4, 4]),
        ({"loop": (14.5, 0)}, [9, 0, 2, 6, 2, 8]),
    ],
)
def test_a_started_timer_runs_and_rests_where_it_ends(animation, fields, expected):
    timed = animation("DEF Clock TimeSensor { cycleInterval 4 }" + SLIDE)
    state, times = events("Clock", startTime=(10, 10), **fields), [9, 10, 11, 13, 15, 100]
    # An event is known only from its own time on.
    known = [{port: e for port, e in state.items() if e.time <= now} for now in times]
    assert [xs(timed, [t], s)[0] for t, s in zip(times, known, strict=True)] == pytest.approx(
        expected
    )
    for now, state in zip(times, known, strict=True):
        active = timed.at(now, [state])._timer("Clock")["isActive"].values[0, 0]
        assert timed.behaviour.is_running(state, "Clock", now) == active


def test_the_later_of_two_timers_moves_a_part(animation):
    door = animation(
        "DEF Clock TimeSensor { } DEF Shut TimeSensor { }"
        + SLIDE
        + """DEF Back PositionInterpolator { key [ 0 1 ] keyValue [ 8 0 0, 0 0 0 ] }
        ROUTE Shut.fraction_changed TO Back.set_fraction
        ROUTE Back.value_changed TO Part.translation"""
    )
    opened_then_shut = events("Clock", startTime=(1, 1)) | events("Shut", startTime=(5, 5))
    assert xs(door, [5.25, 9], opened_then_shut) == pytest.approx([6, 0])
    assert xs(door, [21], opened_then_shut | events("Clock", startTime=(20, 20))) == [8]


def test_one_timer_starts_another(animation):
    chained = animation(
        "DEF Clock TimeSensor { cycleInterval 2 } "
        + "DEF Every TimeSensor { cycleInterval 10 loop TRUE }"
        + SLIDE
        + "ROUTE Every.cycleTime TO Clock.startTime"
    )
    assert xs(chained, [1, 5, 20.5]) == pytest.approx([4, 8, 2])


def test_each_state_is_evaluated_with_its_own_events(animation):
    timed = animation("DEF Clock TimeSensor { cycleInterval 4 }" + SLIDE)
    states = [{}, *(events("Clock", startTime=(start, start)) for start in (1, 2))]
    assert timed.at(3, states).value("Part", "translation")[:, 0] == pytest.approx([9, 4, 2])


def test_a_field_that_was_set_is_blended_from_its_earlier_value(animation):
    joint = animation("DEF Part Transform { }")
    now = {
        ("Part", "translation"): Event(0, (4, 0, 0)),
        ("Part", "rotation"): Event(0, (0, 1, 0, 1)),
    }
    fields = AnimatedFields(joint, 0.0, [now], [{}], 0.5)
    assert_allclose(fields.value("Part", "translation"), [(2, 0, 0)])
    assert fields.value("Part", "rotation")[0, 1] == pytest.approx(sin(0.25))


@pytest.mark.parametrize(
    ("node", "fraction", "expected"),
    [
        ("ScalarInterpolator { key [ .2 .6 ] keyValue [ 1 3 ] }", 0.1, [1]),
        ("ScalarInterpolator { key [ .2 .6 ] keyValue [ 1 3 ] }", 0.5, [2.5]),
        ("ScalarInterpolator { key [ .2 .6 ] keyValue [ 1 3 ] }", 0.9, [3]),
        ("ScalarInterpolator { key [ 0 .5 .5 1 ] keyValue [ 0 1 5 7 ] }", 0.75, [6]),
        ("ScalarInterpolator { key 0 keyValue 4 }", 0.5, [4]),
        ("ColorInterpolator { key [ 0 1 ] keyValue [ 1 0 0, 0 1 0 ] }", 0.5, [1, 1, 0]),
        ("ColorInterpolator { key [ 0 1 ] keyValue [ 1 0 0, 0 0 1 ] }", 0.5, [1, 0, 1]),
        ("ColorInterpolator { key [ 0 1 ] keyValue [ 1 1 1, 0 0 1 ] }", 0.5, [0.5, 0.5, 1]),
        (
            "OrientationInterpolator { key [ 0 1 ] keyValue [ 0 1 0 0, 0 1 0 3 ] }",
            0.25,
            [0, sin(3 / 8), 0, np.cos(3 / 8)],
        ),
        (
            f"OrientationInterpolator {{ key [ 0 1 ] keyValue [ 0 1 0 0, 0 1 0 {1.5 * pi} ] }}",
            0.5,
            [0, -sin(pi / 8), 0, np.cos(pi / 8)],
        ),
    ],
)
def test_interpolators(animation, node, fraction, expected):
    values = animation(f"DEF I {node}").interpolate("I", np.array([fraction]))
    assert_allclose(values[0], expected, atol=1e-6)


def test_events_pass_into_and_out_of_prototypes(animation):
    wired = animation("""
        PROTO Ticker [ eventOut SFFloat tick field SFTime period 1 ] {
            TimeSensor { loop TRUE cycleInterval IS period fraction_changed IS tick } }
        PROTO Slider [ eventIn SFFloat go ] {
            DEF Part Transform { }
            DEF Path PositionInterpolator { key [ 0 1 ] keyValue [ 0 0 0, 8 0 0 ]
                set_fraction IS go }
            ROUTE Path.value_changed TO Part.translation }
        DEF Slow Ticker { period 8 }  DEF One Slider { }  DEF Two Slider { }
        ROUTE Slow.tick TO One.go""")
    assert xs(wired, [3], node="One/Part") + xs(wired, [3], node="Two/Part") == [3, 0]


def test_a_plain_field_of_a_prototype_does_not_tie_its_users_together(animation):
    pair = animation(f"""PROTO Pair [ field SFVec3f at 9 0 0 ] {{
        DEF Other Transform {{ translation IS at }} DEF Clock TimeSensor {{ loop TRUE }}
        {SLIDE.replace("translation 9 9 9", "translation IS at")} }} Pair {{ }}""")
    assert xs(pair, [0.5]) + xs(pair, [0.5], node="Other") == [4, 9]


def test_the_main_files_names_come_first_and_a_second_use_is_numbered(folder, vrml):
    folder["b.wrl"] = "DEF Wheel Group { } DEF Axle Group { }"
    actors = vrml(
        'Inline { url "b.wrl" } DEF Wheel Transform { } TouchSensor { }'
    ).rig.behaviour.nodes
    assert {name: actor.kind for name, actor in actors.items()} == {
        "Wheel": "Transform",
        "TouchSensor": "TouchSensor",
        "Wheel#2": "Group",
        "Axle": "Group",
    }


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("ROUTE T.fraction TO P.spin", "ROUTE is ignored: Transform has no spin"),
        ("ROUTE T.time TO P.translation", "ROUTE is ignored: it goes from SFTime to SFVec3f"),
        (
            "DEF I ScalarInterpolator { key [ 0 1 ] keyValue 1 }",
            "ScalarInterpolator has unequal numbers of keys and values",
        ),
    ],
)
def test_a_bad_route_is_one_warning(vrml, text, warning):
    assert vrml(f"DEF T TimeSensor {{ }} DEF P Transform {{ }}\n{text}").warnings == [
        f"a.wrl:3: {warning}"
    ]


def test_scripts_in_many_files_give_one_warning(folder, vrml):
    folder["b.wrl"] = "Script { }"
    text = "DEF S Script { eventIn SFTime t } DEF T TimeSensor { } ROUTE T.time TO S.t"
    assert len(vrml(f'{text} Inline {{ url "b.wrl" }}').warnings) == 1


def test_loops_and_long_chains_of_routes_end(animation):
    chain = " ".join(
        f"DEF T{n} TimeSensor {{ loop TRUE }} ROUTE T{n}.cycleTime TO T{n - 1}.startTime"
        for n in range(1, 2000)
    )
    tangle = animation(
        "DEF Clock TimeSensor { loop TRUE } DEF T0 TimeSensor { loop TRUE }"
        + SLIDE
        + chain
        + " ROUTE T0.cycleTime TO Clock.startTime ROUTE Clock.cycleTime TO T0.startTime"
        + " ROUTE Part.translation TO Part.translation"
    )
    assert xs(tangle, [0.5]) == pytest.approx([4])


def test_routes_that_fan_out_without_end_are_refused(refusal):
    relays = " ".join(
        f"DEF G{n} TimeSensor {{ }} ROUTE G{n - 1}.loop TO G{n}.loop" for n in range(1, 60)
    )
    sensors = " ".join(
        f"DEF S{n} TouchSensor {{ }} ROUTE S{n}.isOver TO G0.loop" for n in range(60)
    )
    message = refusal(f"DEF G0 TimeSensor {{ }} {relays} {sensors}", nodes=1000)
    assert message == "a.wrl:2: more than the limit of 1,000 ROUTEs, counting each one followed"
