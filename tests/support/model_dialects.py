"""A scripted reply as the event stream of each model API."""

import json
import uuid


class _Messages:
    """Anthropic's dialect. Each method yields the events for one part of a reply."""

    def __init__(self):
        self._index = -1
        self._in_text = False
        self._reason = "end_turn"

    def start(self, request):
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [],
            "usage": {"input_tokens": 10, "output_tokens": 1},
        }
        yield _event("message_start", message=message)

    def text(self, text):
        if not self._in_text:
            yield self._open({"type": "text", "text": ""})
            self._in_text = True
        yield self._delta(type="text_delta", text=text)

    def tool(self, tool, arguments):
        yield from self._close_text()
        tool_id = f"toolu_{uuid.uuid4().hex}"
        yield self._open({"type": "tool_use", "id": tool_id, "name": tool.name, "input": {}})
        yield self._delta(type="input_json_delta", partial_json=arguments)
        yield _event("content_block_stop", index=self._index)
        self._reason = "tool_use"

    def error(self, message):
        yield _event("error", error={"type": "api_error", "message": message})

    def finish(self, reason):
        yield from self._close_text()
        delta = {"stop_reason": reason or self._reason}
        yield _event("message_delta", delta=delta, usage={"output_tokens": 5})
        yield _event("message_stop")

    def _open(self, block):
        self._index += 1
        return _event("content_block_start", index=self._index, content_block=block)

    def _delta(self, **delta):
        return _event("content_block_delta", index=self._index, delta=delta)

    def _close_text(self):
        if self._in_text:
            self._in_text = False
            yield _event("content_block_stop", index=self._index)


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


class _ChatCompletions:
    def start(self, request):
        self._calls = 0
        self._with_usage = request.body.get("stream_options", {}).get("include_usage")
        yield self._chunk({"role": "assistant"})

    def text(self, text):
        yield self._chunk({"content": text})

    def tool(self, tool, arguments):
        call = {"index": self._calls, "id": f"call_{uuid.uuid4().hex}", "type": "function"}
        call["function"] = {"name": tool.name, "arguments": arguments}
        self._calls += 1
        yield self._chunk({"tool_calls": [call]})

    def error(self, message):
        yield f"data: {json.dumps({'error': {'message': message}})}\n\n"

    def finish(self, reason):
        yield self._chunk({}, reason or ("tool_calls" if self._calls else "stop"))
        if self._with_usage:
            usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
            chunk = {"object": "chat.completion.chunk", "choices": [], "usage": usage}
            yield f"data: {json.dumps(chunk)}\n\n"
        yield "data: [DONE]\n\n"

    def _chunk(self, delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        chunk = {"object": "chat.completion.chunk", "choices": [choice]}
        return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n"


class _Responses:
    def start(self, request):
        self._response = {"id": f"resp_{uuid.uuid4().hex}"}
        self._texts = []
        yield _event("response.created", response=self._response)

    def text(self, text):
        if not self._texts:
            self._message = {
                "type": "message",
                "id": f"msg_{uuid.uuid4().hex}",
                "role": "assistant",
            }
            yield _event("response.output_item.added", item={**self._message, "content": []})
        self._texts.append(text)
        yield _event("response.output_text.delta", item_id=self._message["id"], delta=text)

    def tool(self, tool, arguments):
        yield from self._close_text()
        call = {"type": "function_call", "call_id": f"call_{uuid.uuid4().hex}"}
        call |= {"name": tool.name, "namespace": tool.namespace, "arguments": arguments}
        yield _event("response.output_item.done", item=call)

    def error(self, message):
        error = {"code": "server_error", "message": message}
        yield _event("response.failed", response={**self._response, "error": error})

    def finish(self, reason):
        yield from self._close_text()
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        response = {**self._response, "usage": usage}
        if reason:
            response["incomplete_details"] = {"reason": reason}
        yield _event("response.incomplete" if reason else "response.completed", response=response)

    def _close_text(self):
        if self._texts:
            content = [{"type": "output_text", "text": "".join(self._texts)}]
            self._texts = []
            yield _event("response.output_item.done", item={**self._message, "content": content})


DIALECTS = {
    "/v1/messages": _Messages,
    "/v1/chat/completions": _ChatCompletions,
    "/v1/responses": _Responses,
}
