"""This script is the sandboxed worker that decodes one upload.

It reads a `DecodeJob` from its standard input, and writes a `DecodeResult` to its standard output.
"""

import errno
import os
import sys
from importlib.machinery import all_suffixes
from typing import Any

import msgspec
from msgspec import Struct

# These are prefixes of the names of Python's audit events.
_FORBIDDEN_EVENTS = ("socket.", "subprocess.", "os.system", "os.exec", "os.posix_spawn", "os.fork")
_READABLE_SUFFIXES = (*all_suffixes(), ".ttf", ".ttc", ".otf")  # Modules, and fonts for VRML.
_LIBRARIES = [each for each in sys.path if each.endswith(("site-packages", "dist-packages"))]
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_MAX_TEXT_LENGTH = 500  # Of a warning or a refusal.


class DecodeJob(Struct, frozen=True):
    """A decode job has an upload's files, of which the first is decoded, and the limits."""

    files: dict[str, bytes]
    is_model: bool
    memory_bytes: int
    cpu_seconds: int


class DecodeResult(Struct, frozen=True):
    """A decode result names the files that the decoder needed, or says why it refused them."""

    needed: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    refusal: str = ""


def confine(memory_bytes: int, cpu_seconds: int) -> None:
    """Limits this process, which then starts nothing and opens only libraries and fonts."""
    if sys.platform != "win32":
        import resource

        os.nice(10)  # The world's process has priority.
        limits = {
            resource.RLIMIT_CPU: cpu_seconds,
            resource.RLIMIT_FSIZE: 0,
            resource.RLIMIT_CORE: 0,
        }
        if sys.platform == "linux":
            limits[resource.RLIMIT_AS] = memory_bytes
        for kind, wanted in limits.items():
            _, hard = resource.getrlimit(kind)
            limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(kind, (limit, limit))
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        if flags & _WRITE_FLAGS or not _is_installed(os.path.normpath(str(path))):
            raise PermissionError(errno.EACCES, "it is not part of the upload")
    elif event.startswith(_FORBIDDEN_EVENTS):
        raise PermissionError(errno.EACCES, "a decoder may not do that")


def _is_installed(path: str) -> bool:
    return path.endswith(_READABLE_SUFFIXES) or any(
        path.startswith(each + os.sep) for each in _LIBRARIES
    )


def decode(job: DecodeJob) -> DecodeResult:
    from oris.protocol.uploads import is_sound_name
    from oris.scene.errors import SceneError
    from oris.scene.loading import load_model, load_sound, load_texture

    entry, needed = next(iter(job.files)), set[str]()

    def read(name: str) -> bytes:
        if name not in job.files:
            raise FileNotFoundError(errno.ENOENT, "it is not part of the upload")
        needed.add(name)
        return job.files[name]

    try:
        warnings = []
        if job.is_model:
            warnings = [each[:_MAX_TEXT_LENGTH] for each in load_model(entry, read).warnings]
        elif is_sound_name(entry):
            load_sound(entry, read)
        else:
            load_texture(entry, read)
    except SceneError as error:
        return DecodeResult(refusal=str(error)[:_MAX_TEXT_LENGTH])
    except MemoryError:
        raise
    except Exception as error:  # A file that crashes its reader is refused too.
        return DecodeResult(refusal=f"{entry}: its reader failed with {type(error).__name__}")
    return DecodeResult(frozenset(needed), tuple(warnings))


def main() -> None:
    job = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=DecodeJob)
    confine(job.memory_bytes, job.cpu_seconds)
    output, sys.stdout = sys.stdout.buffer, sys.stderr  # A model's reader may print.
    output.write(msgspec.msgpack.encode(decode(job)))
    output.flush()


if __name__ == "__main__":
    main()
