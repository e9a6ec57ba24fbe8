"""This module has the natives for names, classes and the instances that exist."""

from typing import Final

from oris.server.interp.vm.arrays import Array
from oris.server.interp.vm.heap import DELETED, Instance
from oris.server.interp.vm.operations.arrays import CONTAINER_WORK
from oris.server.interp.vm.state import VmState
from oris.server.interp.vm.texts import Text
from oris.server.interp.vm.types import STRING, array_of
from oris.server.interp.vm.value_printer import Printer
from oris.server.interp.vm.values import CONTAINER_BYTES
from oris.server.interp.vm.words import WORD_BYTES
from oris.server.kernel.directives import inline, noinline
from oris.server.runtime.environment import Environment
from oris.server.runtime.regions import ON_REMOTE
from oris.server.runtime.rosters import array_of_instances, population_of
from oris.server.runtime.topic import Topic

topic: Final = Topic("object", "Instances")


@topic.kernel("bool isValid(Object object)", "False for NONE and for a deleted instance.")
def is_valid(value: Instance | None) -> bool:
    return value is not None and value.stage != DELETED


@topic.kernel("string Object::getName()", 'Its name, such as "Sheep.3".', in_region=ON_REMOTE)
def get_name(state: VmState, printer: Printer, this: Instance) -> Text:
    return printer.text_of(state.objects_type.element, (this.address, 0, 0))


@topic.kernel("string Object::getClass()", "The name of its class.", in_region=ON_REMOTE)
def get_class(this: Instance) -> Text:
    return this.kind.name_text


@topic.kernel(
    "bool Object::isA(Class<Object> className)",
    "Whether it is of that class or a subclass.",
    in_region=ON_REMOTE,
)
@inline
def is_a(state: VmState, this: Instance, class_name: Text) -> bool:
    kind = state.find_class_named(class_name)
    return kind is not None and this.kind.is_a(kind)


@topic.kernel(
    "Object[] getInstances(Class<Object> className)",
    "The live instances of a class and its subclasses, oldest first.",
)
@noinline
def get_instances(state: VmState, class_name: Text) -> Array:
    kind = state.require_class_named(class_name)
    population = population_of(kind)
    state.charge(CONTAINER_BYTES + WORD_BYTES * population)
    state.spend(CONTAINER_WORK + len(kind.descendants))
    return array_of_instances(state, kind, population)


@topic.kernel("int countInstances(Class<Object> className)", "How many of them there are.")
def count_instances(state: VmState, class_name: Text) -> int:
    kind = state.require_class_named(class_name)
    state.spend_little(len(kind.descendants) // 2)
    return population_of(kind)


@topic.native("string[] getClasses()", "The name of every class, the library's first.")
def get_classes(env: Environment) -> Array:
    names = dict.fromkeys([layout.name for layout in env.state.classes.values()])
    return env.new_array(array_of(STRING), list(names))


@topic.native("Object findObject(string name)", "The live instance of that name, or NONE.")
def find_object(env: Environment, name: str) -> Instance | None:
    return env.state.find(name)


@topic.kernel(
    "void Object::setCollectable(bool collectable)",
    "Whether it is deleted by itself once nothing reaches it. Messages start so.",
)
def set_collectable(env: Environment, this: Instance, collectable: bool) -> None:
    if collectable:
        env.make_collectable(this)
    else:
        this.collectable = False
