"""This module handles the requests that carry code: `Submit`, `Promote` and `Evaluate`.

Each text becomes an `EditDraft`, and then a `ProposedEdit` that is committed. Only an expression at
the prompt is not an edit: it is compiled and run by itself.
"""

from collections.abc import Callable, Mapping

from oris.protocol.events import Failure
from oris.protocol.intents import Evaluate, Promote, Submit
from oris.server.interp.check.program import Function
from oris.server.interp.compiler import compile_expression
from oris.server.interp.syntax import tree
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.flow import Flow
from oris.server.interp.vm.heap import Instance
from oris.server.interp.vm.types import VOID
from oris.server.interp.vm.value_printer import format_value
from oris.server.runtime.edit_task import ApplyEditTask
from oris.server.runtime.installer import WORK_PER_CHARACTER, WORK_PER_TEXT
from oris.server.runtime.marshalling import python_value
from oris.server.scheduler.scheduler import SystemTask
from oris.server.world.edits.commit import ProposedEdit, check_edit, commit_edit
from oris.server.world.edits.draft import UNNAMED, EditDraft
from oris.server.world.edits.source_text import editable_text
from oris.server.world.input.expression_cache import ExpressionCache, Prepared, pattern_of
from oris.server.world.input.handlers import LARGE_WORK, InputContext, handles
from oris.server.world.lookup import find_instance, owner_of, unknown_name

_MAX_FAILURES = 20  # An answer reports at most this many.


def _work_of_text(request: Submit | Evaluate) -> int:
    return WORK_PER_TEXT + WORK_PER_CHARACTER * len(request.text)


@handles(Submit, work=_work_of_text, is_edit=True)
def submit(context: InputContext, request: Submit) -> None:
    context.systems.budgets.audit_memory()
    draft = _draft(context, request.source, request.text)
    with draft.original_positions():
        items = draft.parse_for(request.target)
        edit = ProposedEdit(context.user, [draft.source], items, request.force, as_of=request.as_of)
        _commit(context, edit)


@handles(Promote, work=LARGE_WORK, is_edit=True)
def promote(context: InputContext, request: Promote) -> None:
    """Gives one instance's own method to its whole class."""
    instance, name = find_instance(context.env, request.target), request.method
    own: Mapping[str, Function] = context.env.program.functions.get(owner_of(instance), {})
    if name not in own:
        raise unknown_name(f"{instance.name} has no method of its own called", name, list(own))
    draft = _draft(context, UNNAMED, editable_text(own[name]))
    with draft.original_positions():
        items = draft.parse_for(instance.kind.name)
        _commit(context, ProposedEdit(context.user, [draft.source], items, force=True))


@handles(Evaluate, work=_work_of_text, is_edit=True)
def evaluate(context: InputContext, request: Evaluate) -> None:
    context.systems.budgets.audit_memory()
    this = find_instance(context.env, request.target) if request.target else None
    if (prepared := _prepare(context, request.text, this)) and not context.check_only:
        context.env.scheduler.add_task(_EvaluationTask(context, prepared, this))


def _prepare(context: InputContext, text: str, this: Instance | None) -> Prepared | None:
    """Returns an expression's code. Any other text is committed as an edit."""
    env, cache = context.env, context.systems[ExpressionCache]
    owner, source = owner_of(this) if this else "", context.source("<prompt>", text)
    scope = owner, source.author, source.trusted, env.state.limits.text
    if prepared := cache.get(text, scope):
        return prepared
    draft = EditDraft(env, context.systems.history, source)
    with draft.original_positions():
        pattern = pattern_of(env.program, draft.source)
        if (code := cache.code_of(pattern, scope)) is None:
            parsed = draft.parse_at_prompt(this)
            if not isinstance(parsed, tree.Expression):
                edit = ProposedEdit(context.user, [draft.source], parsed)
                _commit(context, edit, tell_number=False)
                return None
            if context.check_only:
                return None
            code = compile_expression(env.program, parsed, owner, pattern.numbers)
            env.linker.link_numbers()
    return cache.add(text, pattern, scope, code)


def _draft(context: InputContext, name: str, text: str) -> EditDraft:
    return EditDraft(context.env, context.systems.history, context.source(name, text))


def _commit(context: InputContext, edit: ProposedEdit, tell_number: bool = True) -> None:
    if context.check_only:
        check_edit(context.systems, edit)
    else:
        record, task = commit_edit(context.systems, edit)
        run_and_answer(context, task, value=record.number if tell_number else None)


def run_and_answer(
    context: InputContext, task: ApplyEditTask, text: Callable[[], str] = str, value: object = None
) -> None:
    """Queues an edit's initialisers and blocks, and answers with their failures once they end.

    `text` is called then, for the answer's text, which is empty by default.
    """
    failures = task.failures = []
    task.when_done = lambda: context.answer(
        text=text(), value=value, failures=tuple(failures[:_MAX_FAILURES])
    )
    context.env.scheduler.add_task(task)


class _EvaluationTask(SystemTask):
    """This task evaluates an expression, and answers with its value.

    Its flow takes no number, so that looking at a value leaves no trace in the world.
    """

    def __init__(self, context: InputContext, prepared: Prepared, this: Instance | None) -> None:
        super().__init__()
        self.context, self.code = context, prepared.code
        self.arguments = [this, *prepared.numbers] if this else prepared.numbers
        self.captured = context.systems.failures.captured  # Flows in it keep their own failures.

    def next_flow(self) -> Flow | None:
        """Returns the expression's flow when first called, and answers once that flow has ended."""
        state, captured, type = self.context.env.state, self.captured, self.code.result
        if self.flow is None:
            flow = self.context.env.new_flow(self.code, None, self.arguments)
            captured[flow] = []
            return flow
        failures = captured.pop(self.flow)
        if failures or type is VOID or not self.flow.returned:
            self.context.answer(failures=tuple(failures[:_MAX_FAILURES]))
            return None
        value = self.flow.result(type)
        try:
            text = format_value(state, value, type)  # This refuses what is too large.
            self.context.answer(text=text, value=python_value(state, value, type))
        except Fault as fault:
            self.context.answer(failures=(Failure(str(fault), ()),))
        return None

    def cancel(self) -> None:
        self.context.answer()
