"""This module receives uploads within their quotas, and gives the world only those that decode."""

import asyncio
from dataclasses import dataclass, field

from oris.common.errors import OrisError
from oris.protocol.errors import Denied, ProtocolError
from oris.protocol.events import Answer, Notice
from oris.protocol.intents import Uploaded
from oris.protocol.limits import MIB
from oris.protocol.rate_limit import TokenBucket
from oris.protocol.uploads import BeginUpload, FinishUpload, Piece, Upload, why_too_large
from oris.protocol.wire import write_news
from oris.server.net.metrics import Metrics
from oris.server.net.slots import UserSlot, UserSlots
from oris.server.net.upload_check import check_upload

# These limits are for the whole server, since anyone may join again under another name.
QUOTA_BYTES = 512 * MIB
UPLOADS_PER_SECOND = 0.5
UPLOAD_BURST = 60


@dataclass(eq=False)
class _PendingUpload:
    """A pending upload has the `size` and `file_count` that were announced, and what has come."""

    size: int
    file_count: int
    files: dict[str, bytearray] = field(default_factory=dict)
    received: int = 0  # In bytes.
    request: int = 0  # The number of its `FinishUpload`.
    check: asyncio.Task[None] | None = None  # It decodes the files, once all have come.


class UploadReceiver:
    """The upload receiver assembles each user's upload, of which one at most is under way."""

    def __init__(self, slots: UserSlots, metrics: Metrics) -> None:
        self._slots = slots
        self._metrics = metrics
        self._pending: dict[UserSlot, _PendingUpload] = {}
        self._accepted_bytes = 0
        self._rate = TokenBucket(UPLOADS_PER_SECOND, UPLOAD_BURST, now=0.0)
        self._worker_lock = asyncio.Lock()  # One upload is decoded at a time.
        self._tasks: set[asyncio.Task[None]] = set()

    def receive(self, slot: UserSlot, message: Upload) -> None:
        upload = self._pending.get(slot)
        if isinstance(message, BeginUpload):
            slot.reply(Answer(message.request, denial=self._begin(slot, message)))
        elif upload is None or upload.check:
            raise ProtocolError("part of an upload came that was not begun")
        elif isinstance(message, Piece):
            upload.files.setdefault(message.name, bytearray()).extend(message.data)
            upload.received += len(message.data)
            if upload.received > upload.size or len(upload.files) > upload.file_count:
                raise ProtocolError("an upload is larger than was announced")
        elif (upload.received, len(upload.files)) != (upload.size, upload.file_count):
            raise ProtocolError("an upload is smaller than was announced")
        else:
            upload.request = message.request
            upload.check = asyncio.create_task(self._finish(slot, upload, message))
            self._tasks.add(upload.check)
            upload.check.add_done_callback(self._tasks.discard)

    def abandon(self, slot: UserSlot) -> None:
        if (upload := self._pending.pop(slot, None)) and upload.check:
            upload.check.cancel()
            slot.open_requests.discard(upload.request)

    async def close(self) -> None:
        for slot in list(self._pending):
            self.abandon(slot)
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _begin(self, slot: UserSlot, begin: BeginUpload) -> str:
        """Reserves room for an upload. Returns why it cannot, or ""."""
        if (earlier := self._pending.get(slot)) and earlier.check:
            return "your last upload is still being decoded"
        self.abandon(slot)
        if reason := why_too_large(begin.size, begin.files):
            return reason
        reserved = sum(upload.size for upload in self._pending.values())
        if self._accepted_bytes + reserved + begin.size > QUOTA_BYTES:
            return f"the server's room for uploads, {QUOTA_BYTES // MIB} MiB, is used up"
        if not self._rate.try_take(asyncio.get_running_loop().time()):
            return f"too many uploads: the limit is {UPLOADS_PER_SECOND * 60:g} a minute"
        self._pending[slot] = _PendingUpload(begin.size, begin.files)
        return ""

    async def _finish(self, slot: UserSlot, upload: _PendingUpload, finish: FinishUpload) -> None:
        files = {name: bytes(upload.files.pop(name)) for name in list(upload.files)}
        try:
            async with self._worker_lock:
                result = await check_upload(files, finish.is_model)
            if self._slots.get(slot.user) is not slot:
                raise Denied("you have left the world")
        except OrisError as error:
            self._metrics.uploads.labels("refused").inc()
            slot.reply(Answer(finish.request, denial=str(error)))
        else:
            self._metrics.uploads.labels("accepted").inc()
            needed = tuple(each for each in files.items() if each[0] in result.needed)
            self._accepted_bytes += sum(len(data) for _, data in needed)
            if result.warnings and slot.outbox:
                notices = [Notice(warning) for warning in result.warnings]
                slot.outbox.send_news(write_news(notices), len(notices))
            self._slots.post(slot, Uploaded(finish.request, needed, finish.is_model))
        del self._pending[slot]
