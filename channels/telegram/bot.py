"""The `Platform` for Telegram's Bot API."""

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

from telegram import (
    Bot,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    MessageEntity,
    Update,
)
from telegram.error import BadRequest, ChatMigrated

from channels.platform import (
    Address,
    Button,
    Deliver,
    Part,
    Platform,
    Pressed,
    Refused,
    Throttled,
    Upload,
    User,
)
from channels.telegram import markup
from channels.telegram.connection import TRANSFER_SECONDS, checked_token, checked_url, http_client
from channels.telegram.errors import keep_secret, translated
from channels.telegram.markup import StyledPart, units
from channels.telegram.rate_limits import RateLimiter
from channels.telegram.updates import arrivals
from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason

T = TypeVar("T")

API_URL = "https://api.telegram.org"
DOWNLOAD_BYTES = 20 * limits.MIB
_POLL_SECONDS = 30
_ALBUM_SECONDS = 0.5
_IDLE_SECONDS = 0.5
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
# For a preview Telegram would fetch whatever address an agent writes, with whatever is in it.
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)


class Telegram(Platform):
    edits = True

    def __init__(self, settings: Mapping[str, Any]) -> None:
        token = checked_token(settings["token"])
        keep_secret(token)
        url = checked_url(settings.get("api_url") or API_URL)
        self._host, self._local = url.netloc.decode(), url.host in _LOOPBACK
        base = str(url).rstrip("/").removesuffix("/bot")
        self._request = http_client(use_proxy=not self._local)
        self._bot = Bot(token, f"{base}/bot", f"{base}/file/bot", self._request, self._request)
        self._limiter = RateLimiter()
        self._has_menu = False
        self._refused_markup: dict[Address, Part] = {}
        self._migrated: dict[str, int] = {}

    async def connect(self, commands: Mapping[str, str]) -> User:
        try:
            with translated(self._host):
                me = await self._bot.get_me()
        except Throttled as throttled:
            await asyncio.sleep(min(throttled.seconds, _POLL_SECONDS))
            raise AnetError(
                Reason.RATE_LIMITED, "Telegram asks this bot to slow down; try again in a minute."
            ) from None
        if not self._has_menu:
            with contextlib.suppress(AnetError, Throttled), translated(self._host):
                self._has_menu = await self._bot.set_my_commands(list(commands.items()))
        return User(id=str(me.id), name=f"@{me.username}")

    async def listen(self, deliver: Deliver) -> NoReturn:
        """Poll for updates. The library's updater would confirm them before they are stored."""
        offset, seconds = None, 0
        while True:
            began = time.monotonic()
            updates = await self._poll(offset, seconds)
            if updates and updates[-1].message and updates[-1].message.media_group_id:
                await asyncio.sleep(_ALBUM_SECONDS)
                updates = await self._poll(offset, 0)
            await deliver(arrivals(updates, self._bot.bot))
            # No offset is kept longer than needed: after a quiet week the ids may start lower.
            before, offset = offset, updates[-1].update_id + 1 if updates else None
            if seconds and offset in (None, before):  # Not every server holds a poll open.
                await asyncio.sleep(began + _IDLE_SECONDS - time.monotonic())
            seconds = _POLL_SECONDS

    async def close(self) -> None:
        await self._request.shutdown()

    def check_user_id(self, user_id: str) -> None:
        if not re.fullmatch(r"[1-9][0-9]{0,18}", user_id):
            raise AnetError(
                Reason.INVALID_INPUT,
                f"{user_id[:40]!r} is no Telegram user's id; give the number, which the bot tells "
                "anyone who writes to it.",
            )

    def pairing_link(self, bot: User, code: str) -> str:
        return f"https://t.me/{bot.name.removeprefix('@')}?start={code}"

    def check_pace(self, at: Address, urgent: bool) -> None:
        self._limiter.check(at.chat, urgent)

    def split(self, text: str, markdown: bool) -> Sequence[Part]:
        return markup.split(text, markdown)

    async def post(self, to: Address, part: Part, buttons: Sequence[Button] = ()) -> str:
        keys = [[InlineKeyboardButton(label, callback_data=data)] for label, data in buttons]

        async def send(chat: int, text: str, entities: list[MessageEntity]) -> str:
            sent = await self._bot.send_message(
                chat,
                text,
                entities=entities or None,
                reply_markup=InlineKeyboardMarkup(keys) if keys else None,
                message_thread_id=_thread(to),
                link_preview_options=_NO_PREVIEW,
            )
            return str(sent.message_id)

        return await self._styled(to, part, send)

    async def edit(self, at: Address, message: str, part: Part, urgent: bool = True) -> None:
        async def change(chat: int, text: str, entities: list[MessageEntity]) -> None:
            try:
                await self._bot.edit_message_text(
                    text,
                    chat,
                    int(message),
                    entities=entities or None,
                    link_preview_options=_NO_PREVIEW,
                )
            except BadRequest as error:
                if "not modified" not in error.message:
                    raise

        await self._styled(at, part, change, urgent)

    async def post_file(self, to: Address, name: str, data: bytes) -> str:
        """Send a file as a document, even an image, since Telegram compresses photos."""
        if not data:
            raise Refused("Telegram takes no empty file.")

        async def send(chat: int) -> str:
            sent = await self._bot.send_document(
                chat,
                data,
                filename=name,
                message_thread_id=_thread(to),
                read_timeout=TRANSFER_SECONDS,
            )
            return str(sent.message_id)

        return await self._message(to, send)

    async def fetch(self, upload: Upload) -> bytes:
        too_large = Refused(
            f"{upload.name} is over the {DOWNLOAD_BYTES // limits.MIB} MB that Telegram lets a bot "
            "fetch; compress or split it."
        )
        if (upload.size or 0) > limits.FILE_BYTES:
            raise too_large
        while True:
            try:
                with translated(self._host):
                    file = await self._bot.get_file(upload.handle)
                    # The library reads a path from the disk, as a server on this machine wants.
                    if not (self._local or str(file.file_path).startswith(self._bot.base_file_url)):
                        raise Refused(f"{self._host} named no file that can be fetched.")
                    return bytes(await file.download_as_bytearray(read_timeout=TRANSFER_SECONDS))
            except Throttled as throttled:
                await asyncio.sleep(throttled.seconds)
            except AnetError as error:
                if error.reason is Reason.UNAUTHORIZED:  # The library says so for any 404.
                    raise Refused(f"Telegram no longer has {upload.name}; send it again.") from None
                raise (too_large if "too big" in error.message else error) from None

    async def remove(self, at: Address, message: str) -> None:
        with self._limiter.courtesy(at.chat, urgent=True), translated(self._host):
            await self._bot.delete_message(self._chat(at), int(message))

    async def show_typing(self, at: Address) -> None:
        with self._limiter.courtesy(at.chat), translated(self._host):
            await self._bot.send_chat_action(self._chat(at), "typing", _thread(at))

    async def acknowledge(self, press: Pressed, text: str) -> None:
        with translated(self._host):
            await self._bot.answer_callback_query(press.id, text[:200])

    async def _poll(self, offset: int | None, seconds: int) -> Sequence[Update]:
        while True:
            try:
                with translated(self._host):
                    return await self._bot.get_updates(
                        offset, timeout=seconds, allowed_updates=["message", "callback_query"]
                    )
            except Throttled as throttled:
                await asyncio.sleep(throttled.seconds)

    async def _styled(
        self,
        to: Address,
        part: Part,
        call: Callable[[int, str, list[MessageEntity]], Awaitable[T]],
        urgent: bool = True,
    ) -> T:
        async def with_fallback(chat: int) -> T:
            if not (isinstance(part, StyledPart) and part.spans):
                return await call(chat, part.text, [])
            if self._refused_markup.get(to) != part:
                with contextlib.suppress(BadRequest):
                    return await call(chat, part.text, _entities(part))
                self._refused_markup[to] = part  # The second call may meet a 429.
            return await call(chat, part.plain, [])

        return await self._message(to, with_fallback, urgent)

    async def _message(
        self, to: Address, call: Callable[[int], Awaitable[T]], urgent: bool = True
    ) -> T:
        with self._limiter.message(to.chat, urgent), translated(self._host):
            try:
                return await call(self._chat(to))
            except ChatMigrated as moved:  # The group has become a supergroup.
                self._migrated[to.chat] = moved.new_chat_id
                return await call(moved.new_chat_id)

    def _chat(self, address: Address) -> int:
        return self._migrated.get(address.chat) or int(address.chat)


def _thread(address: Address) -> int | None:
    return int(address.topic) if address.topic else None


def _entities(part: StyledPart) -> list[MessageEntity]:
    return [
        MessageEntity(
            span.style,
            units(part.text[: span.start]),
            units(part.text[span.start : span.end]),
            url=span.argument if span.style == "text_link" else None,
            language=span.argument if span.style == "pre" else None,
        )
        for span in part.spans
    ]
