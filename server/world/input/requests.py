"""Carries out users' code, and answers them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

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
from oris.server.world.edits.commit import ProposedEdit, check_edit, commit_edit
from oris.server.world.edits.definitions import by_full_name
from oris.server.world.edits.draft import UNNAMED, EditDraft
from oris.server.world.edits.format_1_undo import Format1Undo
from oris.server.world.edits.source_text import editable_text
from oris.server.world.lookup import find_instance, owner_of, unknown_name
from oris.server.world.subsystems import Subsystems

if TYPE_CHECKING:
    from oris.server.world.edits.undo import ProposedUndo

MAX_UPLOAD_BYTES = 256 << 20
_MAX_FAILURES = 20  # In one answer.


def check_request(systems: Subsystems, user: int, request: Command) -> bool:
    """Returns whether a request's edit would be accepted. If not, it answers with the reason."""
    with _answering_refusals(systems, user, request.request):
        if isinstance(request, Undo):
            check_edit(systems, _propose_undo(systems, user, request).edit)
        elif isinstance(request, Submit | Promote | Evaluate):
            with _propose(systems, user, request) as proposed:
                if isinstance(proposed, ProposedEdit):
                    check_edit(systems, proposed)
        return True
    return False


def handle_request(systems: Subsystems, user: int, request: Command | Operate | Uploaded) -> None:
    env = systems.env

    def answer(**outcome: Any) -> None:
        systems.events.send(user, Answer(request.request, **outcome))

    def run(effects: ApplyEditTask, text: Callable[[], str] = str, value: object = None) -> None:
        failures = effects.failures = []
        effects.when_done = lambda: answer(
            text=text(), value=value, failures=tuple(failures[:_MAX_FAILURES])
        )
        env.scheduler.add_task(effects)

    with _answering_refusals(systems, user, request.request):
        match request:
            case Submit() | Promote() | Evaluate():
                with _propose(systems, user, request) as proposed:
                    if isinstance(proposed, ProposedEdit):
                        entry, effects = commit_edit(systems, proposed)
                        run(effects, value=None if isinstance(request, Evaluate) else entry.number)
                    else:
                        task = _EvaluationTask(env, systems.failures, *proposed, answer)
                        env.scheduler.add_task(task)
            case Undo():
                run(*_propose_undo(systems, user, request).commit())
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

                alter(systems, _source(systems, user, "<request>"), request, answer)


@contextmanager
def _answering_refusals(systems: Subsystems, user: int, request: int) -> Iterator[None]:
    try:
        yield
    except CodeError as error:
        systems.events.send(user, Answer(request, diagnostics=error.diagnostics))
    except (Denied, Fault) as denial:
        systems.events.send(user, Answer(request, denial=str(denial)))


@contextmanager
def _propose(
    systems: Subsystems, user: int, request: Submit | Promote | Evaluate
) -> Iterator[ProposedEdit | tuple[tree.Expression, Instance | None]]:
    """Yields the edit that a request makes, or else its expression and that one's `this`.

    A refusal in the block points into the text as it was written.
    """
    env, this = systems.env, None
    if isinstance(request, Submit):
        name, text, target = request.source, request.text, request.target
    elif isinstance(request, Promote):
        instance = find_instance(env, request.target)
        name, text, target = UNNAMED, _own_method(env, instance, request.method), instance.kind.name
    else:
        this = find_instance(env, request.target) if request.target else None
        name, text, target = "<prompt>", request.text, ""
    draft = EditDraft(env, systems.history, _source(systems, user, name, text))
    with draft.original_positions():
        is_prompt = isinstance(request, Evaluate)
        parsed = draft.parse_at_prompt(this) if is_prompt else draft.parse_for(target)
        if isinstance(parsed, tree.Expression):
            yield parsed, this
        elif isinstance(request, Submit):
            yield ProposedEdit(user, [draft.source], parsed, request.force, as_of=request.as_of)
        else:
            yield ProposedEdit(user, [draft.source], parsed, force=not is_prompt)


def _propose_undo(systems: Subsystems, user: int, request: Undo) -> "ProposedUndo":
    from oris.server.world.edits import undo  # No batch run needs it.

    propose = undo.propose_undo_format_1 if isinstance(request, Format1Undo) else undo.propose_undo
    return propose(systems, user, request.edit, request.force)


def _source(systems: Subsystems, user: int, name: str, text: str = "") -> Source:
    return Source(name, text, "", user, systems.history.participant(user).role == "host")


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
