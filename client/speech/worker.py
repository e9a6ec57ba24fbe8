"""This module is the worker process that runs one speech model.

It reads jobs on stdin and writes replies on stdout. In the window's own process, importing and
loading a model would hold up frames for seconds.
"""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from oris.client.speech.messages import LENGTH_BYTES, Done, Reply, encode_frame
from oris.common.errors import OrisError
from oris.common.extras import require_extra


def _load_model(send: Callable[[Reply], None]) -> Callable[[Any], Iterator[Reply]]:
    kind, name, language = sys.argv[1:]
    with require_extra("speech", "Speech"):
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        if kind == "voice":
            from oris.client.speech.voice import Voice

            return Voice(name, send)
        from oris.client.speech.recogniser import Recogniser

        return Recogniser(name, language, send)


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A library's print must not corrupt a reply.

    def send(reply: Reply) -> None:
        replies.write(encode_frame(reply))
        replies.flush()

    try:
        model = _load_model(send)
        send(Done())
        while length_prefix := sys.stdin.buffer.read(LENGTH_BYTES):
            job = msgspec.msgpack.decode(sys.stdin.buffer.read(int.from_bytes(length_prefix)))
            for reply in model(job):
                send(reply)
            send(Done())
    except OrisError as error:
        send(Done(str(error)))
    except Exception as error:  # A model's file may hold anything.
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        send(Done(f"the {sys.argv[1]} {sys.argv[2]} failed ({cause[:200]})"))


if __name__ == "__main__":
    main()
