"""This module has the natives of reflex links, which are observers of one attribute.

The calls round an assignment are written in oRis over these, in `core.ors`.
"""

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.calls import tail_call
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import DESTROYING, REMOTE, Instance
from oris.server.interp.vm.state import remote_error
from oris.server.interp.vm.types import OBJECT, REFS
from oris.server.interp.vm.values import ENTRY_BYTES
from oris.server.library.reflection import attribute_names, no_such_member
from oris.server.runtime.environment import OBJECTS, Environment, require_alive
from oris.server.runtime.native_state import NativeState, StateFormat, find_state, state_of
from oris.server.runtime.regions import InRegion
from oris.server.runtime.subsystems import SubsystemRegistry
from oris.server.runtime.topic import Topic

topic = Topic("reflex", "Reflex links")


class ReflexWatchers(NativeState):
    """This state lists the links that watch an instance's attributes."""

    format = StateFormat("reflex links", 1, "by_attribute")

    def __init__(self) -> None:
        self.by_attribute: dict[str, dict[Instance, None]] = {}  # The oldest link is first.

    def references(self) -> list[object]:
        return [link for links in self.by_attribute.values() for link in links]


class ReflexLink(NativeState):
    """This state says which attribute of which instance a `Reflex` watches."""

    format = StateFormat("reflex", 1, "subject attribute")

    def __init__(self) -> None:
        self.subject: Instance | None = None
        self.attribute = ""

    def release(self, systems: SubsystemRegistry, owner: Instance) -> None:
        subject = self.subject
        if subject is not None and (watchers := find_state(subject, ReflexWatchers)):
            del watchers.by_attribute[self.attribute][owner]
            subject.watched = any(watchers.by_attribute.values())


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
    known = attribute_names(env, subject)
    known += ["mailbox", "position"] if subject.body else ["mailbox"]
    if attribute not in known:
        raise no_such_member(subject, "attribute to watch called", attribute, known)
    link = state_of(this, ReflexLink)
    if link.subject is not None:
        raise Fault(f"{this.name} watches {link.subject.name} already")
    env.state.charge(4 * ENTRY_BYTES)
    link.subject, link.attribute = subject, attribute
    state_of(subject, ReflexWatchers).by_attribute.setdefault(attribute, {})[this] = None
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
    return env.new_array(OBJECTS, [*watchers.by_attribute.get(attribute, ())] if watchers else [])


@topic.native("bool _mayFire(Reflex link)")
def may_fire(env: Environment, link: Instance) -> bool:
    """Tells whether a link is alive, and not already firing in this flow.

    A link is firing if the stack has a call of `_fire`, in `core.ors`, whose first argument it is.
    A flag would stay set after an error, and leave the link stuck.
    """
    flow, state = env.flow, find_state(link, ReflexLink)
    subject = state.subject if state else None
    if subject is None or link.stage >= DESTROYING or subject.stage > DESTROYING:
        return False  # The subject's own destructor still fires its links.
    frames = flow.frames()
    env.state.spend(10 * len(frames))
    return not any(
        frame.code.name == "_fire"
        and frame.site.hidden
        and flow.read(OBJECT, frame.bases[REFS]) is link
        for frame in frames
    )


@topic.native("void _tell(Reflex link, bool after)")
def call_link(env: Environment, link: Instance, after: bool) -> None:
    """Finds and calls `before` or `after` in one step, so that no flow deletes the link between."""
    selector = env.linker.selector("after" if after else "before")
    if link.stage < DESTROYING and (code := env.find_callback(link.layout, selector)):
        tail_call(env.state, code, [link])
