"""This module lists classes and instances for the browser, and describes one for the inspector."""

import math
from collections.abc import Sequence
from itertools import islice
from string import digits

from msgspec.structs import replace

from oris.protocol import findings, queries
from oris.protocol.errors import Denied
from oris.protocol.findings import Field, Mail, Method, Origin, Page
from oris.protocol.limits import PAGE_LENGTH
from oris.server.interp.check.program import Function, demangle, full_name, is_private
from oris.server.interp.vm.heap import ALIVE, Instance, Layout
from oris.server.library.mailboxes import Mailbox, MessageState
from oris.server.runtime.environment import Environment
from oris.server.runtime.external_io import ExternalIO
from oris.server.runtime.native_state import find_state
from oris.server.space.algebra import ZERO
from oris.server.space.body import Body
from oris.server.world.inspection import flows, values
from oris.server.world.inspection.pages import page, search_key
from oris.server.world.lookup import find_class, find_instance, owner_of, variables_of

_MAX_MAIL = 20
_MAX_MAIL_FIELDS = 8
_MAX_FLOWS = 20


def _classes(env: Environment, bodies_only: bool) -> list[Layout]:
    """Returns the classes to list. The library's are listed only once they have instances."""
    program = env.program

    def is_listed(kind: Layout) -> bool:
        if bodies_only or program.classes[kind.key].node.span.source.library:
            is_shown = bool(kind.instances) and not is_private(kind.key)
            return is_shown and (kind.situated or not bodies_only)
        return True

    return sorted(filter(is_listed, env.state.classes.values()), key=lambda each: each.name)


def list_classes(
    env: Environment, query: queries.ListClasses, bodies_only: bool
) -> Page[findings.ClassSummary]:
    def summary(kind: Layout) -> findings.ClassSummary:
        declaration = env.program.classes[kind.key]
        bases, is_library = map(demangle, declaration.bases), declaration.node.span.source.library
        return findings.ClassSummary(
            kind.name, tuple(bases), len(kind.instances), kind.situated, is_library
        )

    needle = search_key(query.search)
    found = [each for each in _classes(env, bodies_only) if needle in each.name.casefold()]
    return page(found, summary, query.start)


def list_instances(
    env: Environment, query: queries.ListInstances, bodies_only: bool
) -> Page[findings.InstanceSummary]:
    def summary(instance: Instance) -> findings.InstanceSummary:
        own = env.linker.own.get(instance)
        is_customised = own is not None and bool(own.methods or own.attributes)
        return findings.InstanceSummary(
            instance.name, _label(instance), bool(instance.body), is_customised
        )

    kinds, needle = _classes(env, bodies_only), search_key(query.search)
    if name := query.class_name:
        # The "did you mean" in a denial from `lookup` could name a class that is withheld.
        wanted = env.state.find_class(name) if bodies_only else find_class(env, name)
        kinds = [each for each in kinds if each is wanted]
    shown: list[Instance] = []
    total = 0
    for kind in kinds:
        found = _matching(kind, needle)
        first = max(0, query.start - total)
        shown += found[first : first + PAGE_LENGTH - len(shown)]
        total += len(found)
    return Page(tuple(map(summary, shown)), total)


def _matching(kind: Layout, needle: str) -> Sequence[Instance]:
    """Returns the instances that have the search text in their name or their label."""
    stem, instances = f"{kind.name.casefold()}.", list(kind.instances.values())
    if needle in stem:
        return instances
    # The world stands still during this loop, so names are built only if one could match.
    may_be_name = needle[-1].isdigit() and needle.rstrip(digits) in stem
    return [
        each
        for each in instances
        if (may_be_name and needle in f"{stem}{each.number}")
        or (
            isinstance(body := each.body, Body) and body.label and needle in _label(each).casefold()
        )
    ]


def _label(instance: Instance) -> str:
    body = instance.body
    return body.label[: values.MAX_BRIEF_LENGTH] if isinstance(body, Body) else ""


def inspect(
    env: Environment, external: ExternalIO, name: str, withheld: str
) -> findings.Inspection:
    """Describes an instance. If `withheld` gives a reason, only its body is described."""
    if withheld and not ((found := env.state.find(name)) and found.body):
        raise Denied(f"there is no situated object called {name!r}")
    instance = find_instance(env, name)
    ancestors = tuple(each.name for each in instance.kind.ancestors)
    result = findings.Inspection(instance.name, ancestors, _label(instance), withheld=withheld)
    if isinstance(body := instance.body, Body):
        field = body.field_of_view
        aperture, range = (min(field.aperture, math.tau), field.range) if field else (0.0, 0.0)
        perception = findings.Perception(aperture, range, body.flat)
        result = replace(
            result,
            position=body.position,
            orientation=body.orientation(),
            velocity=body.motion.velocity if body.motion else ZERO,
            perception=perception if range or aperture else None,
        )
    if withheld:
        return result
    has_main = instance.layout.method(env.linker.main) is not None
    own_flows = list(env.flow_table.flows_of(instance))
    variables = islice(variables_of(env, instance), values.MAX_FIELDS)
    return replace(
        result,
        attributes=tuple(values.declared_field(env.state, each) for each in variables),
        methods=_methods(env, instance),
        mailbox=_mailbox(env, instance),
        flows=page(own_flows, lambda flow: flows.summary(env, external, flow), 0, _MAX_FLOWS),
        stopped=has_main and instance.main is None and instance.stage == ALIVE,
    )


def brief_fields(
    env: Environment, instance: Instance, limit: int, names: Sequence[str] = ()
) -> tuple[Field, ...]:
    """Returns the values of an instance's attributes, or of the named ones, in short form.

    With no names it leaves out the statics, whose holder is not the instance itself.
    """
    fields = (
        values.field_of(env.state, name, variable.type, holder.get(member), is_brief=True)
        for name, variable, holder, member in variables_of(env, instance)
        if (name in names if names else holder is instance)
    )
    return tuple(islice(fields, limit))


def _methods(env: Environment, instance: Instance) -> tuple[Method, ...]:
    """Returns the methods that the program wrote, each as a call on this instance would find it."""
    program = env.program
    owners = program.owners(owner_of(instance))  # The instance, its class, then the bases.
    nearest: dict[str, Function] = {}
    for owner in owners:
        for name, function in program.functions.get(owner, {}).items():
            if not function.in_library:
                nearest.setdefault(name, function)
    origins: dict[str, Origin] = {owners[0]: "instance", owners[1]: "class"}
    return tuple(
        Method(
            name,
            str(function).replace(f"{demangle(function.owner)}::", "", 1),
            origins.get(function.owner, "inherited"),
            full_name(function.key),
            function.owner == owners[0]
            and bool(program.find_functions(owners[1:], name, in_library=False)),
        )
        for name, function in islice(nearest.items(), values.MAX_FIELDS)
    )


def _mailbox(env: Environment, instance: Instance) -> Page[Mail]:
    def mail(message: Instance) -> Mail:
        state = find_state(message, MessageState)
        fields = brief_fields(env, message, _MAX_MAIL_FIELDS)
        sender = state.emitter.name if state and state.emitter else ""
        return Mail(message.name, sender, ", ".join(f"{f.name} = {f.text}" for f in fields))

    mailbox = find_state(instance, Mailbox)
    if mailbox is None:
        return Page((), 0)
    return Page(tuple(map(mail, mailbox.oldest(_MAX_MAIL))), mailbox.size)
