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
from oris.server.interp.syntax import tree
from oris.server.interp.unparse import unparse_definition
from oris.server.interp.vm.code import Fault, Source
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.types import VOID
from oris.server.interp.vm.value_printer import format_value
from oris.server.runtime.background_jobs import Work, run_to_end
from oris.server.runtime.content import ContentStore
from oris.server.runtime.edit_record import EditRecord
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.environment import Environment, new_flow
from oris.server.runtime.failures import FailureTracker
from oris.server.runtime.marshalling import python_value
from oris.server.scheduler.scheduler import SystemTask
from oris.server.world.edits.commit import commit_edit
from oris.server.world.edits.definitions import by_full_name
from oris.server.world.edits.draft import UNNAMED, EditDraft
from oris.server.world.edits.format_1_undo import Format1Undo
from oris.server.world.edits.source_text import editable_text
from oris.server.world.lookup import find_instance, owner_of, unknown_name
from oris.server.world.subsystems import Subsystems

MAX_UPLOAD_BYTES = 256 << 20
_MAX_FAILURES = 20  # In one answer.


def handle_request(systems: Subsystems, user: int, request: Command | Operate | Uploaded) -> None:
    env = systems.env

    def answer(**outcome: Any) -> None:
        systems.events.send(user, Answer(request.request, **outcome))

    def source(name: str, text: str = "") -> Source:
        return Source(name, text, "", user, systems.history.participant(user).role == "host")

    def run(effects: ApplyEditTask, text: Callable[[], str] = str, value: object = None) -> None:
        failures = effects.failures = []
        effects.when_done = lambda: answer(
            text=text(), value=value, failures=tuple(failures[:_MAX_FAILURES])
        )
        env.scheduler.add_task(effects)

    def apply(draft: EditDraft, target: str, force: bool, as_of: int | None = None) -> None:
        with draft.original_positions():
            items = draft.parse_for(target)
            entry, effects = commit_edit(systems, user, [draft.source], items, force, as_of=as_of)
        run(effects, value=entry.number)

    try:
        match request:
            case Submit():
                draft = EditDraft(env, systems.history, source(request.source, request.text))
                apply(draft, request.target, request.force, request.as_of)
            case Promote():
                instance = find_instance(env, request.target)
                draft = EditDraft(
                    env,
                    systems.history,
                    source(UNNAMED, _own_method(env, instance, request.method)),
                )
                apply(draft, instance.kind.name, force=True)
            case Evaluate():
                this = find_instance(env, request.target) if request.target else None
                draft = EditDraft(env, systems.history, source("<prompt>", request.text))
                with draft.original_positions():
                    parsed = draft.parse_at_prompt(this)
                    if isinstance(parsed, tree.Expression):
                        env.scheduler.add_task(
                            _EvaluationTask(env, systems.failures, parsed, this, answer)
                        )
                    else:
                        run(commit_edit(systems, user, [draft.source], parsed, force=False)[1])
            case Undo():
                from oris.server.world.edits.undo import (  # No batch run needs it.
                    undo,
                    undo_format_1,
                )

                take_back = undo_format_1 if isinstance(request, Format1Undo) else undo
                run(*take_back(systems, user, request.edit, request.force))
            case Inquire(about="export") if request.name != DATA_FILES:
                _export(systems, user, request.request)
            case Inquire():
                answer(value=answer_inquiry(systems, user, request))
            case Uploaded():
                answer(value=_upload(systems.content, request))
            case Seek():
                raise Denied("only a replay can seek")
            case Operate():
                from oris.server.world.inspection.panels import (
                    operate,  # No batch run needs these two.
                )

                operate(env, systems.users, user, request)
                answer()
            case _:
                from oris.server.world.input.commands import alter

                alter(systems, source("<request>"), request, answer)
    except CodeError as error:
        answer(diagnostics=error.diagnostics)
    except (Denied, Fault) as denial:
        answer(denial=str(denial))


def _own_method(env: Environment, instance: Instance, name: str) -> str:
    own = env.program.functions.get(owner_of(instance), {})
    if name not in own:
        raise unknown_name(f"{instance.name} has no method of its own called", name, list(own))
    return editable_text(own[name])


def answer_inquiry(systems: Subsystems, user: int, request: Inquire) -> object:
    program, history = systems.env.program, systems.history
    if request.about == "history":
        return [_described(entry) for entry in history.entries]
    if request.about == "export":
        return (
            _exported_files(systems)
            if request.name == DATA_FILES
            else run_to_end(_exported(systems))
        )
    text = unparse_definition(program, request.name)
    if text is None:
        raise unknown_name("there is no definition of", request.name, list(by_full_name(program)))
    history.mark_opened(user, request.name, program)
    return f"{history.stamp()}{text}\n"


def _export(systems: Subsystems, user: int, request: int) -> None:
    """On a server it is a background job, since its trial load may take long."""

    def job() -> Work[Answer]:
        try:
            return Answer(request, value=(yield from _exported(systems)))
        except CodeError as error:
            return Answer(request, diagnostics=error.diagnostics)
        except Fault as fault:
            return Answer(request, denial=str(fault))

    systems.history.mark_seen(user, list(by_full_name(systems.env.program)))
    if systems.env.state.region:
        return  # The first region answers for all.
    if systems.env.state.limits.has_quotas():
        systems.jobs.add(user, job())
    else:
        systems.events.send(user, run_to_end(job()))


def _exported(systems: Subsystems) -> Work[dict[str, str]]:
    from oris.server.world.export.exporter import export_sources  # No batch run needs it.

    return export_sources(systems)


def _exported_files(systems: Subsystems) -> object:
    from oris.server.world.export.files import data_files

    return None if systems.env.state.region else data_files(systems.content)


def _described(entry: EditRecord) -> dict[str, object]:
    text = "\n".join(source.text for source in entry.sources)
    return {
        **{"number": entry.number, "clock": entry.clock, "author": entry.author},
        **{"source": entry.sources[0].name, "text": text, "changed": entry.changed},
        **{"undoes": entry.undoes or None, "undone": entry.undone},
    }


def _upload(content: ContentStore, upload: Uploaded) -> str:
    if content.uploaded_bytes() + sum(len(data) for _, data in upload.files) > MAX_UPLOAD_BYTES:
        raise Denied(f"a world keeps at most {MAX_UPLOAD_BYTES >> 20} MiB of uploads")
    return content.add_upload(upload.files, upload.is_model)


class _EvaluationTask(SystemTask):
    """Its flow takes no number, so that looking leaves no trace in the world."""

    def __init__(
        self,
        env: Environment,
        failures: FailureTracker,
        node: tree.Expression,
        this: Instance | None,
        answer: Callable[..., None],
    ) -> None:
        """Raises `CodeError`."""
        super().__init__()
        self.env = env
        self.captured = failures.captured
        self.code = compile_expression(env.program, node, owner_of(this) if this else "")
        env.linker.link_numbers()
        self.this = this
        self.answer = answer

    def next_flow(self) -> Flow | None:
        state, watched, type = self.env.state, self.captured, self.code.result
        if self.flow is None:
            flow = new_flow(self.code, None, [self.this] if self.this else [])
            watched[flow] = []
            return flow
        failures = watched.pop(self.flow)
        if failures or type is VOID or not self.flow.returned:
            self.answer(failures=tuple(failures[:_MAX_FAILURES]))
            return None
        value, state.native_cost = self.flow.read(type, 0), 0
        try:
            text = format_value(state, value, type)  # First, since it refuses what is too large.
            self.answer(text=text, value=python_value(state, value, type))
        except Fault as fault:
            self.answer(failures=(Failure(str(fault), ()),))
        return None

    def cancel(self) -> None:
        self.answer()
