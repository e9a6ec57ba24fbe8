"""This module keeps the code of recent expressions, since scripts ask for the same ones often."""

from collections.abc import Hashable

from oris.server.interp.vm.code import Code
from oris.server.runtime.environment import Environment
from oris.server.runtime.subsystems import Subsystem

MAX_EXPRESSIONS = 256
MAX_CHARACTERS = 500


class ExpressionCache(Subsystem):
    """The expression cache holds compiled expressions, until anything in the program changes."""

    def __init__(self, env: Environment) -> None:
        self._journal = env.program.journal
        self._version = self._journal.version
        self._codes: dict[tuple[str, Hashable], Code] = {}

    def get(self, text: str, scope: Hashable) -> Code | None:
        """Returns a text's code. `scope` stands for all else that the code depends on."""
        if self._version != self._journal.version:
            self._version, self._codes = self._journal.version, {}
        return self._codes.get((text, scope))

    def add(self, text: str, scope: Hashable, code: Code) -> None:
        """Keeps code that `get` has just failed to find, unless it is long or starts a flow.

        Such a flow outlives its expression, and would share its source with another's only if the
        world had not been loaded in between, which a snapshot would show.
        """
        if len(text) > MAX_CHARACTERS or any(isinstance(each, Code) for each in code.constants):
            return
        if len(self._codes) >= MAX_EXPRESSIONS:
            del self._codes[next(iter(self._codes))]
        self._codes[text, scope] = code
