"""Send one chat's messages to the service, in order. Chats do not block each other."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from channels.context import Context
from channels.outgoing.draft_text import DraftText
from channels.platform import Address, Button, ChatClosed, Part, Refused, Throttled
from channels.transfers import transfer
from hub.client.outages import may_pass
from hub.protocol.base import Model
from hub.protocol.errors import AnetError
from hub.protocol.tasks.files import FileRef
from hub.sqlite.writer import Row
from hub.support.backoff import Backoff, rest

T = TypeVar("T")

LONGEST_TEXT = 120_000
"""More than this would be minutes of messages, and goes as a file."""
FRESH_SECONDS = 30
"""An edit rings no phone, so an answer that took longer comes as a new message."""
_CLOSED_SECONDS = 600
_SUPERSEDED = Part("(See below.)")

Piece = Callable[[], Awaitable[str | None]]
"""One call to the service. Returns the id of the message that then holds it."""


class Parcel(Model):
    """The delivery options of a line in the outbox."""

    buttons: Sequence[Button] = ()
    files: Sequence[FileRef] = ()
    turn: int | None = None
    amends: bool = False


class ChatSender:
    def __init__(self, context: Context, chat: str) -> None:
        self.drafts: dict[int, DraftText] = {}
        self._context = context
        self._platform = context.platform
        self._database = context.database
        self._chat = chat
        self._stale: dict[int, None] = {}
        self._shown: dict[int, Part] = {}
        self._wake = asyncio.Event()
        self._job: asyncio.Task[None] | None = None
        self._backoff = Backoff(first=0.5, longest=15)

    def wake(self) -> None:
        self._wake.set()
        self._run()

    def show(self, turn: int, draft: DraftText | None) -> None:
        if draft is None:
            self.drafts.pop(turn, None)
            self._stale.pop(turn, None)
            return
        self.drafts[turn] = draft
        if self._platform.edits:
            self._stale[turn] = None
            self._run()

    def _run(self) -> None:
        if self._job is None or self._job.done():
            what = f"Sending messages to {self._context.name}"
            self._job = self._context.jobs.retry(self._carry, what)

    async def _carry(self) -> None:
        while self._wake.is_set() or self._stale:
            self._wake.clear()
            try:
                await self._round()
                continue
            except Throttled as throttled:
                pause = throttled.seconds
            except ChatClosed as closed:
                await self._set_problem(closed.message)
                pause = _CLOSED_SECONDS
            except AnetError as error:
                self._context.report("sending", error.message)
                pause = self._backoff.next_delay()
            except Exception:
                self._wake.set()  # For the next try.
                raise
            await rest(self._wake, pause)
            self._wake.set()

    async def _round(self) -> None:
        (chat,) = await self._database.all("SELECT * FROM chats WHERE id = :id", id=self._chat)
        to = Address.model_validate_json(chat["address"])
        while row := await self._database.one(
            """SELECT outbox.*, text, markdown, task_id FROM outbox JOIN lines ON lines.id = line
            WHERE outbox.chat = :chat ORDER BY outbox.id LIMIT 1""",
            chat=self._chat,
        ):
            await self._deliver(to, row)
        if chat["taken_over"]:
            self._stale.clear()
        elif self._stale:
            del self._stale[turn := next(iter(self._stale))]
            try:
                await self._context.jobs.uninterrupted(self._update_draft(to, turn))
            except Refused:  # Its reader deleted it. The answer will come as a new message.
                pass
            except (Throttled, AnetError):
                if turn in self.drafts:
                    self._stale[turn] = None
                raise

    async def _update_draft(self, to: Address, turn: int) -> None:
        posted = await self._database.one("SELECT * FROM drafts WHERE turn = :turn", turn=turn)
        if (draft := self.drafts.get(turn)) is None:
            return
        self._platform.check_pace(to, urgent=posted is None)
        if (part := draft.newest_part(self._platform)) is None:
            with contextlib.suppress(Throttled, AnetError):
                await self._platform.show_typing(to)
        elif posted is None:
            message = await self._platform.post(to, part)
            self._shown[turn] = part
            async with self._database.write() as tx:
                await tx.insert("drafts", {"turn": turn, "message": message, "at": time.time()})
        elif part != self._shown.get(turn):
            self._shown.pop(turn, None)  # An edit that fails may still have been made.
            await self._platform.edit(to, posted["message"], part, urgent=False)
            self._shown[turn] = part

    async def _deliver(self, to: Address, row: Row) -> None:
        parcel = Parcel.model_validate_json(row["parcel"])
        draft = await self._database.one("SELECT * FROM drafts WHERE turn = :id", id=parcel.turn)
        pieces = await self._pieces(to, row, parcel, draft)
        outcome: dict[str, object] = {"delivery": "sent"}
        try:
            for number, piece in list(enumerate(pieces, 1))[row["pieces_sent"] :]:
                await self._when_allowed(partial(self._send, row, number, piece))
        except Refused as refusal:
            self._context.note_error(refusal.message)
            outcome = {"delivery": "failed", "problem": refusal.message}
        async with self._database.write() as tx:
            await tx.execute("DELETE FROM outbox WHERE id = :id", id=row["id"])
            await tx.execute("DELETE FROM drafts WHERE turn = :turn", turn=parcel.turn)
            await tx.update("chats", {"problem": None}, id=self._chat)
            if not parcel.amends:
                await tx.update("lines", outcome, id=row["line"])
        self._shown.pop(parcel.turn or 0, None)
        self._context.changed(self._chat)

    async def _pieces(
        self, to: Address, row: Row, parcel: Parcel, draft: Row | None
    ) -> list[Piece]:
        """List the calls that send a row. The list is stable, so a restart can resume it."""
        text, markdown, whole = row["text"], bool(row["markdown"]), []
        if len(text) > LONGEST_TEXT:
            name = "answer.md" if markdown else "answer.txt"
            whole = [partial(self._post_text_as_file, to, row["task_id"], name, text)]
            text, markdown = f"{text[:1_000]}…\n\nAll of it is in the file {name}.", False
        parts = await asyncio.to_thread(self._platform.split, text, markdown)
        if parcel.amends:
            return [partial(self._amend, to, row["line"], parts[0])]
        pieces: list[Piece] = [
            partial(self._platform.post, to, part, parcel.buttons if part is parts[-1] else ())
            for part in parts
        ]
        if draft and parts and not parcel.buttons:
            pieces[0] = partial(self._replace, to, draft, parts[0])
        pieces += whole
        pieces += [partial(self._post_file, to, row["task_id"], file) for file in parcel.files]
        if draft:
            pieces.append(partial(self._remove_leftover, to, draft["message"]))
        return pieces

    async def _replace(self, to: Address, draft: Row, part: Part) -> str:
        if time.time() - draft["at"] < FRESH_SECONDS:
            with contextlib.suppress(AnetError):  # In an outage the new message fails too.
                if part != self._shown.get(draft["turn"]):
                    await self._platform.edit(to, draft["message"], part)
                return str(draft["message"])
        return await self._when_allowed(partial(self._platform.post, to, part))

    async def _remove_leftover(self, to: Address, message: str) -> None:
        sql = "SELECT 1 FROM posted WHERE chat = :chat AND message = :message"
        if await self._database.one(sql, chat=self._chat, message=message):
            return
        try:
            await self._platform.remove(to, message)
        except AnetError:
            with contextlib.suppress(AnetError):
                await self._when_allowed(partial(self._platform.edit, to, message, _SUPERSEDED))

    async def _amend(self, to: Address, line: int, part: Part) -> None:
        sql = "SELECT message FROM posted WHERE line = :line ORDER BY rowid DESC"
        if last := await self._database.one(sql, line=line):
            try:
                await self._platform.edit(to, last["message"], part)
            except Refused:  # Its reader deleted it.
                pass
            except AnetError:
                await self._when_allowed(partial(self._platform.post, to, part))

    async def _post_file(self, to: Address, task_id: str, file: FileRef) -> str:
        try:
            data = await self._context.hub.connection.download(task_id, file.cid)
            return await self._upload(to, file.name, data)
        except AnetError as error:
            if may_pass(error) or isinstance(error, ChatClosed):
                raise
            return await self._post_unsendable(to, file.name, f"`anet pull {task_id}`", error)

    async def _post_text_as_file(
        self, to: Address, task_id: str | None, name: str, text: str
    ) -> str:
        try:
            return await self._upload(to, name, text.encode())
        except Refused as refusal:
            keeper = f"`anet task get {task_id}`" if task_id else "the operator"
            return await self._post_unsendable(to, name, keeper, refusal)

    async def _upload(self, to: Address, name: str, data: bytes) -> str:
        upload = partial(self._platform.post_file, to, name, data)
        return await transfer(self._context, partial(self._when_allowed, upload))

    async def _post_unsendable(self, to: Address, name: str, keeper: str, error: AnetError) -> str:
        text = f"{name} cannot be sent; {keeper} has it. {error.message}"
        part = self._platform.split(text, False)[0]
        return await self._when_allowed(partial(self._platform.post, to, part))

    async def _send(self, row: Row, number: int, piece: Piece) -> None:
        await self._context.jobs.uninterrupted(self._send_and_note(row, number, piece))

    async def _send_and_note(self, row: Row, number: int, piece: Piece) -> None:
        message = await piece()
        self._backoff.reset()
        self._context.report("sending", None)
        async with self._database.write() as tx:
            await tx.update("outbox", {"pieces_sent": number}, id=row["id"])
            if message:
                await tx.execute(
                    "INSERT OR REPLACE INTO posted VALUES (:chat, :message, :line)",
                    chat=self._chat,
                    message=message,
                    line=row["line"],
                )

    async def _set_problem(self, problem: str) -> None:
        self._context.note_error(problem)
        with contextlib.suppress(AnetError):
            async with self._database.write() as tx:
                await tx.update("chats", {"problem": problem}, id=self._chat)
        self._context.changed(self._chat)

    @staticmethod
    async def _when_allowed(call: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                return await call()
            except Throttled as throttled:
                await asyncio.sleep(throttled.seconds)
