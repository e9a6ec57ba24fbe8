"""This module is the bridge to Java. Its other half, jvm.py, runs in a child process."""

import importlib
import json
import sys
from functools import partial
from pathlib import Path

import oris
from oris.bridges import source
from oris.bridges.bridged import to_json
from oris.bridges.runtime_process import RuntimeProcess
from oris.common.extras import require_extra


def _check_class_path(what: str) -> str:
    """Checks the PATH in `--allow java=PATH`. As in Java, `FOLDER/*` means the jars in a folder."""
    with require_extra("java", "The bridge to Java"):
        importlib.import_module("jpype")
    if what and not Path(what.removesuffix("*")).exists():
        raise oris.OrisError("there is no such jar file or folder")
    return what and str(Path(what).absolute())


java = oris.library("java", source("java"), guard=_check_class_path)


def _command(call: oris.Call) -> list[str]:
    """Returns the JVM's command, and notes each file on its class path, for a sweep to hash."""
    class_path = [*filter(None, call.allowed)]
    for entry in class_path:
        path = Path(entry.removesuffix("*"))
        inside = path.glob("*.[jJ][aA][rR]") if entry.endswith("*") else path.rglob("*.class")
        for file in inside if path.is_dir() else [path]:
            call.note_file(str(file), "read")
    return [sys.executable, "-P", str(Path(__file__).with_name("jvm.py")), *class_path]


def _runtime(call: oris.Call) -> RuntimeProcess:
    return RuntimeProcess.of(call, "Java", partial(_command, call))


@java.native
async def _javaAsk(
    call: oris.Call, result: oris.Handle, what: str, target: str, name: str, arguments: list[str]
) -> str:
    """Sends a request. Any objects in the answer stay in the JVM for as long as `result` lives.

    `what` is "new", "call", "get", "set" or "items". `name` is the method's or the field's.
    """
    runtime = _runtime(call)
    result.keep(runtime, partial(runtime.notify, do="forget", holder=result.name))
    given = {"target": json.loads(target), "arguments": [*map(json.loads, arguments)]}
    return to_json(await runtime.request(do=what, holder=result.name, name=name, **given))


@java.native
async def _javaIsOpen(call: oris.Call, value: str) -> bool:
    return bool(await _runtime(call).request(do="has", target=json.loads(value)))
