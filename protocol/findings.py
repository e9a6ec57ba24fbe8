"""This module declares the results of the queries in `queries.py`.

Lines count from 1. In any result, `situated` says that an instance has a body, or that a class's
instances do, and `library` that something is the library's and not the program's. A `source` is the
name of a file or an edit, and a `link` is the name of a live instance that a value refers to.
"""

from typing import Any, Generic, Literal, TypeAlias, TypeVar

from msgspec import Struct

from oris.protocol.intents import Scheduling
from oris.protocol.picture import Quaternion, Vector

T = TypeVar("T")

Kind: TypeAlias = Literal[
    "int", "float", "bounded", "bool", "string", "enum", "vector", "reference", "array", "map"
]
Origin: TypeAlias = Literal["instance", "class", "inherited"]
FlowState: TypeAlias = Literal["ready", "sleeping", "waiting", "suspended", "taken over"]


class Page(Struct, Generic[T], frozen=True):
    """A page is part of a longer list, from the `start` that the query gave."""

    items: tuple[T, ...]
    total: int  # The length of the whole list.


class Overview(Struct, frozen=True):
    """An overview has the world's clock, its totals and its scheduling mode."""

    clock: int
    step: float  # Seconds of world time in a cycle.
    instances: int
    flows: int
    edits: int  # The number of the latest edit.
    scheduling: Scheduling
    turn: float  # Milliseconds if preemptive, and micro-instructions if deep-parallel.
    shuffled: bool  # Flows take their turns in a random order.


class ClassSummary(Struct, frozen=True):
    """A class summary is one row of the list of classes."""

    name: str
    bases: tuple[str, ...]
    instances: int  # Its subclasses' instances are not counted.
    situated: bool
    library: bool


class InstanceSummary(Struct, frozen=True):
    """An instance summary is one row of the list of instances."""

    name: str
    label: str
    situated: bool
    customised: bool  # It has members of its own.


class Item(Struct, frozen=True):
    """An item is an element of an array, or an entry of a map."""

    key: str  # An array's index, or a map's key.
    text: str  # The value.
    link: str = ""


class Field(Struct, frozen=True, omit_defaults=True):
    """A field is a variable with its value, and what an editor needs to offer a widget for it."""

    name: str
    type: str  # As a program writes it.
    kind: Kind
    text: str  # As `print` writes it. In a `Form`, it is empty unless `value` is known.
    value: Any = None  # A bool, a number, a string, an enum value's name, or a vector's parts.
    range: tuple[float, float] | None = None  # The least and the most that it may be set to.
    choices: tuple[str, ...] = ()  # An enum's values.
    link: str = ""  # The live instance that it refers to.
    size: int = 0  # The length of an array, a map or a string.
    items: tuple[Item, ...] = ()  # A container's first items.
    clipped: bool = False  # `text` is only the start, and must not be assigned back.
    const: bool = False
    static: bool = False
    owner: str = ""  # The class or the instance that declares it.
    initialiser: str = ""  # Its initialiser as written, or a parameter's default.
    doc: str = ""  # The comment beside or above its declaration.


class Method(Struct, frozen=True):
    """A method is listed with the place where the inspected instance gets it from."""

    name: str
    signature: str
    origin: Origin
    definition: str  # The name to open, such as "Animal::main".
    overrides: bool = False  # It is the instance's own, and hides one of its class's.


class Mail(Struct, frozen=True):
    """A piece of mail is one message that waits in an agent's mailbox."""

    name: str  # The message's own name, since it is an instance too.
    sender: str
    summary: str  # The message's attributes, as text.


class Perception(Struct, frozen=True):
    """A perception is the field of view of an agent's latest `view`, `viewFirst` or `neighbors`."""

    aperture: float  # The full angle about the way that it faces, up to a whole turn.
    range: float  # It may be infinite.
    flat: bool  # Height is ignored, so the field is a sector and not a cone.


class FlowSummary(Struct, frozen=True):
    """A flow summary is one row of the list of flows."""

    number: int
    owner: str  # The instance that it runs for, if any.
    entry: str  # The function that it started in.
    state: FlowState
    detail: str  # More about its state, such as what it waits for.
    function: str  # This, `source` and `line` say where the flow is now.
    source: str
    line: int


class Inspection(Struct, frozen=True):
    """An inspection is all that a user may see of one instance."""

    name: str
    lineage: tuple[str, ...]  # Its class, and then the bases.
    label: str = ""
    position: Vector | None = None
    orientation: Quaternion | None = None
    velocity: Vector | None = None
    perception: Perception | None = None
    withheld: str = ""  # Why this user is shown none of the rest.
    attributes: tuple[Field, ...] = ()
    methods: tuple[Method, ...] = ()
    mailbox: Page[Mail] = Page((), 0)
    flows: Page[FlowSummary] = Page((), 0)
    stopped: bool = False  # Its `main` died of an error, or was killed.


class Form(Struct, frozen=True):
    """A form lists the variables of a class or of the world, so that a user can set them."""

    class_name: str
    shared: tuple[Field, ...]  # The globals or the static attributes, with their live values.
    attributes: tuple[Field, ...] = ()  # Each has a new instance's initial value, if known.
    parameters: tuple[Field, ...] = ()  # The constructor's parameters.
    situated: bool = False


class DefinitionSummary(Struct, frozen=True):
    """A definition summary is one row of the list of the program's definitions."""

    name: str  # The name to give in `Open`.
    kind: Literal["class", "enum", "function", "method", "global", "attribute"]
    author: str


class Definition(Struct, frozen=True):
    """A definition is source text that has been opened for reading or editing."""

    name: str  # Where it was found: "Sheep.3::main" may give "Animal::main".
    text: str
    as_of: int  # The latest edit. Give it back with the text, to be told of a conflict.
    author: str
    line: int = 0  # The line in `text` of the call that `Locate` asked about.
    current: bool = True  # If not, `text` is all of a file or an edit, as it was sent.
    library: bool = False


class Completion(Struct, frozen=True):
    """A completion is one name that may be typed at the cursor."""

    name: str
    kind: Literal[
        "local", "attribute", "method", "global", "function", "class", "instance", "value", "word"
    ]
    detail: str = ""  # A type or a signature.
    doc: str = ""


class Completions(Struct, frozen=True):
    """The completions are all that an editor may offer at the cursor."""

    prefix: str  # What was typed just before the cursor, which an item's name replaces.
    items: tuple[Completion, ...]
    signature: str = ""  # The signature of the call whose arguments the cursor is among.


class EditSummary(Struct, frozen=True):
    """An edit summary is one row of the history of edits."""

    number: int
    clock: int
    author: str
    source: str
    changed: tuple[str, ...]  # The first few of the definitions that it changed.
    summary: str  # One line.
    undoes: int  # The edit that this one undoes, or 0.
    undone: bool


class Change(Struct, frozen=True):
    """A change is what one edit did to one definition."""

    name: str
    before: str  # Empty if the edit added it.
    after: str  # Empty if the edit removed it.
    diff: str  # Whole lines, each after "+", "-", " " or "@".


class EditDetail(Struct, frozen=True):
    """An edit's detail has the text that was sent, and a diff of each changed definition."""

    edit: EditSummary
    text: str
    changes: tuple[Change, ...]


class StackEntry(Struct, frozen=True):
    """A stack entry is one frame of a flow's stack, with its local variables."""

    function: str
    source: str
    line: int
    excerpt: str  # The text of that line.
    this: str  # The name of the instance whose method it is, if any.
    locals: tuple[Field, ...]


class FlowDetail(Struct, frozen=True):
    """A flow's detail has its stack."""

    flow: FlowSummary
    stack: Page[StackEntry]  # The innermost first.


class Share(Struct, frozen=True):
    """A share is the fraction of the work that is due to one function or one author."""

    name: str  # The name of a function or of an author.
    fraction: float
    author: str = ""
    source: str = ""
    line: int = 0  # A function's busiest line.


class Profile(Struct, frozen=True):
    """A profile says where recent cycles' micro-instructions went, as found by sampling.

    The largest share is first.
    """

    cycles: int  # How many were sampled. Sampling starts when a profile is first asked for.
    instructions: float  # The mean number in a cycle.
    functions: tuple[Share, ...]
    authors: tuple[Share, ...]
