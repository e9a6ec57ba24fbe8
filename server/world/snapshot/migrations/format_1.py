"""This module migrates the body of a snapshot from format 1 to format 2."""

from typing import Any

from oris.server.world.snapshot.migrations import format_1_code, format_1_instances

_UNLIMITED = 1 << 61  # Format 1 wrote this for no limit.
_BLOCKS = {"waiting": 1, "suspended": 2, "taken over": 4}  # The bits of why a flow cannot run.
# The library now calls this class Poster.
_PANEL = """class Panel : Object3d {
  ShapePart face;

  void new(string file, float width = 1.0, float height = 1.0) {
    face = box(width, height, 0.0).setTexture(file);
  }
}"""


def upgrade(old: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """Returns the body in format 2, and adds to `notes` a line for each thing that is lost.

    Format 1 kept most records as lists. Its "mode" starts with the quantum and the slice, and its
    "turns" are the last flow number and the ready flows.
    """
    state, engine = old["state"], old["engine"]
    if engine["version"] == format_1_code.ENGINE:
        routines = [format_1_code.routine(each, engine["numbering"]) for each in engine["codes"]]
        pairs = zip(state["flows"], engine["stacks"], strict=True)
        is_cooperative = state["mode"][0] >= _UNLIMITED and not state["mode"][1]
        flows = [_flow(flow, stack, routines, is_cooperative) for flow, stack in pairs]
    else:
        routines, flows = [], _restarted_mains(old, notes)
    source_fields = "name", "text", "path", "author", "trusted", "library"
    return {
        "digest": old["digest"],
        "engine": {"version": engine["version"], "questions": engine["questions"]},
        "library": old["library"] | {"retired": [_PANEL]},
        "sources": [_named(source_fields, each) for each in old["sources"]],
        "program": old["program"],
        "routines": routines,
        "flows": flows,
        "state": {
            "counters": _counters(state),
            "instances": [*map(format_1_instances.instance, state["instances"])],
            **{key: state[key] for key in ("settings", "globals", "shared", "heap")},
        },
        "content": old["content"],
        "history": _history(old["history"]),
        "accounts": _accounts(old["accounts"]),
        "plots": old.get("plots", []),
    }


def _named(names: tuple[str, ...], values: list[Any]) -> dict[str, Any]:
    return dict(zip(names, values, strict=True))


def _limit(number: int) -> int | None:
    return None if number >= _UNLIMITED else number


def _blocks(bits: int) -> list[str]:
    return [name for name, bit in _BLOCKS.items() if bits & bit]


def _flow(
    flow: list[Any], stack: list[int], routines: list[Any], is_cooperative: bool
) -> list[Any]:
    """Returns the fields of a stored flow. `files` has its int, float and ref registers."""
    number, owner, is_main, place, files, (_, returns) = flow
    pc, _, _, _, blocks, *alarms, authority = place  # The alarms are a cycle and a time to wake.
    alarms = [None if each < 0 else each for each in alarms]
    frames = format_1_code.frames(stack, pc, files, returns, routines)
    # A cooperative turn always ends in a native. In the other modes, only a wait shows that.
    in_native = bool(frames and pc and (is_cooperative or blocks & _BLOCKS["waiting"]))
    return [number, owner, is_main, _blocks(blocks), in_native, *alarms, authority, frames]


def _restarted_mains(old: dict[str, Any], notes: list[str]) -> list[Any]:
    """Returns a fresh `main` for each agent, and ends the other flows. It also changes `old`.

    Before 0.2.0, a snapshot did not say what its opcodes meant, so its flows cannot go on. Each
    `main` gets a new number, so that no lock or queue takes it for the flow that it was.
    """
    state, blocks = old["state"], {}
    for number, owner, is_main, place, _, (names, _) in state["flows"]:
        if is_main:  # Its owner is ["instance", serial], and `place[4]` has its blocks.
            blocks[owner[1]] = _blocks(place[4] & ~_BLOCKS["waiting"])
        else:
            notes.append(f"flow {number} had to end, in {names[-1]}")
    for serial, _, _, flags, *_ in state["instances"]:
        if flags[0] != 1:  # Stage 1 is alive. A constructor or destructor has ended with its flow.
            flags[0], blocks[serial] = 1, []
    last = state["turns"][0]
    flows = [  # Each has the fields that `_flow` returns.
        [number, ["instance", serial], True, blocks[serial], False, None, None, 0, []]
        for number, serial in enumerate(blocks, last + 1)
    ]
    state["turns"] = [last + len(flows), [flow[0] for flow in flows if not flow[3]]]  # Unblocked.
    state["deferred"] = state["calls"] = old["accounts"]["flows"] = []
    return flows


def _counters(state: dict[str, Any]) -> dict[str, Any]:
    quantum, slice, shuffled, *imposed = state["mode"]
    row, results, *agent_rows = state["observed"]
    return {
        "clock": _named(("cycle", "step", "epoch_cycle", "epoch_time"), state["clock"]),
        "scheduler": {
            "quantum": _limit(quantum),
            "slice": slice,
            "shuffled": shuffled,
            "imposed": dict(imposed),
            **_named(("last_flow", "ready"), state["turns"]),
            **{key: state[key] for key in ("deferred", "calls", "overruns")},
        },
        "space": {
            **_named(("width", "height", "wrap"), state["plane"]),
            **{key: state[key] for key in ("moving", "contacts")},
        },
        "records": {"row": row, "agent_rows": dict(agent_rows), "results": results},
        "generator": state["chance"],
        "exit_status": state["exit"],
        **_named(("last_serial", "last_numbers"), state["births"]),
        **_named(("until_collection", "destructors_wait"), state["collection"]),
        "subscriptions": state["subscriptions"],
    }


def _accounts(accounts: dict[str, Any]) -> dict[str, Any]:
    names = "turn", "memory", "allocation", "share", "flows", "objects"
    return {
        "limits": _named(names, [*map(_limit, accounts["limits"])]) | {"text": accounts["text"]},
        **_named(("charged", "audited", "next_audit"), accounts["memory"]),
        "users": [_named(("user", "allocated", "starved"), each) for each in accounts["accounts"]],
        **{key: accounts[key] for key in ("instances", "flows")},
    }


def _history(history: dict[str, Any]) -> dict[str, Any]:
    def edit(entry: dict[str, Any]) -> dict[str, Any]:
        replaced = {
            name: [_named(("source", "start"), place) for place in places]
            for name, places in entry["replaced"].items()
        }
        texts = {
            name: _named(("before", "after"), pair) for name, pair in entry.get("texts", {}).items()
        }
        return entry | {"replaced": replaced, "texts": texts}

    return {
        "edits": [*map(edit, history["entries"])],
        **_named(("count", "last_user"), history["counts"]),
        "people": [_named(("user", "name", "role", "seen"), each) for each in history["people"]],
        **{key: history[key] for key in ("absent", "files")},
    }
