"""Carries out users' code, and answers them."""

from collections.abc import Callable
from typing import Any

from oris.protocol.errors import CodeError, Denied
from oris.protocol.events import Answer, Failure
from oris.protocol.exports import DATA_FILES
from oris.protocol.intents import (
    Command,
    Evaluate,
    Inquire,
    Operate,
    Promote,
    Seek,
    Submit,
    Undo,
    Uploaded,
)
from oris.server.interp.compiler import compile_expression
from oris.server.interp.edit_text import text_of_definition
from oris.server.interp.syntax import tree
from oris.server.interp.vm.code import Fault, Source
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.text import text_of
from oris.server.interp.vm.types import VOID
from oris.server.library.background import Work, finished
from oris.server.library.editing import Effects
from oris.server.library.environment import Environment, flow_for
from oris.server.library.history import Entry
from oris.server.library.plain import python_value
from oris.server.scheduler.turns import Chore
from oris.server.world.drafts import UNNAMED, Draft
from oris.server.world.former_undo import FormerUndo
from oris.server.world.naming import instance_called, owner_of, unknown
from oris.server.world.revising import revise
from oris.server.world.texts import editable_text
from oris.server.world.titles import by_title

MOST_UPLOADED = 256 << 20
_MOST_FAILURES = 20  # In one answer.


def carry_out(env: Environment, user: int, request: Command | Operate | Uploaded) -> None:
    def answer(**outcome: Any) -> None:
        env.services.outlet.send(user, Answer(request.request, **outcome))

    def source(name: str, text: str = "") -> Source:
        return Source(name, text, "", user, env.services.history.person(user).role == "host")

    def run(effects: Effects, text: Callable[[], str] = str, value: object = None) -> None:
        failures = effects.failures = []
        effects.when_done = lambda: answer(
            text=text(), value=value, failures=tuple(failures[:_MOST_FAILURES])
        )
        env.scheduler.add_chore(effects)

    def apply(draft: Draft, target: str, force: bool, as_of: int | None = None) -> None:
        with draft.blamed():
            items = draft.items_for(target)
            entry, effects = revise(env, user, [draft.source], items, force, as_of=as_of)
        run(effects, value=entry.number)

    try:
        match request:
            case Submit():
                draft = Draft(env, source(request.source, request.text))
                apply(draft, request.target, request.force, request.as_of)
            case Promote():
                instance = instance_called(env, request.target)
                draft = Draft(env, source(UNNAMED, _own_method(env, instance, request.method)))
                apply(draft, instance.kind.name, force=True)
            case Evaluate():
                this = instance_called(env, request.target) if request.target else None
                draft = Draft(env, source("<prompt>", request.text))
                with draft.blamed():
                    parsed = draft.at_prompt_of(this)
                    if isinstance(parsed, tree.Expression):
                        env.scheduler.add_chore(_Evaluation(env, parsed, this, answer))
                    else:
                        run(revise(env, user, [draft.source], parsed, force=False)[1])
            case Undo():
                from oris.server.world.undoing import former_undo, undo  # No batch run needs it.

                take_back = former_undo if isinstance(request, FormerUndo) else undo
                run(*take_back(env, user, request.edit, request.force))
            case Inquire(about="export") if request.name != DATA_FILES:
                _export(env, user, request.request)
            case Inquire():
                answer(value=inquiry(env, user, request))
            case Uploaded():
                answer(value=_upload(env, request))
            case Seek():
                raise Denied("only a replay can seek")
            case Operate():
                from oris.server.world.panels import operate  # No batch run needs these two.

                operate(env, user, request)
                answer()
            case _:
                from oris.server.world.alterations import alter

                alter(env, source("<request>"), request, answer)
    except CodeError as error:
        answer(diagnostics=error.diagnostics)
    except (Denied, Fault) as denial:
        answer(denial=str(denial))


def _own_method(env: Environment, instance: Instance, name: str) -> str:
    own = env.services.program.functions.get(owner_of(instance), {})
    if name not in own:
        raise unknown(f"{instance.name} has no method of its own called", name, list(own))
    return editable_text(own[name])


def inquiry(env: Environment, user: int, request: Inquire) -> object:
    program, history = env.services.program, env.services.history
    if request.about == "history":
        return [_described(entry) for entry in history.entries]
    if request.about == "export":
        return _exported_files(env) if request.name == DATA_FILES else finished(_exported(env))
    text = text_of_definition(program, request.name)
    if text is None:
        raise unknown("there is no definition of", request.name, list(by_title(program)))
    history.open(user, request.name, program)
    return f"{history.stamp()}{text}\n"


def _export(env: Environment, user: int, request: int) -> None:
    """On a server it is a background job, since its trial load may take long."""

    def job() -> Work[Answer]:
        try:
            return Answer(request, value=(yield from _exported(env)))
        except CodeError as error:
            return Answer(request, diagnostics=error.diagnostics)
        except Fault as fault:
            return Answer(request, denial=str(fault))

    services = env.services
    services.history.see(user, list(by_title(services.program)))
    if env.state.region:
        return  # The first region answers for all.
    if env.state.limits.are_shared():
        services.jobs.add(user, job())
    else:
        services.outlet.send(user, finished(job()))


def _exported(env: Environment) -> Work[dict[str, str]]:
    from oris.server.world.export.exporter import exported  # No batch run needs it.

    return exported(env)


def _exported_files(env: Environment) -> object:
    from oris.server.world.export.files import data_files

    return None if env.state.region else data_files(env.services.content)


def _described(entry: Entry) -> dict[str, object]:
    text = "\n".join(source.text for source in entry.sources)
    return {
        **{"number": entry.number, "clock": entry.clock, "author": entry.author},
        **{"source": entry.sources[0].name, "text": text, "changed": entry.changed},
        **{"undoes": entry.undoes or None, "undone": entry.undone},
    }


def _upload(env: Environment, upload: Uploaded) -> str:
    content = env.services.content
    if content.uploaded_bytes() + sum(len(data) for _, data in upload.files) > MOST_UPLOADED:
        raise Denied(f"a world keeps at most {MOST_UPLOADED >> 20} MiB of uploads")
    return content.add_upload(upload.files, upload.is_model)


class _Evaluation(Chore):
    """Its flow takes no number, so that looking leaves no trace in the world."""

    def __init__(
        self,
        env: Environment,
        node: tree.Expression,
        this: Instance | None,
        answer: Callable[..., None],
    ) -> None:
        """Raises `CodeError`."""
        super().__init__()
        self.env = env
        self.code = compile_expression(env.services.program, node, owner_of(this) if this else "")
        env.services.linker.link_numbers()
        self.this = this
        self.answer = answer

    def next_flow(self) -> Flow | None:
        state, watched, type = self.env.state, self.env.services.watched_flows, self.code.result
        if self.flow is None:
            flow = flow_for(self.code, None, [self.this] if self.this else [])
            watched[flow] = []
            return flow
        failures = watched.pop(self.flow)
        if failures or type is VOID or not self.flow.returned:
            self.answer(failures=tuple(failures[:_MOST_FAILURES]))
            return None
        value, state.debt = self.flow.read(type, 0), 0
        try:
            text = text_of(state, value, type)  # First, since it refuses what is too large.
            self.answer(text=text, value=python_value(state, value, type))
        except Fault as fault:
            self.answer(failures=(Failure(str(fault), ()),))
        return None

    def cut_short(self) -> None:
        self.answer()
