"""Reflex links. The calls round an assignment are oRis code over these, in `core.ors`."""

from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import DESTROYING, ENTRY_BYTES, REMOTE, Instance
from oris.server.interp.vm.state import remote_error
from oris.server.interp.vm.types import REFS
from oris.server.interp.vm.values import Array
from oris.server.library.reflection import attributes_of, no_such_member
from oris.server.runtime.environment import OBJECTS, Environment, require_alive
from oris.server.runtime.native_state import NativeState, StateFormat, find_state, state_of
from oris.server.runtime.regions import InRegion
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.runtime.topic import Topic

topic = Topic("reflex", "Reflex links")


class ReflexWatchers(NativeState):
    format = StateFormat("reflex links", 1, by_attribute="links")

    def __init__(self) -> None:
        self.links: dict[str, dict[Instance, None]] = {}  # By attribute, oldest first.

    def references(self) -> list[object]:
        return [link for links in self.links.values() for link in links]


class ReflexLink(NativeState):
    format = StateFormat("reflex", 1, subject="subject", attribute="attribute")

    def __init__(self) -> None:
        self.subject: Instance | None = None
        self.attribute = ""

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        subject = self.subject
        if subject is not None and (watchers := find_state(subject, ReflexWatchers)):
            del watchers.links[self.attribute][owner]
            subject.watched = any(watchers.links.values())


def _require_local_subject(this: Instance, subject: Instance | None, attribute: str) -> None:
    if subject is not None and subject.stage == REMOTE:
        raise remote_error("watch", subject)


@topic.native(
    "void Reflex::new(Object object, string attribute)",
    'Watches one attribute of one instance. "position" and "mailbox" can be watched too.',
    in_region=InRegion(guard=_require_local_subject),
)
def new_link(env: Environment, this: Instance, value: Instance | None, attribute: str) -> None:
    subject = require_alive(value, "the object to watch")
    known = [
        name for name, variable in attributes_of(env, subject).items() if not variable.is_global
    ]
    known += ["mailbox", "position"] if subject.body else ["mailbox"]
    if attribute not in known:
        raise no_such_member(subject, "attribute to watch called", attribute, known)
    link = state_of(this, ReflexLink)
    if link.subject is not None:
        raise Fault(f"{this.name} watches {link.subject.name} already")
    env.state.charge(4 * ENTRY_BYTES)
    link.subject, link.attribute = subject, attribute
    state_of(subject, ReflexWatchers).links.setdefault(attribute, {})[this] = None
    subject.watched = True


def _refuse_write_to_ghost(subject: Instance, attribute: str) -> None:
    """Acts as the ghosts' write barrier: their `watched` flag sends each store to `_links`."""
    if subject.stage == REMOTE and attribute != "mailbox":
        raise remote_error(f"change '{attribute}' of", subject)


@topic.native(
    "Reflex[] _links(Object object, string attribute)",
    in_region=InRegion(guard=_refuse_write_to_ghost),
)
def links_of(env: Environment, subject: Instance, attribute: str) -> Array:
    watchers = find_state(subject, ReflexWatchers)
    return env.new_array(OBJECTS, [*watchers.links.get(attribute, ())] if watchers else [])


@topic.native("bool _mayFire(Reflex link)")
def may_fire(env: Environment, link: Instance) -> bool:
    """A link is under way while this flow has a `_fire` frame for it, so no error can leave it
    stuck.
    """
    flow, state = env.flow, find_state(link, ReflexLink)
    if (
        state is None
        or state.subject is None
        or max(link.stage, state.subject.stage - 1) >= DESTROYING
    ):
        return False
    frames = flow.frames()
    env.state.spend(10 * len(frames))
    return not any(
        frame.code.name == "_fire" and frame.site.hidden and flow.refs[frame.bases[REFS]] is link
        for frame in frames
    )


@topic.native("void _tell(Reflex link, bool after)")
def call_link(env: Environment, link: Instance, after: bool) -> None:
    """Looks and calls in one step, so that no other flow deletes the link in between."""
    selector = env.linker.selector("after" if after else "before")
    if link.stage < DESTROYING and (code := env.find_callback(link.layout, selector)):
        env.state.tail_call(code, [link])
