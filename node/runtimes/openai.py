"""The runtime for OpenAI-compatible Chat Completions endpoints. The node stores the history."""

import contextlib
import io
import json
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any

import httpx
from httpx_sse import EventSource
from pydantic import Field, ValidationError

from hub.protocol.base import Model
from hub.protocol.errors import AnetError, Reason
from hub.protocol.reports import Usage
from node.config.models import NodeConfig
from node.runtimes.base import Exchange, Turn
from node.runtimes.catalog import runtime_info
from node.runtimes.support.endpoint import Endpoint, bearer_secret, read_body
from node.runtimes.support.model_errors import model_refusal
from node.runtimes.support.redact import quote

_KEY_VARIABLE = "OPENAI_API_KEY"
_UNFINISHED = {
    "length": "The model reached its token limit before it finished; "
    "ask for less, start a new conversation, or raise the endpoint's limit.",
    "content_filter": "The endpoint's content filter stopped the answer; reword the task.",
    "tool_calls": "The model tried to call a tool, and this runtime has none; "
    "reword the task, or send it to an agent that has tools.",
    "error": "The endpoint gave up in the middle of the answer; check its log, then retry.",
    "abort": "The endpoint gave up in the middle of the answer; check its log, then retry.",
}


class _Message(Model):
    content: str | None = None
    refusal: str | None = None


class _Choice(Model):
    delta: _Message | None = None
    message: _Message | None = None
    finish_reason: str | None = None

    @property
    def text(self) -> str:
        said = self.delta or self.message or _Message()
        return said.content or said.refusal or ""


class _Tokens(Model):
    prompt_tokens: int | None = Field(None, ge=0, le=10**12)
    completion_tokens: int | None = Field(None, ge=0, le=10**12)


class _Completion(Model):
    """A whole answer, or one piece of a streamed one."""

    choices: list[_Choice] | None = None
    usage: _Tokens | None = None
    error: Any = None


@dataclass
class _Call:
    """One request's usage. Only the last report counts, as some servers send running totals."""

    usage: Usage = field(default_factory=Usage)


class OpenAiChat:
    def __init__(self, config: NodeConfig) -> None:
        if not config.model:
            raise AnetError(
                Reason.BAD_CONFIG, "The openai runtime needs a model; name one with --model."
            )
        key = bearer_secret(config.variables, _KEY_VARIABLE, "key")
        self._model = config.model
        self._system_prompt = config.system_prompt
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._endpoint = Endpoint(config.url or runtime_info("openai").default_url or "")

    async def run(self, turn: Turn) -> str:
        call = _Call()
        try:
            return await self._ask(turn, call)
        finally:
            turn.meter.add(call.usage, model_calls=1)

    async def _ask(self, turn: Turn, call: _Call) -> str:
        messages = []
        if self._system_prompt:
            messages.append({"role": "system", "content": self._system_prompt})
        for exchange in await turn.conversation.history():
            messages.append({"role": "user", "content": exchange.prompt})
            messages.append({"role": "assistant", "content": exchange.answer})
        messages.append({"role": "user", "content": turn.text})
        body = {
            "model": self._model,
            "messages": messages,
            "stream": True,
            "stream_options": {"include_usage": True},
        }

        async with self._endpoint.post("chat/completions", body, self._headers, turn.env) as reply:
            if not reply.is_success:
                raise self._refusal(reply, await read_body(reply), turn)
            answer = await self._receive(reply, turn, call)
        if not answer.strip():
            raise AnetError(
                Reason.BACKEND_FAILED,
                "The model gave an empty answer; retry the task, or try another model.",
            )
        await turn.conversation.append(Exchange(turn.text, answer))
        return answer

    async def _receive(self, reply: httpx.Response, turn: Turn, call: _Call) -> str:
        answer = io.StringIO(newline="")
        finished = False
        async with contextlib.aclosing(_payloads(reply)) as payloads:
            async for payload in payloads:
                if payload == "[DONE]":
                    return answer.getvalue()
                for choice in self._choices(payload, turn, call):
                    if choice.text:
                        turn.output.write(choice.text)
                        answer.write(choice.text)
                    if choice.finish_reason in _UNFINISHED:
                        why = _UNFINISHED[choice.finish_reason]
                        raise AnetError(Reason.BACKEND_FAILED, why, at_fault="task")
                    finished = finished or bool(choice.finish_reason)
        if not finished:
            raise self._endpoint.cut_off(at_fault="node")
        return answer.getvalue()

    def _choices(self, payload: str, turn: Turn, call: _Call) -> list[_Choice]:
        try:
            completion = _Completion.model_validate_json(payload)
        except ValidationError:
            raise AnetError(
                Reason.INVALID_OUTPUT,
                f'{self._endpoint} sent "{quote(payload, turn.env)}", which is no chat completion; '
                "check the node's URL, which usually ends in /v1.",
            ) from None
        if tokens := completion.usage:
            call.usage = Usage(
                input_tokens=tokens.prompt_tokens or 0, output_tokens=tokens.completion_tokens or 0
            )
        if completion.error:
            raise AnetError(
                Reason.BACKEND_FAILED,
                f'{self._endpoint} reported "{quote(_complaint(payload), turn.env)}"; '
                "check the endpoint, then retry the task.",
                at_fault="node",
            )
        return (completion.choices or [])[:1]

    def _refusal(self, reply: httpx.Response, body: str, turn: Turn) -> AnetError:
        status, wait = reply.status_code, reply.headers.get("retry-after", "")
        said = quote(_complaint(body), turn.env) or httpx.codes.get_reason_phrase(status)
        return model_refusal(
            f'{self._endpoint} answered {status}, "{said}"',
            status,
            login=f"check {_KEY_VARIABLE} in the node's env",
            resets_at=time.time() + float(wait) if wait.isdecimal() else None,
        )


async def _payloads(reply: httpx.Response) -> AsyncGenerator[str, None]:
    if "text/event-stream" not in reply.headers.get("content-type", ""):
        yield await read_body(reply)  # Some servers ignore `stream`.
        yield "[DONE]"
        return
    async with contextlib.aclosing(EventSource(reply).aiter_sse()) as events:
        async for event in events:
            if event.event == "error":
                yield json.dumps({"error": _complaint(event.data) or "an error"})
            elif event.data:
                yield event.data.strip()


def _complaint(body: str) -> str:
    """Return the message in `{"error": {"message": ...}}` or `{"error": ...}`, or the body."""
    try:
        error = json.loads(body)["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, TypeError, RecursionError):
        return body
