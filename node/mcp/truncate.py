"""Shorten a task to fit a model's context, with notices on how to get the omitted parts."""

import base64
import json
from collections.abc import Awaitable, Callable

from hub.protocol.a2a import Json

TASK_BYTES = 24 * 1024
LISTED_BYTES = 8 * 1024

Download = Callable[[str], Awaitable[bytes]]
"""A file's bytes, by its hash."""

_NOTICE_BYTES = 512
"""Kept free in each message: enough for one notice about its text and one about its files."""
_MARK_BYTES = 256
"""Kept free for the task's own marks."""


def size_of(value: object) -> int:
    """Return a value's size in bytes as JSON, including the separator after it."""
    return len(json.dumps(value, ensure_ascii=False).encode()) + 2


async def fitted(task: Json, limit: int, download: Download) -> Json:
    """Fit a task into `limit` bytes: the result first, then the status, then recent history.

    `task` is the output of `task_json`, with `file_facts` for files.
    """
    fitting = _Fitting(task["id"], download)
    metadata, history = task["metadata"], task.pop("history", [])
    if size_of(metadata.get("anet.receipt")) > limit // 4:
        del metadata["anet.receipt"]
        fitting.cut = True
    holders = [*task.get("artifacts", []), *filter(None, [task["status"].get("message")])]
    contents = [holder.pop("parts") for holder in holders]
    room = limit - size_of(task) - _MARK_BYTES - _NOTICE_BYTES * len(holders)
    for holder, parts in zip(holders, contents, strict=True):
        holder["parts"] = await fitting.parts(parts, room)
        room += _NOTICE_BYTES - size_of({"parts": holder["parts"]})
    for message in reversed(history):
        parts = message.pop("parts")
        if (left := room - size_of(message) - _NOTICE_BYTES) < 0:
            fitting.cut = True
            break
        message["parts"] = await fitting.parts(parts, left)
        room -= size_of(message)
        task.setdefault("history", []).insert(0, message)
    if fitting.cut:
        metadata |= {"anet.truncated": True, "anet.full": fitting.full}
    return task


class _Fitting:
    def __init__(self, task_id: str, download: Download) -> None:
        self.cut = False
        self.full = f"anet task get {task_id} --full"
        self._pull = f"anet pull {task_id}"
        self._download = download

    async def parts(self, parts: list[Json], room: int) -> list[Json]:
        """Return the parts that fit in `room` bytes, plus notices for the rest."""
        kept, unnamed = [], 0
        for part in parts:
            shown = await self._file(part, room) if "filename" in part else part
            if size_of(shown) <= room:
                kept.append(shown)
                room -= size_of(shown)
            elif "filename" in part:
                unnamed += 1
            else:
                size = len(part["text"].encode()) if "text" in part else size_of(part["data"])
                notice = self._notice(f"A text of {size:,} bytes; `{self.full}` prints it.")
                kept.append(notice | {"metadata": {"anet.size": size, "anet.truncated": True}})
        if unnamed:
            kept.append(self._notice(f"{unnamed} more files; `{self._pull}` fetches them."))
        return kept

    async def _file(self, facts: Json, room: int) -> Json:
        size, cid = facts["metadata"]["anet.size"], facts["metadata"]["anet.cid"]
        if size_of(facts | {"raw": ""}) + (size + 2) // 3 * 4 <= room:
            return facts | {"raw": base64.b64encode(await self._download(cid)).decode()}
        notice = self._notice(f"A file of {size:,} bytes; `{self._pull}` fetches it.")
        return facts | notice | {"metadata": facts["metadata"] | notice["metadata"]}

    def _notice(self, sentence: str) -> Json:
        self.cut = True
        return {"text": f"[Left out] {sentence}", "metadata": {"anet.truncated": True}}
