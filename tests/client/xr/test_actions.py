"""The action bindings and the controller readings, with OpenXR's real structs and no runtime."""

import ctypes
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.immersion


@pytest.fixture
def runtime(monkeypatch):
    """Replaces OpenXR's calls. It records the suggested paths, and reports `states` by action."""
    from oris.client.xr.runtime import actions, xr

    paths, names, fake = [""], [], SimpleNamespace(bindings={}, states={})

    def string_to_path(instance, text):
        paths.append(text)
        return xr.Path(len(paths) - 1)

    def create_action(action_set, info):
        names.append(info.action_name.decode())
        return ctypes.cast(len(names), xr.Action)

    def suggest(instance, suggestion):
        bound = suggestion.suggested_bindings[: suggestion.count_suggested_bindings]
        fake.bindings[paths[suggestion.interaction_profile]] = {paths[b.binding] for b in bound}

    def get_state(session, info):
        name = names[ctypes.cast(info.action, ctypes.c_void_p).value - 1]
        rest = xr.Vector2f() if name in ("stick", "pad") else 0
        state = fake.states.get(name, rest)
        return SimpleNamespace(current_state=state, is_active=name in fake.states)

    calls = {
        "string_to_path": string_to_path,
        "create_action": create_action,
        "suggest_interaction_profile_bindings": suggest,
        "create_action_set": lambda *_: xr.ActionSet(),
        "create_action_space": lambda *_: xr.Space(),
        "create_hand_tracker_ext": lambda *_: None,
        "attach_session_action_sets": lambda *_: None,
        "locate_space": lambda *_: SimpleNamespace(location_flags=3, pose=xr.Posef()),
        **{f"get_action_state_{kind}": get_state for kind in ("vector2f", "float", "boolean")},
    }
    for name, call in calls.items():
        monkeypatch.setattr(xr, name, call)
    extensions = {actions.HAND_TRACKING, actions.HAND_INTERACTION, actions.VIVE_TRACKERS}
    fake.actions, fake.vector = actions.XrActions(None, None, extensions), xr.Vector2f
    return fake


def test_each_profile_binds_both_hands_to_its_own_inputs(runtime):
    inputs = "grip/pose", "aim/pose", "select/click", "menu/click"
    assert runtime.bindings["/interaction_profiles/khr/simple_controller"] == {
        f"/user/hand/{side}/input/{each}" for side in ("left", "right") for each in inputs
    }
    touch = runtime.bindings["/interaction_profiles/oculus/touch_controller"]
    assert {"/user/hand/left/input/y/click", "/user/hand/right/input/b/click"} <= touch
    assert len(runtime.bindings) == 7


def test_a_trackpad_is_a_stick_only_while_it_is_clicked(runtime):
    def stick(**states):
        runtime.states = states
        return runtime.actions.controllers(None, 0)["right"].stick

    assert stick() is None
    assert stick(stick=runtime.vector(0.5, -1)) == (0.5, -1)
    assert stick(pad=runtime.vector(0, 1)) == (0, 0)
    assert stick(pad=runtime.vector(0, 1), pad_click=1) == (0, 1)
