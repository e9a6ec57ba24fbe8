"""This module has the natives for names, classes and the instances that exist."""

from typing import Final

from mypy_extensions import i64

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import DELETED, Instance
from oris.server.interp.vm.types import STRING, array_of
from oris.server.runtime.binding import Raw, as_instance
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import ON_REMOTE, InRegion
from oris.server.runtime.topic import Topic

topic: Final = Topic("object", "Instances")


class _IsValid(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        value = flow.refs[r]
        flow.ints[i] = 1 if isinstance(value, Instance) and value.stage != DELETED else 0


topic.add("bool isValid(Object object)", "False for NONE and for a deleted instance.", _IsValid)


@topic.native("string Object::getName()", 'Its name, such as "Sheep.3".', in_region=ON_REMOTE)
def get_name(env: Environment, this: Instance) -> str:
    env.state.charge_text(len(this.name))
    return this.name


@topic.native("string Object::getClass()", "The name of its class.", in_region=ON_REMOTE)
def get_class(env: Environment, this: Instance) -> str:
    return this.kind.name


class _IsA(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        kind = self.env.state.find_class(str(flow.refs[r + 1]))
        flow.ints[i] = 1 if kind is not None and as_instance(flow.refs[r]).kind.is_a(kind) else 0


topic.add(
    "bool Object::isA(Class<Object> className)",
    "Whether it is of that class or a subclass.",
    _IsA,
    in_region=ON_REMOTE,
)


def _get_instances_everywhere(env: Environment, class_name: str) -> Array:
    found: list[Instance] = []
    for kind in env.state.require_class(class_name).descendants:
        found += [*kind.instances.values(), *kind.remote_instances.values()]
    return env.new_object_array([*sorted(found, key=lambda each: each.serial)])


@topic.native(
    "Object[] getInstances(Class<Object> className)",
    "The live instances of a class and its subclasses, oldest first.",
    in_region=InRegion(implementation=_get_instances_everywhere),
)
def get_instances(env: Environment, class_name: str) -> Array:
    return env.new_object_array(list(env.instances(env.state.require_class(class_name))))


class _CountInstances(Raw):
    def raw(self, flow: Flow, i: i64, f: i64, r: i64) -> None:
        flow.ints[i] = 0
        for kind in self.env.state.require_class(str(flow.refs[r])).descendants:
            flow.ints[i] += kind.instances.size


def _count_instances_everywhere(env: Environment, class_name: str) -> int:
    kinds = env.state.require_class(class_name).descendants
    return sum([len(kind.instances) + len(kind.remote_instances) for kind in kinds])


topic.add(
    "int countInstances(Class<Object> className)",
    "How many of them there are.",
    _CountInstances,
    in_region=InRegion(implementation=_count_instances_everywhere),
)


@topic.native("string[] getClasses()", "The name of every class, the library's first.")
def get_classes(env: Environment) -> Array:
    names = dict.fromkeys([layout.name for layout in env.state.classes.values()])
    return env.new_array(array_of(STRING), list(names))


@topic.native("Object findObject(string name)", "The live instance of that name, or NONE.")
def find_object(env: Environment, name: str) -> Instance | None:
    return env.state.find(name)


@topic.native(
    "void Object::setCollectable(bool collectable)",
    "Whether it is deleted by itself once nothing reaches it. Messages start so.",
)
def set_collectable(env: Environment, this: Instance, collectable: bool) -> None:
    if collectable:
        env.make_collectable(this)
    else:
        this.collectable = False
