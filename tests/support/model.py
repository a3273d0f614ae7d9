"""A scripted model on loopback that speaks Anthropic Messages, Chat Completions and Responses.

    with ScriptedModel() as model:
        gate = Gate()
        model.on("review", "Looks ", gate, "good.")      # held until gate.release()
        model.on("tidy", Tool("Bash", command="rm x")).then("I was not allowed.")
        model.on("busy", Refuse(429, "slow down"))
        model.on("ask", Tool("send")).then(Tool("wait", id=lambda r: r.tool_results[-1]))

A part of a reply, or an argument of a tool, may be a function of the `Request`. Every reply uses 10
input and 5 output tokens.

A script answers the prompts that contain its marker; other prompts get "You said: <prompt>".
Claude takes `model.url`, and the others `model.openai_url`.
"""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.model_dialects import DIALECTS


class Gate:
    """Holds the stream at this point until released."""

    def __init__(self):
        self.reached = threading.Event()
        self._released = threading.Event()

    def release(self):
        self._released.set()

    def hold(self):
        self.reached.set()
        self._released.wait()


class Tool:
    def __init__(self, name, /, **arguments):
        self.name = name
        self.arguments = arguments
        self.namespace = None

    def within(self, namespace):
        """The Responses dialect groups an MCP server's tools."""
        self.namespace = namespace
        return self

    def json_for(self, request):
        return json.dumps({name: _given(value, request) for name, value in self.arguments.items()})


def _given(value, request):
    return value(request) if callable(value) else value


@dataclass
class Finish:
    """Ends the answer for this reason, in the dialect's own word."""

    reason: str


@dataclass
class StreamError:
    """An error object in the middle of a stream."""

    message: str


class Cut:
    """Drops the connection."""


@dataclass
class Raw:
    """The whole response, as given."""

    body: str
    content_type: str = "application/json"
    status: int = 200
    headers: dict = field(default_factory=dict)


class Refuse(Raw):
    def __init__(self, status, message="refused by the script", headers=None, **facts):
        error = {"type": "error", "error": {"type": "api_error", "message": message, **facts}}
        super().__init__(json.dumps(error), status=status, headers=headers or {})


@dataclass
class Script:
    replies: list = field(default_factory=list)

    def then(self, *parts):
        """What to say once the previous reply's tools have answered."""
        self.replies.append(parts)
        return self


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        """In the shape of Chat Completions, if the dialect is Responses."""
        if "messages" in self.body:
            return self.body["messages"]
        messages = []
        for item in self.body["input"]:
            if item["type"].endswith("_output"):
                messages.append({"role": "tool", "content": item["output"]})
            elif item["type"] == "message":
                messages.append(item)
            elif messages[-1]["role"] != "assistant":  # A reply's text and calls are one message.
                messages.append({"role": "assistant"})
        return messages

    @property
    def said(self):
        """The conversation as (role, text), without tool traffic or the agent's own reminders."""
        pairs = ((m["role"], _text(m)) for m in self.messages if m["role"] in ("user", "assistant"))
        return [(role, text) for role, text in pairs if text]

    @property
    def tool_results(self):
        """The text of each tool's answer in the whole conversation, oldest first."""
        results = []
        for message in self.messages:
            content = message.get("content") or ""
            if message["role"] == "tool":
                results.append(content)
            elif isinstance(content, list):
                results += [b.get("content", "") for b in content if b["type"] == "tool_result"]
        return ["\n".join(_texts(result)) for result in results]

    @property
    def prompt(self):
        return next((text for role, text in reversed(self.said) if role == "user"), "")

    @property
    def round(self):
        """How many replies the prompt has had already."""
        count = 0
        for message in reversed(self.messages):
            if message["role"] == "user" and _text(message):
                break
            count += message["role"] == "assistant"
        return count


_REMINDERS = ("<system-reminder>", "<environment_context>", "<turn_aborted>", "# AGENTS.md")


def _texts(content):
    return [content] if isinstance(content, str) else [block.get("text", "") for block in content]


def _text(message):
    """Its last text: claude joins a prompt that got no answer to the next one."""
    texts = _texts(message.get("content") or "")
    return next((t for t in reversed(texts) if t and not t.startswith(_REMINDERS)), "")


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        dialect = DIALECTS.get(urlsplit(self.path).path)
        with contextlib.suppress(ConnectionError):  # The client may have been cancelled.
            if dialect is None:
                self._send_whole(Refuse(404, "no such route"))
                return
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(self.path, headers, json.loads(body))
            parts = self.server.model.reply_to(request)
            if parts and isinstance(parts[0], Raw):
                self._send_whole(parts[0])
            else:
                self._begin(200, "text/event-stream")
                for event in _events(dialect(), request, parts):
                    self.wfile.write(event.encode())

    def log_message(self, *_):
        pass

    def _send_whole(self, raw):
        self._begin(raw.status, raw.content_type, raw.headers)
        self.wfile.write(raw.body.encode())

    def _begin(self, status, content_type, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", content_type)
        self.end_headers()


def _events(dialect, request, parts):
    yield from dialect.start(request)
    for part in parts:
        match part:
            case str():
                yield from dialect.text(part)
            case Tool():
                yield from dialect.tool(part, part.json_for(request))
            case Gate():
                part.hold()
            case Finish(reason):
                yield from dialect.finish(reason)
                return
            case StreamError(message):
                yield from dialect.error(message)
                return
            case Cut():
                return
    yield from dialect.finish(None)


class ScriptedModel:
    def __init__(self):
        self.requests = []
        self._scripts = []

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.openai_url = f"{self.url}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        for _, script in self._scripts:
            for part in (part for reply in script.replies for part in reply):
                if isinstance(part, Gate):
                    part.release()
        self._server.shutdown()
        self._server.server_close()

    def on(self, marker, *parts):
        """Answer prompts that contain `marker` with `parts`. The newest matching script wins."""
        script = Script().then(*parts)
        self._scripts.insert(0, (marker, script))
        return script

    def reply_to(self, request):
        self.requests.append(request)
        for marker, script in self._scripts:
            if marker in request.prompt:
                if request.round >= len(script.replies):
                    return [Refuse(400, f"the script for {marker!r} has run out")]
                return [_given(part, request) for part in script.replies[request.round]]
        return ["You said: ", request.prompt]
