"""Convert Telegram updates to `Said` and `Pressed`, dropping those not meant for the bot."""

import re
from collections.abc import Sequence

import telegram
from telegram import Message, Update

from channels.platform import Address, Pressed, Said, Upload, User
from hub.protocol.limits import FILES_PER_MESSAGE

_UNREADABLE = {
    "sticker": "a sticker",
    "voice": "a voice note",
    "video_note": "a video note",
    "animation": "an animation",
    "location": "a location",
    "contact": "a contact",
    "poll": "a poll",
    "dice": "a throw of dice",
    "story": "a story",
    "checklist": "a checklist",
    "game": "a game",
    "paid_media": "paid media",
}


def arrivals(updates: Sequence[Update], bot: telegram.User) -> list[Said | Pressed]:
    found: list[Said | Pressed] = []
    for update, album in _with_albums(updates):
        if query := update.callback_query:
            found.append(Pressed(id=query.id, sender=_user(query.from_user), data=query.data or ""))
        elif album and (said := _said(album, bot)):
            found.append(said)
    return found


def _with_albums(updates: Sequence[Update]) -> list[tuple[Update, list[Message]]]:
    """Group the messages of each album. Telegram sends one per photo, one with the caption."""
    grouped: dict[object, tuple[Update, list[Message]]] = {}
    for update in updates:
        message = update.message
        key = (message.chat_id, message.media_group_id) if message and message.media_group_id else 0
        grouped.setdefault(key or update.update_id, (update, []))[1].extend(filter(None, [message]))
    return list(grouped.values())


def _said(album: list[Message], bot: telegram.User) -> Said | None:
    first = album[0]
    # An anonymous admin or a channel writes under an id that all of them share.
    if first.from_user is None or first.sender_chat:
        return None
    text = "\n".join(filter(None, map(_words, album)))
    unreadable = next((what for name, what in _UNREADABLE.items() if getattr(first, name)), None)
    uploads = [] if unreadable else list(filter(None, map(_upload, album)))[:FILES_PER_MESSAGE]
    # In a topic, every message counts as a reply to the topic's first.
    replied = first.reply_to_message
    replied = None if replied and replied.forum_topic_created else replied
    to_bot = bool(replied and replied.from_user and replied.from_user.id == bot.id)
    private = first.chat.type == "private"
    meant = _meant_for(bot, text, private or to_bot)
    if meant is None or not (text or uploads or unreadable):
        return None
    topic = str(first.message_thread_id) if first.is_topic_message else None
    title = first.chat.effective_name or str(first.chat_id)
    facts = {"message_id": str(first.message_id)}
    if first.forward_origin:
        facts["forwarded"] = "true"
    return Said(
        # Not the update's id, which starts again at random after a quiet week.
        id=f"{first.chat_id}/{first.message_id}",
        address=Address(chat=str(first.chat_id), topic=topic),
        title=f"{title}, topic {topic}" if topic else title,
        private=private,
        sender=_user(first.from_user),
        text=meant,
        reply_to=str(replied.message_id) if replied and to_bot else None,
        uploads=uploads,
        unreadable=unreadable,
        facts=facts,
    )


def _meant_for(bot: telegram.User, text: str, anyway: bool) -> str | None:
    """Strip the bot's name from the start. Return None if the text is not for the bot."""
    if command := re.match(r"(/\w+)(?:@(\w+))?(?=\s|$)", text):
        if command[2] and command[2].lower() != (bot.username or "").lower():
            return None
        if command[2] or anyway:
            return command[1] + text[command.end() :]
    mention = re.search(rf"(?<![\w@])@{bot.username}\b[,:]?\s*", text, re.IGNORECASE)
    if mention and mention.start() == 0:
        return text[mention.end() :]
    return text if mention or anyway else None


def _words(message: Message) -> str:
    """Return a message's text with the backticks and link addresses that Telegram removed."""
    data = (message.text or message.caption or "").encode("utf-16-le")
    marks: list[tuple[int, str]] = []
    for entity in message.entities or message.caption_entities:
        around = {
            "code": ("`", "`"),
            "pre": (f"```{entity.language or ''}\n", "\n```"),
            "text_link": ("", f" ({entity.url})"),
        }.get(entity.type)
        if around:
            marks += [(entity.offset, around[0]), (entity.offset + entity.length, around[1])]
    for offset, mark in reversed(sorted(marks, key=lambda mark: mark[0])):  # noqa: C413 (ties too)
        data = data[: 2 * offset] + mark.encode("utf-16-le") + data[2 * offset :]
    return data.decode("utf-16-le", errors="replace")


def _upload(message: Message) -> Upload | None:
    if message.photo:
        largest = max(message.photo, key=lambda size: size.width * size.height)
        name = f"photo-{message.message_id}.jpg"
        return Upload(
            handle=largest.file_id, name=name, media_type="image/jpeg", size=largest.file_size
        )
    if file := message.document or message.video or message.audio:
        name = file.file_name or f"file-{message.message_id}"
        return Upload(
            handle=file.file_id, name=name, media_type=file.mime_type, size=file.file_size
        )
    return None


def _user(user: telegram.User) -> User:
    return User(id=str(user.id), name=user.username or user.full_name)
