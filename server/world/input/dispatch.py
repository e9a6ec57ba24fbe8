"""This module is where every input enters a world. It finds the input's handler, and runs it."""

from importlib import import_module

from oris.protocol.client_message import Request
from oris.protocol.errors import CodeError, Denied
from oris.protocol.intents import Gesture
from oris.server.interp.vm.code import Fault
from oris.server.world.input.handlers import HANDLERS, Handler, InputContext
from oris.server.world.input.read_policy import record_typed_names
from oris.server.world.journal import AnyInput
from oris.server.world.subsystems import Subsystems

# These modules register handlers. They are imported in order, only as far as an input needs.
_MODULES = (
    *("system", "code_requests", "avatars", "gestures", "tracking", "teleport"),
    *("undo", "commands", "panels", "inquiries"),
)


def apply_input(systems: Subsystems, user: int, input: AnyInput) -> int:
    """Applies an input, and returns an estimate of its cost in micro-instructions."""
    handler = find_handler(type(input))
    _run(handler, InputContext(systems, user, input, check_only=False), input)
    return handler.work(input) if callable(handler.work) else handler.work


def check_input(systems: Subsystems, user: int, input: AnyInput) -> bool:
    """Returns whether `apply_input` would accept an edit. If not, its author is told why."""
    context = InputContext(systems, user, input, check_only=True)
    _run(find_handler(type(input)), context, input)
    return not context.is_refused


def find_handler(kind: type) -> Handler:
    """Returns the handler of a kind of input, or raises `NotImplementedError`."""
    modules = iter(_MODULES)
    while kind not in HANDLERS:
        if (module := next(modules, None)) is None:
            raise NotImplementedError(f"{kind.__name__} has no handler in {__package__}")
        import_module(f"{__package__}.{module}")
    return HANDLERS[kind]


def _run(handler: Handler, context: InputContext, input: AnyInput) -> None:
    record_typed_names(context.systems.content, context.systems.history, context.user, input)
    try:
        if handler.is_edit or not context.check_only:
            handler.apply(context, input)
    except (CodeError, Denied, Fault) as error:
        if not isinstance(input, Request | Gesture):
            raise
        context.is_refused = True  # Only a request is answered. Other gestures are dropped.
        if isinstance(error, CodeError):
            context.answer(diagnostics=error.diagnostics)
        else:
            context.answer(denial=str(error))
