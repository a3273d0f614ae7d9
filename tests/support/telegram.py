"""A strict Bot API server on loopback, and the people who write to its bot.

It keeps to the documented rules: long polling, offsets, one poller, lengths, entities, button
data, topics, file sizes and rates. It takes markup as entities alone, and refuses `parse_mode`.
"""

import asyncio
import contextlib
import itertools
import json
import math
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from anet_tui.daemon.sockets import hub_socket, serving
from tests.support.waiting import eventually

TOKEN = "7001:AAHsecret-of_the-test-bot0123456789"
BOT = {"id": 7001, "is_bot": True, "first_name": "Anet", "username": "anet_bot"}
_JSON_FIELDS = {"entities", "reply_markup", "allowed_updates", "commands", "link_preview_options"}
_STYLES = {"bold", "italic", "strikethrough", "code", "pre", "text_link", "blockquote"}
_WRITES = {"sendMessage", "editMessageText", "sendDocument"}


class Fault(Exception):
    def __init__(self, status, description, **parameters):
        self.status, self.description, self.parameters = status, description, parameters


def bad_request(description, **parameters):
    return Fault(400, f"Bad Request: {description}", **parameters)


def too_many(seconds):
    return Fault(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


def units(text):
    return len(text.encode("utf-16-le")) // 2


@dataclass
class Posted:
    """A message of the bot's, as it stands."""

    id: int
    topic: int | None
    text: str = ""
    entities: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    file: tuple | None = None
    at: float = field(default_factory=time.monotonic)

    def styled(self, style):
        data = self.text.encode("utf-16-le")
        return [
            data[2 * e["offset"] : 2 * (e["offset"] + e["length"])].decode("utf-16-le")
            for e in self.entities
            if e["type"] == style
        ]


@dataclass
class Call:
    method: str
    chat: int | None
    at: float
    status: int = 200


class BotApi:
    def __init__(self, url, rates):
        self.url, self.token, self.rates = url, TOKEN, rates
        self.updates, self.calls, self.toasts, self.files = [], [], {}, {}
        self.chats, self.topics = defaultdict(dict), defaultdict(set)
        self.blocked, self.known, self.menu = set(), set(), []
        self.webhook = False
        self.confirming = True
        """While false, offsets are lost on their way, and every poll hangs."""
        self.interfere = lambda method, fields: None
        """May raise a `Fault` in place of any call."""
        self.update_ids, self._message_ids = itertools.count(5000), itertools.count(1)
        self._poll, self._closed = None, False
        self._silenced, self._writes = {}, defaultdict(lambda: deque(maxlen=30))

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, rates=True):
        listener = hub_socket("127.0.0.1", 0)
        api = cls(f"http://127.0.0.1:{listener.getsockname()[1]}", rates)
        routes = [
            Route("/bot{token}/{method}", api._call, methods=["POST"]),
            Route("/file/bot{token}/files/{name}", api._download),
        ]
        async with serving(Starlette(routes=routes), listener):
            try:
                yield api
            finally:
                api._closed = True
                api.end_poll()

    def user(self, user_id, name):
        return Phone(self, {"id": user_id, "is_bot": False, "first_name": name, "username": name})

    def push(self, **update):
        self.updates.append({"update_id": next(self.update_ids), **update})
        self.end_poll()

    def end_poll(self, fault=None):
        if self._poll and not self._poll.done():
            self._poll.set_result(fault)

    def silence(self, chat, seconds):
        self._silenced[chat] = time.monotonic() + seconds

    def next_message_id(self):
        return next(self._message_ids)

    async def _call(self, request):
        method = request.path_params["method"]
        async with request.form() as form:
            fields = {k: json.loads(v) if k in _JSON_FIELDS else v for k, v in form.items()}
            if file := fields.get("document"):
                fields["document"] = file.filename, await file.read()
        call = Call(method, int(fields.pop("chat_id", 0)) or None, time.monotonic())
        self.calls.append(call)
        try:
            if request.path_params["token"] != self.token:
                raise Fault(401, "Unauthorized")
            self.interfere(method, fields | {"chat": call.chat})
            if not hasattr(self, f"_{method}"):
                raise Fault(404, "Not Found")
            if call.chat:
                self._admit(call, fields)
                fields["chat"] = call.chat
            return JSONResponse({"ok": True, "result": await getattr(self, f"_{method}")(**fields)})
        except Fault as fault:
            call.status = fault.status
            body = {"ok": False, "error_code": fault.status, "description": fault.description}
            return JSONResponse(body | {"parameters": fault.parameters}, fault.status)

    def _admit(self, call, fields):
        if call.chat not in self.known:
            raise bad_request("chat not found")
        if call.chat in self.blocked:
            raise Fault(403, "Forbidden: bot was blocked by the user")
        if topic := fields.get("message_thread_id"):
            if int(topic) not in self.topics[call.chat]:
                raise bad_request("message thread not found")
            fields["message_thread_id"] = int(topic)
        if (left := self._silenced.get(call.chat, 0) - call.at) > 0:
            raise too_many(math.ceil(left))
        if self.rates and call.method in _WRITES:
            here = (20, 60) if call.chat < 0 else (1, 1)
            for scope, (count, seconds) in ((call.chat, here), (None, (30, 1))):
                earlier = self._writes[scope]
                if len(earlier) >= count and call.at - earlier[-count] < seconds:
                    self.silence(call.chat, 1)
                    raise too_many(1)
            for scope in (call.chat, None):
                self._writes[scope].append(call.at)

    async def _getMe(self):
        return BOT

    async def _setMyCommands(self, commands):
        self.menu = [command["command"] for command in commands]
        return True

    async def _getUpdates(self, offset=0, timeout=0, allowed_updates=None):
        if self.webhook:
            raise Fault(409, "Conflict: can't use getUpdates method while webhook is active")
        self.end_poll(Fault(409, "Conflict: terminated by other getUpdates request"))
        lost = int(offset) and not self.confirming
        if not lost:
            self.updates = [update for update in self.updates if update["update_id"] >= int(offset)]
        if (lost or not self.updates) and float(timeout) and not self._closed:
            self._poll = poll = asyncio.get_running_loop().create_future()
            await asyncio.wait([poll], timeout=float(timeout))
            if poll.done() and poll.result():
                raise poll.result()
        return self.updates[:100]

    async def _sendMessage(self, chat, message_thread_id=None, **content):
        posted = Posted(self.next_message_id(), message_thread_id, **_checked(**content))
        self.chats[chat][posted.id] = posted
        return _message(chat, posted)

    async def _editMessageText(self, chat, message_id, **content):
        if (posted := self.chats[chat].get(int(message_id))) is None:
            raise bad_request("message to edit not found")
        new = _checked(**content)
        if all(getattr(posted, name) == value for name, value in new.items()):
            raise bad_request("message is not modified")
        vars(posted).update(new)
        return _message(chat, posted)

    async def _deleteMessage(self, chat, message_id):
        if self.chats[chat].pop(int(message_id), None) is None:
            raise bad_request("message to delete not found")
        return True

    async def _sendDocument(self, chat, document, message_thread_id=None):
        if not document[1]:
            raise bad_request("file must be non-empty")
        if len(document[1]) > 50 * 2**20:
            raise Fault(413, "Request Entity Too Large")
        posted = Posted(self.next_message_id(), message_thread_id, file=document)
        self.chats[chat][posted.id] = posted
        return _message(chat, posted)

    async def _sendChatAction(self, chat, action, message_thread_id=None):
        return True

    async def _answerCallbackQuery(self, callback_query_id, text=""):
        if len(text) > 200:
            raise bad_request("MESSAGE_TOO_LONG")
        self.toasts[callback_query_id] = text
        return True

    async def _getFile(self, file_id):
        if len(self.files[file_id]) > 20 * 2**20:
            raise bad_request("file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"files/{file_id}"}

    async def _download(self, request):
        if request.path_params["token"] != self.token:
            return Response(status_code=404)
        return Response(self.files[request.path_params["name"]])


def _checked(text, entities=(), reply_markup=None, link_preview_options=None, parse_mode=None):
    if parse_mode:
        raise bad_request("can't parse entities")
    if not text.strip():
        raise bad_request("message text is empty")
    if units(text) > 4096:
        raise bad_request("message is too long")
    check_entities(text, entities)
    keys = [key for row in (reply_markup or {}).get("inline_keyboard", ()) for key in row]
    if not all(1 <= len(key["callback_data"].encode()) <= 64 for key in keys):
        raise bad_request("BUTTON_DATA_INVALID")
    buttons = {key["text"]: key["callback_data"] for key in keys}
    return {"text": text, "entities": list(entities), "buttons": buttons}


def check_entities(text, entities):
    edges = {0, *itertools.accumulate(map(units, text))}
    spans = [(e["offset"], e["offset"] + e["length"], e["type"]) for e in entities]
    if len(spans) > 100:
        raise bad_request("ENTITIES_TOO_LONG")
    for start, end, style in spans:
        if style not in _STYLES or start >= end or not {start, end} <= edges:
            raise bad_request("can't parse entities: bounds are invalid")
    for (a, b, one), (c, d, other) in itertools.combinations(spans, 2):
        nested = (a <= c and d <= b) or (c <= a and b <= d)
        styles = {one, other}
        forbidden = styles == {"blockquote"} or (
            styles & {"code", "pre"} and "blockquote" not in styles
        )
        if a < d and c < b and (forbidden or not nested):
            raise bad_request("can't parse entities: they overlap")


def _message(chat, posted):
    place = {"id": chat, "type": "private" if chat > 0 else "supergroup"}
    return {"message_id": posted.id, "date": 1, "chat": place, "from": BOT, "text": posted.text}


class Phone:
    """One person, in one chat or topic."""

    def __init__(self, api, user, chat=None, topic=None):
        self.api, self.user, self.topic = api, user, topic
        self.chat = chat or {"id": user["id"], "type": "private", "first_name": user["first_name"]}
        self.id, self.chat_id = str(user["id"]), self.chat["id"]

    def in_group(self, chat_id=-100, topic=None):
        chat = {"id": chat_id, "type": "supergroup", "title": "Team"}
        return Phone(self.api, self.user, chat, topic)

    def say(self, text=None, reply_to=None, **more):
        message = {"message_id": self.api.next_message_id(), "date": int(time.time())}
        message |= {"chat": self.chat, "from": self.user} | ({"text": text} if text else {})
        if self.topic:
            self.api.topics[self.chat_id].add(self.topic)
            message |= {"is_topic_message": True, "message_thread_id": self.topic}
        if reply_to:
            message["reply_to_message"] = _message(self.chat_id, reply_to)
            if self.chat_id < 0:  # Outside a topic too, where sending it back is an error.
                message.setdefault("message_thread_id", reply_to.id)
        self.api.known.add(self.chat_id)
        self.api.push(message=message | more)

    def file(self, data, **facts):
        file_id = f"file{len(self.api.files)}"
        self.api.files[file_id] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data), **facts}

    async def press(self, data):
        """Returns what the bot answered to the press."""
        query = str(self.api.next_message_id())
        self.api.push(
            callback_query={"id": query, "from": self.user, "chat_instance": "1", "data": data}
        )
        return await eventually(lambda: self.api.toasts.get(query))

    @property
    def messages(self):
        return [m for m in self.api.chats[self.chat_id].values() if m.topic == self.topic]

    @property
    def texts(self):
        return [message.text for message in self.messages]

    async def sees(self, words):
        def shown():
            return next((m for m in reversed(self.messages) if words in m.text), None)

        try:
            return await eventually(shown)
        except AssertionError:
            raise AssertionError(f"{words!r} never came; the chat has {self.texts}") from None
