"""This script hosts the JVM for the Java bridge. runtime_process.py describes its protocol.

Its arguments are the class path. An object travels as `{"holder": ..., "index": ..., "text": ...}`,
and is held here until the world deletes its holder, which is the name of an oRis instance. A copied
value that is no int, double, boolean or String travels as `{"typed": [...], "value": ...}`, so that
it goes back to Java with the same type.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import IO, Any

import jpype

_MAX_CHARACTERS = 4_000_000  # In one answer. At four bytes each, they fit the bridge's limit.
_MAX_ITEMS = 1_000_000
_PRIMITIVES = ("boolean", "byte", "char", "short", "int", "long", "float", "double")
# These primitives travel as "typed" values. Each has the name of its wrapper class.
_BOXES = {"byte": "Byte", "char": "Character", "short": "Short", "long": "Long", "float": "Float"}
_JAVA_INT_RANGE = range(-(1 << 31), 1 << 31)


class RequestError(Exception):
    """This error refuses one request, and its text goes back as the answer."""


class JavaRequest:
    """A request is one construction, method call or field access that a flow waits for."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.id: int = fields["id"]
        self.fields = fields
        self.done = threading.Event()
        self.is_stopped = False
        self.thread: Any = None  # It is the Java thread, while the call is under way.
        self.after: JavaRequest | None = None  # It is the previous call on the same object.
        self.held: list[Any] = []  # These are the objects in its answer.


class JavaServer:
    """The server runs each request in a thread, and holds the objects that the world refers to."""

    def __init__(self, answers: IO[str], start_error: str) -> None:
        self._answers = answers
        self._start_error = start_error  # It says why the JVM did not start, if so.
        self._lock = threading.Lock()
        # The pool's threads stay attached to the JVM, where they also release objects.
        self._threads = ThreadPoolExecutor(max_workers=sys.maxsize)
        self._held: dict[str, list[Any]] = {}  # Each holder has the objects of one answer.
        self._pending: dict[int, JavaRequest] = {}  # The keys are the requests' ids.
        self._latest: dict[int, JavaRequest] = {}  # This has each object's last queued call.

    def handle(self, fields: dict[str, Any]) -> None:
        if fields["do"] == "forget":
            self._held.pop(fields["holder"], None)
        elif fields["do"] == "stop":
            self._stop(fields["id"])
        else:
            request = JavaRequest(fields)
            self._answer_if_failed(request, lambda: self._begin(request))

    def _stop(self, id: int) -> None:
        with self._lock:
            if request := self._pending.get(id):
                request.is_stopped = True
                if request.thread is not None:
                    request.thread.interrupt()
                    request.done.set()  # A call that ignores this must not hold up its object.

    def _begin(self, request: JavaRequest) -> None:
        fields = request.fields
        if self._start_error:
            raise RequestError(self._start_error)
        if fields["do"] == "has":
            target = fields["target"]
            is_object = isinstance(target, dict) and "holder" in target
            self._send({"id": request.id, "value": not is_object or target["holder"] in self._held})
            return
        # The objects are looked up now, since the next line may forget them.
        target, *arguments = map(self._resolve, [fields["target"], *fields["arguments"]])
        self._held[fields["holder"]] = request.held
        identity = _identity(target)
        with self._lock:
            self._pending[request.id] = request
            if identity is not None:
                request.after, self._latest[identity] = self._latest.get(identity), request
        self._threads.submit(self._work, request, identity, target, arguments)

    def _work(
        self, request: JavaRequest, identity: int | None, target: Any, arguments: Any
    ) -> None:
        """Runs a request in a pooled thread, once the previous call on its object has ended."""

        def answer() -> None:
            value = _execute(request, _to_java(target), [*map(_to_java, arguments)])
            self._send({"id": request.id, "value": value})

        if request.after is not None:
            request.after.done.wait()
            request.after = None
        threads = jpype.JClass("java.lang.Thread")
        with self._lock:
            request.thread = None if request.is_stopped else threads.currentThread()
        if request.thread is not None:
            self._answer_if_failed(request, answer)
        with self._lock:
            del self._pending[request.id]
            if identity is not None and self._latest.get(identity) is request:
                del self._latest[identity]
        threads.interrupted()  # This clears a stop that came too late, before the next call.
        request.done.set()

    def _resolve(self, value: Any) -> Any:
        """Replaces a reference to a held object with that object."""
        match value:
            case {"holder": holder, "index": index}:
                if holder not in self._held:
                    raise RequestError(
                        f"this {value['text']} is gone: Java or the world was started again"
                    )
                return self._held[holder][index]
            case {"typed": typed, "value": inner}:
                return {"typed": typed, "value": self._resolve(inner)}
        return value

    def _answer_if_failed(self, request: JavaRequest, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            is_thrown = not self._start_error and isinstance(error, jpype.JException)
            cause = str(error.toString() if is_thrown else error)  # type: ignore[attr-defined]
            self._send({"id": request.id, "error": " ".join(cause.split())[:1000]})

    def _send(self, answer: dict[str, Any]) -> None:
        line = json.dumps(answer, ensure_ascii=False)
        if len(line) > _MAX_CHARACTERS:
            raise RequestError(f"the answer has more than {_MAX_CHARACTERS:,} characters")
        with self._lock:
            print(line, file=self._answers, flush=True)


def _identity(target: Any) -> int | None:
    """Returns the key on which calls to this object queue up, or None if they need not.

    Few classes are thread-safe, so calls on one object take turns. Those of `java.util.concurrent`
    are exempt, since a queue's `take` would wait for ever for the `put` behind it.
    """
    if not isinstance(target, jpype.JObject):
        return None
    if str(target.getClass().getName()).startswith("java.util.concurrent."):
        return None
    return int(jpype.JClass("java.lang.System").identityHashCode(target))


def _to_java(value: Any) -> Any:
    """Converts a value that names a class or a type. In JPype, `kind @ value` is a cast."""
    match value:
        case dict({"class": name}):
            return _type(name)
        case dict({"typed": [name], "value": inner}):
            kind, inner = _type(name), _to_java(inner)
            return kind(inner) if name in _PRIMITIVES or name.endswith("]") else kind @ inner
    return value


def _type(name: str) -> Any:
    if name.endswith("[]"):
        return jpype.JArray(_type(name.removesuffix("[]")))
    if name in _PRIMITIVES:
        return getattr(jpype, f"J{name.capitalize()}")
    return jpype.JClass(name)


def _execute(request: JavaRequest, target: Any, arguments: list[Any]) -> Any:
    what, name = request.fields["do"], request.fields["name"]
    if what == "new":
        return _to_json(request, _call(target, arguments))
    if target is None:
        raise RequestError("the object is null")
    if not isinstance(target, jpype.JObject | jpype.JClass):
        target = jpype.JObject(_literal(target))
    if what == "items":
        is_map = isinstance(target, jpype.JClass("java.util.Map"))
        items = list(islice(target.entrySet() if is_map else target, _MAX_ITEMS + 1))
        if len(items) > _MAX_ITEMS:
            raise RequestError(f"it has more than {_MAX_ITEMS:,} items")
        return [_to_json(request, each) for each in items]
    if what == "call":
        return _to_json(request, _call(_method(target, name), arguments))
    owner = None if isinstance(target, jpype.JClass) else target  # A static field has none.
    field = (target.class_ if owner is None else target.getClass()).getField(name)
    if what == "set":
        _call(partial(setattr, target, name), arguments)
    return _to_json(request, field.get(owner))


def _call(function: Callable[..., Any], arguments: list[Any]) -> Any:
    """Calls with the types of Java's literals, or failing that lets JPype convert the values.

    JPype would fit a bare number to any overload, even one that rounds it. So it may do that only
    where Java itself would find no overload, as for a `float` or a `Collection`.
    """
    try:
        return function(*map(_literal, arguments))
    except TypeError:
        return function(*map(_loose, arguments))


def _loose(value: Any) -> Any:
    """Makes a list's ints Java `int`s. JPype would make `Long`s, which equal no `Integer`."""
    if type(value) is list:
        return [_literal(each) if type(each) is int else each for each in value]
    return value


def _literal(value: Any) -> Any:
    """Returns the value with the type that it would have in Java source."""
    if type(value) is list and value:
        kinds = {type(_literal(each)) for each in value}
        kind = jpype.JLong if jpype.JLong in kinds else kinds.pop()
        return jpype.JArray(jpype.JString if kind is str else kind)(value)
    if type(value) is int:
        return jpype.JInt(value) if value in _JAVA_INT_RANGE else jpype.JLong(value)
    kind = {bool: jpype.JBoolean, float: jpype.JDouble}.get(type(value))
    return value if kind is None else kind(value)


def _method(target: Any, name: str) -> Any:
    """Finds a method. JPype adds `_` to a name that is a Python keyword, or that it uses itself."""
    kind = target if isinstance(target, jpype.JClass) else type(target)
    for spelling in (f"{name}_", name):
        if isinstance(getattr(kind, spelling, None), jpype.JMethod):
            return getattr(target, spelling)
    raise RequestError(f"{kind.class_.getName()} has no public method '{name}'")


def _to_json(request: JavaRequest, value: Any) -> Any:
    """Returns a copy of a simple value, or else holds the object and returns a reference to it."""

    def is_a(name: str) -> bool:
        return isinstance(value, jpype.JClass(f"java.lang.{name}"))

    if value is None:
        return None
    if isinstance(value, bool | jpype.JBoolean) or is_a("Boolean"):
        return bool(value)
    if is_a("String"):
        return str(value)
    for kind in str, int, float:
        if isinstance(value, kind):
            names = [
                name for name, box in _BOXES.items() if type(value) is _type(name) or is_a(box)
            ]
            return {"typed": names, "value": kind(value)} if names else kind(value)
    request.held.append(value)
    text = str(value.getClass().getTypeName())
    return {"holder": request.fields["holder"], "index": len(request.held) - 1, "text": text}


def _start_jvm(class_path: list[str]) -> str:
    """Starts the JVM, and returns "", or else why it could not."""
    try:
        jpype.startJVM("-Djava.awt.headless=true", classpath=class_path, interrupt=False)
    except Exception as error:
        return f"cannot start a JVM ({error}): on Debian, apt install default-jre-headless"
    return ""


def main() -> None:
    # Java's own output goes to standard error, and it reads nothing.
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    bridge = JavaServer(answers, _start_jvm(sys.argv[1:]))
    for line in requests:
        bridge.handle(json.loads(line))
    os._exit(0)  # The world has gone, and Java's threads must not be waited for.


if __name__ == "__main__":
    main()
